"""Questions about ops on one device."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, cast, overload

from roofline import _core
from roofline._core import Calibration, Device, Graph, Hint, ListedOp, Op, Placement, Prediction

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path: TypeAlias = str | os.PathLike[str]
DeviceLike: TypeAlias = Device | Path


class Options(TypedDict, total=False):
    """What every prediction may be told. They mean what the CLI's flags of the same names do."""

    calibration: Calibration | Path
    gpus_per_node: int
    network: str
    bus_bandwidth: float


def require(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def spelt_with_ise(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that we spell with -ise may be given with -ize."""
    ours = {_core.spelt_with_ise(name): value for name, value in keywords.items()}
    if len(ours) < len(keywords):
        raise TypeError("a keyword is given twice, with -ise and with -ize")
    return ours


def find_device(name: DeviceLike) -> Device:
    """Takes a catalog name, a driver's name, a device file, or "auto" for the GPU that is present."""
    if isinstance(name, Device):
        return name
    if not isinstance(name, str | os.PathLike) or str(name).partition(":")[0] in ("cuda", "cpu", "meta"):
        raise ValueError(f"device: {name!r} is no model of GPU, such as 'h100-sxm'; 'auto' is the one that is present")
    return _core.query_device() if name == "auto" else _core.load_device(name)


def find_devices(names: DeviceLike | Iterable[DeviceLike] | None) -> list[Device]:
    if isinstance(names, Device | str | os.PathLike):
        return [find_device(names)]
    if names is not None and not isinstance(names, Iterable):
        return [find_device(names)]
    return [find_device(name) for name in names or ()]


def report_options(devices: DeviceLike | Iterable[DeviceLike] | None, options: Options) -> _core.ReportOptions:
    for name in options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    calibration = options.get("calibration")
    if calibration is not None and not isinstance(calibration, Calibration):
        calibration = Calibration(calibration)
    return _core.ReportOptions(
        find_devices(devices),
        calibration,
        options.get("gpus_per_node", 0),
        options.get("network", ""),
        options.get("bus_bandwidth", 0.0),
    )


def listed(ops: Iterable[Op | ListedOp]) -> list[ListedOp]:
    require("ops", ops, Iterable, "a list of ops")
    return [op if isinstance(op, ListedOp) else ListedOp(op) for op in ops]


def place(
    device: DeviceLike, op: Op, *, cache: str = "cold", measured_us: float | None = None, **options: Unpack[Options]
) -> Placement:
    """The op's bound, and the least time that it can take."""
    return _core.place(report_options([device], options), ListedOp(op, cache=cache, measured_us=measured_us))


def predict(
    device: DeviceLike,
    op: Op,
    *,
    timing: str = "kernel",
    cache: str = "cold",
    library: str | None = None,
    layout: str | None = None,
    algorithm: str | None = None,
    contiguous: bool | None = None,
    quantise: bool | None = None,
    appends: bool | None = None,
    epilogue: bool | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """The time that a good library kernel really takes. The keywords mean what an op list's columns do."""
    others = spelt_with_ise(options if quantise is None else {**options, "quantise": quantise})
    conditions = ListedOp(
        op,
        timing=timing,
        cache=cache,
        library=library,
        layout=layout,
        algorithm=algorithm,
        contiguous=contiguous,
        quantise=others.pop("quantise", None),
        appends=appends,
        epilogue=epilogue,
    )
    return _core.predict(report_options([device], cast(Options, others)), conditions)


@overload
def hints(
    device: DeviceLike, ops: Graph, *, kernels: Sequence[str] | None = None, **options: Unpack[Options]
) -> list[Graph.Action]: ...


@overload
def hints(
    device: DeviceLike,
    ops: Iterable[Op | ListedOp],
    *,
    keep_intermediates: bool = False,
    kernels: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> list[Hint]: ...


def hints(
    device: DeviceLike,
    ops: Iterable[Op | ListedOp] | Graph,
    *,
    keep_intermediates: bool = False,
    kernels: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> Sequence[Hint]:
    """What to change in a graph, or in ops that run in this order, most time saved first.

    Set `keep_intermediates` if a list is the forward pass of a training step, without its backward ops. `kernels` are
    the fused kernels that you have; by default any.
    """
    on = report_options([device], options)
    if isinstance(ops, Graph):
        return _core.graph_hints(on, ops, kernels)
    return _core.hints(on, listed(ops), bool(keep_intermediates), kernels)
