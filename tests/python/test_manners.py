"""The package behaves as Python's users expect: its errors, copies and interruptions."""

import copy
import os
import pathlib
import pickle
import signal
import subprocess
import sys

import pytest
import torch

import roofline
import roofline.torch

ROOT = pathlib.Path(__file__).parents[2]
GEMM = roofline.Gemm(m=8192, n=50257, k=768)
CALIBRATION = ROOT / "tests/package/0.1.0/calibration.json"


@pytest.mark.parametrize(
    "read",
    [
        roofline.find_device,
        roofline.Calibration,
        roofline.report_traces,
        roofline.report_counters,
        lambda file: roofline.report_ops(file, "l4"),
        lambda file: roofline.report_model(file, "l4"),
        lambda file: roofline.predict("l4", GEMM, calibration=file),
    ],
)
@pytest.mark.parametrize("spell", [str, pathlib.Path])
def test_an_absent_file_is_an_os_error(read, spell):
    with pytest.raises(FileNotFoundError, match=r"absent\.json") as raised:
        read(spell("absent.json"))
    assert not isinstance(raised.value, ValueError)


def test_the_words_in_a_file_do_not_choose_the_exception(tmp_path):
    (tmp_path / "ops.csv").write_text("op,rows\ncannot be opened: No such file,8\n")
    with pytest.raises(ValueError, match="No such file"):
        roofline.report_ops(tmp_path / "ops.csv", "l4")
    with pytest.raises(OSError, match="folder"):
        roofline.report_ops(tmp_path, "l4")


def results():
    listed = roofline.ListedOp(GEMM, "head", 2, library="cublas", measured_us=9000)
    return [
        GEMM,
        listed,
        roofline.find_device("l4"),
        roofline.work(GEMM),
        roofline.place("l4", GEMM, measured_us=9000),
        roofline.predict("l4", GEMM),
        roofline.hints("l4", [listed])[0],
        roofline.report_model("gpt2", "l4"),
        roofline.report_model("gpt2", "l4").memory,
        roofline.report_traces(ROOT / "examples/trace.json"),
        roofline.report_occupancy("l4", threads=128, registers=32),
        roofline.torch.analyze(torch.nn.Linear(8, 8), (torch.ones(8, 8),), device="l4"),
    ]


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_every_result_can_be_copied(clone):
    for result in results():
        assert type(clone(result)) is type(result)
        assert str(clone(result)) == str(result)
    calibration, timed = roofline.Calibration(CALIBRATION), roofline.Gemm(m=8, n=4096, k=4096)
    own, cloned = (roofline.predict("mi300x", timed, calibration=each) for each in (calibration, clone(calibration)))
    assert cloned.predicted_us == own.predicted_us != roofline.predict("mi300x", timed).predicted_us


def test_a_pickle_opens_in_another_process():
    program = "import pickle, sys; print(*pickle.load(sys.stdin.buffer))"
    values = results()
    there = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(values), capture_output=True, check=True)
    assert there.stdout.decode() == " ".join(map(str, values)) + "\n"


def test_the_results_of_the_training_hooks_can_be_pickled():
    model, x, meter = torch.nn.Linear(8, 8), torch.ones(8, 8), roofline.torch.Meter("l4")
    for _ in range(2):
        with meter:
            model(x)
    assert pickle.loads(pickle.dumps(meter.steps)) == meter.steps != []
    policy = roofline.torch.checkpoint_policy(model, (x,), device="l4", budget_bytes=1e6)
    assert str(pickle.loads(pickle.dumps(policy))) == str(policy)


@pytest.mark.parametrize(
    "call",
    [
        lambda: roofline.work("gemm"),
        lambda: roofline.place("l4", None),
        lambda: roofline.place("l4", GEMM, measured_us="9"),
        lambda: roofline.predict("l4", GEMM, timing=1),
        lambda: roofline.predict("l4", GEMM, gpus_per_node="8"),
        lambda: roofline.predict("l4", GEMM, calibration=3),
        lambda: roofline.hints("l4", GEMM),
        lambda: roofline.hints("l4", ["gemm"]),
        lambda: roofline.ListedOp(GEMM, name=1),
        lambda: roofline.report_devices("l4", prices={"l4": "1"}),
        lambda: roofline.report_model(7, "l4"),
        lambda: roofline.report_traces(7),
        lambda: roofline.report_occupancy("l4", threads=1.5, registers=8),
        lambda: roofline.report_devices("l4").to_string(1),
        lambda: roofline.report_devices("l4").write_plot(None),
        lambda: roofline.profile(None),
    ],
)
def test_a_wrong_type_gets_a_sentence(call):
    with pytest.raises(TypeError, match="must be") as error:
        call()
    assert "\n" not in str(error.value)


def test_ctrl_c_stops_a_call_that_would_never_end(tmp_path):
    os.mkfifo(tmp_path / "ops.csv")
    program = "import roofline; roofline.report_ops('ops.csv', 'l4')"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with (
        subprocess.Popen(
            [sys.executable, "-c", program], cwd=tmp_path, env=environment, stderr=subprocess.PIPE
        ) as child,
        open(tmp_path / "ops.csv", "wb", buffering=0) as pipe,
    ):
        rows = b"relu,8,8\n" * 50_000
        pipe.write(b"op,rows,cols\n" + rows)  # more than a pipe holds, so the call has begun
        child.send_signal(signal.SIGINT)
        with pytest.raises(BrokenPipeError):
            pipe.writelines([rows] * 10)
        assert b"KeyboardInterrupt" in child.stderr.read()
