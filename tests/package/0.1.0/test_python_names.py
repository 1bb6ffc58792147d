"""Every public Python name of 0.1.0, with its keywords. The ops' fields are those of commands.sh."""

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


@pytest.fixture
def options():
    calibration = roofline.Calibration(file=pathlib.Path(__file__).with_name("calibration.json"))
    return {"calibration": calibration, "gpus_per_node": 4, "network": "roce:100"}


def test_ops_and_devices(options):
    kinds = "AdamW Add AllGather AllReduce AllToAll Attention BatchNorm Conv Copy CrossEntropy Custom Dropout Embedding"
    kinds += " GeGlu Gelu Gemm LayerNorm Mul Reduce ReduceScatter Relu RmsNorm Rope Sigmoid Silu Softmax SwiGlu Tanh"
    assert all(issubclass(kind, roofline.Op) for kind in read(roofline, kinds))
    assert (GEMM.kind, GEMM.m, type(roofline.__version__)) == ("gemm", 8192, str)

    device = roofline.find_device(name=roofline.catalog()[-1])
    assert device.peak_tflops(dtype="bf16") > 0 < device.ridge_point(dtype=torch.bfloat16)
    listed = roofline.ListedOp(op=GEMM, name="head", count=2, timing="graph", cache="cold", measured_us=9000)
    placement = roofline.place(device="l4", op=GEMM, cache="warm", measured_us=9000, **options)
    prediction = roofline.predict(device="l4", op=GEMM, timing="eager", cache="warm", **options)
    hint = roofline.hints(device="l4", ops=[listed], keep_intermediates=True, **options)[0]
    for value, kind, names in [
        (device, roofline.Device, "id name sms dram_gb_per_s"),
        (listed, roofline.ListedOp, "op name count"),
        (roofline.work(op=GEMM), roofline.Work, "flops matmul_flops bytes"),
        (placement, roofline.Placement, "bound floor_us flops bytes intensity ridge_point attainable_tflops"),
        (placement, roofline.Placement, "achieved_tflops achieved_gb_per_s roof_share"),
        (prediction, roofline.Prediction, "predicted_us low_us high_us launch_us limiter calibrated"),
        (hint, roofline.Hint, "kind ops change reason replacement calibrated"),
        (hint, roofline.Hint, "before_us after_us saved_us before_bytes after_bytes"),
    ]:
        assert isinstance(value, kind)
        assert None not in read(value, names)


def test_reports(options, tmp_path):
    trace, prices = EXAMPLES / "trace.json", {"l4": 1}
    layout = {"gpus": 4, "tensor_parallel": 2, "pipeline_parallel": 2, "zero": 1, "accumulate": 2, "recompute": "full"}
    dtypes = {"dtype": "fp16", "weight_dtype": "int4", "kv_dtype": "int8"}
    for report in [
        roofline.report_devices("l4", "t4", prices=prices),
        roofline.report_ops(ops=[GEMM], device=["l4"], **options),
        roofline.report_model(config="gpt2", device="l4", batch=2, seq=64, search=True, **layout, **options),
        roofline.report_model("gpt2", "l4", phase="decode", eager=True, prices=prices, **dtypes),
        roofline.report_traces(files=[trace], device="l4", baseline=trace, **options),
        roofline.report_counters(file=EXAMPLES / "counters.csv", device="h100-sxm"),
    ]:
        assert isinstance(report, roofline.Report)
        assert all([report.to_records(key=None), report.to_dict(), report.to_string(format="csv"), report.to_svg()])
        report.write_plot(file=tmp_path / "page.html")
        assert report.to_html()
    assert isinstance(report.kernels[0], roofline.Record)


def test_gpus():
    settings = {"launch": print, "prepare": print, "cache": "warm", "gpu": 1023}
    for call in [
        lambda: roofline.query_device(gpu=1023),
        lambda: roofline.profile(**settings),
        lambda: roofline.validate(op=GEMM, **settings),
    ]:
        with pytest.raises(RuntimeError):
            call()


def test_pytorch(options):
    model, x = torch.nn.Linear(8, 8), torch.randn(8, 8)
    report = roofline.torch.analyze(model=model, args=(x,), kwargs={}, device="l4", backward=True, **options)
    totals = "count flops matmul_flops bytes floor_us predicted_us calibrated"
    assert None not in read(report, f"device {totals} ops modules unmodelled hints") + read(
        report.modules[0], f"module {totals}"
    )
    assert None not in read(report.ops[0], "name op bound floor_us predicted_us module basis shapes")
    with roofline.torch.Recorder(device="l4", **options) as recorder:
        torch.linalg.matrix_exp(x)
    assert None not in read(recorder.report().unmodelled[0], "name count total_us")
    assert callable(roofline.torch.RuntimeEstimator(device="l4", **options))
    assert roofline.torch.checkpoint_policy(function=model, args=x, kwargs={}, device="l4", budget_bytes=0, **options)()
