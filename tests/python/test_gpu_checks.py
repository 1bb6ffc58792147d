"""The CPU form of the checks that scripts/check_gpu.sh runs beside PyTorch."""

import json
import pathlib

import pytest
import torch


@pytest.mark.parametrize(("model", "kinds"), [("transformer", {"fused_attention", "fuse"}), ("resnet", {"fuse"})])
def test_a_step_is_timed_before_and_after_its_top_hints(model, kinds, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(pathlib.Path(__file__).parents[1] / "gpu/check")
    monkeypatch.chdir(tmp_path)
    from pytorch_checks import hinted_steps

    claims = {}
    hinted_steps.check(model, torch.device("cpu"), lambda holds, claim: claims.update({claim: holds}))

    assert [claim for claim, holds in claims.items() if not holds] == []
    results = json.loads((tmp_path / f"{model}.json").read_text())
    assert {hint["kind"] for hint in results["hints"] if "measured_us" in hint} == kinds
    assert results["hints"][0]["loss"] == pytest.approx(results["before"]["loss"], rel=0.01)
    assert json.loads((tmp_path / f"{model}.hint1.trace.json").read_text())["traceEvents"]
