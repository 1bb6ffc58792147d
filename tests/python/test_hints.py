import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

from roofline.torch import analyze

H100 = "h100-sxm"
SIZES = {"hidden_size": 2048, "num_attention_heads": 32, "num_key_value_heads": 8, "num_hidden_layers": 2}


def training_report(config, attention):
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
        tokens = torch.zeros(1, 4096, dtype=torch.long)
    return analyze(model.bfloat16(), (tokens,), device=H100, backward=True)


def hint_with(report, *words):
    return next(hint for hint in report.hints if all(word in hint.change for word in words))


def hints_of(report, kind):
    return [hint for hint in report.hints if hint.kind == kind]


def only_hint(report, kind):
    (hint,) = hints_of(report, kind)
    return hint


def meta(*shape, dtype=torch.bfloat16, **options):
    return torch.empty(shape, dtype=dtype, device="meta", **options)


@pytest.fixture(scope="module")
def eager_llama():
    return training_report(transformers.LlamaConfig(intermediate_size=5632, **SIZES), "eager")


def test_unfused_attention_comes_first_with_both_of_its_passes(eager_llama):
    first = eager_llama.hints[0]
    assert "scaled_dot_product_attention" in first.change
    assert "layers.*.self_attn" in first.change
    assert [eager_llama.ops[i].name for i in first.ops].count("aten::bmm") == 2 * (2 + 4)


def test_patterns_have_their_names_and_places(eager_llama):
    for pattern, place in [("RMSNorm", "input_layernorm"), ("RoPE", "self_attn"), ("SwiGLU", "mlp")]:
        hint = hint_with(eager_llama, "torch.compile", pattern, place)
        assert 0 < hint.after_us < hint.before_us
        assert not hint.guess


def test_fusions_share_no_call(eager_llama):
    calls = [i for hint in eager_llama.hints if hint.kind in ("fuse", "fuse_epilogue") for i in hint.ops]
    assert len(calls) == len(set(calls))


@pytest.mark.parametrize("family", [transformers.GptOssConfig, transformers.Gemma2Config])
def test_attention_with_sinks_or_a_cap_is_not_sent_to_a_kernel_without_them(family):
    config = family(intermediate_size=512, num_local_experts=4, vocab_size=1024, **SIZES)
    assert "flex_attention" in only_hint(training_report(config, "eager"), "fused_attention").change


def test_neighbours_without_an_edge_are_not_fused():
    gates = tuple(torch.empty(8192, 4096, device="meta", dtype=torch.bfloat16) for _ in range(4))
    assert not analyze(lambda *xs: [x.sigmoid() for x in xs], gates, device=H100).hints


def test_every_saving_lies_in_a_range_of_gains(eager_llama):
    assert len(eager_llama.hints) > 1
    for hint in eager_llama.hints:
        assert 0 < hint.saved_low_us < hint.saved_us < hint.saved_high_us


def assert_promise_is_kept(hint, before, after):
    """The changed program is recorded anew, so its time does not come from the hint's own rule."""
    assert hint.saved_us == pytest.approx(before.predicted_us - after.predicted_us, rel=0.02)


def test_channels_last_saves_what_the_changed_model_does():
    def report(layout):
        with torch.device("meta"):
            blocks = (nn.Sequential(nn.Conv2d(64, 64, 3, padding=1, bias=False), nn.ReLU()) for _ in range(3))
            model = nn.Sequential(*blocks).half().to(memory_format=layout)
        return analyze(model, meta(64, 64, 56, 56, dtype=torch.half).to(memory_format=layout), device="rtx-4090")

    first, last = report(torch.contiguous_format), report(torch.channels_last)
    assert [op.layout for op in last.ops if op.op == "conv"] == 3 * ["channels_last"]
    assert_promise_is_kept(only_hint(first, "change_layout"), first, last)
    assert not hints_of(last, "change_layout")


def attend(mask_of, length=2048, **flags):
    def attention(q):
        return F.scaled_dot_product_attention(q, q, q, attn_mask=mask_of(length), **flags)

    return analyze(attention, meta(4, 32, length, 128, requires_grad=True), device=H100, backward=True)


def triangle(length):
    return torch.ones(length, length, dtype=torch.bool, device="meta").tril()


