"""The savings' errors in docs/accuracy.md are those that the data's own scripts print."""

import os
import pathlib
import re
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[2]
SAVINGS = pathlib.Path(os.environ.get("ROOFLINE_SHARED", ROOT.parent / "shared")) / "measurements/savings"

pytestmark = pytest.mark.skipif(not SAVINGS.exists(), reason=f"no reference data in {SAVINGS}")


def published(row):
    page = (ROOT / "docs/accuracy.md").read_text("utf-8")
    return pytest.approx(float(re.search(rf"^\| {row} \| [\d,]+ \| ([\d.]+)% ", page, re.MULTILINE)[1]), abs=0.2)


def scored(name):
    command = [sys.executable, "-B", f"score_{name}.py", f"{name}.csv"]
    totals = subprocess.run(command, cwd=SAVINGS, check=True, capture_output=True, text=True).stdout.splitlines()[-1]
    return {label.strip(): float(error) for label, error in re.findall(r"([^,]+) ([\d.]+)%", totals)}


def test_the_errors_on_pairs():
    errors = scored("pairs")
    assert errors["before"] == published("The time before a change")
    assert errors["speed-up"] == published("Its speed-up")


def test_the_errors_on_vision_models():
    pytest.importorskip("timm")
    errors = scored("vision")
    assert errors["eager time"] == published("A vision model's step, eager")
    assert errors["compiled time"] == published("The same, compiled")
    assert errors["speed-up of compile"] == published("The speed-up of compiling it")
