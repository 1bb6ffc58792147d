"""Graphs, built by hand and recorded."""

import pathlib
import pickle
import re

import pytest
import torch
from test_analyze import H100
from training_models import decoder, resnet

import roofline
from roofline import Add, Attention, Gemm, Graph, Mul, RmsNorm, Rope, Silu
from roofline.torch import Recorder

TOKENS = 4096


def llama_step():
    """That of docs/graphs.md."""
    g = Graph()

    def linear(name, x, n, k=4096):
        return g.add(name, Gemm(m=TOKENS, n=n, k=k), [x])

    def block(x):
        normed = g.add("norm", RmsNorm(rows=TOKENS, cols=4096), [x])
        q = g.add("rope q", Rope(tokens=TOKENS, heads=32, head_dim=128), [linear("q", normed, 4096)])
        k = g.add("rope k", Rope(tokens=TOKENS, heads=8, head_dim=128), [linear("k", normed, 1024)])
        attention = Attention(heads=32, q_len=TOKENS, head_dim=128, kv_heads=8, causal=True)
        mixed = g.add("attention", attention, {"query": q, "key": k, "value": linear("v", normed, 1024)})
        x = g.add("residual", Add(rows=TOKENS, cols=4096), [x, linear("output", mixed, 4096)])
        h = g.add("norm", RmsNorm(rows=TOKENS, cols=4096), [x])
        gate = g.add("silu", Silu(rows=TOKENS, cols=14336), [linear("gate", h, 14336)])
        gated = g.add("mul", Mul(rows=TOKENS, cols=14336), [gate, linear("up", h, 14336)])
        return g.add("residual", Add(rows=TOKENS, cols=4096), [x, linear("down", gated, 4096, 14336)])

    g.repeat(8, g.input("x", (TOKENS, 4096), torch.bfloat16, needs_gradient=True), block)
    return roofline.with_data_parallel(roofline.with_weight_update(roofline.with_backward(g)), ranks=8, zero=3)


def test_a_step_has_the_figures_that_it_has_in_cpp():
    step = llama_step()
    plan = roofline.best_step(H100, step, budget=6 * 2**30)
    printed = f"{1000 * roofline.schedule(H100, step).time:.4g} ms in {roofline.peak_memory(step).bytes / 1e9:.4g} GB\n"
    printed += f"{1000 * plan.time:.4g} ms in {plan.peak / 1e9:.4g} GB, with {len(plan.hints)} hints\n"
    assert printed in (pathlib.Path(__file__).parents[2] / "docs/graphs.md").read_text("utf-8")
    copied = pickle.loads(pickle.dumps(plan))
    assert (roofline.schedule(H100, copied.graph).time, repr(copied.hints)) == (plan.time, repr(plan.hints))
    assert repr(copied.graph.nodes) == repr(plan.graph.nodes)


def test_hints_and_plans_name_the_callers_own_ids():
    g = Graph()
    up = g.add("up", Gemm(m=8192, n=3072, k=768), [g.input("x", 8192 * 768 * 2)])
    gelu = g.add("gelu", roofline.Gelu(rows=8192, cols=3072), [up])
    g.add("down", roofline.ListedOp(Gemm(m=8192, n=768, k=3072), measured_us=500), [g.view("flat", gelu, [8192, 3072])])
    (hint,) = roofline.hints(H100, g, kernels=["gemm + gelu"])
    assert (hint.kernel, hint.origins) == ("gemm + gelu", [(up, "forward"), (gelu, "forward")])
    assert [len(node.parts) for node in roofline.with_hints(g, [hint]).nodes] == [2, 0]
    assert roofline.best_hints(H100, g, kernels=[]).hints == []
    times = roofline.schedule(H100, g)
    assert times.ends[2] - times.starts[2] == pytest.approx(500e-6)

    step = llama_step()
    budget = 0.8 * roofline.peak_memory(step).bytes
    plan = roofline.fit_in_memory(H100, step, budget, may_offload=False)
    assert (set(plan.treatments), len(plan.treatments)) == ({"keep", "recompute"}, len(step.tensors))
    assert roofline.peak_memory(plan.graph).bytes == plan.peak <= budget
    stages = roofline.partition_graph([H100, H100], step, micro_batches=8)
    assert (set(stages.devices), roofline.schedule([H100, H100], stages.graph).time) == ({0, 1}, stages.time)


def test_bad_input_is_named():
    g = Graph()
    x = g.input("x", (8, 8), "bf16")
    for call, error, words in [
        (lambda: g.add("up", Gemm(m=8, n=8, k=8), [7]), ValueError, "no tensor 7"),
        (lambda: g.add("up", "gemm", [x]), TypeError, "op must be an op"),
        (lambda: g.input("y", (8, 8)), ValueError, "a shape and a dtype"),
        (lambda: g.repeat(2, x, lambda x: None), TypeError, "the block's result must be"),
        (lambda: roofline.peak_memory([]), TypeError, "graph must be"),
        (lambda: Gemm(m=1, n=1, k=1, dtype="\udc80"), ValueError, "surrogate"),
        (lambda: roofline.find_device("l4").peak_tflops("\udc80"), ValueError, "surrogate"),
        (lambda: roofline.ListedOp(Gemm(m=1, n=1, k=1), library="\udc80"), ValueError, "surrogate"),
    ]:
        with pytest.raises(error, match=words):
            call()
    g.add("up", Gemm(m=8192, n=64, k=4096), [x])
    with pytest.raises(ValueError, match=re.escape('cannot be "x" (8 x 8 bf16')):
        roofline.peak_memory(g)


@pytest.mark.parametrize("make", [decoder, resnet])
def test_a_recorded_step_is_a_graph_that_can_be_planned(make):
    model, inputs, _ = make()
    with Recorder(H100) as recorder:
        model(**inputs).loss.backward()
    report, step = recorder.report(), recorder.graph()
    assert [node.listed.name for node in step.nodes] == [op.name for op in report.ops]
    assert 1e6 * roofline.schedule(H100, step).time == pytest.approx(report.predicted_us)
    peak = roofline.peak_memory(step).bytes
    assert peak == pytest.approx(report.peak_bytes, rel=0.05)

    trained = {each.name: each.size for each in step.tensors if each.resident and each.gradient is not None}
    assert trained == {name: each.nbytes for name, each in model.named_parameters()}
    with_state = roofline.peak_memory(roofline.with_weight_update(step)).bytes
    assert with_state == pytest.approx(peak + 2 * sum(trained.values()))
    assert roofline.schedule(H100, roofline.with_data_parallel(step, ranks=8)).exposed > 0
    assert roofline.best_step(H100, step, budget=0.7 * peak, may_offload=False).peak <= 0.7 * peak


def test_what_a_recording_cannot_tell_is_not_guessed():
    with Recorder(H100) as recorder:
        torch.nn.Linear(4096, 4096, device="meta")(torch.empty(4096, 4096, device="meta"))
    with pytest.raises(ValueError, match="record its backward pass"):
        roofline.with_backward(recorder.graph())
    changes = [hint.change for hint in roofline.hints(H100, recorder.graph())]
    assert changes == ["compute in tf32 instead of fp32"]  # bf16 would need casts of operands that it does not know

    layer = torch.nn.Linear(8, 8)
    with Recorder(H100) as recorder:
        layer(torch.ones(8)).sum().backward()
        torch.optim.SGD(layer.parameters()).step()
    with pytest.raises(ValueError, match="already has this update"):
        roofline.with_weight_update(recorder.graph())
