"""The presets' architectures and widths, with random weights, so that nothing has to be downloaded."""

from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModelForCausalLM


class Shape(NamedTuple):
    model_type: str
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    vocab_size: int
    more: dict[str, int]


_QWEN_EXPERTS = {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
_GPT_EXPERTS = {"num_local_experts": 32, "num_experts_per_tok": 4}
SHAPES = {
    "qwen": Shape("qwen3_moe", 2048, 6144, 32, 4, 128, 151936, _QWEN_EXPERTS),
    "gpt": Shape("gpt_oss", 2880, 2880, 64, 8, 64, 201088, _GPT_EXPERTS | {"sliding_window": 128}),
    "olmo": Shape("olmo3", 5120, 27648, 40, 8, 128, 100278, {"sliding_window": 4096}),
    "r1-llama": Shape("llama", 8192, 28672, 64, 8, 128, 128256, {}),
    "r1-qwen": Shape("qwen2", 5120, 27648, 40, 8, 128, 152064, {}),
    "glm": Shape("glm4", 6144, 23040, 48, 2, 128, 151552, {}),
    "seed": Shape("seed_oss", 5120, 27648, 80, 8, 128, 155136, {}),
    "llama-3.1-8b": Shape("llama", 4096, 14336, 32, 8, 128, 128256, {}),
}

_TINY = Shape("", 32, 48, 4, 2, 8, 300, {})
_TINY_MORE = {"num_experts": 4, "num_local_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}


def tiny(shape: Shape) -> Shape:
    """The same architecture, small enough for a test."""
    small = _TINY_MORE | {"sliding_window": 8}
    return _TINY._replace(model_type=shape.model_type, more={name: small[name] for name in shape.more})


def random_model(shape: Shape, layers: int, device: str, dtype: torch.dtype) -> Any:
    sizes = shape._asdict()
    model_type, more = sizes.pop("model_type"), sizes.pop("more")
    config = AutoConfig.for_model(
        model_type,
        **sizes,
        **more,
        num_hidden_layers=layers,
        max_position_embeddings=131072,
        initializer_range=shape.hidden_size**-0.5,
        **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"]),
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    # As in a trained model, a few tokens and the sinks get much of the attention. Else no wrong mask would show.
    for layer in model.model.layers:
        layer.self_attn.scaling *= 2
        if hasattr(layer.self_attn, "sinks"):
            torch.nn.init.normal_(layer.self_attn.sinks, mean=7)
    return model
