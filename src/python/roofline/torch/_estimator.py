"""A cost model for the partitioner and the overlap scheduler of `torch.compile`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import torch
from torch._inductor.custom_graph_pass import CustomRuntimeEstimator
from torch._ops import HigherOrderOperator, OpOverload

from roofline import _core
from roofline._placing import DeviceLike, Options, report_options
from roofline.torch._calls import may_use_tf32, ranks_of, schema_of
from roofline.torch._flex import MASK_POSITIONS, counted_arguments

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class RuntimeEstimator(CustomRuntimeEstimator):
    """Prices each op of a compiled graph by its predicted time on `device`.

    estimator = RuntimeEstimator("h100-sxm")
    torch._functorch.config.activation_memory_budget_runtime_estimator = estimator
    torch._inductor.config.aten_distributed_optimizations.custom_runtime_estimation = estimator
    """

    def __init__(self, device: DeviceLike, **options: Unpack[Options]) -> None:
        self._on = report_options([device], options)
        self._again = functools.partial(type(self), device, **options)

    def __call__(self, node: torch.fx.Node, override_size: int | None = None) -> float:
        """In milliseconds, as PyTorch's own timings are; 0 for a view, and for what is no op.

        `override_size` is another size for a collective's message, in bytes.
        """
        target, args, kwargs = node.target, node.args, node.kwargs
        if isinstance(target, OpOverload):
            schema, ranks = schema_of(target), ranks_of(target, args, kwargs)
        elif isinstance(target, HigherOrderOperator):
            schema, ranks = schema_of(f"higher_order::{target.name()}"), 0
            args = counted_arguments(target.name(), args, None) if target.name() in MASK_POSITIONS else args
        else:
            return 0.0
        return schema.predicted_us(self._on, args, kwargs, node, may_use_tf32, ranks, override_size) / 1000

    def uuid(self) -> Any:
        """Compiled graphs are cached under this."""
        return f"roofline {_core.version} {self._on.fingerprint()}"

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self._again, ()
