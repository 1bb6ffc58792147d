import inspect
import os
import pickle
import re
import shutil
import subprocess
import sys

import pandas
import pytest

import roofline
from roofline import Gemm, ListedOp

DECODE = Gemm(m=8, n=4096, k=4096)


def test_a_gemm_has_the_counts_and_the_floor_that_a_datasheet_gives():
    placement = roofline.place("h100-sxm", DECODE, measured_us=20)
    assert placement.bound == "memory"
    assert placement.flops == roofline.work(DECODE).matmul_flops == 2 * 8 * 4096**2
    assert placement.bytes == 2 * (4096**2 + 2 * 8 * 4096)
    assert placement.floor_us == pytest.approx(placement.bytes / 3.35e6, rel=0.002)
    assert placement.roof_share == pytest.approx(placement.floor_us / 20)
    assert roofline.place("h100-sxm", DECODE).roof_share is None


def test_a_device_has_its_datasheets_figures(examples):
    device = roofline.find_device("NVIDIA H100 80GB HBM3")
    assert (device.id, device.sms) == ("h100-sxm", 132)
    assert device.peak_tflops("bf16") == pytest.approx(989.4, rel=0.001)
    assert device.ridge_point("bf16") == pytest.approx(989.4 / 3.35, rel=0.002)
    assert roofline.find_device(examples / "capped_h100.json").peak_tflops("bf16") < 980
    assert len(roofline.catalog()) == 86


def test_figures_have_the_names_and_values_of_the_json_keys(cli):
    op = Gemm(m=8192, n=50257, k=768)
    expected = cli("op", "gemm", "m=8192", "n=50257", "k=768", "timing=eager", "measured_us=9000", "-d", "l40s")
    hint = roofline.hints("l40s", [ListedOp(op, timing="eager", measured_us=9000)])[0]
    for result, keys in [
        (roofline.place("l40s", op, measured_us=9000), expected["ops"][0]),
        (roofline.predict("l40s", op, timing="eager"), expected["ops"][0]),
        (hint, expected["hints"][0]),
    ]:
        names = [name for name in dir(result) if name[0] != "_" and name != "replacement"]
        assert {name: getattr(result, name) for name in names} == {name: keys[name] for name in names}
    assert hint.replacement[0].op.n % 8 == 0


def test_every_kind_of_op_is_a_public_class():
    assert {kind.__name__ for kind in roofline.Op.__subclasses__()} <= set(roofline.__all__)


