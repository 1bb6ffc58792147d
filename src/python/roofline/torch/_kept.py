"""Which results a program still holds, so that a compiler would have to write them."""

from __future__ import annotations

import sys
import weakref

import torch

from roofline.torch._calls import tensors_in, unwatched
from roofline.torch._storages import Storages


def _references_in_python(watcher: weakref.ref[torch.Tensor]) -> int:
    """With those that this call makes. While autograd shares a tensor, PyTorch itself holds one more."""
    tensor = watcher()
    return 0 if tensor is None else sys.getrefcount(tensor) - (tensor._use_count() > 1)


class KeptResults:
    """A result that only autograd holds does not count, as a compiled backward pass may work it out again."""

    def __init__(self, storages: Storages) -> None:
        self.ids: set[int] = set()
        self._storages = storages
        self._results: list[weakref.ref[torch.Tensor]] = []
        self._of_backward: set[int] = set()

    def note(self, results: object) -> None:
        if torch._C._current_autograd_node() is None:
            self._results += map(weakref.ref, tensors_in(results))
        else:  # what outlives a backward pass is a gradient
            self._of_backward.update(self._storages.ids_of(results))

    def settle(self) -> None:
        """At the end of the recorded block. PyTorch cannot swap a tensor that is watched, so this lets go of all."""
        with unwatched():
            held_once = torch.empty(0, device="cpu")
            least = _references_in_python(weakref.ref(held_once))
            for watcher in self._results:
                if _references_in_python(watcher) >= least:
                    self.ids.update(self._storages.ids_of(watcher()))
        self._results.clear()
        self.ids.update(each for each in self._of_backward if self._storages.by_id[each].dropped_at is None)
