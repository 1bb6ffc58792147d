"""Runs a model once without changing it."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import _disable_current_modes


@contextlib.contextmanager
def state_kept(model: object) -> Iterator[None]:
    """Each module that runs starts without gradients, and afterwards gets back its own, and its buffers."""
    seen: set[torch.nn.Module] = set()
    with contextlib.ExitStack() as undo:

        def keep(outer: torch.nn.Module, _args: object = None) -> None:
            for module in () if outer in seen else set(outer.modules()) - seen:
                seen.add(module)
                _keep_own(module, undo)

        owner = getattr(model, "__self__", model)
        if isinstance(owner, torch.nn.Module):
            keep(owner)
        undo.enter_context(register_module_forward_pre_hook(keep))
        # A weight that autocast has cached would not be cast again, in this run or in the next.
        torch.clear_autocast_cache()
        undo.callback(torch.clear_autocast_cache)
        yield


def _keep_own(module: torch.nn.Module, undo: contextlib.ExitStack) -> None:
    for parameter in module.parameters(recurse=False):
        undo.callback(setattr, parameter, "grad", parameter.grad)
        parameter.grad = None
    undo.callback(module._buffers.update, dict(module._buffers))
    for buffer in module.buffers(recurse=False) if module.training else ():
        if (
            not is_lazy(buffer)
            and buffer.layout == torch.strided
            and buffer.is_contiguous()
            and not buffer.is_inference()
        ):
            with _disable_current_modes():
                undo.callback(buffer.data.copy_, buffer.clone())


def split_inputs(args: object, kwargs: Mapping[str, Any] | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Takes a tuple or list of arguments, a mapping of keywords, or a single argument."""
    if isinstance(args, Mapping):
        return (), {**args, **(kwargs or {})}
    return tuple(args) if isinstance(args, tuple | list) else (args,), dict(kwargs or {})
