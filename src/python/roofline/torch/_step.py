"""Records what a plan of checkpoints needs: when the program drops each tensor, and when autograd does.

The terms are those of `checkpoint/recorded_step.hpp`. A moment is the number of ops that had run by then.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from roofline import _core
from roofline.torch._calls import arguments_of, is_dense, schema_of, tensors_in, unwatched, written_by
from roofline.torch._recording import Recording
from roofline.torch._selective import Position, draws_random_numbers, kind_of, may_skip
from roofline.torch._storages import Storage, size_of


@dataclasses.dataclass
class Op:
    name: str
    kernel: _core.TorchCall | None = None
    may_keep: bool = False
    is_part: bool = False  # of what a GPU runs as one kernel
    is_random: bool = False
    has_own_generator: bool = False
    reads: list[int] = dataclasses.field(default_factory=list)
    results: list[int] = dataclasses.field(default_factory=list)
    overwrites: list[int] = dataclasses.field(default_factory=list)
    shapes: str = ""


@dataclasses.dataclass
class Save:
    storage: int
    packed_at: int
    unpacked_at: int | None = None
    released_at: int | None = None
    used_until: int | None = None


@dataclasses.dataclass
class Call:
    first_op: int
    end_op: int
    first_save: int
    end_save: int
    inputs: list[int]  # its arguments, and what else it reads of the step's earlier results


@dataclasses.dataclass(eq=False)
class Region:
    """A module, or the children `part` of a `Sequential`."""

    name: str
    module: torch.nn.Module
    part: range | None = None
    is_within_block: bool = False
    calls: list[Call] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Step:
    storages: list[Storage]
    ops: list[Op] = dataclasses.field(default_factory=list)
    saves: list[Save] = dataclasses.field(default_factory=list)
    regions: list[Region] = dataclasses.field(default_factory=list)
    forward_ops: int = 0

    def positions_in(self, call: Call) -> list[Position]:
        runs: collections.Counter[str] = collections.Counter()
        parts: collections.Counter[str] = collections.Counter()
        positions = []
        for op in self.ops[call.first_op : call.end_op]:
            positions.append((op.name, runs[op.name], runs[op.name] - parts[op.name]))
            runs[op.name] += 1
            parts[op.name] += op.is_part and (op.kernel is None or kind_of(op.kernel.name) != op.name)
        return positions


@dataclasses.dataclass(eq=False)
class _Packed:
    """Stands for a saved tensor, so that the original ends when the program drops it."""

    saves: list[Save]
    data: torch.Tensor
    device: torch.device | None = None  # these two are those of the original, if `data` is a copy of its storage
    layout: tuple[Any, ...] = ()


class StepRecording(Recording):
    def __init__(self, on: _core.ReportOptions, runs_on_cpu: bool) -> None:
        super().__init__(on, runs_on_cpu)
        self.step = Step(self.storages.by_id)
        self._first_unpriced = 0
        self._copies: weakref.WeakValueDictionary[object, torch.Tensor] = weakref.WeakValueDictionary()

    @contextlib.contextmanager
    def forward_pass(self) -> Iterator[None]:
        with torch.autograd.graph.saved_tensors_hooks(self._pack, self._unpack):
            yield
        self.step.forward_ops = len(self.step.ops)
        alive = [storage for storage in self.step.storages if storage.dropped_at is None]
        torch.clear_autocast_cache()
        for storage in alive:
            storage.is_cached_cast = storage.dropped_at is not None

    def finished(self) -> Step:
        """PyTorch refuses a kept result that is changed later."""
        overwritten = {storage for op in self.step.ops for storage in op.overwrites}
        for op in self.step.ops:
            op.may_keep &= overwritten.isdisjoint(op.results)
        return self.step

    def note_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: object) -> None:
        is_any_new = self.storages.note_written(result)
        if not isinstance(op, OpOverload):
            self._add(Op(kind_of(op.name())))
        elif is_any_new or not schema_of(op).is_free:
            self._add(
                Op(
                    kind_of(op.name()),
                    may_keep=is_any_new and may_skip(op, args, kwargs),
                    is_part=self.scopes.current().is_unseen,
                    is_random=draws_random_numbers(op, args, kwargs),
                    has_own_generator=kwargs.get("generator") is not None,
                    reads=self.storages.ids_of((args, kwargs)),
                    results=self.storages.ids_of(result),
                    overwrites=self.storages.ids_of(_changed_by(op, args, kwargs)),
                    shapes=", ".join("x".join(map(str, each.shape)) or "scalar" for each in tensors_in(result)),
                )
            )

    def add_call(self, call: _core.TorchCall) -> None:
        """A kernel that ran in parts has its time at the first, which no checkpoint can then skip."""
        unpriced, name = self.step.ops[self._first_unpriced :], kind_of(call.name)
        same = [op for op in unpriced if op.name == name]
        parts = [op for op in unpriced if op.is_part]
        if same:
            same[-1].kernel = call
        elif parts:
            parts[0].kernel, parts[0].may_keep = call, False
        else:
            self._add(Op(name, call))
        self._first_unpriced = len(self.step.ops)

    def _add(self, op: Op) -> None:
        self.step.ops.append(op)
        self.storages.moment += 1

    def _pack(self, tensor: torch.Tensor) -> _Packed:
        """The copies are on the host, so a step that is too large for its GPU can still be recorded there."""
        with unwatched():
            self.storages.note_read(tensor)
            saves = [Save(storage, self.storages.moment) for storage in self.storages.ids_of(tensor)]
            packed = _Packed(saves, tensor.detach())
            is_plain = is_dense(tensor) and not is_traceable_wrapper_subclass(tensor)
            if is_plain and saves and self.step.storages[saves[0].storage].made_by is not None:
                packed.data = self._copy_of(packed.data, saves[0].storage)
                packed.device, packed.layout = tensor.device, (tensor.shape, tensor.stride(), tensor.storage_offset())
        self.step.saves += saves
        weakref.finalize(packed, self._note_moment, saves, "released_at")
        return packed

    def _copy_of(self, tensor: torch.Tensor, storage: int) -> torch.Tensor:
        key = storage, tensor.dtype, tensor._version, tensor.is_conj(), tensor.is_neg()
        copy = self._copies.get(key)
        if copy is None:
            whole = tensor.as_strided([size_of(tensor.untyped_storage()) // tensor.itemsize], [1], 0)
            copy = self._copies[key] = whole.to("meta" if tensor.is_meta else "cpu", copy=True)
        return copy

    def _unpack(self, packed: _Packed) -> torch.Tensor:
        for save in packed.saves:
            if save.unpacked_at is None:
                save.unpacked_at = self.storages.moment
        if packed.device is None:
            return packed.data
        with unwatched():
            tensor = packed.data.to(packed.device, copy=True).as_strided(*packed.layout)
            self.storages.note_stand_in(tensor, packed.saves[0].storage)
            weakref.finalize(tensor.untyped_storage(), self._note_moment, packed.saves, "used_until")
        return tensor

    def _note_moment(self, saves: list[Save], event: str) -> None:
        for save in saves:
            setattr(save, event, self.storages.moment)


def _changed_by(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """Batch norm's schemas do not say that it updates its statistics."""
    if "batch_norm" not in op.name() or "backward" in op.name():
        return written_by(op, args, kwargs)
    values = {argument.name: value for argument, value in arguments_of(op, args, kwargs)}
    return [values.get("running_mean"), values.get("running_var")] if values.get("training", True) else []
