"""The functions that a GPU runs as one kernel, but that PyTorch splits up on other devices."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake


@dataclasses.dataclass
class Kernel:
    """The ops to count. The backward one takes the result's gradient before its arguments."""

    name: str
    arguments: tuple[Any, ...]
    backward_name: str
    backward_arguments: tuple[Any, ...]
    stand_in: Callable[[], Tensor] | None = None  # to call in place of the function


class _AttentionOfShapes(torch.autograd.Function):
    """For tensors without data, on which the real function can abort. Its layouts are those of FlashAttention."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        ctx.save_for_backward(query, key, value)
        if query.shape[-1] == value.shape[-1]:
            return torch.empty_like(query)
        return query.new_empty((*query.shape[:-1], value.shape[-1]))

    @staticmethod
    def backward(ctx: Any, *_gradients: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.empty_like(tensor) for tensor in ctx.saved_tensors)


def _autocast(tensor: Tensor) -> Tensor:
    device = tensor.device.type
    is_cast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return tensor.to(torch.get_autocast_dtype(device)) if is_cast and tensor.dtype != torch.float64 else tensor


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **_others: object,
) -> Kernel | None:
    if query.is_nested:
        return None
    if query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise RuntimeError(f"attention: the shapes {query.shape}, {key.shape} and {value.shape} do not fit together")
    tensors = tuple(map(_autocast, (query, key, value)))
    if hasattr(attn_mask, "variant"):  # a CausalBias, which is no tensor in memory
        attn_mask, is_causal = None, True
    arguments = (*tensors, attn_mask, dropout_p, is_causal)
    name = "aten::scaled_dot_product_attention"
    stand_in = (lambda: _AttentionOfShapes.apply(*tensors)) if query.is_meta or is_fake(query) else None
    return Kernel(name, arguments, f"{name}_backward", arguments, stand_in)


def _rms_norm(input: Tensor, normalized_shape: list[int], *_args: object, **_others: object) -> Kernel:
    arguments = (input, list(normalized_shape))
    return Kernel("aten::_fused_rms_norm", arguments, "aten::_fused_rms_norm_backward", arguments)


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Kernel | None:
    if not training or inplace or not 0 < p < 1:
        return None
    mask = torch.empty(input.shape, dtype=torch.bool, device="meta")
    return Kernel("aten::native_dropout", (input,), "aten::native_dropout_backward", (mask,))


KERNELS: dict[object, Callable[..., Kernel | None]] = {
    F.scaled_dot_product_attention: _attention,
    F.rms_norm: _rms_norm,
    torch.rms_norm: _rms_norm,
    F.dropout: _dropout,
}

# A mode is off inside the function that it was called for, but these call the ones above.
CALLERS = {F.multi_head_attention_forward, Tensor.backward, torch.autograd.backward, torch.autograd.grad}
