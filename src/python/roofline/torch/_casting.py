"""CUDA's autocast for tensors on the CPU and on meta. The lists are the facts of PyTorch's `ATen/autocast_mode.h`.

PyTorch's own kernels for it pass over any tensor that is not on a GPU. These stand in the dispatcher as those do, under
a key that only a recording turns on. They follow the state of the CPU's autocast, which checkpoints restore.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_map_only

from roofline.torch._calls import arguments_of, patched, tensors_in


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NARROW = _names("""
    _convolution conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d convolution prelu
    addmm addmv addr matmul einsum mm mv linalg_vecdot linear addbmm baddbmm bmm chain_matmul linalg_multi_dot
    lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell scaled_dot_product_attention
""")
_WIDE = _names("""
    acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow softplus layer_norm
    native_layer_norm rms_norm group_norm frobenius_norm nuclear_norm cosine_similarity poisson_nll_loss
    cosine_embedding_loss nll_loss nll_loss2d hinge_embedding_loss kl_div l1_loss smooth_l1_loss huber_loss mse_loss
    margin_ranking_loss multilabel_margin_loss soft_margin_loss triplet_margin_loss multi_margin_loss
    binary_cross_entropy_with_logits dist pdist cdist renorm logsumexp upsample_nearest1d upsample_nearest2d
    upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d
    upsample_bilinear2d _upsample_bilinear2d_aa upsample_trilinear3d upsample_bicubic2d _upsample_bicubic2d_aa norm
    linalg_matrix_sqrth
""")
_WIDE_RESULT = _names("prod softmax log_softmax cumprod cumsum linalg_vector_norm linalg_matrix_norm sum")
_WIDEST = _names("addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot scatter_add")
# Only the CPU's autocast has a rule for these.
_UNCAST = _names("""
    cross_entropy_loss cat stack index_copy avg_pool3d max_pool3d adaptive_avg_pool3d adaptive_max_pool3d
    reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d replication_pad3d trace
""")

_KEY = torch._C.DispatchKey.AutocastIPU  # type: ignore[attr-defined]
_CPU_KEY = torch._C.DispatchKey.AutocastCPU


@dataclasses.dataclass
class _Rules:
    devices: tuple[str, ...]  # whose tensors follow them
    casts: dict[tuple[int, torch.dtype], tuple[Tensor, Tensor]] = dataclasses.field(default_factory=dict)


_rules = [_Rules(())]  # the last is in force, in the threads of autograd too


def _is_eligible(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.dtype != torch.float64


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """A trained weight is narrowed once for all its uses."""
    if not _is_eligible(tensor) or tensor.dtype == dtype:
        return tensor
    is_weight = tensor.dtype == torch.float32 and tensor.requires_grad and tensor.is_leaf and not tensor._is_view()
    if not (is_weight and torch.is_autocast_cache_enabled() and not torch.is_inference_mode_enabled()):
        return tensor.to(dtype)
    casts, key = _rules[-1].casts, (id(tensor), dtype)
    if key not in casts:
        with torch.enable_grad():
            casts[key] = tensor, tensor.to(dtype)
    return casts[key][1]


def _follows_the_rules(tensors: list[Tensor]) -> bool:
    return torch.is_autocast_enabled("cpu") and any(tensor.device.type in _rules[-1].devices for tensor in tensors)


def cast_for(name: str, inputs: Any) -> Any:
    """The arguments of the op of this name, or of a recurrent layer, as it would get them."""
    tensors = tensors_in(inputs)
    device = "cuda" if any(tensor.is_cuda for tensor in tensors) else "cpu"
    is_sure = device == "cuda" or name == "scaled_dot_product_attention"  # which the CPU's rules narrow too
    if name == "dropout" or not (torch.is_autocast_enabled(device) if is_sure else _follows_the_rules(tensors)):
        return inputs
    is_any_wide = any(tensor.dtype == torch.float32 for tensor in tensors)
    is_wide = name in _WIDE or (name in _WIDEST and is_any_wide)
    dtype = torch.float32 if is_wide else torch.get_autocast_dtype(device)
    return tree_map_only(Tensor, lambda tensor: _cast(tensor, dtype), inputs)


def _kernel(op: OpOverload, keys: torch._C.DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
    name, tensors = op.overloadpacket.__name__, tensors_in((args, kwargs))
    if not _follows_the_rules(tensors):
        return op.redispatch(keys.remove(_KEY), *args, **kwargs)
    if name in _UNCAST:  # the ops inside it still follow the rules
        return op.redispatch(keys.remove(_KEY).remove(_CPU_KEY), *args, **kwargs)
    if name not in _WIDE_RESULT:
        args, kwargs = cast_for(name, (args, kwargs))
    else:
        args, kwargs = args[:1], {argument.name: value for argument, value in arguments_of(op, args, kwargs)[1:]}
        if _is_eligible(tensors[0]) and kwargs["dtype"] is None:
            kwargs["dtype"] = torch.float32
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(_KEY).add(_CPU_KEY)):
        return op(*args, **kwargs)


@functools.cache
def _libraries() -> tuple[torch.library.Library, ...]:
    """Their kernels last as long as they do."""
    fallback = torch.library.Library("_", "IMPL")
    fallback.fallback(torch.library.fallthrough_kernel, _KEY.name)
    torch._ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(_KEY)
    for higher_order_op in torch._ops._higher_order_ops.values():
        higher_order_op.fallthrough(_KEY)
    library = torch.library.Library("aten", "IMPL")
    for name in _NARROW | _WIDE | _WIDE_RESULT | _WIDEST | _UNCAST:
        packet = getattr(torch.ops.aten, name, None)  # an older PyTorch may lack it
        for op in [getattr(packet, overload) for overload in packet.overloads()] if packet else ():
            keys = ("AutocastCUDA", "AutocastCPU")
            if torch._C._dispatch_has_kernel(op.name()) and any(map(op.has_kernel_for_dispatch_key, keys)):
                library.impl(op, functools.partial(_kernel, op), _KEY.name, with_keyset=True)
    return fallback, library


@contextlib.contextmanager
def cuda_rules_for(*devices: str) -> Iterator[None]:
    _libraries()
    rules = _Rules(devices)

    def clearing(clear: Callable[[], None]) -> Callable[[], None]:
        def clear_both() -> None:
            rules.casts.clear()
            clear()

        return clear_both

    with contextlib.ExitStack() as undo:
        _rules.append(rules)
        undo.callback(_rules.pop)
        undo.enter_context(patched("torch", "clear_autocast_cache", clearing))
        undo.enter_context(torch._C._IncludeDispatchKeyGuard(_KEY))
        undo.enter_context(torch._C._SetExcludeDispatchKeyGuard(_KEY, False))
        yield
