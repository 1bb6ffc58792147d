"""Small models of the usual kinds, and PyTorch's own measures of a training step. The benchmark uses them too."""

import contextlib
import functools

import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.distributed._tools.mem_tracker import MemTracker
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

DECODER = {"hidden_size": 64, "intermediate_size": 192, "num_attention_heads": 4, "num_key_value_heads": 2}
DECODER |= {"num_hidden_layers": 4, "vocab_size": 128, "use_cache": False}


def tokens():
    ids = torch.randint(128, (4, 128))
    return {"input_ids": ids, "labels": ids}


def images(size):
    return {"pixel_values": torch.randn(8, 3, size, size), "labels": torch.randint(10, (8,))}


# Each gives a model, its inputs and its blocks.


def decoder(**changes):
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**DECODER | changes))
    return model, tokens(), list(model.model.layers)


class Lora(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base, self.dropout = base, nn.Dropout(0.05)
        self.down, self.up = nn.Linear(base.in_features, 8, bias=False), nn.Linear(8, base.out_features, bias=False)

    def forward(self, x):
        return self.base(x) + 2 * self.up(self.down(self.dropout(x)))


def lora():
    model, inputs, blocks = decoder()
    model.requires_grad_(False)
    for attention in (block.self_attn for block in blocks):
        attention.q_proj, attention.v_proj = Lora(attention.q_proj), Lora(attention.v_proj)
    return model, inputs, blocks


def experts(**changes):
    config = transformers.MixtralConfig(**DECODER | changes, num_local_experts=4, num_experts_per_tok=2)
    model = transformers.AutoModelForCausalLM.from_config(config, experts_implementation="eager")
    return model, tokens(), list(model.model.layers)


def vit():
    sizes = {"hidden_size": 64, "intermediate_size": 256, "num_attention_heads": 4, "num_hidden_layers": 4}
    config = transformers.ViTConfig(**sizes, image_size=64, patch_size=8, num_labels=10, hidden_dropout_prob=0.1)
    model = transformers.ViTForImageClassification(config)
    return model, images(64), [module for module in model.modules() if type(module).__name__ == "ViTLayer"]


def resnet():
    sizes = {"embedding_size": 16, "hidden_sizes": [32, 64, 128], "depths": [2, 2, 2]}
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes, num_labels=10))
    return model, images(64), [layer for stage in model.resnet.encoder.stages for layer in stage.layers]


def two_convolutions(inputs, width):
    def one(channels):
        return nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)

    return nn.Sequential(*one(inputs), *one(width))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(two_convolutions(*sizes) for sizes in [(3, 8), (8, 16), (16, 32)])
        self.middle = two_convolutions(32, 32)
        self.up = nn.ModuleList(two_convolutions(*sizes) for sizes in [(64, 16), (32, 8), (16, 8)])
        self.head = nn.Conv2d(8, 1, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for block in self.up:
            x = block(torch.cat([F.interpolate(x, scale_factor=2), skips.pop()], 1))
        return {"loss": self.head(x).square().mean()}


def unet():
    model = UNet()
    return model, {"x": torch.randn(4, 3, 32, 32)}, [*model.down, model.middle, *model.up]


MODELS = [decoder, lora, experts, vit, resnet, unet]


def step(model, inputs, autocast=False):
    model.zero_grad()
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        output = model(**inputs)
    output["loss"].backward()


class Tracker(MemTracker):
    """Without its figures for each module, which take most of its time, and whose hooks fail on a frozen weight."""

    def _pre_fw_hook(self, *_):
        pass

    _post_fw_hook = _pre_bw_hook = _post_bw_hook = _pre_fw_hook


def measured(model, inputs, autocast=False):
    """The peak and the matrix FLOPs of a step."""
    model.zero_grad()
    tracker = Tracker()
    tracker.track_external(model, *inputs.values())
    with tracker:
        step(model, inputs, autocast)
    with FlopCounterMode(display=False) as counter:
        step(model, inputs, autocast)
    return tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"], counter.get_total_flops()


@contextlib.contextmanager
def checkpointed(blocks):
    for block in blocks:
        block.forward = functools.partial(checkpoint, block.forward, use_reentrant=False)
    yield
    for block in blocks:
        del block.forward


def with_whole_blocks(model, inputs, blocks):
    """The measures with a checkpoint around each of the first 0, 1, 2 and so on of the blocks."""
    found = []
    for count in range(len(blocks) + 1):
        with checkpointed(blocks[:count]):
            found.append(measured(model, inputs))
    return found
