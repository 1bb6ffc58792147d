"""When autocast is on. In a recording, the CPU's switch stands for meta's, and for CUDA's while no GPU is in use."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from roofline.torch._calls import patched
from roofline.torch._casting import cuda_rules_for


@contextlib.contextmanager
def autocast_as_on_cuda(runs_on_cpu: bool) -> Iterator[None]:
    """With `runs_on_cpu`, tensors on the CPU keep their own rules."""
    with contextlib.ExitStack() as undo:
        undo.enter_context(cuda_rules_for("meta") if runs_on_cpu else cuda_rules_for("meta", "cpu"))
        for name in ("is_autocast_enabled", "get_autocast_dtype", "set_autocast_enabled", "set_autocast_dtype"):
            undo.enter_context(patched("torch", name, _with_cpu_for_meta))
        undo.enter_context(patched("torch.amp.autocast_mode", "is_autocast_available", _with_cpu_for_meta))
        if not runs_on_cpu and not torch.cuda.is_initialized():
            undo.enter_context(_cuda_stands_for_cpu())
        yield


def _with_cpu_for_meta(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **named: function(*("cpu" if each == "meta" else each for each in args), **named)


def _is_cuda_missing(ask: Callable[[], bool] = torch.cuda.amp.common.amp_definitely_not_available) -> bool:
    """Answers as PyTorch does, and notes which `torch.autocast("cuda")` then turns itself off."""
    is_missing = ask()
    if is_missing and isinstance(asker := sys._getframe(1).f_locals.get("self"), torch.autocast):
        _turned_off.add(asker)
    return is_missing


_turned_off: weakref.WeakSet[torch.autocast] = weakref.WeakSet()
torch.cuda.amp.common.amp_definitely_not_available = _is_cuda_missing


def dtype_around() -> torch.dtype | None:
    """Of the autocast that the caller is in, or would be in on a machine with a GPU."""
    for device in ("cuda", "cpu"):
        if torch.is_autocast_enabled(device):
            return torch.get_autocast_dtype(device)
    torch.autocast_increment_nesting()
    is_inside = torch.autocast_decrement_nesting() > 0
    dtype = torch.get_autocast_dtype("cuda")
    return dtype if is_inside and any(each.fast_dtype == dtype for each in _turned_off) else None


@contextlib.contextmanager
def _cuda_stands_for_cpu() -> Iterator[None]:
    """So that `torch.autocast("cuda")` has its effect, where PyTorch would turn it off for want of a GPU."""

    def for_both(setter: Callable[[str, Any], None]) -> Callable[..., None]:
        def set_both(*arguments: Any) -> None:
            setter(*arguments)
            if arguments[0] in ("cpu", "cuda"):
                setter("cpu" if arguments[0] == "cuda" else "cuda", arguments[1])

        return set_both

    with contextlib.ExitStack() as undo:
        undo.enter_context(_state_restored())
        undo.enter_context(patched("torch.cuda.amp.common", "amp_definitely_not_available", lambda _: lambda: False))
        undo.enter_context(patched("torch.cuda", "is_bf16_supported", lambda _: lambda *_, **__: True))
        undo.enter_context(patched("torch", "set_autocast_enabled", for_both))
        undo.enter_context(patched("torch", "set_autocast_dtype", for_both))
        if dtype := dtype_around():
            _set_both(dtype)
        yield


def _set_both(dtype: torch.dtype) -> None:
    for device in ("cpu", "cuda"):
        torch.set_autocast_enabled(device, dtype != torch.float32)
        if dtype != torch.float32:
            torch.set_autocast_dtype(device, dtype)


@contextlib.contextmanager
def _state_restored() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for device in ("cpu", "cuda"):
            undo.callback(torch._C.set_autocast_enabled, device, torch.is_autocast_enabled(device))
            undo.callback(torch._C.set_autocast_dtype, device, torch.get_autocast_dtype(device))
        yield


@contextlib.contextmanager
def autocast_to(dtype: torch.dtype | None) -> Iterator[None]:
    """None leaves autocast as it is, and fp32 turns it off."""
    if dtype not in (None, torch.float16, torch.bfloat16, torch.float32):
        raise ValueError(f"autocast must be torch.bfloat16 or torch.float16, not {dtype!r}")
    with _state_restored(), contextlib.ExitStack() as undo:
        if dtype is not None:
            _set_both(dtype)
        if dtype in (torch.float16, torch.bfloat16):  # an autocast inside it must not empty the cache
            torch.autocast_increment_nesting()
            undo.callback(torch.autocast_decrement_nesting)
        yield
