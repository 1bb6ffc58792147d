"""How well each step of a training loop uses the device."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import time
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

import torch

from roofline import _core
from roofline._placing import DeviceLike, Options, report_options
from roofline._report import Record, Report
from roofline.torch._recording import Recording
from roofline.torch._running import watched_by
from roofline.torch._watch import ShapeWatch

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


@dataclasses.dataclass(frozen=True)
class _Work:
    """What some calls would take at the least."""

    matmul_flops: float
    matmul_us: float  # with each product at the peak of its own dtype
    floor_us: float


def _work_of(on: _core.ReportOptions, calls: list[_core.TorchCall]) -> _Work:
    report = Report(_core.report_torch_calls(on, calls, [], False))
    return _Work(report.matmul_flops, _core.matmul_us_at_peak(on, calls), report.floor_us)


class _HostClock:
    """A stand-in for a CUDA event, where ops have finished when they return."""

    def __init__(self) -> None:
        self._seconds = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end: _HostClock) -> float:
        return 1000 * (end._seconds - self._seconds)


def _cuda_event() -> Any:
    event = torch.Event("cuda", enable_timing=True)
    event.record()
    return event


@dataclasses.dataclass
class _Recorded:
    recording: Recording
    watch: ShapeWatch
    model: _Work
    recomputed: _Work


class Meter:
    """Records the ops of the first step, and only times the others. One with other shapes gets no figure but its time.

    meter = roofline.torch.Meter("h100-sxm")
    for batch in batches:
        with meter:  # or, if the batches differ, `with meter(batch.shape):`
            train(batch)
    print(meter.steps[-1].mfu)
    """

    def __init__(self, device: DeviceLike, **options: Unpack[Options]) -> None:
        self._on = report_options([device], options)
        self._kinds: dict[Hashable, _Recorded] = {}
        self._next_kind: Hashable = None
        self._running: _Recorded | None = None
        self._is_watched = False
        self._recording = contextlib.ExitStack()
        self._now: Any = _HostClock
        self._start: Any = None
        self._pending: collections.deque[tuple[Any, Any, _Recorded | None]] = collections.deque()
        self._timed: list[tuple[float, _Recorded | None]] = []
        self._steps: list[Record] = []

    def __call__(self, kind: Hashable) -> Self:
        """Says that the next step does the same work as all others of this kind, of which the first is recorded."""
        self._next_kind = kind
        return self

    def __enter__(self) -> Self:
        kind, self._next_kind = self._next_kind, None
        self._running, self._is_watched = self._kinds.get(kind), kind is None
        if self._running is None:
            self._recording.enter_context(self._record(kind))
            return self
        if self._is_watched:
            self._running.watch.start()
        self._start = self._now()
        return self

    def __exit__(self, error: Any, *details: Any) -> None:
        if self._running is None:
            self._recording.__exit__(error, *details)
            return
        end = self._now()
        is_alike = not self._is_watched or self._running.watch.stop()
        if error is None:
            self._pending.append((self._start, end, self._running if is_alike else None))
            while self._pending and self._pending[0][1].query():
                self._take_oldest()

    @property
    def steps(self) -> list[Record]:
        """Each step that recording did not slow down. To read it waits for the GPU to finish them."""
        while self._pending:
            self._take_oldest()
        self._steps += [_step(us, recorded) for us, recorded in self._timed]
        self._timed.clear()
        return self._steps

    def report(self) -> Report:
        """Of the ops of the first step."""
        return next((kind.recording for kind in self._kinds.values()), Recording(self._on)).report()

    @contextlib.contextmanager
    def _record(self, kind: Hashable) -> Iterator[None]:
        """A step that fails leaves nothing."""
        recording, watch = Recording(self._on, runs_on_cpu=True), ShapeWatch()
        with watched_by(recording), watch.learning(recording.outermost):
            yield
        recording.warn_of_doubts(stacklevel=6)
        calls = recording.calls()
        model, recomputed = ([call for call in calls if call.recomputed == again] for again in (False, True))
        self._kinds[kind] = _Recorded(recording, watch, _work_of(self._on, model), _work_of(self._on, recomputed))
        self._now = _cuda_event if recording.storages.has_seen_cuda else _HostClock

    def _take_oldest(self) -> None:
        start, end, recorded = self._pending.popleft()
        end.synchronize()
        self._timed.append((1000 * start.elapsed_time(end), recorded))


def _step(measured_us: float, recorded: _Recorded | None) -> Record:
    """MFU and HFU are those of the PaLM paper (arXiv:2204.02311, appendix B): without and with recomputation."""
    model, recomputed = (recorded.model, recorded.recomputed) if recorded else (_Work(0, 0, 0), _Work(0, 0, 0))
    figures = {
        "mfu": model.matmul_us / measured_us,
        "hfu": (model.matmul_us + recomputed.matmul_us) / measured_us,
        "roof_share": model.floor_us / measured_us,
        "recomputed_roof_share": recomputed.floor_us / measured_us,
        "matmul_flops": model.matmul_flops,
        "recomputed_matmul_flops": recomputed.matmul_flops,
    }
    return Record(measured_us=measured_us, **(figures if recorded else dict.fromkeys(figures)))
