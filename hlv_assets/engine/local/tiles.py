"""Cuts a pass's spans into tiles: a few queries each, the slots that they may see, and a mask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from hlv_assets.engine.local.cache import Span, causal_band

# Short tiles skip most of the masked half of causal attention, and keep masks linear in the trace's length.
TILE_TOKENS = 128


class Scoring(NamedTuple):
    """How a layer turns the products of queries and keys into weights."""

    scale: float
    sinks: Tensor | None
    softcap: float | None

    def weights(self, products: Tensor, mask: Tensor | None) -> Tensor:
        """Products, which are overwritten, and weights are (key heads, tokens, group, slots). The mask is additive."""
        scores = products.mul_(self.scale)
        if self.softcap is not None:
            scores = scores.div_(self.softcap).tanh_().mul_(self.softcap)
        if mask is not None:
            scores += mask
        if self.sinks is None:
            return scores.softmax(-1)
        sinks = self.sinks.to(scores).view(len(scores), 1, -1, 1).expand(*scores.shape[:-1], 1)
        return torch.cat([scores, sinks], dim=-1).softmax(-1)[..., :-1]


class LayerKind(NamedTuple):
    """All that a layer's tiles depend on. `group` is the number of query heads per key head.

    With `flash`, a kernel applies the causal mask and the window, so only a span that branches is cut and masked.
    With `by_head`, each head's products are calls of their own, so tiles are twice as long.
    """

    window: int | None
    group: int
    device: torch.device
    dtype: torch.dtype
    flash: bool
    by_head: bool


@dataclass(frozen=True)
class Tile:
    """`size` queries over the slots from `first` to `end`, with an additive mask of `size * group` rows.

    Without a mask, the queries are the last of those slots and see them causally. The mask hides none of the first
    `seen_by_all` slots.
    """

    size: int
    first: int
    end: int
    mask: Tensor | None
    seen_by_all: int
    is_read: bool


class Tiler:
    """The tiles of some spans for one kind of layer."""

    def __init__(self, spans: Sequence[Span], kind: LayerKind) -> None:
        self._kind = kind
        self._size = TILE_TOKENS * (2 if kind.by_head else 1)
        self._longest = max(span.end for span in spans)
        self._causal: Tensor | None = None
        self._bands: dict[tuple[int, int], Tensor] = {}
        self.spans = spans
        self.lengths = [len(span.tokens) for span in spans]
        self.tiles = [list(self._cut(span)) for span in spans]
        self.sizes = [tile.size for tiles in self.tiles for tile in tiles]

    def _cut(self, span: Span) -> Iterator[Tile]:
        window, length = self._kind.window, len(span.tokens)
        if window is not None and span.start + length <= window:
            window = None
        needs_no_mask = self._kind.flash and span.ancestry is None
        step = length if needs_no_mask else self._size
        mask: Tensor | None
        for offset in range(0, length, step):
            size = min(step, length - offset)
            first, end, seen_by_all = 0, span.start + offset + size, 0
            if span.ancestry is not None:
                mask = self._additive(span.ancestry.visible(slice(offset, offset + size), end, window))
            elif window is not None:
                first = max(0, end - size - window + 1)
                mask = None if size == 1 or needs_no_mask else self._band(size, end - first)
            else:
                mask = None if size == 1 or needs_no_mask else self._triangle(size, end)
                seen_by_all = end - size
            is_read = any(offset <= read < offset + size for read in span.reads)
            yield Tile(size, first, end, mask, seen_by_all, is_read)

    def _band(self, size: int, keys: int) -> Tensor:
        if (size, keys) not in self._bands:
            self._bands[size, keys] = self._additive(causal_band(size, keys, self._kind.window, self._kind.device))
        return self._bands[size, keys]

    def _triangle(self, size: int, keys: int) -> Tensor:
        """A causal mask, as a view of the one that all tiles share."""
        if self._causal is None:
            self._causal = self._additive(causal_band(self._size, self._longest + self._size, None, self._kind.device))
        return self._causal[: size * self._kind.group, self._longest + size - keys : self._longest + size]

    def _additive(self, seen: Tensor) -> Tensor:
        mask = torch.zeros(seen.shape, dtype=self._kind.dtype, device=self._kind.device)
        return mask.masked_fill_(~seen.to(mask.device, non_blocking=True), -torch.inf).repeat_interleave(
            self._kind.group, dim=0
        )
