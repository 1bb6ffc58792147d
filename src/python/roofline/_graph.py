"""Questions about a `Graph`. The names are those of C++, with times in seconds and sizes in bytes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from roofline import _core
from roofline._core import Graph
from roofline._placing import DeviceLike, Options, report_options, require

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True)
class PeakMemory:
    bytes: float  # on the fullest device
    node: int  # that runs then
    alive: list[int] = dataclasses.field(repr=False)  # the tensors, largest first
    devices: list[float] = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Schedule:
    time: float
    exposed: float  # the part of it in which the busiest compute stream waits
    starts: list[float] = dataclasses.field(repr=False)  # of each node
    ends: list[float] = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class HintSet:
    hints: list[Graph.Action] = dataclasses.field(repr=False)
    graph: Graph
    time_before: float
    time_after: float
    peak_before: float
    peak_after: float


@dataclasses.dataclass(frozen=True)
class MemoryPlan:
    treatments: list[str] = dataclasses.field(repr=False)  # "keep", "recompute" or "offload", for each tensor
    graph: Graph
    time: float
    peak: float


@dataclasses.dataclass(frozen=True)
class StepPlan:
    hints: list[Graph.Action] = dataclasses.field(repr=False)  # in the order in which to apply them
    treatments: list[str] = dataclasses.field(repr=False)
    graph: Graph
    time: float
    peak: float


@dataclasses.dataclass(frozen=True)
class Partition:
    devices: list[int] = dataclasses.field(repr=False)  # for each node, a position among the given devices
    time: float
    transfer_time: float
    peaks: list[float]
    treatments: list[str] = dataclasses.field(repr=False)
    graph: Graph


def _checked(graph: Graph) -> Graph:
    require("graph", graph, Graph, "a roofline.Graph")
    return graph


def peak_memory(graph: Graph) -> PeakMemory:
    """The most memory that is alive at once, in the order of the nodes."""
    return PeakMemory(*_core.peak_memory(_checked(graph)))


def schedule(device: DeviceLike | Iterable[DeviceLike], graph: Graph, **options: Unpack[Options]) -> Schedule:
    """When each node runs. A partition's graph takes its list of devices."""
    return Schedule(*_core.schedule(report_options(device, options), _checked(graph)))


def best_hints(
    device: DeviceLike,
    graph: Graph,
    *,
    may_change_results: bool = False,
    kernels: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> HintSet:
    """The hints that save the most when taken together. `kernels` are the fused ones that you have; by default any."""
    on = report_options([device], options)
    return HintSet(*_core.best_hints(on, _checked(graph), may_change_results, kernels))


def fit_in_memory(
    device: DeviceLike, graph: Graph, budget: float, *, may_offload: bool = True, **options: Unpack[Options]
) -> MemoryPlan:
    """Which activations to keep, recompute or offload, so that the peak is within `budget`."""
    return MemoryPlan(*_core.fit_in_memory(report_options([device], options), _checked(graph), budget, may_offload))


def best_step(
    device: DeviceLike,
    step: Graph,
    *,
    budget: float | None = None,
    may_offload: bool = True,
    may_change_results: bool = False,
    kernels: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> StepPlan:
    """The fastest step within the budget, which by default is the device's memory."""
    on = report_options([device], options)
    return StepPlan(*_core.best_step(on, _checked(step), budget, may_offload, may_change_results, kernels))


def partition_graph(
    devices: Iterable[DeviceLike],
    graph: Graph,
    *,
    micro_batches: int = 1,
    may_recompute: bool = True,
    **options: Unpack[Options],
) -> Partition:
    """Which device should run each node. With several micro-batches, that cuts a pipeline's stages."""
    on = report_options(devices, options)
    return Partition(*_core.partition_graph(on, _checked(graph), micro_batches, may_recompute))
