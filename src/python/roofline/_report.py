"""The library's reports, as Python shows them."""

from __future__ import annotations

import functools
import html
import json
import os
from typing import Any

from roofline import _core
from roofline._placing import require


class Record(dict[str, Any]):
    """A JSON object whose keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key if key in self else _core.spelt_with_ise(key)]
        except KeyError:
            raise AttributeError(f"there is no {key!r}; the keys are {', '.join(self)}") from None


class _Rendered:
    """A report in each of its forms, which is how it is pickled."""

    def __init__(self, native: _core.Report) -> None:
        formats = ("table", "markdown", "json", "csv")
        self._texts = {
            (name, verbose): native.to_string(name, verbose) for name in formats for verbose in (False, True)
        }
        self._svg, self._html, self._has_chart = native.to_svg(), native.to_html(), native.has_chart()

    def to_string(self, format: str, verbose: bool) -> str:
        if (format.lower(), verbose) not in self._texts:
            raise ValueError(f"format: {format!r} is not table, json, csv or markdown")
        return self._texts[format.lower(), verbose]

    def to_svg(self) -> str:
        return self._svg

    def to_html(self) -> str:
        return self._html

    def has_chart(self) -> bool:
        return self._has_chart


class Report:
    """What a command of the CLI gives. It prints as tables, and its attributes are the keys of its JSON."""

    def __init__(self, native: _core.Report | _Rendered) -> None:
        self._native = native

    def __reduce__(self) -> tuple[type[Report], tuple[_Rendered]]:
        return Report, (self._native if isinstance(self._native, _Rendered) else _Rendered(self._native),)

    def __copy__(self, _memo: object = None) -> Report:
        return Report(self._native)  # which never changes

    __deepcopy__ = __copy__

    @functools.cached_property
    def _data(self) -> Record:
        data: Record = json.loads(self.to_string("json"), object_hook=Record)
        return data

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return getattr(self._data, key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._data]

    def __repr__(self) -> str:
        return self.to_string()

    def _repr_html_(self) -> str:
        chart = self.to_svg() if self._native.has_chart() else ""
        return f"{chart}<pre>{html.escape(self.to_string())}</pre>"

    def to_records(self, key: str | None = None) -> list[dict[str, Any]]:
        """One of the report's lists, by default its first, for `pandas.DataFrame`."""
        lists = {name: rows for name, rows in self.to_dict().items() if isinstance(rows, list)}
        if key is not None and key not in lists:
            raise KeyError(f"there is no list {key!r}; the lists are {', '.join(lists)}")
        return lists[key or next(iter(lists))]

    def to_dict(self) -> dict[str, Any]:
        """The whole report, as its JSON has it."""
        data: dict[str, Any] = json.loads(self.to_string("json"))
        return data

    def to_string(self, format: str = "table", *, verbose: bool = False) -> str:
        """As "table", "json", "csv" or "markdown", or a sample of the monitor as "prometheus"."""
        require("format", format, str, "a string")
        return self._native.to_string(format, bool(verbose))

    def to_svg(self) -> str:
        """The chart."""
        return self._native.to_svg()

    def to_html(self) -> str:
        """The interactive page."""
        return self._native.to_html()

    def write_plot(self, file: str | os.PathLike[str]) -> None:
        """Writes one of those, as the name ends in .svg or .html, whole or not at all."""
        require("file", file, str | os.PathLike, "a path")
        _core.write_plot(file, lambda is_svg: self.to_svg() if is_svg else self.to_html())
