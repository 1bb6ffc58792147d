"""Records the ops that PyTorch runs, as a GPU would run them."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import torch

from roofline import _core
from roofline._placing import DeviceLike, Options, report_options, require
from roofline._report import Report
from roofline.torch._recording import Recording
from roofline.torch._running import run_once, split_inputs, watched_by

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_ONLY_DEFAULT_MODE = "True or False, as only the default mode of torch.compile is modelled"


class Recorder:
    """Records any block of code, which runs with the autocast and the optimisers' kernels of a GPU.

    with roofline.torch.Recorder("h100-sxm") as recorder:
        loss(model(x)).backward()
    print(recorder.report())
    """

    def __init__(self, device: DeviceLike, *, compiled: bool = False, **options: Unpack[Options]) -> None:
        require("compiled", compiled, bool, _ONLY_DEFAULT_MODE)
        self._compiled = compiled
        self._recording = Recording(report_options([device], options))
        self._open = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._open.enter_context(watched_by(self._recording))
        return self

    def __exit__(self, *_error: object) -> None:
        self._open.close()

    def report(self) -> Report:
        """Of all that has been recorded so far."""
        return self._recording.report(self._compiled)

    def graph(self) -> _core.Graph:
        """The calls as a graph, whose nodes are the `ops` of a report that is not compiled."""
        recording = self._recording
        recording.warn_of_doubts(stacklevel=3)
        return _core.graph_of_calls(recording.on, recording.calls(), recording.storages.by_id)


def analyze(
    model: Callable[..., Any],
    args: object = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: DeviceLike,
    backward: bool = False,
    autocast: torch.dtype | None = None,
    compiled: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Runs `model(*args, **kwargs)` once, and reports on its ops as `device` would run them.

    The tensors may be on any device, meta and fake ones included. `backward` adds the gradient of the output's `loss`,
    or else of the sum of its first floating tensor. `autocast` is the dtype of CUDA's autocast; by default it is that
    of any `torch.autocast` around the call. `compiled` gives the kernels that `torch.compile` would make of the ops.
    The `options` are `calibration`, `gpus_per_node`, `network` and `bus_bandwidth`, as in the command line.
    """
    require("compiled", compiled, bool, _ONLY_DEFAULT_MODE)
    if hasattr(model, "_orig_mod") and not compiled:
        warnings.warn("this reports a compiled model's eager ops; pass compiled=True for its kernels", stacklevel=2)
    model = getattr(model, "_orig_mod", model)  # of a compiled module
    recording = Recording(report_options([device], options))
    run_once(recording, model, split_inputs(args, kwargs), autocast=autocast, backward=backward)
    return recording.report(compiled)
