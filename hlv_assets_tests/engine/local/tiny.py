"""Tiny random models of real architectures, and the plain slow way to read and generate with them."""

from dataclasses import dataclass
from functools import cache
from random import Random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.protocol import ReadRequest

VOCAB = 300
WINDOW = 8
OPTIONS = (5, 17, 299)
SLIDING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
COMMON = {
    "vocab_size": VOCAB,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 1024,
    # Large enough for attention to be far from uniform, so that a wrong mask or position shows.
    "initializer_range": 0.2,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
PACKED = {
    "llama": {},
    "qwen2": {"use_sliding_window": True, **SLIDING},
    "qwen3_moe": EXPERTS,
    "olmo3": SLIDING,
    "glm4": {},
    "seed_oss": {},
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2, "max_position_embeddings": 131072, **SLIDING},
    "gpt2": {},
    "mistral": {"sliding_window": WINDOW},
    "gemma2": {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 8, **SLIDING},
    "phi": {},
    "granite": {"logits_scaling": 4.0},
}
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "factor": 32.0,
    "original_max_position_embeddings": 32,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}
PLAIN = {
    "qwen3_next": {
        "layer_types": ["linear_attention", "full_attention", "linear_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
        "shared_expert_intermediate_size": 16,
        **EXPERTS,
    },
    "bloom": {},
    "phi3": {"rope_parameters": LONGROPE, "original_max_position_embeddings": 32},
}
ARCHITECTURES = PACKED | PLAIN

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


@dataclass(frozen=True)
class Tokens:
    """A chat format in which token 7 reads `<7>`."""

    eos_ids: frozenset = frozenset()
    context_length: int | None = None

    def decode(self, tokens):
        return "".join(f"<{token}>" for token in tokens)


def build_model(name, device="cpu", dtype=torch.float32, **settings):
    torch.manual_seed(0)
    config = AutoConfig.for_model(name, **COMMON | ARCHITECTURES.get(name, {}) | settings)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager", dtype=dtype)
    for key, parameter in model.named_parameters():
        if key.endswith(("bias", "sinks")):  # They start at or near 0, where leaving one out would not show.
            torch.nn.init.normal_(parameter, std=1.0 if key.endswith("sinks") else 0.2)
    return model.to(device).eval()


tiny_model = cache(build_model)


def tiny_engine(name="llama", device="cpu", chat=None, **limits):
    return LocalEngine(tiny_model(name, device), chat or Tokens(), **limits)


def random_tokens(count, seed):
    return Random(seed).choices(range(VOCAB), k=count)


def item_group(seed=0, lengths=(40, 23), steps=4):
    """The requests of one item: a question, each prefix of each source's trace, and a cue."""
    question, cue = random_tokens(9, seed), random_tokens(3, "cue")
    traces = [random_tokens(length, f"{seed} {source}") for source, length in enumerate(lengths)]
    prefixes = [trace[: len(trace) * step // steps] for trace in traces for step in range(steps + 1)]
    return [ReadRequest(question + prefix + cue, OPTIONS) for prefix in prefixes]


def distinct_tokens(prompts):
    """The size of the prompts' tree."""
    return len({tuple(prompt[: end + 1]) for prompt in prompts for end in range(len(prompt))})


@torch.inference_mode()
def plain_logits(model, prompt):
    return model(torch.tensor([list(prompt)], device=model.device), use_cache=False).logits[0, -1].float()


def plain_greedy(model, prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(plain_logits(model, tokens).argmax()))
    return tokens[len(prompt) :]


def assert_plain_readings(model, requests, readings, tolerance=1e-4):
    for request, reading in zip(requests, readings, strict=True):
        logits = plain_logits(model, request.prompt)
        assert reading.status == "ok"
        assert reading.logits == pytest.approx(logits[list(request.option_ids)].tolist(), abs=tolerance)
        assert reading.logsumexp == pytest.approx(float(logits.logsumexp(-1)), abs=tolerance)


def ask(*requests):
    """A program of one round."""
    return (yield requests)


def generate(engine, requests):
    """The generations of requests that each run as a program of their own, in the requests' order."""

    def numbered(index, request):
        return index, (yield [request])[0]

    results = dict(engine.run(numbered(index, request) for index, request in enumerate(requests)))
    return [results[index] for index in range(len(requests))]


def limit_memory(model, *, tokens, layer=1):
    """Make any pass of more than `tokens` tokens fail part-way. Returns the list of all passes' sizes."""
    sizes = []

    def check(_module, inputs):
        sizes.append(inputs[0].shape[1])
        if sizes[-1] > tokens:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.model.layers[layer].mlp.register_forward_pre_hook(check)
    return sizes
