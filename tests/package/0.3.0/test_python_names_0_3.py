"""Every public Python name and keyword that 0.3.0 added."""

import operator
import pathlib

import pytest
import torch

import roofline
import roofline.torch

EXAMPLES = pathlib.Path(__file__).parents[3] / "examples"
GEMM = roofline.Gemm(m=8192, n=50257, k=768)

pytestmark = pytest.mark.filterwarnings("ignore")


def read(value, names):
    return operator.attrgetter(*names.split())(value)


def forward_pass():
    g = roofline.Graph()
    x = g.input(name="x", size=(8192, 768), dtype="bf16", needs_gradient=True)
    weight = g.resident(name="weight", size=2 * 768 * 768, needs_gradient=True)
    square, relu = roofline.Gemm(m=8192, n=768, k=768), roofline.Relu(rows=8192, cols=768)

    def block(x):
        y = g.add(name="up", op=square, reads={"input": x, "weight": weight})
        return g.in_place(result=g.add("relu", relu, [y]), overwritten=y)

    y = g.view(name="same", tensor=g.repeat(times=2, input=x, block=block), shape=(8192, 768))
    loss = g.add("head", GEMM, [y])
    g.detach(tensor=g.slice(name="half", tensor=g.add_result(name="extra", size=16), size=8))
    return g, loss


def test_graphs():
    forward, loss = forward_pass()
    step = roofline.with_backward(graph=forward, losses=[loss])
    step = roofline.with_weight_update(step=step, state_dtype="fp32", master_weights=True)
    step = roofline.with_data_parallel(step=step, ranks=8, zero=1, bucket=25e6)
    assert read(step.tensors[0], "name size shape dtype resident base gradient copy_of first_run run")
    assert read(step.nodes[0], "listed reads writes pass_ stream origin parts device")
    assert read(roofline.peak_memory(graph=step), "bytes node alive devices")
    assert read(roofline.schedule(device="l4", graph=step), "time exposed starts ends")

    hints = roofline.hints("l4", step, kernels=["gemm + relu"])
    pad = next(hint for hint in hints if hint.kind == "pad")
    assert isinstance(pad, roofline.Graph.Action)
    assert read(pad, "kernel origins launch_before added_peak saved_low_us saved_high_us latency_ratio")
    assert read(pad.tensors[0], "tensor size dtype is_cast")
    assert isinstance(roofline.with_hints(graph=step, hints=[pad]), roofline.Graph)

    choices = {"may_change_results": False, "kernels": None}
    best = roofline.best_hints(device="l4", graph=step, **choices)
    assert read(best, "hints graph time_before time_after peak_before peak_after")
    plan = roofline.best_step(device="l4", step=step, budget=20e9, may_offload=False, **choices)
    assert read(plan, "hints treatments graph time peak")
    fitted = roofline.fit_in_memory(device="l4", graph=step, budget=20e9, may_offload=False)
    assert read(fitted, "treatments graph time peak")
    split = roofline.partition_graph(devices=["l4", "l4"], graph=forward, micro_batches=2, may_recompute=False)
    assert read(split, "devices time transfer_time peaks treatments graph")


def test_reports():
    assert roofline.Quantize is roofline.Quantise
    assert roofline.predict("l4", GEMM, quantize=False).predicted_us > 0
    training = {"gpus": 2, "gradient_dtype": "bf16", "no_overlap": True, "attention": "fa2", "optimizer_dtype": "bf16"}
    serving = {"phase": "serve", "input_tokens": 64, "output_tokens": 8, "memory_share": 0.8, "cached_tokens": 32}
    serving |= {"draft_tokens": 2, "acceptance": 0.8, "draft_model": "gpt2"}
    for settings in training, serving:
        assert read(roofline.report_model("gpt2", "l4", **settings), "tight assumes size_doubt load_error")
    assert roofline.report_traces(EXAMPLES / "graph_replay.json", shapes_from=EXAMPLES / "graph_capture.json").ops


def test_pytorch():
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(8, 8), torch.nn.GELU())]
    model, x = torch.nn.Sequential(*layers), torch.randn(512, 8)
    report = roofline.torch.analyze(model, (x,), device="l4", autocast=torch.bfloat16, compiled=True)
    assert None not in read(report, "lower_bound host_us")
    with roofline.torch.Recorder("l4", compiled=True) as recorder:
        model(x)
    assert recorder.graph().nodes
    with roofline.torch.Meter("l4")(kind=x.shape):
        model(x)

    budget = 0.9 * roofline.torch.analyze(model, (x,), device="l4", backward=True).peak_bytes
    plan = roofline.torch.fit_in_memory(
        model=model, args=(x,), kwargs={}, device="l4", budget_bytes=budget, autocast=None
    )
    assert None not in read(plan, "peak_bytes predicted_us plain_peak_bytes plain_us")
    assert None not in read(plan.modules[0], "module freed_bytes added_us recomputes")
    plan.apply(model=model)
    plan.remove()


def test_a_model_from_its_config():
    transformers = pytest.importorskip("transformers")
    model, inputs = roofline.torch.meta_model(config=transformers.GPT2Config(n_layer=1))
    assert roofline.torch.analyze(model, (), inputs, device="l4").ops
