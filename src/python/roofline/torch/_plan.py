"""From a model to checkpoints that fit it in a budget of memory."""

from __future__ import annotations

import collections
import numbers
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.hooks import RemovableHandle

from roofline import _core
from roofline._placing import DeviceLike, Options, report_options, require
from roofline._report import Record, Report
from roofline.torch._autocast import dtype_around
from roofline.torch._installed import CheckpointedModule, CheckpointedParts, Recipe, remove_any_plan
from roofline.torch._regions import RegionFinder
from roofline.torch._running import run_once, split_inputs
from roofline.torch._sizes import SizeCheck
from roofline.torch._step import Region, Step, StepRecording

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Plan:
    """What to recompute, which it prints module by module. The figures are of both passes."""

    peak_bytes: float
    predicted_us: float
    plain_peak_bytes: float
    plain_us: float
    modules: list[Record]

    def __init__(
        self,
        model: torch.nn.Module,
        recipes: dict[Region, Recipe],
        check: SizeCheck,
        figures: dict[str, float],
        text: Report,
    ) -> None:
        vars(self).update(figures)
        self.modules = text.modules
        self._model, self._check, self._text = model, check, text
        self._recipes = [(region.module, region.part, recipe) for region, recipe in recipes.items()]
        self._installed: list[CheckpointedModule | CheckpointedParts | RemovableHandle] = []

    def apply(self, model: torch.nn.Module | None = None) -> None:
        """Installs the checkpoints in place of any other plan's, by default on the model that it was made for.

        Another `model` must have the same modules, as when a plan from meta tensors goes on the loaded model.
        """
        target = self._model if model is None else _unwrapped(model)
        recipes = [(self._counterpart(module, target), part, recipe) for module, part, recipe in self._recipes]
        remove_any_plan(target)
        parts = collections.defaultdict(list)
        for module, part, recipe in recipes:
            if part is None:
                self._installed.append(CheckpointedModule(module, recipe))
            else:
                parts[module].append((part.start, part.stop, recipe))
        self._installed += [CheckpointedParts(module, own) for module, own in parts.items()]
        self._installed.append(target.register_forward_pre_hook(self._check, with_kwargs=True))

    def remove(self) -> None:
        """Leaves each model that it was applied to as it was."""
        while self._installed:
            self._installed.pop().remove()

    def _counterpart(self, module: torch.nn.Module, target: torch.nn.Module) -> torch.nn.Module:
        if target is self._model:
            return module
        name = next(name for name, each in self._model.named_modules() if each is module)
        found: torch.nn.Module | None = dict(target.named_modules(remove_duplicate=False)).get(name)
        if not isinstance(found, type(module)):
            raise ValueError(f"model: the plan needs a {type(module).__name__} at {name!r}, and this model has none")
        return found

    def __repr__(self) -> str:
        return str(self._text)


def _unwrapped(model: torch.nn.Module) -> torch.nn.Module:
    require("model", model, torch.nn.Module, "a torch.nn.Module")
    while hasattr(model, "_orig_mod") or isinstance(model, torch.nn.parallel.DistributedDataParallel):
        (model,) = model.children()
    if isinstance(model, torch.nn.DataParallel):
        raise ValueError("model: DataParallel's replicas cannot be checkpointed; use DistributedDataParallel")
    return model


def check_budget(budget_bytes: float) -> None:
    require("budget_bytes", budget_bytes, numbers.Real, "a number")
    if not budget_bytes >= 0:
        raise ValueError(f"budget_bytes must not be negative, and is {budget_bytes}")


def _recipe(step: Step, region: Region, kept: list[int]) -> Recipe:
    call = region.calls[0]
    positions, ops = step.positions_in(call), step.ops[call.first_op : call.end_op]
    state = {storage for op in ops for storage in op.overwrites if step.storages[storage].made_by is None}
    return Recipe(
        tuple(positions[op] for op in kept),
        has_effects=bool(state) or any(op.is_random for op in ops),
        uses_changed_state=any(state.intersection(op.reads).difference(op.overwrites) for op in ops),
    )


def fit_in_memory(
    model: torch.nn.Module,
    args: object = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: DeviceLike,
    budget_bytes: float,
    autocast: torch.dtype | None = None,
    **options: Unpack[Options],
) -> Plan:
    """The checkpoints that add least time on `device` and keep the `peak_bytes` of both passes within the budget.

    It runs both passes once, as `analyze` does, so give it the dtypes and the largest inputs of the real run.

        plan = roofline.torch.fit_in_memory(model, (x,), device="h100-sxm", budget_bytes=40e9)
        plan.apply()
    """
    model = _unwrapped(model)
    check_budget(budget_bytes)
    on = report_options([device], options)
    inputs = split_inputs(args, kwargs)
    if autocast is None and not torch.is_autocast_enabled("cpu"):
        autocast = dtype_around()
    recording = StepRecording(on, runs_on_cpu=autocast is None)
    finder = RegionFinder(model, recording)
    with finder.watching(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* outgrows the plan")
        run_once(recording, model, inputs, autocast=autocast, backward=True)
    recording.warn_of_doubts(stacklevel=3)
    step = recording.finished()
    step.regions = finder.found(step)
    chosen, figures, report = _core.plan_checkpoints(on, step, float(budget_bytes))
    recipes = {step.regions[i]: _recipe(step, step.regions[i], ops) for i, ops in chosen.items()}
    return Plan(model, recipes, SizeCheck(model, *inputs), figures, Report(report))
