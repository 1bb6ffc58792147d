"""A policy for one selective checkpoint, within a budget of memory."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from roofline import _core
from roofline._placing import DeviceLike, Options, report_options
from roofline._report import Record
from roofline.torch._plan import check_budget
from roofline.torch._running import run_once, split_inputs
from roofline.torch._selective import Position, plain_contexts, selective_contexts
from roofline.torch._step import Call, Step, StepRecording

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(eq=False)
class _Policy:
    """Calling it gives the two contexts of one checkpointed call."""

    _positions: tuple[Position, ...] | None  # None if all that autograd saves is within the budget
    kept: list[Record]
    recomputed: list[Record]

    @property
    def kept_bytes(self) -> int:
        return sum(result.bytes for result in self.kept)

    def __call__(self) -> tuple[Any, Any]:
        return plain_contexts() if self._positions is None else selective_contexts(self._positions)

    def __repr__(self) -> str:
        lines = [
            f"Keeps {len(self.kept)} of {len(self.kept) + len(self.recomputed)} results, {self.kept_bytes:,} bytes"
        ]
        lines += [f"  {r.name}, call {r.call}: {r.shapes}, {r.bytes:,} bytes" for r in self.kept]
        return "\n".join(lines)


def _record(step: Step, op: int, position: Position, storages: set[int]) -> Record:
    kernel, size = step.ops[op].kernel, sum(step.storages[storage].size for storage in storages)
    return Record(name=kernel.name if kernel else position[0], call=position[1], shapes=step.ops[op].shapes, bytes=size)


def checkpoint_policy(
    function: Callable[..., Any],
    args: object = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: DeviceLike,
    budget_bytes: float,
    **options: Unpack[Options],
) -> _Policy:
    """A `context_fn` for `checkpoint(function, ..., use_reentrant=False)`.

    It keeps those results, of at most `budget_bytes` for each call, that would take longest to compute again on
    `device`. `function` runs once to show its ops, so give it the dtypes and autocast of the real run.
    The result prints what it keeps, and has the attributes `kept`, `recomputed` and `kept_bytes`.
    """
    check_budget(budget_bytes)
    on = report_options([device], options)
    recording = StepRecording(on, runs_on_cpu=True)
    output = run_once(recording, function, split_inputs(args, kwargs), with_gradients=True)
    step = recording.finished()
    call = Call(0, len(step.ops), 0, len(step.saves), [])
    positions = step.positions_in(call)

    saved = {save.storage for save in step.saves if save.released_at is None} - set(recording.storages.ids_of(output))
    made = [{each for each in op.results if step.storages[each].made_by == i} for i, op in enumerate(step.ops)]
    plain = [_record(step, op, positions[op], own & saved) for op, own in enumerate(made) if own & saved]
    if sum(result.bytes for result in plain) <= budget_bytes:
        return _Policy(None, plain, [])

    kept = _core.best_to_keep(on, step, call, float(budget_bytes))
    repeated = [op for op in range(step.saves[-1].packed_at) if step.ops[op].kernel and op not in kept]
    records = ([_record(step, op, positions[op], made[op]) for op in ops] for ops in (kept, repeated))
    return _Policy(tuple(positions[op] for op in kept), *records)
