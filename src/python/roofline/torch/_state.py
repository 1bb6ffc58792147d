"""Runs a model once without changing it."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch


@contextlib.contextmanager
def state_kept(model: object) -> Iterator[None]:
    """Starts without gradients, and then gives a module back its own, and its running statistics."""
    module = model if isinstance(model, torch.nn.Module) else torch.nn.Module()
    gradients = [(parameter, parameter.grad) for parameter in module.parameters()]
    buffers = [(buffer, buffer.clone()) for buffer in module.buffers() if module.training]
    module.zero_grad(set_to_none=True)
    try:
        yield
    finally:
        for parameter, gradient in gradients:
            parameter.grad = gradient
        for buffer, values in buffers:
            buffer.data.copy_(values)


def split_inputs(args: object, kwargs: Mapping[str, Any] | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Takes a tuple or list of arguments, a mapping of keywords, or a single argument."""
    if isinstance(args, Mapping):
        return (), {**args, **(kwargs or {})}
    return tuple(args) if isinstance(args, tuple | list) else (args,), dict(kwargs or {})
