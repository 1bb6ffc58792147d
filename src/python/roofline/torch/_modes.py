"""The two modes that watch PyTorch: one sees its ops, and one the functions that a GPU runs as a single kernel."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch._ops import OpOverload
from torch._prims_common import suggest_memory_format
from torch._subclasses.fake_tensor import is_fake
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._python_dispatch import TorchDispatchMode, is_traceable_wrapper_subclass
from torch.utils._pytree import tree_map_only

from roofline import _core
from roofline.torch._calls import describe, has_no_data, is_dense, schema_of, tensors_in, written_by
from roofline.torch._casting import cast_for
from roofline.torch._flex import MASK_POSITIONS, counted_arguments, unmasked_pairs
from roofline.torch._fused import CALLERS, KERNELS, Kernel
from roofline.torch._recording import Recording

# These turn each op into ops on this rank's own tensors, and into collectives.
_DISTRIBUTED = {"DTensor", "AsyncCollectiveTensor"}

# Higher-order ops that do nothing but call the functions that they are given.
_CONTROL_FLOW = {"cond", "while_loop", "while_loop_stack_output", "scan", "map_impl"}


@functools.cache
def _is_composite(op: OpOverload) -> bool:
    """Such an op reaches a dispatch mode whole only under `inference_mode`."""
    has_kernel = op.has_kernel_for_dispatch_key
    keys = torch._C.DispatchKey
    return bool(has_kernel(keys.CompositeImplicitAutograd)) and not has_kernel(keys.CPU) and not has_kernel(keys.CUDA)


def _is_distributed(kind: type) -> bool:
    return any(base.__name__ in _DISTRIBUTED for base in kind.__mro__)


def _is_plain(tensor: torch.Tensor) -> bool:
    """Under `vmap` a function does not see the whole shape, and of a DTensor it sees more than this rank's."""
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return is_dense(tensor) and not is_wrapped and not _is_distributed(type(tensor))


def _has_value(value: object) -> bool:
    return not isinstance(value, torch.Tensor) or (_is_plain(value) and not has_no_data(value))


def _in_layout_of_cudnn(result: torch.Tensor, *operands: torch.Tensor) -> torch.Tensor:
    """A convolution of meta tensors always puts the channels first, whereas a GPU's follows either operand."""
    layouts = {suggest_memory_format(operand) for operand in operands} - {torch.contiguous_format}
    return torch.empty_like(result, memory_format=layouts.pop()) if layouts else result


def _is_called_from(*places: str) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and not any(place in frame.f_code.co_filename for place in places):
        frame = frame.f_back
    return frame is not None


