"""PyTorch's own list of ops, and the counts of those that are more than a pass over their tensors."""

import math
import re

import pytest
import torch
import torch.nn.functional as F
from test_analyze import H100
from torch import nn

from roofline.torch import analyze
from roofline.torch._calls import schema_of
from roofline.torch._modes import _is_composite

A100, A100_BANDWIDTH, A100_FP64 = "a100-sxm-80gb", 2039e9, 19.5e12  # from its datasheet


def aten_ops():
    """Those that reach a recording, as the others are made of them."""
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, name = full_name.partition("::")
        name, _, overload = name.partition(".")
        if namespace == "aten" and not _is_composite(
            op := getattr(getattr(torch.ops.aten, name), overload or "default")
        ):
            yield op


def test_each_aten_op_has_a_formula_or_is_one_pass_or_is_unknown():
    by_knowledge = {"launches nothing": set(), "formula": set(), "one pass": set(), "unknown": set()}
    for op in aten_ops():
        by_knowledge[schema_of(op).knowledge].add(op)
    assert all(len(ops) > 50 for ops in by_knowledge.values())

    gives_tensors = {op for op in by_knowledge["unknown"] if any("Tensor" in str(r.type) for r in op._schema.returns)}
    unknown_core = {op.overloadpacket.__name__ for op in gives_tensors if torch.Tag.core in op.tags}
    assert unknown_core == {"randperm"}

    heavy = re.compile(r"mm\b|matmul|conv(?!ert)|attention|linalg_(?!cross|_powsum)|fft_[cr]2|sort|topk|rnn|_bag|cdist")
    cheap = by_knowledge["one pass"] | by_knowledge["launches nothing"]
    assert [op for op in cheap if heavy.search(op.name())] == []


def on_meta(*shape, dtype=torch.float32, **options):
    return torch.empty(shape, dtype=dtype, device="meta", **options)


def test_a_total_with_unknown_ops_opens_as_a_lower_bound():
    x = on_meta(512, 512)
    for function, name in [(torch.linalg.matrix_exp, "linalg_matrix_exp"), (torch.linalg.eigh, "_linalg_eigh")]:
        report = analyze(lambda x, f=function: f(x.relu().cos()), x, device=H100)
        assert re.match(rf"The time is a lower bound, [^.]*aten::{name}\.", " ".join(str(report).split()))
        assert (report.lower_bound, report.calibrated) == (True, False)
        assert all(hint.ops == [0, 1] for hint in report.hints)
    known = analyze(lambda x: F.glu(x.erfc()), x, device=H100)
    assert (known.lower_bound, known.unmodelled, known.bytes) == (False, [], 3.5 * x.nbytes)


@pytest.mark.parametrize("sparse", [False, True])
def test_an_embedding_bag_reads_the_rows_that_it_picks(sparse):
    bag, indices = nn.EmbeddingBag(1_000_000, 128, sparse=sparse, device="meta"), on_meta(65536, 40, dtype=torch.long)
    table, picked = bag.weight.nbytes, indices.numel() * 128 * 4
    forward = analyze(bag, indices, device=A100)
    assert 1e6 * table / A100_BANDWIDTH < forward.floor_us < 1e6 * picked / A100_BANDWIDTH < forward.predicted_us
    assert (forward.calibrated, forward.lower_bound) == (False, False)
    if sparse:  # meta tensors have no sparse gradient
        bag, indices = nn.EmbeddingBag(100_000, 128, sparse=True), torch.zeros(256, 40, dtype=torch.long)
    written = indices.numel() * 128 * 4 if sparse else table
    gradient = analyze(bag, indices, device=A100, backward=True).ops[-1]
    assert (gradient.name, gradient.basis) == ("aten::_embedding_bag_backward", "modelled")
    assert written < gradient.bytes < 1.2 * written


def test_a_cholesky_factorisation_takes_the_time_of_its_arithmetic():
    report = analyze(torch.linalg.cholesky, on_meta(16384, 16384, dtype=torch.float64), device=A100)
    assert report.floor_us == pytest.approx(1e6 * 16384**3 / 3 / A100_FP64, rel=0.005)
    assert (report.calibrated, report.lower_bound) == (False, False)


N, COLUMNS = 600, 50


