import contextlib
import dataclasses
import itertools

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import _get_current_dispatch_mode
from torch.utils.checkpoint import checkpoint

from roofline.torch import Meter

PEAK_FLOPS, BANDWIDTH = 989.4e12, 3.35e12  # the H100 SXM's datasheet, for dense bf16


@pytest.fixture
def steps_of_20_ms(monkeypatch):
    ticks = itertools.count(step=0.02)
    monkeypatch.setattr("roofline.torch._meter.time", type("Clock", (), {"perf_counter": lambda: next(ticks)}))


def test_recomputation_counts_in_hfu_and_not_in_mfu(steps_of_20_ms):
    with torch.device("meta"):
        layer = nn.Sequential(nn.Linear(8192, 8192, bias=False), nn.Tanh()).bfloat16()
        x = torch.empty(8192, 8192, dtype=torch.bfloat16, requires_grad=True)
    meter = Meter("h100-sxm")
    for _ in range(3):
        with meter:
            torch.autograd.grad(checkpoint(layer, x, use_reentrant=False), [x, layer[0].weight], x)
    first, second = meter.steps
    product, matrix = 2 * 8192**3, 2 * 8192**2
    assert first == pytest.approx(second)
    assert (first.matmul_flops, first.recomputed_matmul_flops) == (3 * product, product)
    assert first.measured_us == pytest.approx(20_000)
    assert first.mfu == pytest.approx(3 * product / PEAK_FLOPS / 0.02, rel=0.002)
    assert first.hfu == pytest.approx(4 * product / PEAK_FLOPS / 0.02, rel=0.002)
    assert first.roof_share == pytest.approx((3 * product / PEAK_FLOPS + 5 * matrix / BANDWIDTH) / 0.02, rel=0.002)
    assert first.recomputed_roof_share == pytest.approx(
        (product / PEAK_FLOPS + 2 * matrix / BANDWIDTH) / 0.02, rel=0.002
    )
    assert meter.report().matmul_flops == 4 * product


def test_only_the_first_step_that_succeeds_is_recorded():
    meter, x, is_watched = Meter("h100-sxm"), torch.ones(4, 4), []
    for fails in (True, False, True, False):
        with pytest.raises(KeyError) if fails else contextlib.nullcontext(), meter:
            is_watched.append(_get_current_dispatch_mode() is not None)
            x @ x
            if fails:
                raise KeyError
    assert is_watched == [True, True, False, False]
    assert [step.matmul_flops for step in meter.steps] == [2 * 4**3]


@pytest.mark.parametrize("form", ["module", "compiled", "function"])
def test_a_step_with_other_shapes_has_its_own_work_or_no_figure(form):
    layer = nn.Linear(16, 16, bias=False)
    model = (lambda x: x @ layer.weight) if form == "function" else layer
    model = torch.compile(lambda x: layer(x), backend="eager", fullgraph=True) if form == "compiled" else model
    unaided, told = Meter("h100-sxm"), Meter("h100-sxm")
    for rows in (4096, 8, 4096, 8):
        for context in (unaided, told(rows)):
            with context:
                model(torch.ones(rows, 16))
    large, small = (2 * rows * 16 * 16 for rows in (4096, 8))
    assert [step.matmul_flops for step in unaided.steps] == [None, large, None]
    assert (unaided.steps[0].mfu, unaided.steps[0].measured_us > 0) == (None, True)
    assert [step.matmul_flops for step in told.steps] == [large, small]
    assert not layer._forward_hooks


@dataclasses.dataclass
class Batch:
    x: torch.Tensor


def test_steps_differ_inside_a_dataclass_and_in_their_passes():
    class Model(nn.Linear):
        def forward(self, batch):
            return super().forward(batch.x)

    model, x = Model(4, 4), torch.ones(4, 4)
    for first, other in [
        [lambda n=n: model(Batch(torch.ones(n, 4))) for n in (64, 8)],
        [lambda: model(Batch(x)).sum().backward(), lambda: model(Batch(x)).sum()],
        [lambda: x @ x @ x, lambda: x @ x],
    ]:
        meter = Meter("h100-sxm")
        for step in (first, other, first):
            with meter:
                step()
        assert [step.mfu is None for step in meter.steps] == [True, False]
