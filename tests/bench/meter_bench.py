"""The time of a small training step inside a meter, over that of the same step alone."""

import statistics
import timeit

import torch

from roofline.torch import Meter

layer = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
optimiser, x = torch.optim.AdamW(layer.parameters(), foreach=True), torch.randn(4, 32, 64)
meter = Meter("h100-sxm")


def step():
    layer(x).square().mean().backward()
    optimiser.step()
    optimiser.zero_grad()


def metered():
    with meter:
        step()


step()
first = timeit.timeit(metered, number=1)
rounds = [[timeit.timeit(f, number=1) for f in (metered, step)] for _ in range(500)]
alone = statistics.median(times[1] for times in rounds)
print(f"the step takes {1e3 * alone:.2f} ms, and {first / alone:.0f} times that when it is recorded")
print(f"a later step takes {statistics.median(inside / outside for inside, outside in rounds):.3f} times as long")