@pytest.mark.parametrize(
    ("function", "flops"),
    [  # the leading terms of LAPACK Working Note 41
        (lambda a, b: torch.linalg.lu_factor_ex(a), 2 / 3 * N**3),
        (lambda a, b: torch.linalg.inv_ex(a), 2 * N**3),
        (lambda a, b: torch.linalg.solve_ex(a, b), 2 / 3 * N**3 + 2 * N**2 * COLUMNS),
        (lambda a, b: torch.linalg.solve_triangular(a, b, upper=True), N**2 * COLUMNS),
        (lambda a, b: torch.cholesky_solve(b, a), 2 * N**2 * COLUMNS),
        (lambda a, b: torch.linalg.qr(b, mode="r"), 2 * N * COLUMNS**2 - 2 / 3 * COLUMNS**3),
        (lambda a, b: torch.linalg.qr(b), 4 * N * COLUMNS**2 - 4 / 3 * COLUMNS**3),
        (lambda a, b: torch.linalg.svd(b, full_matrices=False), 6 * N * COLUMNS**2 - 2 / 3 * COLUMNS**3),
    ],
)
@pytest.mark.parametrize(("dtype", "factor"), [(torch.float32, 1), (torch.complex64, 4)])
def test_factorisations_and_solves_count_each_matrix_of_a_batch(function, flops, dtype, factor):
    report = analyze(function, (on_meta(3, N, N, dtype=dtype), on_meta(3, N, COLUMNS, dtype=dtype)), device=H100)
    assert report.matmul_flops == pytest.approx(3 * factor * flops)


def test_complex_numbers_are_pairs_of_real_ones():
    for dtype, part in [(torch.complex64, "fp32"), (torch.complex128, "fp64")]:
        a = on_meta(64, 64, dtype=dtype)
        product, total, size = analyze(lambda a: (a @ a + a).abs(), a, device=H100).ops
        assert (product.matmul_flops, product.dtype, product.bytes) == (8 * 64**3, part, 3 * a.nbytes)
        assert (total.flops, total.bytes, size.bytes) == (2 * 64**2, 3 * a.nbytes, 1.5 * a.nbytes)


def test_a_fourier_transform_takes_a_pass_for_each_axis():
    x = on_meta(64, 1024, 1024, dtype=torch.complex64)
    (both,) = analyze(torch.fft.fft2, x, device=A100).ops
    assert (both.flops, both.bytes) == (5 * x.numel() * 20, 2 * x.nbytes)
    assert both.predicted_us > 1e6 * 4 * x.nbytes / A100_BANDWIDTH
    for function, signal in [(torch.fft.rfft, on_meta(8, 256)), (torch.fft.irfft, on_meta(8, 129, dtype=x.dtype))]:
        assert analyze(function, signal, device=A100).ops[0].flops == 2.5 * 8 * 256 * math.log2(256)


def test_long_rows_take_several_passes_to_sort_or_to_select_from():
    def passes(function, *shape):
        return analyze(function, on_meta(*shape), device=A100).predicted_us / (1e6 * (4 << 26) / A100_BANDWIDTH)

    assert 4 < passes(torch.sort, 1 << 16, 1 << 10) < 6  # the keys in, and the keys and 64-bit indices out
    assert 24 < passes(torch.sort, 1 << 26) == passes(lambda x: x.sort(dim=0, stable=True), 1 << 26, 1)
    assert passes(lambda x: x.topk(8), 1 << 16, 1 << 10) < 2 < 5 < passes(lambda x: x.topk(8), 1 << 8, 1 << 18)


@pytest.mark.parametrize(
    ("function", "shape", "flops_per_result"),
    [
        (lambda x: F.avg_pool2d(x, 7, stride=1), (2, 4, 32, 32), 49),
        (lambda x: F.avg_pool3d(x, 2), (2, 4, 8, 8, 8), 8),
        (lambda x: F.adaptive_avg_pool3d(x, 2), (2, 4, 8, 8, 8), 64),
        (lambda x: F.interpolate(x, scale_factor=2, mode="linear"), (2, 4, 32), 4),
        (lambda x: F.interpolate(x, scale_factor=2, mode="bicubic"), (2, 4, 8, 8), 32),
        (lambda x: F.interpolate(x, scale_factor=2, mode="trilinear"), (2, 4, 8, 8, 8), 16),
        (lambda x: F.interpolate(x, scale_factor=2, mode="nearest-exact"), (2, 4, 8, 8), 0),
    ],
)
def test_pooling_and_interpolation_count_their_windows(function, shape, flops_per_result):
    x = torch.zeros(shape, requires_grad=True)
    forward, backward = analyze(function, x, device=H100, backward=True).ops
    assert forward.flops == flops_per_result * function(x).numel()
    assert forward.bytes == backward.bytes == x.nbytes + function(x).nbytes


@pytest.mark.parametrize("backward", [False, True])
def test_the_steps_of_a_recurrence_wait_for_each_other(backward):
    def time(steps, batch, **options):
        layer = nn.LSTM(16, 16, batch_first=True, **options)
        return analyze(layer, torch.zeros(batch, steps, 16), device=H100, backward=backward).predicted_us

    passes = 2 if backward else 1
    assert time(1000, 1) > passes * 1000 > 10 * time(1, 1000)  # no kernel takes under 1 us
    assert time(1000, 1, bidirectional=True) == pytest.approx(time(1000, 1), rel=0.01)
