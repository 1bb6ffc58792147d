"""Two small models, written plainly so that there is something to advise on. Each call gives the loss of one batch."""

import torch
from torch import nn
from torch.nn import functional


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.fused = False
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.fused:
            mixed = functional.scaled_dot_product_attention(q, k, v)
        else:
            mixed = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v
        return self.out(mixed.transpose(1, 2).flatten(2))


class RmsNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


class SwiGlu(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gate = nn.Linear(width, 3 * width, bias=False)
        self.up = nn.Linear(width, 3 * width, bias=False)
        self.down = nn.Linear(3 * width, width, bias=False)

    def forward(self, x):
        return self.down(functional.silu(self.gate(x)) * self.up(x))


class Layer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.norms = nn.ModuleList([RmsNorm(width), RmsNorm(width)])
        self.attention = Attention(width, heads)
        self.mlp = SwiGlu(width)

    def forward(self, x):
        x = x + self.attention(self.norms[0](x))
        return x + self.mlp(self.norms[1](x))


class Transformer(nn.Module):
    def __init__(self, layers, width, heads):
        super().__init__()
        self.layers = nn.Sequential(*(Layer(width, heads) for _ in range(layers)))

    def forward(self, x):
        return self.layers(x).square().mean(dtype=torch.float32)


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.first = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.second = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.first_norm = nn.BatchNorm2d(outputs)
        self.second_norm = nn.BatchNorm2d(outputs)
        self.shortcut = nn.Identity() if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, x):
        inner = self.first_norm(self.first(x)).relu()
        return (self.second_norm(self.second(inner)) + self.shortcut(x)).relu()


class ResNet(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.stem = nn.Conv2d(3, width, 7, 4, 3, bias=False)
        self.blocks = nn.Sequential(*(Residual(a * width, b * width) for a, b in [(1, 1), (1, 1), (1, 2), (2, 2)]))
        self.head = nn.Linear(2 * width, 1000)

    def forward(self, x):
        return self.head(self.blocks(self.stem(x)).mean((2, 3))).float().logsumexp(-1).mean()


def transformer(on_gpu):
    if on_gpu:
        return Transformer(4, 1024, 16).bfloat16(), torch.randn(8, 2048, 1024).bfloat16()
    return Transformer(1, 32, 4).bfloat16(), torch.randn(2, 512, 32).bfloat16()


def resnet(on_gpu):
    if on_gpu:
        return ResNet(64).bfloat16(), torch.randn(256, 3, 224, 224).bfloat16()
    return ResNet(8), torch.randn(2, 3, 32, 32)


BUILDERS = {"transformer": transformer, "resnet": resnet}
