"""The commands of the CLI, as functions. Their keywords are its flags."""

from __future__ import annotations

import inspect
import json
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, cast

from roofline import _core, _tables
from roofline._core import ListedOp, Op
from roofline._placing import (
    DeviceLike,
    Options,
    Path,
    find_device,
    find_devices,
    listed,
    report_options,
    require,
    spelt_with_ise,
)
from roofline._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SETTINGS = dict(_core.scenario_types())


def _existing(files: Path | Iterable[Path]) -> list[Path]:
    """Raises the usual OSError for a file that is not there."""
    paths = [files] if isinstance(files, str | os.PathLike) or not isinstance(files, Iterable) else list(files)
    for path in paths:
        require("a file", path, str | os.PathLike, "a path")
        os.stat(path)
    return paths


def _by_id(prices: Mapping[str, float] | None, devices: Iterable[_core.Device]) -> dict[str, float]:
    require("prices", prices or {}, Mapping, "a dict from devices to dollars")
    for price in (prices or {}).values():
        require("a price", price, numbers.Real, "a number")
    ids = {device.id for device in devices}
    return {name if name in ids else find_device(name).id: price for name, price in (prices or {}).items()}


def report_devices(*devices: DeviceLike, prices: Mapping[str, float] | None = None) -> Report:
    """The catalog, one spec sheet, or several side by side."""
    found = find_devices(devices)
    return Report(_core.report_devices(found, _by_id(prices, found)))


def report_ops(
    ops: Iterable[Op | ListedOp] | Path,
    device: DeviceLike | Iterable[DeviceLike] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Places and predicts ops, or those of a CSV or JSON file, on one or several devices."""
    on = report_options(device, options)
    if isinstance(ops, str | os.PathLike):
        return Report(_core.report_op_file(on, *_existing(ops)))
    return Report(_core.report_ops(on, listed(ops)))


class _Config(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def _name_and_text(config: Path | Mapping[str, Any] | _Config) -> tuple[Path, str]:
    """A file or a preset has no text."""
    if isinstance(config, (str, os.PathLike)):
        return config, ""
    if not isinstance(config, Mapping) and not hasattr(config, "to_dict"):
        raise TypeError(f"config must be a path, a preset's name, a dict or a transformers config, not {config!r}")
    keys = dict(config) if isinstance(config, Mapping) else config.to_dict()
    return f"{keys.get('model_type') or 'config'}.json", json.dumps(keys, indent=1, default=str)


def report_model(
    config: Path | Mapping[str, Any] | _Config,
    device: DeviceLike | Iterable[DeviceLike],
    *,
    search: bool = False,
    prices: Mapping[str, float] | None = None,
    draft_model: Path | None = None,
    **options: Unpack[_tables.ModelOptions],
) -> Report:
    """Whether a model fits, how fast it runs, and what holds it back.

    `config` is a file, its folder, a preset, a dict or a transformers config. `draft_model` is one of the first three.
    """
    devices = find_devices(device)
    given = spelt_with_ise(options)
    settings = {name: str(value) for name, value in given.items() if name in _SETTINGS and value is not None}
    others = cast(Options, {name: value for name, value in given.items() if name not in _SETTINGS})
    on = report_options(devices, others)
    priced = _by_id(prices, devices)
    return Report(_core.report_model(on, *_name_and_text(config), settings, bool(search), priced, draft_model))


def _show_settings(function: Any) -> None:
    """Lists the scenario's settings in the signature that `help` and editors show."""
    signature = inspect.signature(function)
    *named, others = signature.parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    settings = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in _SETTINGS.items()]
    function.__signature__ = signature.replace(parameters=[*named, *settings, others])


_show_settings(report_model)


def report_traces(
    files: Path | Iterable[Path],
    device: DeviceLike | None = None,
    *,
    baseline: Path | Iterable[Path] = (),
    shapes_from: Path | Iterable[Path] = (),
    **options: Unpack[Options],
) -> Report:
    """What holds back the run in a trace or a folder of ranks, and what to fix first."""
    on = report_options(device, options)
    return Report(_core.report_traces(on, _existing(files), _existing(baseline), _existing(shapes_from)))


def report_counters(
    file: Path, device: DeviceLike | None = None, *, kernels: Iterable[int] = (), op: Op | None = None
) -> Report:
    """Why the kernels of an Nsight Compute CSV export are slow. `op` is what those with the IDs `kernels` implement."""
    require("op", op, Op | None, "an op")
    require("kernels", kernels, Iterable, "a list of IDs")
    kernels = list(kernels)
    for kernel in kernels:
        require("an ID", kernel, numbers.Integral, "a whole number")
    found = None if device is None else find_device(device)
    return Report(_core.report_counters(_existing(file)[0], found, kernels, op))


def report_occupancy(
    device: DeviceLike | Iterable[DeviceLike], *, threads: int, registers: int, shared_bytes: int = 0, blocks: int = 0
) -> Report:
    """How many blocks of a kernel an SM holds at once, and what limits them."""
    sizes = {"threads": threads, "registers": registers, "shared_bytes": shared_bytes, "blocks": blocks}
    for name, size in sizes.items():
        require(name, size, numbers.Integral, "a whole number")
    return Report(_core.report_occupancy(find_devices(device), threads, registers, shared_bytes, blocks))


def _check_gpu_call(function: object, gpu: object, prepare: object = None, cache: object = "cold") -> None:
    if not callable(function) or not (prepare is None or callable(prepare)):
        raise TypeError("the callbacks must be functions")
    require("gpu", gpu, numbers.Integral | None, "a whole number")
    require("cache", cache, str, "a string")


def monitor(take: Callable[[Report], object], *, interval: float = 1.0, gpu: int | None = None) -> None:
    """Gives `take` a report on the running GPUs every `interval` seconds, until it returns False."""
    _check_gpu_call(take, gpu)
    require("interval", interval, numbers.Real, "a number")
    _core.monitor(lambda sample: take(Report(sample)) is not False, interval, gpu)


def profile(
    launch: Callable[[], object],
    *,
    prepare: Callable[[], object] | None = None,
    cache: str = "cold",
    gpu: int | None = None,
) -> Report:
    """Times and counts the kernels that `launch` starts. It is called many times, each time after `prepare`."""
    _check_gpu_call(launch, gpu, prepare, cache)
    return Report(_core.report_on_gpu(launch, None, prepare, cache, gpu))


def validate(
    op: Op,
    launch: Callable[[], object],
    *,
    prepare: Callable[[], object] | None = None,
    cache: str = "cold",
    gpu: int | None = None,
) -> Report:
    """Like `profile`, and judges whether those kernels did the work of `op`."""
    require("op", op, Op, "an op")
    _check_gpu_call(launch, gpu, prepare, cache)
    return Report(_core.report_on_gpu(launch, op, prepare, cache, gpu))
