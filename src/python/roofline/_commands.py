"""The commands of the CLI, as functions. Their keywords are its flags."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from roofline import _core
from roofline._core import ListedOp, Op
from roofline._placing import DeviceLike, Options, Path, find_device, find_devices, listed, report_options
from roofline._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _existing(files: Path | Iterable[Path]) -> list[Path]:
    """Raises the usual OSError for a file that is not there."""
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    for path in paths:
        os.stat(path)
    return paths


def _by_id(prices: Mapping[str, float] | None, devices: Iterable[_core.Device]) -> dict[str, float]:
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


def report_model(
    config: Path,
    device: DeviceLike | Iterable[DeviceLike],
    *,
    phase: str = "train",
    batch: int = 1,
    seq: int | None = None,
    dtype: object = None,
    weight_dtype: object = None,
    kv_dtype: object = None,
    gpus: int | None = None,
    tensor_parallel: int = 1,
    pipeline_parallel: int = 1,
    zero: int = 0,
    accumulate: int = 1,
    recompute: str = "none",
    eager: bool = False,
    search: bool = False,
    prices: Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Whether a model fits, how fast it runs, and what holds it back. `config` is a file, its folder, or a preset."""
    devices = find_devices(device)
    sizes = {
        "batch": batch,
        "seq": seq or 0,
        "gpus": gpus or 0,
        "tensor_parallel": tensor_parallel,
        "pipeline_parallel": pipeline_parallel,
        "zero": zero,
        "accumulate": accumulate,
        "eager": int(eager),
        "search": int(search),
    }
    dtypes = {"dtype": dtype, "weight_dtype": weight_dtype, "kv_dtype": kv_dtype}
    choices = {"phase": phase, "recompute": recompute} | {k: str(v) for k, v in dtypes.items() if v is not None}
    return Report(_core.report_model(report_options(devices, options), config, sizes, choices, _by_id(prices, devices)))


def report_traces(
    files: Path | Iterable[Path],
    device: DeviceLike | None = None,
    *,
    baseline: Path | Iterable[Path] = (),
    **options: Unpack[Options],
) -> Report:
    """Where PyTorch profiler traces, or a folder of ranks, spent their time, and what to fix first."""
    return Report(_core.report_traces(report_options(device, options), _existing(files), _existing(baseline)))


def report_counters(file: Path, device: DeviceLike | None = None) -> Report:
    """Places the kernels of an Nsight Compute CSV export."""
    return Report(_core.report_counters(_existing(file)[0], None if device is None else find_device(device)))


def profile(
    launch: Callable[[], object],
    *,
    prepare: Callable[[], object] | None = None,
    cache: str = "cold",
    gpu: int | None = None,
) -> Report:
    """Times and counts the kernels that `launch` starts. It is called many times, each time after `prepare`."""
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
    return Report(_core.report_on_gpu(launch, op, prepare, cache, gpu))
