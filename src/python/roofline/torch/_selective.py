"""The contexts of PyTorch's selective checkpoints. They know an op by its kind and its place among its like."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import torch
from torch._ops import OpOverload
from torch.utils.checkpoint import CheckpointPolicy, create_selective_checkpoint_contexts

from roofline.torch._calls import arguments_of, tensors_in, written_by

# A kind of op, and how often it has run before: on the CPU, and where dropout and the like are single kernels.
Position: TypeAlias = tuple[str, int, int]


def kind_of(name: str) -> str:
    """Each device has its own ops for fused attention."""
    return "attention" if "scaled_dot_product" in name else name.partition(".")[0]


def draws_random_numbers(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if torch.Tag.nondeterministic_seeded not in op.tags and "scaled_dot_product" not in op.name():
        return False
    return not any(argument.name == "dropout_p" and value == 0 for argument, value in arguments_of(op, args, kwargs))


def may_skip(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """To skip a draw of random numbers would change those that follow it."""
    return not (draws_random_numbers(op, args, kwargs) or written_by(op, args, kwargs) or "batch_norm" in op.name())


def is_being_compiled() -> bool:
    """A checkpoint then only marks the ops for the compiler, and wants PyTorch's own contexts."""
    keys = torch._C._TorchDispatchModeKey
    return any(torch._C._get_dispatch_mode(key) is not None for key in (keys.PROXY, keys.FUNCTIONAL))


@contextlib.contextmanager
def own_autocast_cache() -> Iterator[None]:
    """Both runs of a checkpoint must cast the same weights, and the cache must not hold those that it frees."""
    torch.clear_autocast_cache()
    try:
        yield
    finally:
        torch.clear_autocast_cache()


class _OneRun:
    """PyTorch gives out each kept result once, so any further backward pass repeats all ops."""

    def __init__(self, mode: Any) -> None:
        self._unused = [mode]
        self._open = contextlib.ExitStack()

    def __enter__(self) -> None:
        self._open.enter_context(own_autocast_cache())
        if self._unused:
            self._open.enter_context(self._unused.pop())

    def __exit__(self, *_error: object) -> None:
        self._open.close()


def selective_contexts(kept: tuple[Position, ...]) -> tuple[Any, Any]:
    on_cpu, on_gpu = {(kind, count) for kind, count, _ in kept}, {(kind, count) for kind, _, count in kept}
    is_compiled = is_being_compiled()
    runs: collections.Counter[tuple[str, bool]] = collections.Counter()

    def policy(context: Any, op: Any, /, *args: Any, **kwargs: Any) -> CheckpointPolicy:
        kind = kind_of(op.name())
        position = kind, runs[kind, context.is_recompute]
        runs[kind, context.is_recompute] += 1
        is_kept = position in on_cpu
        if is_kept != (position in on_gpu) and (is_compiled or any(each.is_cuda for each in tensors_in(args))):
            is_kept = not is_kept
        is_kept = is_kept and may_skip(op, args, kwargs)
        return CheckpointPolicy.MUST_SAVE if is_kept else CheckpointPolicy.PREFER_RECOMPUTE

    first, again = create_selective_checkpoint_contexts(policy)
    if is_compiled:
        return first, again
    first.respect_saved_tensors_hooks = True  # as autograd does
    return _OneRun(first), _OneRun(again)


@contextlib.contextmanager
def _without_the_checkpoints_hooks() -> Iterator[None]:
    autograd = torch._C._autograd
    hooks = autograd._top_saved_tensors_default_hooks(False)
    autograd._pop_saved_tensors_default_hooks()
    try:
        yield
    finally:
        autograd._push_saved_tensors_default_hooks(*hooks)


def plain_contexts() -> tuple[Any, Any]:
    """Autograd then saves what it would without the checkpoint, and nothing runs again."""
    if is_being_compiled():
        contexts: tuple[Any, Any] = create_selective_checkpoint_contexts(lambda *_, **__: CheckpointPolicy.PREFER_SAVE)
        return contexts
    return _without_the_checkpoints_hooks(), contextlib.nullcontext()
