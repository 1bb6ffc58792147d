"""Runs one part, and writes its results to the current folder. The exit code is 1 if any check fails."""

import argparse
import sys

import torch

from pytorch_checks import hinted_steps, library_kernels, models

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=["kernels", *models.BUILDERS])
parser.add_argument("--device", type=torch.device, default="cuda", help="PyTorch's device; the default is cuda")
arguments = parser.parse_args()

print("PyTorch", torch.__version__)
failures = []


def expect(holds, claim):
    print("ok    " if holds else "FAILED", claim)
    if not holds:
        failures.append(claim)


if arguments.part == "kernels":
    library_kernels.check(arguments.device, expect)
else:
    hinted_steps.check(arguments.part, arguments.device, expect)
sys.exit(1 if failures else 0)
