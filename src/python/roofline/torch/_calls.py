"""Describes PyTorch's calls in the terms of its profiler, which the library's table of ops reads."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves

from roofline import _core

# Of any other dtype, only the size matters.
_TYPE_NAMES = {
    torch.float64: "double",
    torch.float32: "float",
    torch.float16: "c10::Half",
    torch.bfloat16: "c10::BFloat16",
    torch.complex64: "c10::complex<float>",
    torch.complex128: "c10::complex<double>",
    torch.float4_e2m1fn_x2: "c10::Float4_e2m1fn_x2",
}
_BY_SIZE = {1: "signed char", 2: "short", 4: "int", 8: "long"}

# c10::ScalarType
_TYPE_NUMBERS = {torch.float16: 5, torch.float32: 6, torch.bfloat16: 15, torch.float8_e5m2: 23, torch.float8_e4m3fn: 24}

# PyTorch's own estimators take this for a size that depends on the data.
_UNKNOWN_SIZE = 4096


def _type_name(dtype: torch.dtype) -> str:
    return _TYPE_NAMES.get(dtype) or ("c10::Float8" if dtype.is_floating_point else _BY_SIZE[dtype.itemsize])


def _as_number(value: object) -> int | None:
    """A symbolic size gives the value that it was traced with, which adds no guard."""
    if isinstance(value, torch.SymInt):
        hint = value.node.hint
        return _UNKNOWN_SIZE if hint is None else int(hint)
    return _TYPE_NUMBERS.get(value) if isinstance(value, torch.dtype) else None


_DTYPES = {dtype: _type_name(dtype) for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
_READER = _core.ArgumentReader(torch.Tensor, torch.fx.Node, _DTYPES, _as_number)


@functools.cache
def schema_of(op: OpOverload | str) -> _core.Schema:
    """An op that is given by its name takes positional arguments alone."""
    if isinstance(op, str):
        return _core.Schema(_READER, op, [], False)
    arguments = [(argument.name, argument.default_value) for argument in op._schema.arguments]
    return _core.Schema(_READER, op._schema.name, arguments, op.is_view)


def may_use_tf32(name: str) -> bool:
    """By PyTorch's present settings for CUDA. Its fused attention always does."""
    return (
        "attention" in name
        or torch._C._get_fp32_precision_getter("cuda", "conv" if "conv" in name else "matmul") == "tf32"
    )


def describe(
    op: OpOverload | str, args: tuple[Any, ...], kwargs: dict[str, Any], result: object, module: str = ""
) -> _core.TorchCall:
    schema = schema_of(op)
    return schema.call(args, kwargs, result, may_use_tf32(schema.name), module)


def tensors_in(tree: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]
