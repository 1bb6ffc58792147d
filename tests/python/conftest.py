import json
import os
import pathlib
import subprocess

import pytest
import torch

torch.set_num_threads(1)  # its threads spin while they wait for a core, and other tests run beside these


@pytest.fixture
def examples():
    return pathlib.Path(__file__).parents[2] / "examples"


@pytest.fixture
def cli():
    """The JSON that the command prints."""

    def run(*arguments):
        command = [os.environ.get("ROOFLINE_CLI", "roofline"), *map(str, arguments), "--format", "json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    return run
