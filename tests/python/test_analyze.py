import contextlib
import copy

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import roofline
from roofline.torch import Recorder, analyze

H100 = "h100-sxm"


def names(report):
    return [op.name.removeprefix("aten::") for op in report.ops]


def gpt2():
    config = transformers.GPT2Config(n_layer=2, n_embd=64, n_head=4, vocab_size=101, attn_implementation="eager")
    tokens = torch.randint(101, (2, 24))
    return transformers.GPT2LMHeadModel(config), {"input_ids": tokens, "labels": tokens}


def llama(attention="eager"):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(num_hidden_layers=2, vocab_size=101, attn_implementation=attention, **sizes)
    tokens = torch.randint(101, (2, 24))
    return transformers.LlamaForCausalLM(config), {"input_ids": tokens, "labels": tokens}


def resnet():
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=10))
    return model, {"pixel_values": torch.randn(2, 3, 64, 64), "labels": torch.tensor([1, 2])}


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("make", [gpt2, llama, resnet])
def test_matmul_flops_are_those_of_pytorchs_counter(make, backward):
    model, inputs = make()
    report = analyze(model, inputs, device=H100, backward=backward)
    with FlopCounterMode(display=False) as counter:
        loss = model(**inputs).loss
        if backward:
            loss.backward()
    assert report.matmul_flops == counter.get_total_flops() > 0
    assert report.matmul_flops == sum(op.matmul_flops for op in report.ops)
    assert report.predicted_us == pytest.approx(sum(op.predicted_us for op in report.ops))
    assert report.unmodelled == []


def test_each_gradient_of_a_grouped_convolution_costs_one_forward_pass():
    convolution = nn.Conv2d(32, 32, 3, padding=1, groups=32, bias=False)
    image = torch.randn(1, 32, 8, 8, requires_grad=True)
    assert analyze(convolution, (image,), device=H100, backward=True).matmul_flops == 3 * (2 * 32 * 8 * 8 * 9)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(64, 192, bias=False), nn.Linear(64, 64, bias=False)

    def forward(self, x):
        q, k, v = self.qkv(F.rms_norm(x, [64])).view(2, 16, 3, 4, 16).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + F.dropout(self.out(mixed.transpose(1, 2).reshape(2, 16, 64)), 0.1)


@contextlib.contextmanager
def tensors_on(place):
    if place == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    with FakeTensorMode() if place == "fake" else torch.device(place):
        yield


