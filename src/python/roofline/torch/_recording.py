"""The calls that have been seen, with their edges and the memory that was alive."""

from __future__ import annotations

import contextlib
import warnings
import weakref
from typing import Any

import torch
from torch._ops import OpOverload
from torch.nn.parameter import is_lazy
from torch.utils.hooks import RemovableHandle

from roofline import _core
from roofline._report import Report
from roofline.torch._calls import arguments_of, describe, tensors_in, written_by
from roofline.torch._constants import Constants
from roofline.torch._fused import Kernel
from roofline.torch._kept import KeptResults
from roofline.torch._scopes import Scopes
from roofline.torch._storages import Storages


class Recording:
    """With `runs_on_cpu`, tensors on the CPU keep its autocast and its attention, as their run is what is described."""

    def __init__(self, on: _core.ReportOptions, runs_on_cpu: bool = False) -> None:
        self.on = on
        self.runs_on_cpu = runs_on_cpu
        self.storages = Storages()
        self.kept = KeptResults(self.storages)
        self.constants = Constants()
        self.scopes = Scopes(self._note_outermost)
        self.doubts: set[str] = set()
        self.outermost: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()  # of the forward pass
        self._calls: list[tuple[_core.TorchCall, int]] = []  # each with the growth of the memory until then
        self._hooks: list[RemovableHandle] = []

    def report(self, compiled: bool = False) -> Report:
        self.warn_of_doubts(stacklevel=4)
        return Report(_core.report_torch_calls(self.on, self.calls(), sorted(self.kept.ids), compiled))

    def calls(self) -> list[_core.TorchCall]:
        for call, growth in self._calls:
            call.live_bytes = self.storages.initial_bytes + growth
        return [call for call, _ in self._calls]

    def warn_of_doubts(self, stacklevel: int) -> None:
        for doubt in sorted(self.doubts):
            warnings.warn(doubt, stacklevel=stacklevel)

    def remove_hooks(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()

    def forward_pass(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def note_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: object) -> None:
        """Of each op on the tensors' own device, whether or not a GPU would run it."""
        self.storages.note_written(result)

    def add_call(self, call: _core.TorchCall) -> None:
        self._calls.append((call, self.storages.take_growth()))

    def add_op(self, op: OpOverload | str, args: tuple[Any, ...], kwargs: dict[str, Any], result: object) -> None:
        results = () if result is None else tuple(result) if isinstance(result, tuple) else (result,)
        if isinstance(op, OpOverload):
            returned = set(self.storages.ids_of(results))
            results += tuple(w for w in written_by(op, args, kwargs) if not returned >= set(self.storages.ids_of(w)))
        call = self._described(op, args, kwargs, results)
        call.recomputed = self.scopes.is_recomputing()
        call.backward = torch._C._current_autograd_node() is not None
        self.add_call(call)

    def add_kernel(self, kernel: Kernel, result: Any, views: list[torch.Tensor]) -> None:
        """`views` are its inputs, which nothing else reads, so the gradients that reach them are its own."""
        results = tuple(result) if isinstance(result, tuple | list) else (result,)
        more = (self.constants.is_causal_mask(kernel.arguments[3]),) if "attention" in kernel.name else ()
        self.add_op(kernel.name, kernel.arguments + more, {}, results + kernel.saved)
        if results[0].grad_fn is None:
            return
        pattern = self._described(kernel.backward_name, (results[0], *kernel.backward_arguments, *more), {}, ())
        pattern.backward = True
        backward = _BackwardCall(pattern, self)
        self._hooks.append(results[0].grad_fn.register_prehook(backward.note_incoming))
        self._hooks += [view.grad_fn.register_prehook(backward.note_outgoing) for view in views if view.grad_fn]

    def _note_outermost(self, module: torch.nn.Module) -> None:
        self.storages.note_module(module)
        if torch._C._current_autograd_node() is None and module not in self.outermost:
            self.outermost.add(module)
            trained = (
                each for each in module.parameters() if each.requires_grad and each.is_leaf and not is_lazy(each)
            )
            self._hooks += [each.register_post_accumulate_grad_hook(self.storages.note_gradient) for each in trained]

    def _described(
        self, op: OpOverload | str, args: tuple[Any, ...], kwargs: dict[str, Any], results: tuple[Any, ...]
    ) -> _core.TorchCall:
        call = describe(op, args, kwargs, results, self.scopes.current().module)
        values = [value for _, value in arguments_of(op, args, kwargs)] if isinstance(op, OpOverload) else args
        call.argument_storages = [self.storages.ids_of(value) for value in values]
        call.result_storages = [self.storages.ids_of(value) for value in results]
        return call


class _BackwardCall:
    """Is recorded when its first gradient comes out. By then its parts have run, and whatever they had recomputed."""

    def __init__(self, pattern: _core.TorchCall, recording: Recording) -> None:
        self._pattern = pattern
        self._recording = recording
        self._call: _core.TorchCall | None = None

    def note_incoming(self, gradients: tuple[torch.Tensor | None, ...]) -> None:
        self._pattern.argument_storages = [self._recording.storages.ids_of(gradients[0])]
        self._call = None

    def note_outgoing(self, gradients: tuple[torch.Tensor | None, ...]) -> None:
        recording = self._recording
        if self._call is None:
            self._call = _core.TorchCall(self._pattern)
            recording.add_call(self._call)
        self._call.add_results_of(recording._described(self._call.name, (), {}, tuple(tensors_in(gradients))))
