"""Decides whether the packed path gives a model's own logits."""

from typing import Any

import torch

from hlv_assets.engine.local.attention import Unsupported
from hlv_assets.engine.local.cache import KVCache, Span
from hlv_assets.engine.local.limits import is_out_of_memory
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.pages import PAGE_SLOTS, PagedCache, Pools
from hlv_assets.engine.local.plain import PlainModel, rope_switch_length
from hlv_assets.errors import HlvError

# Relative errors. Half precision is noisy, and there a rounding can also send a token to another expert.
FLOAT32_TOLERANCE = 1e-3
HALF_TOLERANCE = 0.25


def pack(model: Any) -> tuple[PackedModel, list[torch.Tensor]]:
    """The packed form of a model, and one token's cache in each layer. Raises `Unsupported` with the reason."""
    config = model.config.get_text_config()
    if not type(model).__module__.startswith("transformers."):
        raise Unsupported("it brings its own code")
    if not model._supports_attention_backend:
        raise Unsupported("it does not use the attention interface of transformers")
    if rope_switch_length(config) is not None:
        raise Unsupported("its rotary embedding changes with the length of the input")
    if getattr(config, "attention_chunk_size", None) or getattr(config, "alibi", False):
        raise Unsupported("it uses chunked attention or ALiBi")
    windows = _windows(config)
    try:
        cache = _check_logits(PackedModel(model, windows, copy_weights=False), model)
    except (TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        if isinstance(error, RuntimeError) and model.device.type == "cuda":
            raise HlvError(
                f"A trial pass of {type(model).__name__} failed on the GPU: {error} Check that torch's build suits the "
                "GPU and its driver. To do without the local engine, give the model a `server`."
            ) from error
        raise Unsupported(f"a trial pass failed with {error!r}") from error
    return PackedModel(model, windows), [buffer[:, :, 0] for buffer in cache.layers.values()]


def _windows(config: Any) -> list[int | None]:
    """A trial pass is too short to meet a window, so attention is held to the configuration's at every pass."""
    window = getattr(config, "sliding_window", None) or None
    kinds = getattr(config, "layer_types", None)
    if kinds is None:
        return [window] * config.num_hidden_layers
    if others := set(kinds) - {"full_attention", "sliding_attention"}:
        raise Unsupported(f"it has {' and '.join(sorted(others))} layers")
    return [window if kind == "sliding_attention" else None for kind in kinds]


def _check_logits(packed: PackedModel, model: Any) -> KVCache:
    """Read a prompt that branches from another in the same row, decode a token more, and compare with plain passes."""
    cache, paged = KVCache(), PagedCache(Pools(packed.windows))
    cache.reserve(PAGE_SLOTS)
    paged.reserve(PAGE_SLOTS)
    paged.pools.arrange([paged])
    first, second = list(range(20, 30)), [*range(20, 24), *range(40, 45)]
    spans = [Span(cache, 0, first, range(10), []), Span(cache, 4, second[4:8], range(4, 8), [3], kept_in=paged)]
    passes = spans, [Span(paged, 8, second[8:], [8], [0])]
    fast = torch.cat([packed.logits(each, precise=True) for each in passes])
    plain = torch.cat([PlainModel(model).logits(second[:length]) for length in (8, 9)])
    error = float((fast - plain).norm() / (plain - plain.mean(-1, keepdim=True)).norm())
    if error > (FLOAT32_TOLERANCE if model.dtype == torch.float32 else HALF_TOLERANCE):
        raise Unsupported(f"a trial pass was off by {error:.2%}")
    return cache
