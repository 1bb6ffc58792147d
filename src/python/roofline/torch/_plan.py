"""From a model to checkpoints that fit it in a budget of memory."""

from __future__ import annotations

import collections
import contextlib
import numbers
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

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
        self._undo = contextlib.ExitStack()

    def apply(self) -> None:
        """Installs the checkpoints on the model, in place of any other plan's."""
        remove_any_plan(self._model)
        parts = collections.defaultdict(list)
        for module, part, recipe in self._recipes:
            if part is None:
                self._undo.callback(CheckpointedModule(module, recipe).remove)
            else:
                parts[module].append((part.start, part.stop, recipe))
        for module, own in parts.items():
            self._undo.callback(CheckpointedParts(module, own).remove)
        self._undo.enter_context(self._model.register_forward_pre_hook(self._check, with_kwargs=True))

    def remove(self) -> None:
        """Leaves the model as it was."""
        self._undo.close()

    def __repr__(self) -> str:
        return str(self._text)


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
    require("model", model, torch.nn.Module, "a torch.nn.Module")
    check_budget(budget_bytes)
    on = report_options([device], options)
    while hasattr(model, "_orig_mod") or isinstance(model, torch.nn.parallel.DistributedDataParallel):
        (model,) = model.children()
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
