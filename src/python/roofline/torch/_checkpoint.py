"""Selective checkpointing for a memory budget."""

from __future__ import annotations

import collections
import dataclasses
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import CheckpointPolicy, create_selective_checkpoint_contexts

from roofline import _core
from roofline._placing import DeviceLike, Options, report_options
from roofline.torch._calls import describe, schema_of, tensors_in
from roofline.torch._state import split_inputs, state_kept

if TYPE_CHECKING:
    from typing_extensions import Unpack

Position = tuple[OpOverload, int]  # an op, and how often it has run before


@dataclasses.dataclass
class _Result:
    position: Position
    call: _core.TorchCall
    storages: list[torch.UntypedStorage]


def _arguments_of(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[tuple[torch.Argument, Any]]:
    arguments = enumerate(op._schema.arguments)
    return [(a, args[i] if i < len(args) else kwargs.get(a.name, a.default_value)) for i, a in arguments]


class _Candidates(TorchDispatchMode):
    """Finds the results that a checkpoint could keep."""

    def __init__(self) -> None:
        TorchDispatchMode.__init__(self)
        self._results: list[_Result] = []
        self._needed = 0
        self._overwritten: set[torch.UntypedStorage] = set()
        self._runs: collections.Counter[OpOverload] = collections.Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        position = (func, self._runs[func])
        self._runs[func] += 1
        arguments = _arguments_of(func, args, kwargs)
        written = [value for argument, value in arguments if argument.alias_info and argument.alias_info.is_write]
        self._overwritten.update(tensor.untyped_storage() for tensor in tensors_in(written))
        # To skip a draw of random numbers would change those that follow it.
        has_no_dropout = any(argument.name == "dropout_p" and value == 0 for argument, value in arguments)
        is_random = torch.Tag.nondeterministic_seeded in func.tags and not has_no_dropout
        if not (written or is_random or schema_of(func).is_free):
            storages = [tensor.untyped_storage() for tensor in tensors_in(result)]
            self._results.append(_Result(position, describe(func, args, kwargs, result), storages))
        return result

    def note_saved(self, tensor: torch.Tensor) -> None:
        """Recomputation stops at the last tensor that the backward pass needs."""
        self._needed = len(self._results)

    def found(self) -> list[_Result]:
        return [r for r in self._results[: self._needed] if r.storages and self._overwritten.isdisjoint(r.storages)]


def checkpoint_policy(
    function: Callable[..., Any],
    args: object = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: DeviceLike,
    budget_bytes: float,
    **options: Unpack[Options],
) -> Callable[[], tuple[Any, Any]]:
    """A `context_fn` for `checkpoint(function, ..., use_reentrant=False)`.

    It keeps those results, of at most `budget_bytes` for each call, that would take longest to compute again on
    `device`. `function` runs once to show its ops, so give it the dtypes, device and autocast of the real run.
    """
    if not budget_bytes >= 0:
        raise ValueError(f"budget_bytes must not be negative, and is {budget_bytes}")
    on = report_options([device], options)
    args, kwargs = split_inputs(args, kwargs)
    candidates = _Candidates()
    hooks = torch.autograd.graph.saved_tensors_hooks(candidates.note_saved, lambda nothing: nothing)
    with state_kept(function), torch.enable_grad(), hooks, candidates:
        function(*args, **kwargs)
    results = candidates.found()
    if any(tensor.is_meta for tensor in tensors_in((args, kwargs))):
        warnings.warn("on meta tensors, attention and others split into ops that a real run lacks", stacklevel=2)
    sized = [(result.call, sum(storage.nbytes() for storage in result.storages)) for result in results]
    recomputed = set(_core.choose_recomputation(on, sized, budget_bytes))
    kept = {result.position for i, result in enumerate(results) if i not in recomputed}

    def context_fn() -> tuple[Any, Any]:
        runs: collections.Counter[tuple[OpOverload, bool]] = collections.Counter()

        def policy(context: Any, op: OpOverload, *_args: object, **_kwargs: object) -> CheckpointPolicy:
            position = (op, runs[op, context.is_recompute])
            runs[op, context.is_recompute] += 1
            return CheckpointPolicy.MUST_SAVE if position in kept else CheckpointPolicy.PREFER_RECOMPUTE

        contexts: tuple[Any, Any] = create_selective_checkpoint_contexts(policy)
        return contexts

    return context_fn