class Ops(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, recording: Recording) -> None:
        TorchDispatchMode.__init__(self)
        self._recording = recording
        self._has_seen_distributed = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(map(_is_distributed, types)):
            self._has_seen_distributed = True
            return NotImplemented
        if self._is_rehearsal():
            return func(*args, **kwargs)
        if not isinstance(func, OpOverload):
            return self._run_higher_order(func, args, kwargs)
        inputs, is_free = tensors_in((args, kwargs)), schema_of(func).is_free
        if not is_free and _is_composite(func) and all(map(is_dense, inputs)):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)

        if func is not torch.ops.aten.lift_fresh.default:  # `torch.tensor` has just made its argument
            self._recording.storages.note_read(inputs)
        result = self._recording.constants.run(func, args, kwargs, inputs)
        if func is torch.ops.aten.convolution.default and has_no_data(result):
            result = _in_layout_of_cudnn(result, *args[:2])
        self._recording.note_op(func, args, kwargs, result)
        self._recording.kept.note(result)
        if not is_free and (tensors_in(result) or written_by(func, args, kwargs)):
            self._record(func, args, kwargs, result)
        return result

    def _is_rehearsal(self) -> bool:
        """DTensors and higher-order ops first try an op on tensors without data, to learn its shapes."""
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None:
            return _is_called_from("_sharding_prop", "_higher_order_ops")
        return self._has_seen_distributed and _is_called_from("_sharding_prop")

    def _record(self, op: OpOverload | str, args: Any, kwargs: Any, result: object) -> None:
        recording, inputs = self._recording, tensors_in(args)
        if recording.scopes.current().is_unseen:
            return
        if all(map(is_dense, inputs + tensors_in(result))):
            recording.add_op(op, args, kwargs, result)
        elif all(map(is_dense, inputs)) and "embedding" in schema_of(op).name:  # a sparse gradient has the picked rows
            recording.add_op(op, args, kwargs, (None,))
        else:  # shapes do not tell its work
            recording.add_op(f"{schema_of(op).name} (not dense)", (), {}, None)
        for tensor in filter(is_traceable_wrapper_subclass, inputs):
            recording.doubts.add(
                f"ops on a {type(tensor).__name__} count by its outer shape and dtype, not by its parts"
            )

    def _run_higher_order(self, func: Any, args: Any, kwargs: Any) -> Any:
        name, inputs = func.name(), tensors_in(args)
        if name in _CONTROL_FLOW and not any(map(is_fake, inputs)):
            return func(*(self._watched(each) if callable(each) else each for each in args), **kwargs)
        self._recording.storages.note_read(inputs)
        result = func(*args, **kwargs)
        self._recording.note_op(func, args, kwargs, result)
        if name in MASK_POSITIONS:
            pairs = unmasked_pairs(name, args)
            if pairs is None:
                self._recording.doubts.add("a mask of flex attention could not be evaluated, so every key counts")
            args = counted_arguments(name, args, pairs)
        self._record(f"higher_order::{name}", args, {}, result)
        return result

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return run


class Functions(TorchFunctionMode):
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording
        self._scopes = recording.scopes

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in CALLERS:
            result = self._run_watched(func, types, args, kwargs)
        elif func is torch.ops.higher_order.cond and _has_value(args[0]):
            # PyTorch can differentiate the op only after compiling it, which recording turns off.
            predicate, if_true, if_false, operands = args
            with self:
                result = (if_true if predicate else if_false)(*operands)
        elif func in KERNELS and all(map(_is_plain, tensors_in((args, kwargs)))):
            result = self._run_fused(func, args, kwargs)
        else:
            result = func(*args, **kwargs)
        self._scopes.claim(result)
        return result

    def _run_watched(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        outer = self._scopes.creates_graph
        self._scopes.creates_graph = bool(kwargs.get("create_graph", outer))
        try:
            with self:
                return redispatch_function(func, types, args, kwargs)
        finally:
            self._scopes.creates_graph = outer

    def _run_fused(self, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        args, kwargs = cast_for(func.__name__, (args, kwargs))
        # Gradients are summed where they leave these views, which is outside of the kernel.
        viewed = tree_map_only(torch.Tensor, lambda t: t.view_as(t) if t.requires_grad else t, (args, kwargs))
        self._scopes.claim(viewed)
        with self._scopes.unseen():
            kernel = KERNELS[func](*viewed[0], **viewed[1])
            is_fused = kernel is not None and self._has_kernel_on_gpu(kernel)
            if kernel is not None and is_fused:
                result = kernel.stand_in() if kernel.stand_in else func(*viewed[0], **viewed[1])
                self._scopes.claim(result)
        if kernel is None:
            return func(*args, **kwargs)
        if not is_fused:
            with sdpa_kernel(SDPBackend.MATH):
                return func(*args, **kwargs)
        self._recording.add_kernel(kernel, result, tensors_in(viewed))
        return result

    def _has_kernel_on_gpu(self, kernel: Kernel) -> bool:
        if "attention" not in kernel.name or (self._recording.runs_on_cpu and kernel.arguments[0].is_cpu):
            return True
        return _core.fuses_attention(self._recording.on, describe(kernel.name, kernel.arguments, {}, ()))
