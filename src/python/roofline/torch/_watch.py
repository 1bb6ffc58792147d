"""Tells cheaply whether a step has the shapes of one that was recorded."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook
from torch.overrides import TorchFunctionMode

from roofline.torch._sizes import named_tensors

_Call = tuple[bool, list[Any]]  # whether gradients were on, and the shapes and dtypes of its tensors
_BACKWARD_PASS: _Call = (False, [])


def _call_with(inputs: object) -> _Call:
    return torch.is_grad_enabled(), [(*tensor.shape, tensor.dtype) for _, tensor in named_tensors(inputs)]


class _FunctionCalls(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[_Call] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") not in ("__get__", "__set__"):
            self._calls.append(_call_with((args, kwargs)))
        return func(*args, **(kwargs or {}))

    def of_the_model(self) -> list[_Call]:
        """An optimiser has gradients off, and does more in its first step."""
        calls = [call for call in self._calls if call[1]]
        return [call for call in calls if call[0]] or calls


class ShapeWatch:
    """Compares the outermost modules' inputs and the backward passes, or if those show nothing, all of the calls."""

    def __init__(self) -> None:
        self._modules: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()
        self._witness: torch.Tensor | None = None  # a weight, whose gradient shows a backward pass
        self._expected: list[_Call] = []
        self._seen: list[_Call] = []
        self._functions: Any = None
        self._hooks: list[Any] = []

    @contextlib.contextmanager
    def learning(self, outermost: Iterable[torch.nn.Module]) -> Iterator[None]:
        """`outermost` is filled while the step runs."""

        def note(module: torch.nn.Module, args: object, kwargs: object, output: object) -> None:
            if module not in outermost:
                return
            self._note_call(module, args, kwargs, output)
            if self._witness is None:
                self._witness = next((each for each in module.parameters() if each.requires_grad), None)
                self._watch_witness()

        functions = _FunctionCalls()
        try:
            with register_module_forward_hook(note, with_kwargs=True), functions:
                yield
        finally:
            self._remove_hooks()
        if any(shapes for _, shapes in self._seen):
            self._modules.update(outermost)
        self._expected = self._seen if self._modules else functions.of_the_model()

    def start(self) -> None:
        self._seen, self._functions = [], None if self._modules else _FunctionCalls()
        if self._functions is not None:
            self._functions.__enter__()
            return
        self._hooks = [module.register_forward_hook(self._note_call, with_kwargs=True) for module in self._modules]
        self._watch_witness()

    def stop(self) -> bool:
        """Whether the step was as expected."""
        self._remove_hooks()
        if self._functions is not None:
            self._functions.__exit__(None, None, None)
            self._seen = self._functions.of_the_model()
        return self._seen == self._expected

    def _note_call(self, _module: torch.nn.Module, args: object, kwargs: object, _output: object) -> None:
        self._seen.append(_call_with((args, kwargs)))

    def _watch_witness(self) -> None:
        if self._witness is not None and self._witness.requires_grad:
            self._hooks.append(self._witness.register_hook(lambda _: self._seen.append(_BACKWARD_PASS)))

    def _remove_hooks(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()
