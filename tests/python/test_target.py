"""A report describes the target GPU, wherever the tensors live."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from test_analyze import H100, names, tensors_on
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint
from training_models import decoder

from roofline.torch import Recorder, analyze

PLACES = ["cpu", "meta", "fake"]


def kernels(report):
    return [(op.name, op.shapes, op.dtype, op.bytes, op.predicted_us) for op in report.ops]


def many_ops(x, weight, labels):
    """One or more of each of autocast's kinds, and some that only the CPU's autocast widens."""
    y = F.linear(x, weight)
    image = y[None, None]
    return [
        y,
        F.conv1d(x[None], weight[:, :, None]),
        torch.einsum("ij,jk", x, y),
        F.scaled_dot_product_attention(x[None, None], image, image),
        F.layer_norm(y, [16]),
        F.rms_norm(y, [16]),
        F.gelu(y),
        y.exp(),
        y**2,
        y.softmax(-1),
        y.sum(),
        y.sum(0, dtype=torch.float16),
        y.mean(),
        y.norm(),
        labels.sum(),
        torch.addcmul(y, y, x),
        torch.addcmul(y, y, y),
        x.double() @ x.double(),
        F.interpolate(image, scale_factor=2, mode="bilinear"),
        F.pad(image, (1, 1, 1, 1), mode="reflect"),
        F.cross_entropy(y, labels),
        F.mse_loss(y, y),
    ]


def inputs_of_many_ops():
    return torch.zeros(16, 16), torch.zeros(16, 16), torch.zeros(16, dtype=torch.long)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("place", PLACES)
def test_autocast_gives_the_dtypes_of_pytorchs_own_on_cuda(place, dtype):
    expected, found = [], []
    with FakeTensorMode(), torch.device("cuda"):
        analyze(lambda *args: expected.extend(many_ops(*args)), inputs_of_many_ops(), device=H100, autocast=dtype)
    with tensors_on(place):
        analyze(lambda *args: found.extend(many_ops(*args)), inputs_of_many_ops(), device=H100, autocast=dtype)
    assert [each.dtype for each in found] == [each.dtype for each in expected]
    assert (expected[0].dtype, expected[4].dtype) == (dtype, torch.float32)
    assert not torch.is_autocast_enabled("cpu")
    assert not torch.is_autocast_enabled("cuda")


def test_every_op_that_cudas_autocast_casts_has_a_rule():
    analyze(torch.relu, torch.ones(1), device=H100)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    cast = {name for name in torch._C._dispatch_get_all_op_names() if has_kernel(name, "AutocastCUDA")}
    lacking = {
        name.removeprefix("aten::") for name in cast if name[:4] == "aten" and not has_kernel(name, "AutocastIPU")
    }
    for_cuda_alone = {name for name in lacking if "cudnn" in name or "_thnn" in name or "flash" in name}
    assert lacking - for_cuda_alone == {"binary_cross_entropy"}  # which autocast refuses


@pytest.mark.parametrize("use_cache", [False, True])
def test_a_decoders_step_is_the_same_wherever_it_lives(use_cache):
    reports = []
    for place in PLACES:
        with tensors_on(place):
            model, inputs, _ = decoder(use_cache=use_cache, num_hidden_layers=1)
            reports.append(analyze(model, inputs, device=H100, backward=True, autocast=torch.bfloat16))
            with torch.autocast("cpu", torch.bfloat16):
                assert kernels(analyze(model, inputs, device=H100, backward=True)) == kernels(reports[-1])
    assert [op.causal for op in reports[0].ops if op.op == "attention"] == [True, True]
    for report in reports[1:]:
        assert report.matmul_flops == reports[0].matmul_flops
        assert report.predicted_us == pytest.approx(reports[0].predicted_us, rel=0.01)


def test_a_padding_mask_without_data_is_taken_to_mask_something():
    with torch.device("meta"):
        model, inputs, _ = decoder(num_hidden_layers=1)
    report = analyze(model, inputs | {"attention_mask": torch.ones_like(inputs["input_ids"])}, device=H100)
    assert [op.mask_bytes for op in report.ops if op.op == "attention"] == [4 * 128 * 128]


def test_a_value_is_known_only_while_it_follows_from_constants():
    def step(unknown):
        counts = torch.arange(6, device="meta").view(2, 3)
        counts[1] += 10
        assert counts.sum().item() == 45
        counts[0] += unknown
        return counts.sum().item()

    with pytest.raises(RuntimeError, match="meta"):
        analyze(step, torch.zeros(3, dtype=torch.long, device="meta"), device=H100)


@pytest.mark.filterwarnings("ignore:CUDA is not available")
@pytest.mark.parametrize("enabled", [False, True])
def test_cudas_autocast_around_the_call_counts_even_without_a_gpu(enabled):
    model = nn.Sequential(nn.Linear(8, 8), nn.LSTM(8, 8)).to("meta")
    with torch.autocast("cuda", torch.bfloat16, enabled=enabled):
        report = analyze(model, torch.empty(4, 2, 8, device="meta"), device=H100)
    assert [op.dtype for op in report.ops if op.matmul_flops] == 2 * ["bf16" if enabled else "fp32"]


@pytest.mark.parametrize("device_type", ["cpu", "cuda", "meta"])
def test_a_recorded_block_follows_its_own_autocast_into_checkpoints(device_type):
    layer, x = nn.Linear(8, 8, device="meta"), torch.empty(4, 8, device="meta")
    with Recorder(H100) as recorder:
        with torch.autocast(device_type, torch.bfloat16):
            y = checkpoint(lambda x: layer(layer(x)).tanh(), x, use_reentrant=False)
            with torch.autocast(device_type, enabled=False):
                layer(x)
        y.float().sum().backward()
    products = [op.dtype for op in recorder.report().ops if op.op == "gemm"]
    assert products == 2 * ["bf16"] + ["fp32"] + 5 * ["bf16"]
    assert [op.shapes for op in recorder.report().ops[:6]].count("8x8") == 1  # the weight is cast once


@pytest.mark.parametrize("place", PLACES)
def test_an_optimiser_takes_the_form_that_it_has_on_a_gpu(place):
    def step(**options):
        with tensors_on(place):
            model = nn.Sequential(*(nn.Linear(8, 8) for _ in range(4)))
            model(torch.ones(8)).sum().backward()
            optimiser = torch.optim.AdamW(model.parameters(), **options)
            with Recorder(H100) as recorder:
                nn.utils.clip_grad_norm_(model.parameters(), 1, **options)
                optimiser.step()
        return names(recorder.report())

    assert step() == step(foreach=True)
    assert "_foreach_addcdiv_" in step()
    assert step(foreach=False).count("addcdiv_") == 8


@pytest.mark.parametrize(
    ("device", "dtype", "width", "backends", "library"),
    [
        ("b200", torch.bfloat16, 64, None, "cudnn"),
        ("b200", torch.bfloat16, 64, SDPBackend.FLASH_ATTENTION, "fa2"),
        ("b200", torch.float32, 64, None, "fa2"),
        ("a100-sxm-80gb", torch.bfloat16, 64, None, "fa2"),
        ("a100-sxm-80gb", torch.bfloat16, 64, SDPBackend.CUDNN_ATTENTION, "cudnn"),
        ("a100-sxm-80gb", torch.float32, 6, None, None),
        ("mi300x", torch.float16, 64, None, "aotriton"),
        ("t4", torch.float16, 64, None, "fa2"),
        ("t4", torch.bfloat16, 64, None, None),
    ],
)
@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_attention_takes_the_back_end_of_the_target(place, device, dtype, width, backends, library):
    q = torch.zeros(1, 2, 16, width, dtype=dtype, device=place)
    with sdpa_kernel(backends) if backends else contextlib.nullcontext():
        report = analyze(F.scaled_dot_product_attention, (q, q, q), device=device)
    if library:
        assert [op.library for op in report.ops] == [library]
    else:
        assert names(report).count("bmm") == 2
