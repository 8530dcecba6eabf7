"""Attention for the next tokens of all programs, in a number of operations that depends on neither count nor length.

Every page is multiplied with the queries of the program that owns it, and each token's softmax is then summed over its
pages. The keys are read where they lie, and only a program's last page is padded.
"""

import math
from collections.abc import Mapping
from statistics import median_high

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.pages import PAGE_SLOTS, PagedCache
from hlv_assets.engine.local.tiles import LayerKind, Scoring

WIDEST = 16
"""A span of more tokens is worth an attention call of its own."""
_BITS = math.log2(math.e)
"""Scores are taken to base 2, since a CPU's `exp` is several times slower than `exp2` where they are masked."""


def short_spans(spans: Mapping[int, Span]) -> dict[int, Span]:
    """The spans that attend together. All cost as much as the longest, so those of unusual length are left out."""
    paged = {place: span for place, span in spans.items() if isinstance(span.cache, PagedCache)}
    lengths = [len(span.tokens) for span in paged.values() if len(span.tokens) <= WIDEST]
    width = median_high(lengths) if lengths else 0
    return {place: span for place, span in paged.items() if len(span.tokens) <= width}


class PagedAttention:
    """Some short spans, by their places in the pass, laid over the pool of one kind of layer.

    Each page has `width` seats for queries. `tokens` are the places of the spans' tokens in the pass.
    """

    def __init__(self, spans: Mapping[int, Span], kind: LayerKind) -> None:
        self._width = width = max(len(span.tokens) for span in spans.values())
        tokens: list[int] = []
        targets: list[tuple[int, int]] = []
        seats: list[np.ndarray] = []
        first_cache = next(iter(spans.values())).cache
        assert isinstance(first_cache, PagedCache)
        self._pool = first_cache.pools.by_window[kind.window]
        # An empty seat gets the first token's query, and sees nothing.
        seated = np.zeros((self._pool.used, width), np.int64)
        seen = np.zeros((self._pool.used, width, PAGE_SLOTS), bool)
        for place, span in spans.items():
            assert isinstance(span.cache, PagedCache)
            table = span.cache.tables[kind.window]
            pages, first_slot = np.array(table.pages), table.dropped * PAGE_SLOTS
            visible = _visible(span, first_slot, len(pages) * PAGE_SLOTS, kind.window)
            for offset in range(len(span.tokens)):
                page, slot = divmod(span.start + offset - first_slot, PAGE_SLOTS)
                seated[pages, offset] = len(tokens)
                seen[pages, offset] = visible[offset].reshape(-1, PAGE_SLOTS)
                seats.append(pages * width + offset)
                targets.append((table.pages[page], slot))
                tokens.append(place + offset)

        def on_device(values: object) -> Tensor:
            return torch.from_numpy(np.asarray(values)).to(kind.device)

        self.tokens, self._seated = on_device(tokens), on_device(seated.ravel())
        self._pages, self._slots = on_device(targets).unbind(1)
        self._seats = on_device(np.concatenate(seats))
        self._first_seats = on_device(np.cumsum([0, *map(len, seats[:-1])]))
        self._mask = torch.where(on_device(seen), 0.0, -torch.inf)[:, None, :, None]

    def attend(self, layer: int, queries: Tensor, fresh: Tensor, scoring: Scoring) -> Tensor:
        """Store these tokens' keys and values, and attend. Queries and the output are (tokens, heads, group, size)."""
        keys, values = self._pool.keys_and_values(layer, fresh)
        keys[self._pages, :, self._slots], values[self._pages, :, self._slots] = fresh.transpose(1, 2)
        return self._attend(queries, keys, values, scoring)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, scoring: Scoring) -> Tensor:
        scores = self._product(self._by_page(queries), keys.mT).mul_(scoring.scale * _BITS)
        if scoring.softcap is not None:
            scores = scores.div_(scoring.softcap * _BITS).tanh_().mul_(scoring.softcap * _BITS)
        scores += self._mask
        top = self._by_token(scores.amax(-1, keepdim=True), "max")
        weights = scores.sub_(self._by_page(top)).exp2_()
        total = self._by_token(weights.sum(-1, keepdim=True), "sum")
        if scoring.sinks is not None:
            total += (scoring.sinks.to(top).view(top.shape[1:]) * _BITS - top).exp2()
        output = self._by_token(self._product(weights.to(values.dtype), values), "sum")
        return output.div_(total).to(queries.dtype)

    def _product(self, rows: Tensor, matrices: Tensor) -> Tensor:
        """(pages, heads, seats, group, n) times (pages, heads, n, m), in float32."""
        left, right = rows.reshape(-1, rows.shape[2] * rows.shape[3], rows.shape[4]), matrices.flatten(0, 1)
        if left.dtype != torch.float32 and left.is_cuda:
            # Only CUDA can hand out its float32 sums of half-precision products.
            product = torch.bmm(left, right, out_dtype=torch.float32)
        else:
            product = torch.bmm(left, right).float()
        return product.view(*rows.shape[:-1], -1)

    def _by_page(self, by_token: Tensor) -> Tensor:
        """(tokens, heads, group, size) to (pages, heads, seats, group, size)."""
        return by_token.index_select(0, self._seated).unflatten(0, (-1, self._width)).transpose(1, 2)

    def _by_token(self, by_page: Tensor, mode: str) -> Tensor:
        """The way back, which reduces over each token's pages. Unlike a scatter, it adds in a fixed order on a GPU."""
        by_seat = by_page.transpose(1, 2).flatten(0, 1)
        reduced = embedding_bag(self._seats, by_seat.flatten(1), self._first_seats, mode=mode)
        return reduced.view(-1, *by_seat.shape[1:])


def _visible(span: Span, first: int, count: int, window: int | None) -> np.ndarray:
    """A boolean matrix of a span's tokens by `count` slots from `first`."""
    end = span.start + len(span.tokens)
    seen = np.zeros((len(span.tokens), count), bool)
    if span.ancestry is not None:
        seen[:, : end - first] = span.ancestry.visible(slice(None), end, window).numpy()[:, first:]
        return seen
    for row, stop in zip(seen, range(span.start + 1 - first, end + 1 - first), strict=True):
        row[max(0, stop - (window or stop)) : stop] = True
    return seen
