"""Tells cheaply whether a step has the shapes of one that was recorded."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook
from torch.overrides import TorchFunctionMode


def _shapes_in(value: object) -> tuple[Any, ...]:
    """Several times as fast as flattening a tree, and `torch.compile` can follow it."""
    if isinstance(value, torch.Tensor):
        return (*value.shape, value.dtype)
    if isinstance(value, dict):
        value = list(value.values())
    shapes: tuple[Any, ...] = ()
    for member in value if isinstance(value, (tuple, list)) else ():
        shapes += _shapes_in(member)
    return shapes


class _FunctionShapes(TorchFunctionMode):
    def __init__(self, seen: list[Any]) -> None:
        super().__init__()
        self._seen = seen

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._seen.append(_shapes_in(args))
        return func(*args, **(kwargs or {}))


class ShapeWatch:
    """Compares the inputs of the outermost modules, or in a step without modules, those of PyTorch's functions."""

    def __init__(self) -> None:
        self._modules: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()
        self._expected: list[Any] = []
        self._seen: list[Any] = []
        self._mode: Any = None
        self._hooks: list[Any] = []

    @contextlib.contextmanager
    def learning(self, outermost: Iterable[torch.nn.Module]) -> Iterator[None]:
        """`outermost` is filled while the step runs."""
        of_functions: list[Any] = []

        def note(module: torch.nn.Module, args: object, kwargs: object, _output: object) -> None:
            if module in outermost:
                self._note(module, args, kwargs, None)

        with register_module_forward_hook(note, with_kwargs=True), _FunctionShapes(of_functions):
            yield
        self._modules.update(outermost)
        self._expected = self._seen if self._modules else of_functions

    def start(self) -> None:
        self._seen = []
        self._hooks = [module.register_forward_hook(self._note, with_kwargs=True) for module in self._modules]
        self._mode = None
        if not self._hooks:
            self._mode = _FunctionShapes(self._seen)
            self._mode.__enter__()

    def stop(self) -> bool:
        """Whether the step was as expected. The first one may have called more functions, to set things up."""
        for hook in self._hooks:
            hook.remove()
        if self._mode is None:
            return self._seen == self._expected
        self._mode.__exit__(None, None, None)
        expected = iter(self._expected)
        return bool(self._seen) and all(shapes in expected for shapes in self._seen)

    def _note(self, _module: torch.nn.Module, args: object, kwargs: object, _output: object) -> None:
        self._seen.append((torch.is_grad_enabled(), _shapes_in((args, kwargs))))
