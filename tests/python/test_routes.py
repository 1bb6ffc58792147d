"""A config gives the kernels and the activations that the same model has when PyTorch runs it."""

import collections

import pytest
import torch
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode

import roofline
import roofline.torch

H100 = "h100-sxm"
BATCH, SEQ = 2, 2048
BETWEEN_STEPS = {"optimiser", "gradient accumulation", "gradient clipping"}
TWO = {"num_hidden_layers": 2}

CONFIGS = [
    transformers.LlamaConfig(num_key_value_heads=8, intermediate_size=14336, vocab_size=128256, **TWO),
    transformers.MistralConfig(sliding_window=None, vocab_size=131072, **TWO),
    transformers.Qwen2Config(hidden_size=2048, num_attention_heads=16, num_key_value_heads=2, **TWO),
    transformers.Qwen3Config(num_key_value_heads=8, intermediate_size=12288, **TWO),
    transformers.GemmaConfig(**TWO),
]


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    """Training needs none. With `use_cache=False`, transformers gives fake tensors a mask that real ones do not get."""
    monkeypatch.setattr(transformers.DynamicCache, "update", lambda _, keys, values, *__, **___: (keys, values))


def run_live(config):
    with FakeTensorMode():
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        tokens = torch.zeros(BATCH, SEQ, dtype=torch.long)
        return roofline.torch.analyze(model, (tokens,), {"labels": tokens}, device=H100, backward=True)


def time_by_kind(ops):
    """A clone counts with the casts, as the routes differ in where a joint QKV's gradient is made contiguous."""
    times = collections.Counter()
    for op in ops:
        times["custom" if "aten::clone" in op.name else op.op] += op.count * op.predicted_us
    return times


def times_by_both_routes(live, planned):
    """A plan leaves out the table of rotary angles, which a step makes once."""
    return (
        time_by_kind(op for op in planned.ops if op.name not in BETWEEN_STEPS),
        time_by_kind(op for op in live.ops if not op.module.endswith("rotary_emb")),
    )


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.model_type)
def test_each_kind_of_op_and_the_activations_agree(config):
    live = run_live(config)
    planned = roofline.report_model(config, H100, batch=BATCH, seq=SEQ)
    by_config, by_calls = times_by_both_routes(live, planned)
    assert by_config == pytest.approx(by_calls, rel=0.03)
    memory = planned.memory
    assert memory.activations_bytes + memory.logits_bytes == pytest.approx(
        live.peak_bytes - memory.weights_bytes, rel=0.05
    )


def test_a_partial_rotary_embedding_turns_only_its_part():
    config = transformers.GPTNeoXConfig(**TWO)
    by_config, by_calls = times_by_both_routes(
        run_live(config), roofline.report_model(config, H100, batch=BATCH, seq=SEQ)
    )
    for kind in ["gemm", "attention", "mul", "add", "copy"]:
        assert by_config[kind] == pytest.approx(by_calls[kind], rel=0.03), kind


def test_both_routes_name_the_same_patterns():
    live = run_live(CONFIGS[0])
    planned = roofline.report_model(CONFIGS[0], H100, batch=BATCH, seq=SEQ)
    for pattern in ["RMSNorm", "RoPE", "the loss"]:
        assert any("torch.compile" in hint.change and pattern in hint.change for hint in live.hints), pattern
        assert any("torch.compile" in hint.change and pattern in hint.change for hint in planned.hints), pattern
