"""The flash kernel's path: on a GPU with the kernel itself, and on a CPU with its plain definition."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from hlv_assets.engine.local import LocalEngine, attention
from hlv_assets.engine.local.cache import KVCache, Span
from hlv_assets.engine.local.tiles import Scoring

from .tiny import DEVICES, Tokens, assert_plain_readings, build_model, item_group, tiny_engine

FLASH = torch.ops.aten._flash_attention_forward.default
on_a_gpu = pytest.mark.skipif("cuda" not in DEVICES, reason="there is no GPU")


def plain_attention(queries, keys, values, scale, window, sinks=None):
    """In float64, for inputs of (1, tokens, heads, head size). Also gives the logarithms of the softmax's sums."""
    group, key_places = queries.shape[2] // keys.shape[2], torch.arange(keys.shape[1], device=keys.device)
    keys, values = (each.double().repeat_interleave(group, 2) for each in (keys, values))
    back = key_places[-queries.shape[1] :, None] - key_places
    scores = torch.einsum("bqhd,bkhd->bhqk", queries.double(), keys) * scale
    scores = scores.masked_fill((back < 0) | (back >= (window or len(key_places))), -torch.inf)
    log_sums = scores.logsumexp(-1)
    total = log_sums if sinks is None else log_sums.logaddexp(sinks[:, None].double())
    return torch.einsum("bhqk,bkhd->bqhd", (scores - total[..., None]).exp(), values), log_sums


class FlashCalls(TorchDispatchMode):
    """Counts the kernel's calls. A CPU has no such kernel, and gets the plain definition."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += function is FLASH
        if function is not FLASH or args[0].is_cuda:
            return function(*args, **kwargs or {})
        window = kwargs["window_size_left"] + 1 if "window_size_left" in kwargs else None
        output, log_sums = plain_attention(*args[:3], kwargs["scale"], window)
        return output.to(args[0].dtype).contiguous(), log_sums.float(), *torch.empty(3, 0)


@pytest.mark.parametrize("name", ["llama", "olmo3", "gpt_oss"])
def test_the_layout_for_the_kernel_gives_plain_logits(name, monkeypatch):
    engine, requests = tiny_engine(name, batch_tokens=100), item_group(lengths=(300, 20))
    monkeypatch.setattr(attention, "has_flash", lambda query: True)
    with FlashCalls() as calls:
        (readings,) = engine.read([requests])
    assert calls.count > 0
    assert_plain_readings(engine.model, requests, readings)


@on_a_gpu
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("size", [64, 128])
@pytest.mark.parametrize("window", [None, 8, 128])
@pytest.mark.parametrize("has_sinks", [False, True])
def test_the_kernel_equals_plain_attention_at_every_token(dtype, size, window, has_sinks):
    torch.manual_seed(0)
    lengths, cache, start = [5, 1, 700, 1, 2, 130, 3000, 1, 9], KVCache(), 0
    cache.reserve(sum(lengths))
    queries, keys, values = (torch.randn(1, heads, sum(lengths), size).to("cuda", dtype) for heads in (8, 2, 2))
    scoring = Scoring(2 * size**-0.5, 4 + torch.randn(8).to("cuda", dtype) if has_sinks else None, None)
    outputs = []
    with FlashCalls() as calls:
        for length in lengths:
            span = Span(cache, start, [0] * length, range(start, start + length), [length - 1])
            own = (each[:, :, start : start + length] for each in (queries, keys, values))
            outputs.append(attention.PackedPass([span], [window]).attend(*own, window, scoring))
            start += length
    inputs = (each.transpose(1, 2) for each in (queries, keys, values))
    expected, _ = plain_attention(*inputs, scoring.scale, window, scoring.sinks)
    assert calls.count == len(lengths)
    assert ((torch.cat(outputs, 1) - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 0.02


@on_a_gpu
@pytest.mark.parametrize("name", ["llama", "qwen3_moe", "olmo3", "gpt_oss"])
def test_every_layer_gets_the_kernel_and_a_pass_never_waits_for_the_gpu(name):
    model = build_model(name, "cuda", torch.bfloat16, head_dim=64)
    engine = LocalEngine(model, Tokens())
    model.register_forward_pre_hook(lambda *_: torch.cuda.set_sync_debug_mode("error"))
    model.register_forward_hook(lambda *_: torch.cuda.set_sync_debug_mode("default"), always_call=True)
    with FlashCalls() as calls:
        list(engine.read([item_group(lengths=(300,), steps=1)]))
    assert calls.count == model.config.num_hidden_layers  # For the stem. The one branch attends under a mask.
