"""Records the ops that PyTorch runs, as a GPU would run them."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._python_dispatch import TorchDispatchMode, is_traceable_wrapper_subclass
from torch.utils._pytree import tree_map_only
from torch.utils.hooks import RemovableHandle

from roofline import _core
from roofline._placing import DeviceLike, Options, report_options
from roofline._report import Report
from roofline.torch._calls import describe, schema_of, tensors_in
from roofline.torch._fused import CALLERS, KERNELS, RECURRENT
from roofline.torch._scopes import Scopes
from roofline.torch._state import split_inputs, state_kept

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


@functools.cache
def _is_composite(op: OpOverload) -> bool:
    """Such an op reaches a dispatch mode whole only under `inference_mode`."""
    has_kernel = op.has_kernel_for_dispatch_key
    keys = torch._C.DispatchKey
    return bool(has_kernel(keys.CompositeImplicitAutograd)) and not has_kernel(keys.CPU) and not has_kernel(keys.CUDA)


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _is_plain(tensor: torch.Tensor) -> bool:
    """Under `vmap`, a function does not see the whole shape."""
    return _is_dense(tensor) and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)


class _Ops(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, scopes: Scopes) -> None:
        TorchDispatchMode.__init__(self)
        self.scopes = scopes
        self.calls: list[_core.TorchCall] = []
        self.doubts: set[str] = set()
        self.hooks: list[RemovableHandle] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        op = func if isinstance(func, OpOverload) else f"higher_order::{func.name()}"
        if schema_of(op).is_free:
            return func(*args, **kwargs)
        inputs = tensors_in(args)
        if isinstance(op, OpOverload) and _is_composite(op) and all(map(_is_dense, inputs)):
            with self:
                return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)

        result = func(*args, **kwargs)
        scope, results = self.scopes.current(), tensors_in(result)
        if scope.is_unseen or (not results and isinstance(op, OpOverload) and not op._schema.is_mutable):
            return result
        if all(map(_is_dense, inputs + results)):
            self.calls.append(describe(op, args, kwargs, result, scope.module))
        else:  # shapes do not tell its work
            self.calls.append(describe(f"{schema_of(op).name} (not dense)", (), {}, None, scope.module))
        for tensor in filter(is_traceable_wrapper_subclass, inputs):
            self.doubts.add(f"ops on a {type(tensor).__name__} count by its outer shape and dtype, not by its parts")
        return result


class _Functions(TorchFunctionMode):
    def __init__(self, ops: _Ops) -> None:
        super().__init__()
        self.ops = ops
        self.scopes = ops.scopes

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in RECURRENT:
            self.ops.doubts.add("recurrent layers do not count as cuDNN runs them, so their time is not to be trusted")
        if func in CALLERS:
            with self:
                result = redispatch_function(func, types, args, kwargs)
        elif func in KERNELS and all(map(_is_plain, tensors_in((args, kwargs)))):
            result = self._run_fused(func, args, kwargs)
        else:
            result = func(*args, **kwargs)
        self.scopes.claim(result)
        return result

    def _run_fused(self, func: Callable[..., torch.Tensor], args: Any, kwargs: Any) -> torch.Tensor:
        # Gradients are summed where they leave these views, which is outside of the kernel.
        viewed = tree_map_only(torch.Tensor, lambda t: t.view_as(t) if t.requires_grad else t, (args, kwargs))
        self.scopes.claim(viewed)
        module = self.scopes.current().module
        with self.scopes.unseen():
            kernel = KERNELS[func](*viewed[0], **viewed[1])
            if kernel is not None:
                result = kernel.stand_in() if kernel.stand_in else func(*viewed[0], **viewed[1])
                self.scopes.claim(result)
        if kernel is None:
            return func(*args, **kwargs)
        self.ops.calls.append(describe(kernel.name, kernel.arguments, {}, result, module))
        if result.grad_fn is not None:
            backward = describe(kernel.backward_name, (result, *kernel.backward_arguments), {}, None, module)
            self.ops.hooks.append(result.grad_fn.register_prehook(lambda _gradients: self.ops.calls.append(backward)))
        return result


class Recorder:
    """Records any block of code, which runs as it would without it.

    with roofline.torch.Recorder("h100-sxm") as recorder:
        loss(model(x)).backward()
    print(recorder.report())
    """

    def __init__(self, device: DeviceLike, **options: Unpack[Options]) -> None:
        self._on = report_options([device], options)
        self._scopes = Scopes()
        self._ops = _Ops(self._scopes)
        self._open = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._open.enter_context(torch.compiler.set_stance("force_eager"))
        self._scopes.follow_modules(self._open)
        self._open.enter_context(self._ops)
        self._open.enter_context(_Functions(self._ops))
        return self

    def __exit__(self, *_error: object) -> None:
        self._open.close()
        while self._ops.hooks:
            self._ops.hooks.pop().remove()

    def report(self) -> Report:
        """Of all that has been recorded so far."""
        for doubt in sorted(self._ops.doubts):
            warnings.warn(doubt, stacklevel=2)
        return Report(_core.report_torch_calls(self._on, self._ops.calls))


def _loss_in(output: object) -> torch.Tensor:
    loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    loss = next((tensor for tensor in tensors_in([loss, output]) if tensor.is_floating_point()), None)
    if loss is None or not loss.requires_grad:
        raise ValueError("backward: the output's loss, or else its first floating tensor, must require a gradient")
    return loss


def analyze(
    model: Callable[..., Any],
    args: object = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: DeviceLike,
    backward: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Runs `model(*args, **kwargs)` once, and reports on its ops as `device` would run them.

    The tensors may be on any device, meta and fake ones included. `backward` adds the gradient of the output's `loss`,
    or else of the sum of its first floating tensor.
    """
    model = getattr(model, "_orig_mod", model)  # of a compiled module
    inputs = split_inputs(args, kwargs)
    args, kwargs = tree_map_only(torch.Tensor, lambda t: t.detach().requires_grad_() if t.requires_grad else t, inputs)
    recorder = Recorder(device, **options)
    with state_kept(model), torch.set_grad_enabled(backward), recorder:
        output = model(*args, **kwargs)
        if backward:
            loss = _loss_in(output)
            with recorder._scopes.unseen():
                ones = torch.ones_like(loss)
            loss.backward(ones)
    return recorder.report()