def test_a_causal_mask_gives_way_to_the_flag():
    masked, flagged = attend(triangle), attend(lambda _: None, is_causal=True)
    hint = only_hint(masked, "fused_attention")
    assert "is_causal=True" in hint.change
    assert not hint.guess
    assert_promise_is_kept(hint, masked, flagged)


@pytest.mark.parametrize(
    "mask_of",
    [lambda n: triangle(n).triu(-256), lambda n: meta(1, 32, n, n), lambda n: meta(4, 1, 1, n), lambda _: None],
    ids=["window", "bias", "padding", "none"],
)
def test_other_masks_stay(mask_of):
    assert not hints_of(attend(mask_of), "fused_attention")


def test_a_window_too_large_to_evaluate_is_not_taken_for_a_causal_mask():
    assert not hints_of(attend(lambda n: triangle(n).triu(-128), length=8192), "fused_attention")
    assert only_hint(attend(triangle, length=8192), "fused_attention").guess


def test_results_that_the_program_keeps_are_not_fused_away():
    def attention(q):
        weights = (q @ q.mT).softmax(-1)
        return weights @ q, weights

    def loss(logits, labels):
        logarithms = logits.log_softmax(-1)
        return F.nll_loss(logarithms, labels), logarithms

    assert not hints_of(analyze(attention, meta(32, 2048, 64), device=H100), "fused_attention")
    inputs = meta(4096, 65536, requires_grad=True), meta(4096, dtype=torch.long)
    assert not hints_of(analyze(loss, inputs, device=H100, backward=True), "fused_loss")


def test_a_mask_without_values_makes_the_flag_a_guess():
    mask = meta(2048, 2048, dtype=torch.bool)
    assert only_hint(attend(lambda _: mask), "fused_attention").guess


def test_the_loss_is_fused_with_its_casts_in_both_passes():
    labels = meta(4096, dtype=torch.long)
    logits = meta(4096, 128256, requires_grad=True)
    report = analyze(lambda x: F.cross_entropy(x.float(), labels), logits, device=H100, backward=True)
    hint = only_hint(report, "fused_loss")
    assert hint.ops == list(range(len(report.ops)))
    assert hint.after_us > 3 * logits.nbytes / 3.35e6  # it reads the logits twice, and writes their gradient


def test_tf32_is_followed_by_16_bits():
    def report(dtype):
        with torch.device("meta"):
            model = nn.Sequential(nn.Linear(4096, 4096), nn.GELU(), nn.Linear(4096, 4096)).to(dtype)
        return analyze(model, meta(8192, 4096, dtype=dtype), device=H100, backward=True)

    assert ["tf32" in hint.change for hint in hints_of(report(torch.float32), "lower_precision")] == [True]
    torch.set_float32_matmul_precision("high")
    try:
        wide, narrow = report(torch.float32), report(torch.bfloat16)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert_promise_is_kept(only_hint(wide, "lower_precision"), wide, narrow)
    assert not hints_of(narrow, "lower_precision")


@pytest.mark.parametrize(
    ("needless", "plain"),
    [
        (lambda x, w: x.float().softmax(-1).bfloat16(), lambda x, w: x.softmax(-1)),
        (lambda x, w: x @ w.bfloat16(), lambda x, w: x @ meta(4096, 4096)),
        (lambda x, w: (x.float().sum(), x.float().amax()), lambda x, w: ((y := x.float()).sum(), y.amax())),
    ],
    ids=["round trip", "weight", "twice"],
)
def test_needless_casts_save_what_the_program_without_them_does(needless, plain):
    inputs = meta(8192, 4096), meta(4096, 4096, dtype=torch.float32)
    before, after = (analyze(function, inputs, device=H100) for function in (needless, plain))
    assert_promise_is_kept(only_hint(before, "remove_casts"), before, after)
    assert not hints_of(after, "remove_casts")


@pytest.mark.parametrize("compiled", [False, True])
def test_autocast_does_not_hide_unfused_attention(compiled):
    def attention(q):
        return torch.softmax(q @ q.mT / 8, -1) @ q

    q = meta(64, 12, 1024, 64, dtype=torch.float32)
    report = analyze(attention, q, device=H100, autocast=torch.float16, compiled=compiled)
    names = [report.ops[i].name for i in only_hint(report, "fused_attention").ops]
    assert names.count("aten::bmm") == 2