@pytest.mark.parametrize("place", ["cpu", "meta", "fake", "cuda"])
def test_attention_norm_and_dropout_are_single_kernels_wherever_the_tensors_are(place):
    with tensors_on(place):
        report = analyze(Block(), torch.randn(2, 16, 64, requires_grad=True), device=H100, backward=True)
    forward = ["_fused_rms_norm", "mm", "scaled_dot_product_attention", "mm", "native_dropout", "add"]
    backward = ["native_dropout_backward", "mm", "mm", "scaled_dot_product_attention_backward", "stack"]
    backward += ["mm", "mm", "_fused_rms_norm_backward", "add"]
    assert [name for name in names(report) if name != "clone"] == forward + backward
    pairs = 2 * 4 * (16 * 17 // 2)  # a causal mask leaves the triangle
    assert [op.matmul_flops for op in report.ops if op.op == "attention"] == [4 * 16 * pairs, 10 * 16 * pairs]


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_attention_follows_masks_broadcasts_and_vmap(place):
    attend = F.scaled_dot_product_attention
    lower_right = causal_lower_right(16, 512)
    with tensors_on(place):
        q, long, many = torch.randn(1, 2, 16, 8), torch.randn(1, 2, 512, 8), torch.randn(5, 2, 16, 8)
        bias, learned = torch.randn(1, 2, 16, 16), nn.Linear(16, 16, bias=False)

    def flops(function, backward=False):
        return analyze(function, device=H100, backward=backward).matmul_flops

    square = 4 * 8 * 2 * 16 * 16
    assert flops(lambda: attend(q, long, long, lower_right)) == 4 * 8 * 2 * (16 * 512 - 15 * 16 // 2)
    assert flops(lambda: attend(attend(q, many, many), many, many)) == 2 * 5 * square
    assert flops(lambda: torch.vmap(lambda x: attend(x, x, x))(many)) == 5 * square
    assert flops(lambda: attend(q, q, q, learned(bias)), backward=True) == 3.5 * square + 2 * (2 * 32 * 16 * 16)
    with sdpa_kernel(SDPBackend.MATH):
        assert names(analyze(attend, (q, q, q), device=H100)).count("bmm") == 2


@pytest.mark.parametrize("rows", [1, 3, 15, 16])
def test_experts_count_each_row_and_the_weights_that_it_can_reach(rows):
    with torch.device("meta"):
        x, weights = torch.empty(rows, 64).bfloat16(), torch.empty(8, 64, 32).bfloat16()
        ends = torch.empty(8, dtype=torch.int32)
    report = analyze(torch._grouped_mm, (x, weights, ends), device=H100)
    assert report.matmul_flops == 2 * rows * 64 * 32
    assert report.bytes == 2 * (rows * 64 + min(rows, 8) * 64 * 32 + rows * 32)


@pytest.mark.filterwarnings("ignore")
def test_what_shapes_do_not_describe_is_listed():
    jagged = torch.nested.nested_tensor([torch.randn(3, 8), torch.randn(5, 8)], layout=torch.jagged)
    for function, args in [(torch.mm, (torch.eye(8).to_sparse(), torch.randn(8, 8))), (nn.Linear(8, 8), (jagged,))]:
        report = analyze(function, args, device=H100)
        assert (report.matmul_flops, len(report.unmodelled)) == (0, 1)


def test_a_compiled_model_counts_as_its_eager_form():
    layer = torch.compile(nn.Linear(8, 8), fullgraph=True)
    assert analyze(lambda x: layer.forward(x), torch.randn(4, 8), device=H100).matmul_flops == 2 * 4 * 8 * 8


def test_nothing_is_recorded_after_the_block():
    with Recorder(H100) as recorder:
        output = Block()(torch.randn(2, 16, 64))
    count = recorder.report().count
    output.sum().backward()
    assert recorder.report().count == count


def test_fake_cuda_tensors_need_no_gpu():
    with FakeTensorMode():
        q = torch.empty(1, 8, 128, 64, device="cuda", dtype=torch.bfloat16)
        report = analyze(F.scaled_dot_product_attention, (q, q, q), device=H100)
    assert report.matmul_flops == 4 * 8 * 128 * 128 * 64


@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_attention_is_seen_inside_pytorchs_own_layer_and_in_a_checkpoint(place):
    with tensors_on(place):
        layer, x = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), torch.randn(2, 8, 32, requires_grad=True)
    plain = analyze(layer, x, device=H100, backward=True)
    assert [op.backward for op in plain.ops if op.op == "attention"] == [False, True]
    for reentrant in (False, True):
        with Recorder(H100) as recorder:
            checkpoint(layer, x, use_reentrant=reentrant).sum().backward()
        assert [op.backward for op in recorder.report().ops if op.op == "attention"] == [False, False, True]


def test_modules_own_their_backward_ops_and_sum_their_children():
    model = nn.Sequential(nn.Linear(8, 16), nn.Sequential(nn.ReLU(), nn.Linear(16, 4)))
    report = analyze(model, (torch.randn(10, 8),), device=H100, backward=True)
    first, last = 2 * (2 * 10 * 8 * 16), 3 * (2 * 10 * 16 * 4)  # the input needs no gradient
    assert {module.module: module.matmul_flops for module in report.modules} == {
        "Sequential": first + last,
        "Sequential.0": first,
        "Sequential.1": last,
        "Sequential.1.0": 0,
        "Sequential.1.1": last,
    }
    assert [op.name for op in report.ops if op.module == "Sequential.1.0"] == ["aten::relu", "aten::threshold_backward"]


def test_a_shared_module_counts_where_it_is_called():
    shared = nn.ReLU()
    report = analyze(nn.Sequential(nn.Sequential(shared), nn.Sequential(shared)), torch.randn(4), device=H100)
    assert [op.module for op in report.ops] == ["Sequential.0.0", "Sequential.1.0"]


def test_the_loss_is_differentiated_before_any_other_output():
    small, large = nn.Linear(4, 4, bias=False), nn.Linear(4, 400, bias=False)
    x = torch.randn(1, 4)

    def flops(model):
        return analyze(model, x, device=H100, backward=True).matmul_flops - 32 - 3200

    assert flops(lambda x: {"logits": large(x), "loss": small(x).sum()}) == 32
    assert flops(lambda x: (x.long(), large(x), small(x))) == 3200
    with pytest.raises(ValueError, match="must require a gradient"):
        flops(torch.relu)


def test_the_model_and_its_inputs_are_left_as_they_were():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), torch.randn(8, 4, requires_grad=True)
    model[0].bias.grad = torch.ones(4)
    model.register_buffer("expanded", torch.arange(4).expand(2, -1))
    before = copy.deepcopy(model.state_dict())
    counts = {analyze(f, x, device=H100, backward=True).count for f in (model, model.forward, lambda x: model(x))}
    assert len(counts) == 1
    torch.testing.assert_close(model.state_dict(), before)
    assert (x.grad, model[0].weight.grad, model[0].bias.grad.tolist()) == (None, None, [1] * 4)


