"""Runs a model once without changing it."""

import contextlib
from collections.abc import Iterator

import torch
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import _disable_current_modes

from roofline.torch._rewinding import containers_of, restore_on_exit

_DISTRIBUTED = ("torch.distributed", "torch.nn.parallel")


@contextlib.contextmanager
def state_kept(model: object) -> Iterator[None]:
    """Each module that runs starts without gradients, and afterwards gets back its own, its buffers and its attributes.

    PyTorch's random numbers go on as if it had not run.
    """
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
        gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        undo.enter_context(torch.random.fork_rng(gpus, device_type="cuda"))
        yield


def _keep_own(module: torch.nn.Module, undo: contextlib.ExitStack) -> None:
    for parameter in module.parameters(recurse=False):
        undo.callback(setattr, parameter, "grad", parameter.grad)
        parameter.grad = None
        if hooks := parameter._post_accumulate_grad_hooks:  # an optimiser may step there
            restore_on_exit(hooks, undo)
            hooks.clear()
    # These two kinds set themselves up in their first call, in more than their attributes.
    if not isinstance(module, LazyModuleMixin) and not type(module).__module__.startswith(_DISTRIBUTED):
        for container in containers_of(module):
            restore_on_exit(container, undo)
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