def test_ops_are_values():
    conv = roofline.Conv(in_channels=3, out_channels=8, size=(32, 16), kernel=3, dtype="torch.float16")
    assert (conv.kind, conv.size, conv.dtype, conv.batch) == ("conv", (32, 16), "fp16", 1)
    assert repr(Gemm(m=1, n=2, k=3, bias=True, weight_dtype=None)) == "Gemm(m=1, n=2, k=3, bias=True)"
    assert {pickle.loads(pickle.dumps(op)) for op in (conv, DECODE)} == {conv, Gemm(m=8, n=4096, k=4096)}
    assert conv not in (DECODE, None)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "k is required", lambda: Gemm(m=1, n=1)),
        (ValueError, "m: '1.5'", lambda: Gemm(m=1.5, n=1, k=1)),
        (TypeError, "did you mean 'batch'", lambda: Gemm(m=1, n=1, k=1, bach=2)),
        (ValueError, "h100-sxm", lambda: roofline.place("h100-smx", DECODE)),
        (ValueError, "no model of GPU", lambda: roofline.place("cuda:0", DECODE)),
        (ValueError, "cannot compute in bf16", lambda: roofline.predict("t4", DECODE)),
        (ValueError, "cache: 'hot'", lambda: roofline.place("l4", DECODE, cache="hot")),
        (TypeError, "'netwrok'", lambda: roofline.place("l4", DECODE, netwrok="roce:100")),
        (ValueError, "zero", lambda: roofline.report_model("gpt2", "l4", zero=2**32)),
        (FileNotFoundError, "absent.json", lambda: roofline.report_traces("absent.json")),
        (OSError, "absent", lambda: roofline.report_devices("l4").write_plot("absent/folder/chart.svg")),
        (AttributeError, "the keys are", lambda: roofline.report_devices("l4").mfu),
    ],
)
def test_errors_are_ordinary_exceptions(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_warnings_are_pythons():
    with pytest.warns(UserWarning, match="h100-sxm"):
        roofline.find_device("h100")


@pytest.mark.filterwarnings("ignore")
def test_each_report_is_that_of_its_command(cli, examples, tmp_path):
    layer, trace, counters = (examples / name for name in ("llama_layer.csv", "trace.json", "counters.csv"))
    fitted = tmp_path / "fitted.json"
    cli("calibrate", examples / "timings.csv", "-d", "mi300x", "-o", fitted)
    training = {"gpus": 16, "tensor_parallel": 2, "pipeline_parallel": 4, "zero": 1, "batch": 3, "accumulate": 5}
    training |= {"seq": 512, "recompute": "full", "dtype": "fp16", "network": "roce:100", "gpus_per_node": 4}
    decode = {"phase": "decode", "weight_dtype": "int4", "kv_dtype": "int8"}
    replay, capture = examples / "graph_replay.json", examples / "graph_capture.json"

    def model(options, *flags):
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return cli("model", "llama-3-8b", "-d", "l40s", *words, *flags)

    for report, expected in [
        (roofline.report_devices(), cli("devices")),
        (roofline.report_devices("l4", "t4", prices={"L4": 2}), cli("devices", "l4", "t4", "--price", "l4=2")),
        (
            roofline.report_ops(layer, ["l4", "mi300x"], calibration=fitted),
            cli("ops", layer, "-d", "l4", "-d", "mi300x", "--calibration", fitted),
        ),
        (roofline.report_model("llama-3-8b", "l40s", **training), model(training)),
        (roofline.report_model("llama-3-8b", "l40s", eager=True, **decode), model(decode, "--eager")),
        (roofline.report_model("llama-3-8b", "l40s", gpus=8, search=True), model({"gpus": 8}, "--search")),
        (roofline.report_traces(trace, baseline=[trace]), cli("trace", trace, "--baseline", trace)),
        (roofline.report_traces(replay, shapes_from=capture), cli("trace", replay, "--shapes-from", capture)),
        (roofline.report_counters(counters, "h100-sxm"), cli("counters", counters, "-d", "h100-sxm")),
    ]:
        assert report.to_dict() == expected


def test_a_report_prints_converts_and_draws(tmp_path):
    report = roofline.report_ops([ListedOp(DECODE, "<b>中文", count=2), roofline.Relu(rows=8, cols=8)], "l4")
    assert "<b>中文" in str(report)
    assert report.ops[0].bound == report.ops[0]["bound"] == "memory"
    assert list(pandas.DataFrame(report.to_records()).op) == ["gemm", "relu"]
    assert report.to_records("totals")[0]["count"] == 3
    notebook = report._repr_html_()
    assert "<svg" in notebook
    assert "<b>" not in notebook
    report.write_plot(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == report.to_html()


def test_pytorch_is_neither_imported_nor_linked():
    program = "import sys, roofline; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
    linked = subprocess.run(["ldd", roofline._core.__file__], capture_output=True, text=True, check=True).stdout
    assert "libc.so" in linked
    assert "libtorch" not in linked


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there is a driver")
def test_without_a_gpu_counters_are_an_error():
    for call in (roofline.query_device, lambda: roofline.profile(print), lambda: roofline.validate(DECODE, print)):
        with pytest.raises(RuntimeError, match=r"driver|without CUDA"):
            call()


ON_THE_SCRIPTED_GPU = """
import ctypes, pytest, roofline
fake = ctypes.CDLL("libfake_gpu.so")
launch = fake.launch_named_kernel
report = roofline.profile(lambda: [launch(b"first"), launch(b"second")], prepare=lambda: launch(b"restore"))
assert [(kernel.name, kernel.time_us) for kernel in report.kernels] == [("first", 10), ("second", 10)]
with pytest.raises(ZeroDivisionError):
    roofline.profile(lambda: 1 / 0)
assert roofline.validate(roofline.Relu(rows=64, cols=64), lambda: launch(b"relu")).ops[0].measured_us == 10
"""


@pytest.mark.skipif("ROOFLINE_FAKE_GPU" not in os.environ, reason="needs the scripted GPU of a build with CUDA")
def test_counters_are_collected_around_a_python_callable():
    environment = os.environ | {"LD_LIBRARY_PATH": os.environ["ROOFLINE_FAKE_GPU"]}
    result = subprocess.run(
        [sys.executable, "-c", ON_THE_SCRIPTED_GPU], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_report_model_takes_and_records_every_setting_of_the_command():
    usage = subprocess.run([os.environ["ROOFLINE_CLI"], "model", "--help"], capture_output=True, text=True).stdout
    flags = {flag.replace("-", "_") for flag in re.findall(r"^  --([a-z-]+)", usage, re.MULTILINE)}
    settings = flags - {"format", "plot", "price"} - set(roofline._placing.Options.__annotations__)
    assert {"host_us", "eager"} < settings <= set(inspect.signature(roofline.report_model).parameters)

    bare = roofline.report_model("gpt2", "l4", copy_traffic=0, exposed_communication=0.5, host_us=0)
    assert settings - {"search"} <= set(bare.to_dict())
    assert (bare.breakdown.host_us, bare.breakdown.casts_and_copies_us, bare.exposed_communication) == (0, 0, 0.5)
    assert roofline.report_model("gpt2", "l4", phase="decode", eager=True).eager is True


def test_keywords_and_keys_take_either_spelling():
    gemm = roofline.Gemm(m=4096, n=4096, k=4096, dtype="fp8")
    times = [roofline.predict("l4", gemm, **{name: True}).predicted_us for name in ("quantize", "quantise")]
    assert times[0] == times[1] > roofline.predict("l4", gemm).predicted_us
    assert roofline.report_ops([roofline.ListedOp(gemm, quantize=True)], "l4").ops[0].predicted_us == pytest.approx(
        times[0]
    )
    report = roofline.report_model("gpt2", "l4", optimizer_dtype="bf16")
    assert (report.optimizer_dtype, report.memory.optimizer_state_bytes) == (
        "bf16",
        report.memory.optimiser_state_bytes,
    )
    with pytest.raises(TypeError, match="twice"):
        roofline.predict("l4", gemm, quantize=True, quantise=False)
