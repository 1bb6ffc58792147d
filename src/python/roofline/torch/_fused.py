"""The functions that a GPU runs as one kernel, but that PyTorch splits up on other devices."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import CausalBias
from torch.utils._python_dispatch import _disable_current_modes

from roofline.torch._calls import has_no_data


@dataclasses.dataclass
class Kernel:
    """The ops to count. The backward one takes the result's gradient before its arguments."""

    name: str
    arguments: tuple[Any, ...]
    backward_name: str
    backward_arguments: tuple[Any, ...]
    stand_in: Callable[[], Tensor] | None = None  # to call in place of the function
    saved: tuple[Tensor, ...] = ()  # further results, which only the backward op reads


@torch.library.custom_op("roofline::scaled_dot_product_shapes", mutates_args=())
def _results_of_attention(query: Tensor, value: Tensor, dropout_p: float) -> tuple[Tensor, Tensor]:
    """The output and the log-sum-exp, in the layouts of FlashAttention. As one op, a checkpoint can keep them."""
    raise NotImplementedError("it is for tensors without data")


@_results_of_attention.register_fake
def _(query: Tensor, value: Tensor, dropout_p: float) -> tuple[Tensor, Tensor]:
    is_alike = query.shape[-1] == value.shape[-1]
    output = torch.empty_like(query) if is_alike else query.new_empty((*query.shape[:-1], value.shape[-1]))
    return output, query.new_empty(query.shape[:-1], dtype=torch.float32)


class _AttentionOfShapes(torch.autograd.Function):
    """For tensors without data, on which the real function can abort."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout_p: float) -> Tensor:
        if mask is not None and mask.dtype == torch.bool:  # the kernels take a mask that they can add
            mask = torch.empty_like(mask, dtype=query.dtype)
        results: tuple[Tensor, Tensor] = _results_of_attention(query, value, dropout_p)
        ctx.save_for_backward(query, key, value, mask, *results)
        return results[0]

    @staticmethod
    def backward(ctx: Any, *_gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs = zip(ctx.saved_tensors[:5], ctx.needs_input_grad, strict=True)
        return tuple(torch.empty_like(tensor) if is_needed else None for tensor, is_needed in inputs)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    enable_gqa: bool = False,
    scale: float | None = None,
) -> Kernel | None:
    cuda = torch.backends.cuda
    allowed = [cuda.flash_sdp_enabled(), cuda.mem_efficient_sdp_enabled(), cuda.cudnn_sdp_enabled()]
    if query.dtype == torch.float64 or not any(allowed):
        return None
    if (
        query.shape[-1] != key.shape[-1]
        or key.shape[-2] != value.shape[-2]
        or not query.dtype == key.dtype == value.dtype
    ):
        return None  # PyTorch says what is wrong
    batch = torch.broadcast_shapes(query.shape[:-2], (*key.shape[:-3], 1) if enable_gqa else key.shape[:-2])
    tensors = (query.expand(*batch, *query.shape[-2:]), key, value)
    given_mask, alignment = attn_mask, int(is_causal)  # 1 is top left, and 2 bottom right
    if isinstance(attn_mask, CausalBias):
        alignment, attn_mask = int(attn_mask.variant), None
    arguments = (*tensors, attn_mask, dropout_p, alignment, allowed)
    name = "aten::scaled_dot_product_attention"

    def stand_in() -> Tensor:
        if has_no_data(query):
            return cast("Tensor", _AttentionOfShapes.apply(*tensors, attn_mask, dropout_p))
        with sdpa_kernel(SDPBackend.MATH):
            return F.scaled_dot_product_attention(
                query, key, value, given_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
            )

    can_run = not has_no_data(query) and (query.is_cuda or cuda.math_sdp_enabled())
    return Kernel(name, arguments, f"{name}_backward", arguments, None if can_run else stand_in)


def _rms_norm(
    input: Tensor, normalized_shape: list[int], weight: Tensor | None = None, *_args: object, **_others: object
) -> Kernel:
    arguments = (input, list(normalized_shape), weight)
    return Kernel("aten::_fused_rms_norm", arguments, "aten::_fused_rms_norm_backward", arguments)


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Kernel | None:
    if not training or inplace or not 0 < p < 1:
        return None
    with _disable_current_modes():  # it only describes the mask, and takes no memory
        mask = torch.empty(input.shape, dtype=torch.bool, device="meta")

    def with_mask_of_bytes() -> Tensor:
        """The ops of a CPU, by which a plan knows them, with the memory of a GPU."""
        return input * torch.empty_like(input, dtype=torch.bool).bernoulli_(1 - p)

    stand_in = with_mask_of_bytes if has_no_data(input) else None
    return Kernel("aten::native_dropout", (input,), "aten::native_dropout_backward", (mask,), stand_in, (mask,))


def _recurrent(name: str) -> Callable[..., Kernel]:
    def kernel(input: Tensor, *others: Any) -> Kernel:
        is_packed = isinstance(others[2], list | tuple)  # the sizes of the batches then come first
        state, weights, _has_biases, layers, _dropout, _training, is_bidirectional = others[is_packed:][:7]
        is_batch_first = not is_packed and others[7]
        steps = len(others[0]) if is_packed else input.shape[int(is_batch_first)]
        arguments = (input, weights, state, input.requires_grad, 2 if is_bidirectional else 1, steps, layers)
        return Kernel(f"aten::{name}", arguments, f"aten::{name}_backward", arguments)

    return kernel


KERNELS: dict[object, Callable[..., Kernel | None]] = {
    F.scaled_dot_product_attention: _attention,
    F.rms_norm: _rms_norm,
    torch.rms_norm: _rms_norm,
    F.dropout: _dropout,
    **{getattr(torch, name): _recurrent(name) for name in ("lstm", "gru", "rnn_relu", "rnn_tanh")},
}

# A mode is off inside the function that it was called for, but these call the ones above.
CALLERS = {F.multi_head_attention_forward, Tensor.backward, torch.autograd.backward, torch.autograd.grad}
