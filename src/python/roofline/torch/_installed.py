"""What a plan puts on a model. None of it is a module or a tensor, so the names and the state dict stay."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._dynamo.utils import _disable_side_effect_safety_checks_for_current_subtracer
from torch.utils.checkpoint import checkpoint, noop_context_fn

from roofline.torch._rewinding import Rewinder
from roofline.torch._selective import (
    Position,
    is_being_compiled,
    own_autocast_cache,
    plain_contexts,
    selective_contexts,
)
from roofline.torch._sizes import SizeCheck, warn


class Recipe(NamedTuple):
    """Of one checkpoint. `torch.compile` needs it to be a constant."""

    kept: tuple[Position, ...] = ()
    has_effects: bool = False  # it draws random numbers, or changes a buffer
    uses_changed_state: bool = False  # it computes with a buffer that it changes in place, as spectral norm does


def _contexts(kept: tuple[Position, ...], has_effects: bool) -> tuple[Any, Any]:
    """The debugging back end "eager" would repeat a traced checkpoint without its random numbers and its state."""
    if not is_being_compiled() and has_effects and torch.fx.traceback.has_preserved_node_meta():
        warn('backend="eager" cannot recompute random or stateful ops, so their activations are kept')
        return plain_contexts()
    contexts: tuple[Any, Any] = selective_contexts(kept) if kept or is_being_compiled() else noop_context_fn()
    return contexts


def _checkpointed(
    function: Callable[..., Any],
    modules: Sequence[torch.nn.Module],
    recipe: Recipe,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """All arguments go by position, as only there does PyTorch look for the GPUs whose random state it must keep."""
    count, names = len(args), tuple(kwargs)
    rewinders: list[Rewinder] = []

    def call(values: tuple[Any, ...]) -> Any:
        return function(*values[:count], **dict(zip(names, values[count:], strict=True)))

    def run(*values: Any) -> Any:
        if torch.compiler.is_compiling():  # the compiler repeats only ops, and changes the state once
            return _disable_side_effect_safety_checks_for_current_subtracer(call, values)
        with own_autocast_cache():
            if rewinders:
                with rewinders[0].rewound():
                    return call(values)
            rewinders.append(Rewinder(modules, values))
            return call(values)

    if recipe.uses_changed_state and torch.compiler.is_compiling():
        warn("torch.compile cannot recompute a module that changes its own buffers, so its activations are kept")
        return function(*args, **kwargs)
    contexts = functools.partial(_contexts, recipe.kept, recipe.has_effects)
    options: dict[str, Any] = {"context_fn": contexts} if recipe.kept or recipe.has_effects else {}
    return checkpoint(run, *args, *kwargs.values(), use_reentrant=False, **options)


class _Forward:
    """Stands in a module's own attributes, in front of its `forward`."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module
        self.__wrapped__ = module.forward  # which `inspect.signature` follows
        self.had_own = "forward" in vars(module)
        self.is_removed = False
        vars(module)["forward"] = self

    def remove(self) -> None:
        """If something else has since been put in front of it, it stays and does nothing."""
        self.is_removed = True
        if vars(self.module).get("forward") is not self:
            return
        del self.module.forward
        if self.had_own:
            vars(self.module)["forward"] = self.__wrapped__


class CheckpointedModule(_Forward):
    def __init__(self, module: torch.nn.Module, recipe: Recipe) -> None:
        super().__init__(module)
        self.recipe = recipe

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.is_removed or not torch.is_grad_enabled():
            return self.__wrapped__(*args, **kwargs)
        return _checkpointed(self.__wrapped__, [self.module], self.recipe, args, kwargs)


class CheckpointedParts(_Forward):
    """Of a `Sequential`. Each part has its start, its end and its recipe."""

    def __init__(self, module: torch.nn.Module, parts: list[tuple[int, int, Recipe]]) -> None:
        super().__init__(module)
        self.parts = sorted(parts)

    def __call__(self, input: Any) -> Any:
        if self.is_removed or not torch.is_grad_enabled():
            return self.__wrapped__(input)
        children: list[Any] = list(self.module._modules.values())
        done = 0
        for start, end, recipe in [*self.parts, (len(children), len(children), Recipe())]:
            for child in children[done:start]:
                input = child(input)
            if end > start:
                part = children[start:end]
                input = _checkpointed(functools.partial(_in_turn, part), part, recipe, (input,), {})
            done = end
        return input


def _in_turn(modules: list[torch.nn.Module], input: Any) -> Any:
    for module in modules:
        input = module(input)
    return input


def plain_forward(module: torch.nn.Module) -> Callable[..., Any]:
    forward = module.forward
    return forward.__wrapped__ if isinstance(forward, _Forward) else forward


def remove_any_plan(model: torch.nn.Module) -> None:
    for module in model.modules():
        if isinstance(forward := vars(module).get("forward"), _Forward):
            forward.remove()
        for key in [key for key, hook in module._forward_pre_hooks.items() if isinstance(hook, SizeCheck)]:
            del module._forward_pre_hooks[key], module._forward_pre_hooks_with_kwargs[key]
