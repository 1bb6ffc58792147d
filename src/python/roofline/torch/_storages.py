"""Which memory a tensor uses, and how much of it is alive."""

from __future__ import annotations

import dataclasses
import functools
import weakref

import torch
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from roofline.torch._calls import as_number, is_dense, tensors_in


@dataclasses.dataclass
class Storage:
    """What is known of one, also after its end. `made_by` and `dropped_at` are values of `Storages.moment`."""

    size: int = 0  # the largest that it had
    made_by: int | None = None  # None if it was there from the start
    dropped_at: int | None = None
    is_cached_cast: bool = False
    is_common_input: bool = False
    resident_name: str | None = None  # of a parameter or a buffer
    gradient: int | None = None


@dataclasses.dataclass
class _Alive:
    id: int
    watcher: weakref.ref[torch.UntypedStorage]
    counted_bytes: int | None = None
    is_stand_in: bool = False


def storages_in(tree: object) -> list[torch.UntypedStorage]:
    """A subclass that wraps tensors, as a DTensor does, has the storages of those."""
    storages = []
    for tensor in tensors_in(tree):
        if is_traceable_wrapper_subclass(tensor):
            storages += storages_in([getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]])
        elif not is_lazy(tensor) and is_dense(tensor) and torch._C._has_storage(tensor):
            storages.append(tensor.untyped_storage())
    return storages


class Storages:
    """It holds no tensor alive. The bytes that are alive at any time are `initial_bytes` plus the growth until then.

    A storage that is read before any op has made it was there from the start, so `initial_bytes` is known only at the
    end.
    """

    def __init__(self) -> None:
        self.by_id: list[Storage] = []
        self.moment = 0
        self.initial_bytes = 0
        self.has_seen_cuda = False
        self._growth = 0
        self._highest_growth: int | None = None
        self._alive: dict[int, _Alive] = {}  # by the address of the Python object, which lives as long as the storage

    def ids_of(self, tree: object) -> list[int]:
        return [self._entry(storage).id for storage in storages_in(tree)]

    def note_read(self, tree: object) -> None:
        for storage in storages_in(tree):
            entry = self._entry(storage)
            if entry.counted_bytes is None:
                entry.counted_bytes = self.by_id[entry.id].size = size_of(storage)
                self.initial_bytes += entry.counted_bytes

    def note_written(self, tree: object) -> bool:
        """Whether any of them is new."""
        is_any_new = False
        for storage in storages_in(tree):
            entry, size = self._entry(storage), size_of(storage)
            if size == entry.counted_bytes or entry.is_stand_in:
                continue
            known = self.by_id[entry.id]
            known.size = max(known.size, size)
            if entry.counted_bytes is None:
                known.made_by, is_any_new = self.moment, True
            self._growth += size - (entry.counted_bytes or 0)
            entry.counted_bytes = size
            self._highest_growth = self._growth_since_taken()
        return is_any_new

    def note_module(self, module: torch.nn.Module) -> None:
        """Its tensors take memory even if no op reads them."""
        for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
            self.note_read([tensor, tensor.grad if tensor.is_leaf else None])
            for known in (self.by_id[each] for each in self.ids_of(tensor)):
                known.resident_name = known.resident_name or name

    def note_gradient(self, parameter: torch.Tensor) -> None:
        for own, gradient in zip(self.ids_of(parameter), self.ids_of(parameter.grad), strict=False):
            self.by_id[own].gradient = gradient

    def note_stand_in(self, copy: torch.Tensor, original: int) -> None:
        """The copy takes the original's id, and no memory."""
        storage = copy.untyped_storage()
        self._alive.setdefault(id(storage), _Alive(original, self._watcher(storage), 0, is_stand_in=True))

    def take_growth(self) -> int:
        """The highest since it was last taken, so that a call that stands for several ops has their temporaries."""
        highest, self._highest_growth = self._growth_since_taken(), None
        return highest

    def _growth_since_taken(self) -> int:
        return self._growth if self._highest_growth is None else max(self._growth, self._highest_growth)

    def _entry(self, storage: torch.UntypedStorage) -> _Alive:
        address = id(storage)
        if address not in self._alive:
            self.has_seen_cuda |= storage.device.type == "cuda"
            self._alive[address] = _Alive(len(self.by_id), self._watcher(storage))
            self.by_id.append(Storage())
        return self._alive[address]

    def _watcher(self, storage: torch.UntypedStorage) -> weakref.ref[torch.UntypedStorage]:
        return weakref.ref(storage, functools.partial(self._forget, id(storage)))

    def _forget(self, address: int, _watcher: object) -> None:
        entry = self._alive.pop(address)
        if not entry.is_stand_in:
            self._growth -= entry.counted_bytes or 0
            self.by_id[entry.id].dropped_at = self.moment


def size_of(storage: torch.UntypedStorage) -> int:
    size = storage.nbytes()
    return size if isinstance(size, int) else as_number(size) or 0
