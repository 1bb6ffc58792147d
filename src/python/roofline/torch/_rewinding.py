"""Lets a module run again on the state that it first had, and then gives it back its present one.

Without this, a checkpoint updates batch norm's statistics twice, and appends to a cache of keys and values twice.
"""

from __future__ import annotations

import contextlib
import copy
import types
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import torch
from torch.nn.attention import _cur_sdpa_kernel_backends, sdpa_kernel
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from roofline.torch._calls import unwatched

Container: TypeAlias = dict[Any, Any] | list[Any]

_ARGUMENT_DEPTH = 4
_NOT_DATA = (torch.Tensor, torch.nn.Module, type, types.ModuleType, types.FunctionType)
_MODULE_INTERNALS = frozenset(vars(torch.nn.Module()))


def _is_rewound(buffer: torch.Tensor | None) -> bool:
    """Statistics are short vectors. Other buffers are masks, tables and weights, whose copies would take memory."""
    return buffer is not None and not is_lazy(buffer) and buffer.dim() <= 1 and buffer.numel() <= 1 << 16


def rewound_buffers(module: torch.nn.Module) -> Iterator[torch.Tensor]:
    return filter(_is_rewound, module.buffers())


def containers_of(module: torch.nn.Module) -> list[Container]:
    """Its attributes, and the lists and dicts among them."""
    own = (value for name, value in vars(module).items() if name not in _MODULE_INTERNALS)
    return [vars(module), *(value for value in own if type(value) in (list, dict))]


def tensors_held_by(argument: object) -> list[torch.Tensor]:
    """Those in its lists, dicts and attributes, which may still change."""
    found: dict[int, Container] = {}
    _find_containers(argument, _ARGUMENT_DEPTH, found)
    members = (each.values() if isinstance(each, dict) else each for each in found.values())
    return [member for some in members for member in some if isinstance(member, torch.Tensor)]


def restore_on_exit(container: Container, undo: contextlib.ExitStack) -> None:
    undo.callback(_fill, container, copy.copy(container))


class Rewinder:
    """Of one call. The copies are shallow, but for those of the statistics, whose changes need not show."""

    def __init__(self, modules: Iterable[torch.nn.Module], arguments: Iterable[object]) -> None:
        parts = {part for module in modules for part in module.modules()}
        found: dict[int, Container] = {}
        for argument in arguments:
            _find_containers(argument, _ARGUMENT_DEPTH, found)
        found.update((id(container), container) for part in parts for container in containers_of(part))
        # `functional_call` swaps the parameters for one call. So does FSDP with its shards, and again for each repeat.
        for parameters in (part._parameters for part in parts if part._parameters):
            if not any(map(is_traceable_wrapper_subclass, parameters.values())):
                found[id(parameters)] = parameters
        self._earlier = [(container, copy.copy(container)) for container in found.values()]
        self._buffers = _cloned([(part._buffers, part._buffers) for part in parts if part._buffers])
        self._attention_backends = _cur_sdpa_kernel_backends()

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for container, earlier in self._earlier + _cloned(self._buffers):
                restore_on_exit(container, undo)
                _fill(container, earlier)
            undo.enter_context(sdpa_kernel(self._attention_backends))
            yield


def _find_containers(value: object, depth: int, found: dict[int, Container]) -> None:
    if depth == 0 or isinstance(value, _NOT_DATA):
        return
    container = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", ())
    if id(container) in found:
        return
    if type(container) in (list, dict):
        found[id(container)] = container  # type: ignore[assignment]
    for member in container.values() if isinstance(container, dict) else container:
        _find_containers(member, depth - 1, found)


def _cloned(buffers: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """A buffer that has several names still has one memory."""
    with unwatched():
        clones = {id(each): each.clone() for _, named in buffers for each in named.values() if _is_rewound(each)}
    return [(home, {name: clones.get(id(each), each) for name, each in named.items()}) for home, named in buffers]


def _fill(container: Any, contents: Any) -> None:
    if isinstance(container, list):
        container[:] = contents
        return
    for key in container.keys() - contents.keys():
        del container[key]
    container.update(contents)
