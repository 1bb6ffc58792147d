"""Flex attention, whose mask is a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch.nn.attention.flex_attention import create_mask
from torch.utils._python_dispatch import _disable_current_modes

# The positions of the block mask and of the tensors that its function reads.
MASK_POSITIONS = {"flex_attention": (4, 8), "flex_attention_backward": (9, 13)}

_QUERIES_AT_ONCE = 1024  # bounds the memory that counting takes


def counted_arguments(name: str, args: tuple[Any, ...], pairs: int | None) -> tuple[Any, ...]:
    """Any gradient, the query, the key, the value, and the unmasked pairs if they are known."""
    gradient = [args[5]] if name.endswith("_backward") else []
    return (*gradient, *args[:3], pairs)


def unmasked_pairs(name: str, args: tuple[Any, ...]) -> int | None:
    """The query-key pairs of one head, over the whole batch; None if the mask depends on tensors without data."""
    query, key = args[:2]
    mask_at, buffers_at = MASK_POSITIONS[name]
    blocks_of_rows, mask_mod = args[mask_at][2], args[mask_at][-1]
    buffers = args[buffers_at] if buffers_at < len(args) else ()
    batch, heads = blocks_of_rows.shape[:2]  # 1 where the mask is the same for all
    queries, keys = query.shape[-2], key.shape[-2]
    device = "cpu" if query.is_meta else query.device

    def from_query(first: int) -> Callable[..., Any]:
        return lambda b, h, q, k: mask_mod(b, h, q + first, k, *buffers)

    try:
        with _disable_current_modes():
            pairs = sum(
                int(
                    create_mask(
                        from_query(first), batch, heads, min(_QUERIES_AT_ONCE, queries - first), keys, device
                    ).sum()
                )
                for first in range(0, queries, _QUERIES_AT_ONCE)
            )
    except (RuntimeError, AssertionError):
        return None
    return int(pairs * query.shape[0] // (batch * heads))
