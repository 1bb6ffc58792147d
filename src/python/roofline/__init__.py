"""Is this op bound by compute or by memory on that GPU, how long will it take, and what should change?

`roofline.torch`, which alone imports PyTorch, asks the same of a live model.
"""

from roofline import _tables
from roofline._commands import (
    monitor,
    profile,
    report_counters,
    report_devices,
    report_model,
    report_occupancy,
    report_ops,
    report_traces,
    validate,
)
from roofline._core import (
    Calibration,
    Device,
    Graph,
    Hint,
    ListedOp,
    Op,
    Placement,
    Prediction,
    Work,
    catalog,
    query_device,
    with_backward,
    with_data_parallel,
    with_hints,
    with_weight_update,
    work,
)
from roofline._core import version as __version__
from roofline._graph import best_hints, best_step, fit_in_memory, partition_graph, peak_memory, schedule
from roofline._placing import find_device, hints, place, predict
from roofline._report import Record, Report
from roofline._tables import *  # noqa: F403

Quantize = _tables.Quantise

__all__ = [
    "Calibration",
    "Device",
    "Graph",
    "Hint",
    "ListedOp",
    "Op",
    "Placement",
    "Prediction",
    "Quantize",
    "Record",
    "Report",
    "Work",
    "__version__",
    "best_hints",
    "best_step",
    "catalog",
    "find_device",
    "fit_in_memory",
    "hints",
    "monitor",
    "partition_graph",
    "peak_memory",
    "place",
    "predict",
    "profile",
    "query_device",
    "report_counters",
    "report_devices",
    "report_model",
    "report_occupancy",
    "report_ops",
    "report_traces",
    "schedule",
    "validate",
    "with_backward",
    "with_data_parallel",
    "with_hints",
    "with_weight_update",
    "work",
]
__all__ += _tables.__all__
