"""The sizes of a call's tensors. It runs in every step, and `torch.compile` can follow it."""

from __future__ import annotations

import dataclasses
import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import torch


def named_tensors(value: object, name: str = "") -> list[tuple[str, torch.Tensor]]:
    """Through lists, tuples, mappings and dataclasses."""
    if isinstance(value, torch.Tensor):
        return [(name, value)]
    members: Any = ()
    if isinstance(value, (tuple, list)):
        members = enumerate(value)
    elif isinstance(value, Mapping):
        members = value.items()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        members = [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return [found for key, member in members for found in named_tensors(member, f"{name}.{key}" if name else f"{key}")]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def warn(message: str) -> None:
    """Under `torch.compile` it warns while the code is traced, and does not break the graph."""
    warnings.warn(message, stacklevel=2)


class SizeCheck:
    """A forward pre-hook that warns of a call that needs more memory than the planned one."""

    def __init__(self, model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        parameters = inspect.signature(model.forward).parameters.values()
        self.names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self.was_training = model.training
        self.planned = dict(self._sizes(args, kwargs))

    def __call__(self, model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not torch.is_grad_enabled():
            return
        causes = ["training mode"] if model.training and not self.was_training else []
        for name, sizes in self._sizes(args, kwargs):
            limits = [self.planned[name]] if name in self.planned else list(self.planned.values())
            if len(sizes) > 1 and not any(_is_within(sizes, limit) for limit in limits):
                causes.append(f"the input {name}")
        for cause in causes:
            warn(f"{cause} outgrows the plan of fit_in_memory, so the peak may be over its budget; plan again with it")

    def _sizes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[tuple[str, tuple[int, ...]]]:
        named = {self.names[i] if i < len(self.names) else f"args.{i}": value for i, value in enumerate(args)}
        return [(name, (*tensor.shape, tensor.itemsize)) for name, tensor in named_tensors({**named, **kwargs})]


def _is_within(sizes: tuple[int, ...], limit: tuple[int, ...]) -> bool:
    return len(sizes) == len(limit) and all(size <= most for size, most in zip(sizes, limit, strict=True))
