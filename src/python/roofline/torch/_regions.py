"""Finds the parts of a model that a checkpoint can run again with the same result."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import math
import random
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from roofline.torch._installed import plain_forward
from roofline.torch._rewinding import rewound_buffers, tensors_held_by
from roofline.torch._step import Call, Region, Step, StepRecording

_PART_LENGTHS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64)


@dataclasses.dataclass
class _Mark:
    """A point of the forward pass."""

    op: int
    save: int
    inputs: list[int]
    host_random_state: object


def _host_random_state() -> object:
    """PyTorch's checkpoints restore only its own generators."""
    numpy = sys.modules.get("numpy.random")
    _, key, *position = numpy.get_state() if numpy else (None, [0])
    return hash(random.getstate()), key[0], position


class RegionFinder:
    def __init__(self, model: torch.nn.Module, recording: StepRecording) -> None:
        self._model = model
        self._recording = recording
        self._regions: dict[tuple[torch.nn.Module, range | None], Region] = {}
        self._unsafe: set[Region] = set()
        self._state: dict[torch.nn.Module, set[int]] = {}
        self._contents: dict[int, set[int]] = {}  # the storages in an argument such as a cache, by its address
        self._holders: list[tuple[Call, list[set[int]]]] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """It stands where a plan would: in each module's `forward`, and so inside that module's hooks."""
        with contextlib.ExitStack() as undo:
            for name, module in self._model.named_modules():
                if isinstance(module, torch.jit.ScriptModule):
                    continue
                forward = plain_forward(module)
                if getattr(forward, "__func__", None) is torch.nn.Sequential.forward:
                    forward = self._child_by_child(name, module)
                if "forward" in vars(module):
                    undo.callback(vars(module).update, forward=module.forward)
                else:
                    undo.callback(vars(module).pop, "forward")
                vars(module)["forward"] = self._whole(name, module, forward) if name else forward
            yield

    def found(self, step: Step) -> list[Region]:
        last_writes = {storage: i for i, op in enumerate(step.ops) for storage in op.overwrites}
        regions = [
            region
            for region in self._regions.values()
            if region not in self._unsafe
            and any(call.end_save > call.first_save for call in region.calls)
            and all(_is_repeatable(step, call, last_writes, self._state[region.module]) for call in region.calls)
        ]
        for call in (call for region in regions for call in region.calls):
            made = (each for each in _older_reads(step, call) if step.storages[each].made_by is not None)
            call.inputs = sorted({*call.inputs, *made})
        for call, contents in self._holders:
            call.inputs = sorted(set(call.inputs).union(*contents))
        _mark_common_inputs(step, regions)
        return regions

    def _whole(self, name: str, module: torch.nn.Module, forward: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            start = self._mark(module, (args, kwargs))
            output = forward(*args, **kwargs)
            if call := self._note_call(Region(name, module), start, self._mark(module, ())):
                self._holders.append((call, [self._contents_of(each) for each in (*args, *kwargs.values())]))
            return output

        return watched

    def _child_by_child(self, name: str, sequence: Any) -> Callable[..., Any]:
        """Parts of about the root of the length need least memory (Chen et al., arXiv:1604.06174)."""

        def watched(input: Any) -> Any:
            marks = [self._mark(sequence, input)]
            for child in sequence:
                input = child(input)
                marks.append(self._mark(sequence, input))
            for length in _PART_LENGTHS:
                if length >= min(len(sequence), 2 * math.sqrt(len(sequence)) + 2):
                    break
                for start, end in zip(range(len(marks)), range(length, len(marks)), strict=False):
                    part = Region(f"{name}[{start}:{end}]", sequence, range(start, end), bool(name))
                    self._note_call(part, marks[start], marks[end])
            return input

        return watched

    def _mark(self, module: torch.nn.Module, inputs: object) -> _Mark:
        storages, step = self._recording.storages, self._recording.step
        self._state.setdefault(module, set()).update(storages.ids_of(list(rewound_buffers(module))))
        storages.note_read(inputs)
        return _Mark(len(step.ops), len(step.saves), storages.ids_of(inputs), _host_random_state())

    def _contents_of(self, argument: object) -> set[int]:
        """A checkpoint holds its arguments, and so also what is later added to them. The set grows with that."""
        now = set(self._recording.storages.ids_of(tensors_held_by(argument)))
        earlier = self._contents.get(id(argument))
        if earlier and earlier <= now:
            earlier |= now
            return earlier
        self._contents[id(argument)] = now
        return now

    def _note_call(self, region: Region, start: _Mark, end: _Mark) -> Call | None:
        if not torch.is_grad_enabled() or self._recording.step.forward_ops:
            return None
        region = self._regions.setdefault((region.module, region.part), region)
        is_inside_itself = bool(region.calls) and region.calls[-1].end_op > start.op
        if is_inside_itself or start.host_random_state != end.host_random_state:
            self._unsafe.add(region)
        region.calls.append(Call(start.op, end.op, start.save, end.save, start.inputs))
        return region.calls[-1]


def _older_reads(step: Step, call: Call) -> set[int]:
    """The storages that it reads or changes, and did not make."""
    touched = {storage for op in step.ops[call.first_op : call.end_op] for storage in op.reads}
    return {each for each in touched if (op := step.storages[each].made_by) is None or op < call.first_op}


def _is_repeatable(step: Step, call: Call, last_writes: dict[int, int], rewound: set[int]) -> bool:
    """All that it read must still be there when the backward pass needs it."""
    needed = (_older_reads(step, call) - rewound).union(call.inputs)
    unpacks = [save.unpacked_at for save in step.saves[call.first_save : call.end_save]]
    return (
        all(last_writes.get(storage, -1) < call.first_op for storage in needed)
        and all(moment is None or moment >= step.forward_ops for moment in unpacks)
        and not any(op.has_own_generator for op in step.ops[call.first_op : call.end_op])
    )


def _mark_common_inputs(step: Step, regions: list[Region]) -> None:
    uses = collections.Counter(
        (re.sub(r"\d+", "", region.name), storage)
        for region in regions
        for call in region.calls
        for storage in call.inputs
        if region.part is None
    )
    for (_, storage), count in uses.items():
        step.storages[storage].is_common_input |= count > 1
