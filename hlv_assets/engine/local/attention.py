"""Attention over a packed row of spans, in place of the model's own attention function and cache."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.tiles import LayerKind, StackTile, Tile, Tiler

IMPLEMENTATION = "hlv_packed"
CAUSAL_KERNEL_DEVICES = frozenset({"cuda"})
HARMLESS_ARGUMENTS = frozenset(
    {"dropout", "position_ids", "use_cache", "output_attentions", "output_hidden_states", "output_router_logits"}
)


class Unsupported(Exception):
    """The model does something that packed attention would not reproduce. The message says what."""


class Scoring(NamedTuple):
    """How a layer turns the products of queries and keys into weights."""

    scale: float
    sinks: Tensor | None
    softcap: float | None

    @property
    def is_fused(self) -> bool:
        return self.sinks is None and self.softcap is None


class PackedPass:
    """The state of one forward pass. Spans that share a cache take effect in order, so one may overwrite another."""

    def __init__(self, spans: Sequence[Span], windows: Sequence[int | None]) -> None:
        self.layers_done = 0
        self._spans = spans
        self._windows = windows
        self._tilers: dict[LayerKind, Tiler] = {}

    def attend(self, query: Tensor, key: Tensor, value: Tensor, window: int | None, scoring: Scoring) -> Tensor:
        """Store the next layer's keys and values, and return its output as (1, tokens, heads, head size)."""
        layer = self.layers_done
        self.layers_done += 1
        if layer >= len(self._windows) or window != self._windows[layer]:
            raise Unsupported("its layers do not attend as its configuration says")
        _, heads, length, size = query.shape
        key_heads = key.shape[1]
        causal_kernel = query.device.type in CAUSAL_KERNEL_DEVICES and scoring.is_fused
        kind = LayerKind(window, heads // key_heads, query.device, query.dtype, causal_kernel)
        if kind not in self._tilers:
            self._tilers[kind] = Tiler(self._spans, kind)
        tiler = self._tilers[kind]

        # The query heads of one key head become extra rows, so that keys are read once and never repeated.
        queries, fresh = query.transpose(1, 2).reshape(length, key_heads, -1, size), torch.cat([key, value])
        if not tiler.stacked:
            return self._attend_apart(layer, tiler, queries, fresh, scoring).reshape(1, length, heads, size)
        output = queries.new_empty(queries.shape)
        for each in tiler.stacked:
            output[each.tokens] = _attend_together(layer, each, queries, fresh, scoring)
        if tiler.spans:
            loose = tiler.loose_tokens
            output[loose] = self._attend_apart(layer, tiler, queries[loose], fresh[:, :, loose], scoring)
        return output.view(1, length, heads, size)

    def _attend_apart(self, layer: int, tiler: Tiler, queries: Tensor, fresh: Tensor, scoring: Scoring) -> Tensor:
        """Queries and the output are (tokens, key heads, group, head size)."""
        length, key_heads, group, size = queries.shape
        folded = iter(queries.transpose(0, 1).reshape(1, key_heads, -1, size).split_with_sizes(tiler.query_rows, dim=2))
        outputs = []
        for span, new, tiles in zip(tiler.spans, fresh.split_with_sizes(tiler.lengths, 2), tiler.tiles, strict=True):
            buffer = span.cache.buffer(layer, new)
            buffer.narrow(2, span.start, len(span.tokens)).copy_(new)
            for tile in tiles:
                rows = next(folded)
                if not tile.is_read and self.layers_done == len(self._windows):
                    outputs.append(rows)  # Nothing uses the last layer's output here, so any filler will do.
                else:
                    keys, values = buffer.narrow(2, tile.first, tile.end - tile.first).chunk(2)
                    outputs.append(_attend(rows, keys, values, tile, scoring))
        return torch.cat(outputs, dim=2).view(key_heads, length, group, size).transpose(0, 1)


def _attend_together(layer: int, each: StackTile, queries: Tensor, fresh: Tensor, scoring: Scoring) -> Tensor:
    block, tile = each.stack.layers[layer], each.tile
    block[:, each.rows, :, each.slots] = fresh.movedim(2, 0)[each.tokens]
    keys, values = block[..., tile.first : tile.end, :]
    return _attend(queries[each.queries], keys, values, tile, scoring)[each.rows]


def _attend(rows: Tensor, keys: Tensor, values: Tensor, tile: Tile, scoring: Scoring) -> Tensor:
    if not scoring.is_fused:
        return _by_hand(rows, keys, values, tile, scoring)
    if tile.mask is None and tile.size > 1:
        return _causal_kernel(rows, keys, values, tile, scoring.scale)
    return scaled_dot_product_attention(rows, keys, values, tile.mask, scale=scoring.scale)


def _causal_kernel(rows: Tensor, keys: Tensor, values: Tensor, tile: Tile, scale: float) -> Tensor:
    """Flash kernels take no mask, so the heads are unfolded: each key head becomes one entry of a batch."""
    query = rows[0].unflatten(1, (tile.size, -1)).transpose(1, 2)
    keys, values = (part.transpose(0, 1).expand(-1, query.shape[1], -1, -1) for part in (keys, values))
    bias = causal_lower_right(tile.size, tile.end - tile.first)
    return scaled_dot_product_attention(query, keys, values, bias, scale=scale).transpose(1, 2).reshape(rows.shape)


def _by_hand(rows: Tensor, keys: Tensor, values: Tensor, tile: Tile, scoring: Scoring) -> Tensor:
    """Attention with what no fused kernel offers: capped scores, or a sink that takes a share of each head's weight."""
    scale, sinks, softcap = scoring
    scores = (rows @ keys.mT).mul_(scale)
    if softcap is not None:
        scores = scores.div_(softcap).tanh_().mul_(softcap)
    if tile.mask is not None:
        scores += tile.mask
    if sinks is not None:
        column = sinks.to(scores).view(1, keys.shape[1], -1, 1).repeat(len(keys), 1, tile.size, 1)
        scores = torch.cat([scores, column], dim=-1)
    return scores.softmax(-1)[..., : keys.shape[2]] @ values


def _packed_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    packed_pass: PackedPass | None = None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    s_aux: Tensor | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    if packed_pass is None:
        raise Unsupported("its layers do not hand arguments on to their attention")
    if unknown := [name for name, given in others.items() if given is not None and name not in HARMLESS_ARGUMENTS]:
        raise Unsupported(f"its attention takes {', '.join(unknown)}")
    if attention_mask is not None or key.shape != value.shape or not getattr(module, "is_causal", True):
        raise Unsupported("its attention has a mask or a shape of its own")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return packed_pass.attend(query, key, value, sliding_window, Scoring(scale, s_aux, softcap)), None


AttentionInterface.register(IMPLEMENTATION, _packed_attention)