def test_a_recorded_step_computes_what_it_would_without():
    def step(context):
        torch.manual_seed(0)
        model = Block()
        optimiser = torch.optim.AdamW(model.parameters(), foreach=True)
        with context:
            model(torch.randn(2, 16, 64)).square().mean().backward()
            optimiser.step()
        return list(model.parameters())

    recorder = Recorder(H100)
    torch.testing.assert_close(step(recorder), step(contextlib.nullcontext()), rtol=0, atol=0)
    assert "_foreach_addcdiv_" in names(recorder.report())
    assert recorder.report().unmodelled == []


def test_ops_without_a_formula_are_listed_and_claim_no_arithmetic():
    report = analyze(lambda x: torch.linalg.matrix_exp(x.t().relu()), torch.randn(64, 64), device=H100)
    assert [(op.name, op.count) for op in report.unmodelled] == [("aten::linalg_matrix_exp", 1)]
    unknown = report.ops[1]
    assert (unknown.basis, unknown.flops, unknown.bound, unknown.bytes) == ("estimated", None, None, 2 * 64 * 64 * 4)
    assert (unknown.tensor_us, unknown.ridge_point, unknown.limiter) == (None, None, None)
    assert "linalg_matrix_exp" in str(report)


def test_inference_mode_and_autocast_are_followed():
    layer, x = nn.Linear(64, 64), torch.randn(2, 8, 64)
    with torch.inference_mode():
        assert analyze(layer, x, device=H100).matmul_flops == 2 * 16 * 64 * 64
    with torch.autocast("cpu", torch.bfloat16):
        assert analyze(layer, x, device=H100).ops[-1].dtype == "bf16"


def test_fp32_follows_pytorchs_tf32_settings_and_the_device():
    def dtypes(device):
        model = nn.Sequential(nn.Conv1d(8, 8, 1, bias=False), nn.Linear(8, 8))
        return [op.dtype for op in analyze(model, torch.randn(1, 8, 8), device=device).ops]

    assert dtypes(H100) == ["tf32", "fp32"]
    torch.set_float32_matmul_precision("high")
    try:
        assert (dtypes(H100), dtypes("t4")) == (["tf32", "tf32"], ["fp32", "fp32"])
    finally:
        torch.set_float32_matmul_precision("highest")


def test_hints_name_the_calls_concerned():
    def step(q, head):
        return (torch.softmax(q @ q.mT, -1) @ q).flatten(0, 1) @ head

    q, head = (torch.empty(shape, device="meta", dtype=torch.bfloat16) for shape in [(32, 2048, 64), (64, 50257)])
    report = analyze(step, (q, head), device=H100)
    assert {hint.kind: hint.ops for hint in report.hints} == {"fused_attention": [0, 1, 2], "pad": [3]}


def test_llama_3_8b_on_meta_tensors_agrees_with_its_plan():
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_attention_heads": 32, "num_key_value_heads": 8}
    config = transformers.LlamaConfig(num_hidden_layers=32, vocab_size=128256, max_position_embeddings=8192, **sizes)
    with torch.device("meta"):
        model, tokens = transformers.LlamaForCausalLM(config).bfloat16(), torch.zeros(1, 4096, dtype=torch.long)
    live = analyze(model, {"input_ids": tokens, "labels": tokens}, device=H100, backward=True)
    plan = roofline.report_model("llama-3-8b", H100, seq=4096)

    def products(report, key, kinds=("gemm", "attention")):
        return sum(op.count * op[key] for op in report.ops if op.op in kinds)

    assert products(live, "matmul_flops") == pytest.approx(products(plan, "matmul_flops"), rel=1e-6)
    assert products(live, "predicted_us", ["gemm"]) == pytest.approx(products(plan, "predicted_us", ["gemm"]), rel=0.03)
    assert live.unmodelled == []


@pytest.mark.parametrize(("rows", "is_host_bound"), [(1, True), (16384, False)])
def test_a_report_says_when_the_host_sets_the_pace(rows, is_host_bound):
    with torch.device("meta"):
        model, x = nn.Sequential(*(nn.Linear(256, 256) for _ in range(20))), torch.empty(rows, 256)
    report = analyze(model, x, device=H100)
    assert (report.host_us > report.predicted_us, "host-bound" in str(report)) == (is_host_bound, is_host_bound)


def test_what_is_asked_of_the_compiler_is_never_ignored():
    with pytest.warns(UserWarning, match="compiled=True"):
        analyze(torch.compile(nn.Linear(8, 8)), torch.randn(4, 8), device=H100)
    with pytest.raises(TypeError, match="default mode"):
        analyze(nn.Linear(8, 8), torch.randn(4, 8), device=H100, compiled="max-autotune")
