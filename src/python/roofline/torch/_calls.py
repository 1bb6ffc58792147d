"""Describes PyTorch's calls in the terms of its profiler, which the library's table of ops reads."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import is_fake
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from roofline import _core

# Of any other dtype, only the size matters.
_TYPE_NAMES = {
    torch.float64: "double",
    torch.float32: "float",
    torch.float16: "c10::Half",
    torch.bfloat16: "c10::BFloat16",
    torch.complex32: "c10::complex<c10::Half>",
    torch.complex64: "c10::complex<float>",
    torch.complex128: "c10::complex<double>",
    torch.float4_e2m1fn_x2: "c10::Float4_e2m1fn_x2",
}
_BY_SIZE = {1: "signed char", 2: "short", 4: "int", 8: "long"}

# c10::ScalarType
_TYPE_NUMBERS = {torch.float16: 5, torch.float32: 6, torch.bfloat16: 15, torch.float8_e5m2: 23, torch.float8_e4m3fn: 24}

_ONE_PASS_TAGS = {torch.Tag.pointwise, torch.Tag.reduction, torch.Tag.view_copy}

_COLLECTIVES = {"c10d", "_c10d_functional", "_c10d_functional_autograd", "_dtensor"}

# PyTorch's own estimators take this for a size that depends on the data.
_UNKNOWN_SIZE = 4096


def _type_name(dtype: torch.dtype) -> str:
    return _TYPE_NAMES.get(dtype) or ("c10::Float8" if dtype.is_floating_point else _BY_SIZE[dtype.itemsize])


def as_number(value: object) -> int | None:
    """A symbolic size gives the value that it was traced with, which adds no guard."""
    if isinstance(value, torch.SymInt):
        hint = value.node.hint
        return _UNKNOWN_SIZE if hint is None else int(hint)
    return _TYPE_NUMBERS.get(value) if isinstance(value, torch.dtype) else None


_DTYPES = {dtype: _type_name(dtype) for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
_READER = _core.ArgumentReader(torch.Tensor, torch.fx.Node, _DTYPES, as_number)


def _is_tagged_as_one_pass(op: OpOverload) -> bool:
    """PyTorch often tags only one of an op's forms."""
    name = op.overloadpacket.__name__
    packets = [op.overloadpacket, getattr(getattr(torch.ops, op.namespace), name.removesuffix("_"), op.overloadpacket)]
    return any(_ONE_PASS_TAGS & set(getattr(packet, form).tags) for packet in packets for form in packet.overloads())


@functools.cache
def schema_of(op: OpOverload | str) -> _core.Schema:
    """An op that is given by its name takes positional arguments alone."""
    if isinstance(op, str):
        return _core.Schema(_READER, op, [], False, False)
    arguments = [(argument.name, argument.default_value) for argument in op._schema.arguments]
    return _core.Schema(_READER, op._schema.name, arguments, op.is_view, _is_tagged_as_one_pass(op))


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
    call = schema.call(args, kwargs, result, may_use_tf32(schema.name), module)
    if isinstance(op, OpOverload):
        call.add_ranks(ranks_of(op, args, kwargs))
    return call


def arguments_of(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[tuple[torch.Argument, Any]]:
    """Each argument of the schema, with its value."""
    arguments = enumerate(op._schema.arguments)
    return [(a, args[i] if i < len(args) else kwargs.get(a.name, a.default_value)) for i, a in arguments]


def written_by(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that an op changes in place. The schemas of c10d do not say that their first one is."""
    if op.namespace == "c10d" and op._schema.name.endswith("_"):
        return [args[0]]
    arguments = arguments_of(op, args, kwargs) if op._schema.is_mutable else []
    return [value for argument, value in arguments if argument.alias_info and argument.alias_info.is_write]


def ranks_of(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
    """The size of a collective's group; 0 for any other op, and for a group that does not exist."""
    if op.namespace not in _COLLECTIVES:
        return 0
    values = {argument.name: value for argument, value in arguments_of(op, args, kwargs)}
    if isinstance(values.get("group_size"), int):
        return int(values["group_size"])
    group = values.get("process_group", values.get("group_name"))
    if isinstance(group, torch.fx.Node):
        group = group.meta.get("val")
    if isinstance(group, torch.ScriptObject):
        group = torch.distributed.ProcessGroup.unbox(group)
    if isinstance(group, str):
        with contextlib.suppress(RuntimeError):
            group = torch._C._distributed_c10d._resolve_process_group(cast("Any", group))
    return group.size() if isinstance(group, torch.distributed.ProcessGroup) else 0


def is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def has_no_data(tensor: torch.Tensor) -> bool:
    return tensor.is_meta or is_fake(tensor)


def tensors_in(tree: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For our own work on tensors, which neither a mode nor autograd is to see."""
    with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
        yield


@contextlib.contextmanager
def patched(module: str, name: str, replacement_for: Callable[[Any], object]) -> Iterator[None]:
    """Replaces what a module has under this name for a while, if the program has imported that module."""
    names = vars(sys.modules[module]) if module in sys.modules else {}
    original = names.get(name)
    names[name] = replacement_for(original)
    try:
        yield
    finally:
        names[name] = original
