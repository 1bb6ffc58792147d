"""The time of one estimate, over that of a bare function that reads the same shapes. Nothing is cached."""

import timeit

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from roofline.torch import RuntimeEstimator


def bare(node):
    return [each.meta["val"].shape for each in node.args if isinstance(each, torch.fx.Node)]


def layer(x, weight, bias):
    return torch.softmax(torch.nn.functional.gelu(torch.addmm(bias, x, weight)) @ weight + x, -1)


def best_times_us(functions, node, calls=2000):
    rounds = [[timeit.timeit(lambda f=f: f(node), number=calls) for f in functions] for _ in range(15)]
    return [1e6 * min(times) / calls for times in zip(*rounds, strict=True)]


for dtype in (torch.bfloat16, torch.float32):
    inputs = [torch.empty(shape, dtype=dtype, device="meta") for shape in [(8192, 4096), (4096, 4096), (4096,)]]
    for node in make_fx(layer, tracing_mode="fake")(*inputs).graph.nodes:
        if node.op == "call_function":
            ours, theirs = best_times_us([RuntimeEstimator("h100-sxm"), bare], node)
            print(f"{dtype} {node.name:10} {ours:5.2f} us / {theirs:4.2f} us = {ours / theirs:.1f}")
