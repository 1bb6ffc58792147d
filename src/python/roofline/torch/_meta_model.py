"""Builds a Hugging Face model without weights, and inputs of the kind that it takes."""

import inspect
import os
from typing import Any

import torch

_MOST_TOKENS = 4096
_IMAGE_SIZE = 224
_SAMPLES_PER_SECOND = 16_000


def _tokens(config: Any) -> torch.Tensor:
    """As many as the model takes, down to a power of two, as some keep a few positions for themselves."""
    limits = (getattr(config, key, None) for key in ("max_position_embeddings", "max_target_positions", "max_seq_len"))
    length = min([_MOST_TOKENS, *(limit for limit in limits if limit and limit > 0)])
    return torch.zeros(1, 1 << length.bit_length() - 1, dtype=torch.long)


def _image(config: Any) -> torch.Tensor:
    size = getattr(config, "image_size", None) or _IMAGE_SIZE
    frames = [config.num_frames] if hasattr(config, "num_frames") else []
    sides = [size, size] if isinstance(size, int) else size
    return torch.zeros(1, *frames, getattr(config, "num_channels", 3), *sides, dtype=torch.bfloat16)


def _input(name: str, config: Any) -> torch.Tensor:
    if name == "input_ids":
        return _tokens(config.get_text_config())
    if name == "pixel_values":
        return _image(getattr(config, "vision_config", None) or getattr(config, "encoder", config))
    if name == "input_values" and hasattr(config, "conv_stride"):
        return torch.zeros(1, 10 * _SAMPLES_PER_SECOND, dtype=torch.bfloat16)
    if name == "input_features" and hasattr(config, "num_mel_bins"):
        return torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions, dtype=torch.bfloat16)
    raise ValueError(f"the size of this model's {name} is not known; build the model, and give `analyze` your own")


def meta_model(config: object) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    """A Hugging Face model in bf16 on the meta device, and keyword inputs for one sample.

    `config` is a config.json, its folder, an id on the hub or a transformers config, and needs transformers.
    A model that generates text gets no image, so only its language model runs.
    """
    import transformers

    settings: Any = config
    if isinstance(config, str | os.PathLike):
        settings = transformers.AutoConfig.from_pretrained(config)
    kind = getattr(transformers, next(iter(settings.architectures or []), ""), None)
    with torch.device("meta"):
        model = (kind or transformers.AutoModel.from_config)(settings).to(torch.bfloat16)
        takes = inspect.signature(model.forward).parameters
        names = {model.main_input_name} if isinstance(model.main_input_name, str) else set(model.main_input_name)
        if hasattr(settings, "text_config") and "return_loss" in takes:  # it compares images with texts, as CLIP does
            names |= {"input_ids", "pixel_values"}
        inputs = {name: _input(name, settings) for name in sorted(names)}
        if settings.is_encoder_decoder and "decoder_input_ids" in takes:
            inputs["decoder_input_ids"] = _tokens(settings.get_text_config(decoder=True))
    return model, inputs
