"""Counts PyTorch's own kernels through `roofline.validate`, also while and after PyTorch's profiler uses CUPTI."""

import json
import pathlib

import torch
from torch.nn import functional

import roofline


def cases(device):
    """Each is an op, and a call that runs it."""

    def random(*shape):
        return torch.randn(shape, device=device, dtype=torch.float16)

    a, x, weight = random(4096, 4096), random(32768, 8192), random(8192)
    b, y = random(4096, 4096), random(32768, 8192)
    q, k, v = (random(4, 32, 4096, 128) for _ in range(3))
    rows = {"rows": 32768, "cols": 8192, "dtype": "fp16"}
    attention = roofline.Attention(batch=4, heads=32, q_len=4096, head_dim=128, causal=True, dtype="fp16")
    return [
        (roofline.Add(**rows), lambda: x + y),
        (roofline.Gelu(**rows), lambda: functional.gelu(x)),
        (roofline.Softmax(**rows), lambda: x.softmax(-1)),
        (roofline.LayerNorm(**rows), lambda: functional.layer_norm(x, [8192], weight, weight)),
        (roofline.Gemm(m=4096, n=4096, k=4096, dtype="fp16"), lambda: functional.linear(a, b)),
        (attention, lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True)),
    ]


def check(device, expect):
    results = []
    all_cases = cases(device)
    for op, launch in all_cases:
        row = roofline.validate(op, launch, gpu=device.index).ops[0]
        results.append(row)
        expect(row.counted_dram_bytes and row.verdict != "disagrees", f"{op} {row.verdict}: {row.reason}")
    pathlib.Path("pytorch-kernels.json").write_text(json.dumps(results, indent=1) + "\n")

    def expect_the_same_time(when):
        ratio = roofline.validate(*all_cases[0], gpu=device.index).ops[0].measured_us / results[0].measured_us
        expect(0.95 < ratio < 1.25, f"{when} PyTorch's profiler, a sum takes {ratio:.3f} of its time before")

    with torch.profiler.profile() as profiler:
        expect_the_same_time("inside")
    expect(any(event.device_type.name == "CUDA" for event in profiler.events()), "that profiler kept its kernels")
    expect_the_same_time("after")
