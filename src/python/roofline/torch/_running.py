"""Runs a model under the modes that record it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import torch
from torch._subclasses import FakeTensor
from torch.utils._pytree import tree_map_only

from roofline.torch._autocast import autocast_as_on_cuda, autocast_to
from roofline.torch._calls import patched, tensors_in
from roofline.torch._modes import Functions, Ops
from roofline.torch._recording import Recording
from roofline.torch._state import state_kept

Inputs: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]


def split_inputs(args: object, kwargs: Mapping[str, Any] | None) -> Inputs:
    """Takes a tuple or list of arguments, a mapping of keywords, or a single argument."""
    if isinstance(args, Mapping):
        return (), {**args, **(kwargs or {})}
    return tuple(args) if isinstance(args, tuple | list) else (args,), dict(kwargs or {})


@contextlib.contextmanager
def watched_by(recording: Recording) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        undo.callback(recording.remove_hooks)
        undo.callback(recording.kept.settle)
        undo.enter_context(torch.compiler.set_stance("force_eager"))
        recording.scopes.follow_modules(undo)
        undo.enter_context(autocast_as_on_cuda(recording.runs_on_cpu))
        undo.enter_context(recording.constants.known_to_transformers())
        # Optimisers and gradient clipping choose their `foreach` form by these lists.
        for home in ("torch.optim.optimizer", "torch.utils._foreach_utils"):
            undo.enter_context(patched(home, "_get_foreach_kernels_supported_devices", _with_cpu_and_meta))
            undo.enter_context(patched(home, "_foreach_supported_types", lambda types: [*types, FakeTensor]))
        undo.enter_context(Ops(recording))
        undo.enter_context(Functions(recording))
        yield


def _with_cpu_and_meta(devices: Callable[[], list[str]]) -> Callable[[], list[str]]:
    return lambda: [*devices(), "cpu", "meta"]


def _loss_in(output: object) -> torch.Tensor:
    loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    loss = next((tensor for tensor in tensors_in([loss, output]) if tensor.is_floating_point()), None)
    if loss is None or not loss.requires_grad:
        raise ValueError("backward: the output's loss, or else its first floating tensor, must require a gradient")
    return loss


def run_once(
    recording: Recording,
    model: Callable[..., Any],
    inputs: Inputs,
    *,
    autocast: torch.dtype | None = None,
    with_gradients: bool = False,
    backward: bool = False,
) -> object:
    """The output stays alive until the end. As PyTorch advises, the backward pass runs outside of any autocast."""
    args, kwargs = tree_map_only(torch.Tensor, lambda t: t.detach().requires_grad_() if t.requires_grad else t, inputs)
    with state_kept(model), torch.set_grad_enabled(with_gradients or backward), watched_by(recording):
        recording.storages.note_read((args, kwargs))
        with autocast_to(autocast), recording.forward_pass():
            output = model(*args, **kwargs)
        if backward:
            torch.clear_autocast_cache()
            loss = _loss_in(output)
            with recording.scopes.unseen():
                ones = torch.ones_like(loss)
            with autocast_to(torch.float32):
                loss.backward(ones)
    return output
