"""Attention over a packed row of spans, in place of the model's own attention function and cache."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.kernels import cpu_product, flash_attention, has_flash, is_mkl_slow
from hlv_assets.engine.local.paged_attention import PagedAttention, short_spans
from hlv_assets.engine.local.pages import PagedCache
from hlv_assets.engine.local.row_sums import RowSumAttention, suits_row_sums
from hlv_assets.engine.local.tiles import LayerKind, Scoring, Tile, Tiler

IMPLEMENTATION = "hlv_packed"
HARMLESS_ARGUMENTS = frozenset(
    {"dropout", "position_ids", "use_cache", "output_attentions", "output_hidden_states", "output_router_logits"}
)
HEAD_SCORES = range(100_000, 4_000_000)
"""With fewer scores, a call for each head is not worth its cost. More would not stay in the processor's cache."""


class Unsupported(Exception):
    """The model does something that packed attention would not reproduce. The message says what."""


class PackedPass:
    """The state of one forward pass. Spans that share a cache take effect in order, so one may overwrite another."""

    def __init__(self, spans: Sequence[Span], windows: Sequence[int | None]) -> None:
        self.layers_done = 0
        by_place = dict(zip(accumulate((len(span.tokens) for span in spans), initial=0), spans, strict=False))
        self._short = short_spans(by_place)
        self._long = {place: span for place, span in by_place.items() if place not in self._short}
        self._windows = windows
        self._tilers: dict[LayerKind, Tiler] = {}
        self._paged: dict[LayerKind, PagedAttention] = {}
        self._long_tokens: dict[torch.device, Tensor] = {}

    def attend(self, query: Tensor, key: Tensor, value: Tensor, window: int | None, scoring: Scoring) -> Tensor:
        """Store the next layer's keys and values, and return its output as (1, tokens, heads, head size)."""
        layer = self.layers_done
        self.layers_done += 1
        if layer >= len(self._windows) or window != self._windows[layer]:
            raise Unsupported("its layers do not attend as its configuration says")
        _, heads, length, size = query.shape
        key_heads = key.shape[1]
        flash = has_flash(query) and scoring.softcap is None
        by_head = query.is_cpu and is_mkl_slow() and scoring.softcap is None and scoring.sinks is None
        kind = LayerKind(window, heads // key_heads, query.device, query.dtype, flash, by_head)

        queries, fresh = query.transpose(1, 2).reshape(length, key_heads, -1, size), torch.cat([key, value])
        if not self._short:
            output = self._attend_apart(layer, kind, queries, fresh, scoring)
        elif not self._long:
            output = self._paged_for(kind).attend(layer, queries, fresh, scoring)
        else:
            paged, output = self._paged_for(kind), queries.new_empty(queries.shape)
            short, long = paged.tokens, self._long_tokens_on(query.device)
            output[short] = paged.attend(layer, queries[short], fresh[:, :, short], scoring)
            output[long] = self._attend_apart(layer, kind, queries[long], fresh[:, :, long], scoring)
        return output.reshape(1, length, heads, size)

    def _paged_for(self, kind: LayerKind) -> PagedAttention:
        if kind not in self._paged:
            way = RowSumAttention if suits_row_sums(self._short, kind) else PagedAttention
            self._paged[kind] = way(self._short, kind)
        return self._paged[kind]

    def _long_tokens_on(self, device: torch.device) -> Tensor:
        if device not in self._long_tokens:
            places = [place + offset for place, span in self._long.items() for offset in range(len(span.tokens))]
            self._long_tokens[device] = torch.tensor(places, device=device)
        return self._long_tokens[device]

    def _attend_apart(self, layer: int, kind: LayerKind, queries: Tensor, fresh: Tensor, scoring: Scoring) -> Tensor:
        """The long spans, a tile at a time. Queries and the output are (tokens, key heads, group, head size)."""
        if kind not in self._tilers:
            self._tilers[kind] = Tiler(list(self._long.values()), kind)
        tiler = self._tilers[kind]
        by_tile = iter(queries.split_with_sizes(tiler.sizes))
        outputs = []
        for span, new, tiles in zip(tiler.spans, fresh.split_with_sizes(tiler.lengths, 2), tiler.tiles, strict=True):
            buffer = span.cache.buffer(layer, new)
            buffer.narrow(2, span.start, len(span.tokens)).copy_(new)
            if isinstance(span.cache, PagedCache):
                span.cache.store(layer, buffer, span.start, span.end)
            elif span.kept_in is not None:
                span.kept_in.store(layer, buffer, 0, span.end)
            for tile in tiles:
                rows = next(by_tile)
                if not tile.is_read and self.layers_done == len(self._windows):
                    outputs.append(rows)  # Nothing uses the last layer's output here, so any filler will do.
                    continue
                seen = buffer.narrow(2, tile.first, tile.end - tile.first)
                if kind.flash and tile.mask is None:
                    outputs.append(_attend_with_flash(rows, seen, kind.window, scoring))
                elif kind.by_head and tile.size * kind.group * seen.shape[2] in HEAD_SCORES:
                    outputs.append(_attend_by_head(rows, seen, tile, scoring.scale))
                else:
                    outputs.append(_attend_with_mask(rows, seen, tile, scoring))
        return torch.cat(outputs)


def _attend_with_flash(queries: Tensor, seen: Tensor, window: int | None, scoring: Scoring) -> Tensor:
    keys, values = seen.transpose(1, 2).chunk(2)
    output, log_sums = flash_attention(queries.flatten(1, 2)[None], keys, values, scoring.scale, window)
    if scoring.sinks is not None:
        # A sink adds its own term to the softmax's denominator, which scales the head's output down.
        output *= (log_sums.mT - scoring.sinks).sigmoid_()[..., None]
    return output.view(queries.shape)


def _attend_by_head(queries: Tensor, seen: Tensor, tile: Tile, scale: float) -> Tensor:
    """Attention in float32 with oneDNN's products, where torch's fused kernel would take MKL's."""
    outputs = []
    for rows, keys, values in zip(queries.unbind(1), *seen.float(), strict=True):
        scores = cpu_product(rows.float().mul(scale).flatten(0, 1), keys)
        if tile.mask is not None:
            scores[:, tile.seen_by_all :] += tile.mask[:, tile.seen_by_all :]
        outputs.append(cpu_product(torch.softmax(scores, -1, out=scores), values.T).view(rows.shape))
    return torch.stack(outputs, 1).to(queries.dtype)


def _attend_with_mask(queries: Tensor, seen: Tensor, tile: Tile, scoring: Scoring) -> Tensor:
    """The query heads of one key head become extra rows, so that keys are read once and never repeated."""
    rows, (keys, values) = queries.transpose(0, 1).flatten(1, 2)[None], seen.chunk(2)
    if scoring.sinks is None and scoring.softcap is None:
        # A tile's mask may be a view that starts anywhere, and CUDA's kernel needs an aligned one.
        mask = tile.mask if tile.mask is None or tile.mask.is_cpu else tile.mask.contiguous()
        output = scaled_dot_product_attention(rows, keys, values, mask, scale=scoring.scale)
    else:
        output = _by_hand(rows, keys, values, tile, scoring)
    return output[0].unflatten(1, (tile.size, -1)).transpose(0, 1)


def _by_hand(rows: Tensor, keys: Tensor, values: Tensor, tile: Tile, scoring: Scoring) -> Tensor:
    """Attention with what no fused kernel offers: capped scores, or a sink that takes a share of each head's weight."""
    products = (rows[0] @ keys[0].mT).unflatten(1, (tile.size, -1))
    mask = None if tile.mask is None else tile.mask.unflatten(0, (tile.size, -1))
    return scoring.weights(products, mask).flatten(1, 2) @ values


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
