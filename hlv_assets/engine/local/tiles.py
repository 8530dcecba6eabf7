"""Cuts a pass's spans into tiles: a few queries each, the slots that they may see, and a mask."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from hlv_assets.engine.local.cache import Span, Stack, causal_band

# Short tiles skip most of the masked half of causal attention, and keep masks linear in the trace's length.
TILE_TOKENS = 128


class LayerKind(NamedTuple):
    """All that a layer's tiles depend on. `group` is the number of query heads per key head."""

    window: int | None
    group: int
    device: torch.device
    dtype: torch.dtype
    causal_kernel: bool


@dataclass(frozen=True)
class Tile:
    """`size` queries over the slots from `first` to `end`, with an additive mask of `size * group` rows.

    Without a mask, the queries are the last of those slots and see them causally.
    """

    size: int
    first: int
    end: int
    mask: Tensor | None
    is_read: bool


@dataclass(frozen=True)
class StackTile:
    """The pass's `tokens` that each go into one of the `slots` of one of a stack's `rows`.

    Every row is computed: `queries` gives the idle ones some token too, and the tile's mask has one row for each.
    """

    stack: Stack
    tokens: Tensor
    rows: Tensor
    slots: Tensor
    queries: Tensor
    tile: Tile


class Tiler:
    """The tiles of one pass for one kind of layer: one for each busy stack, and those of the other `spans`.

    `loose_tokens` are the places of those spans' tokens in the pass.
    """

    def __init__(self, spans: Sequence[Span], kind: LayerKind) -> None:
        self._kind = kind
        self._longest = max(span.start + len(span.tokens) for span in spans)
        self._causal: Tensor | None = None
        self._bands: dict[tuple[int, int], Tensor] = {}
        loose = dict(zip(accumulate((len(span.tokens) for span in spans), initial=0), spans, strict=False))
        self.stacked = [
            self._stack_tile(stack, {place: loose.pop(place) for place in places})
            for stack, places in _busy_stacks(loose).items()
        ]
        self.spans = list(loose.values())
        self.lengths = [len(span.tokens) for span in self.spans]
        self.loose_tokens = self._indices(
            place + offset for place, span in loose.items() for offset in range(len(span.tokens)) if self.stacked
        )
        self.tiles = [list(self._cut(span)) for span in self.spans]
        self.query_rows = [tile.size * kind.group for tiles in self.tiles for tile in tiles]

    def _stack_tile(self, stack: Stack, spans: Mapping[int, Span]) -> StackTile:
        window, end = self._kind.window, 1 + max(span.start for span in spans.values())
        queries, seen = [0] * stack.rows, torch.zeros(stack.rows, end, dtype=torch.bool)
        for place, span in spans.items():
            row, stop = span.cache.row, span.start + 1
            queries[row] = place
            if span.ancestry is None:
                seen[row, max(0, stop - (window or stop)) : stop] = True
            else:
                seen[row, :stop] = span.ancestry.visible(slice(1), stop, window)[0]
        first = int(seen.any(0).nonzero()[0])
        mask = self._additive(seen[:, first:]).view(stack.rows, 1, self._kind.group, -1)
        rows, slots = zip(*((span.cache.row, span.start) for span in spans.values()), strict=True)
        tile, index = Tile(1, first, end, mask, is_read=True), self._indices
        return StackTile(stack, index(spans), index(rows), index(slots), index(queries), tile)

    def _indices(self, values: Iterable[int]) -> Tensor:
        return torch.tensor(list(values), dtype=torch.long, device=self._kind.device)

    def _cut(self, span: Span) -> Iterator[Tile]:
        window, length = self._kind.window, len(span.tokens)
        if window is not None and span.start + length <= window:
            window = None
        needs_no_mask = self._kind.causal_kernel and window is None and span.ancestry is None
        step = length if needs_no_mask else TILE_TOKENS
        mask: Tensor | None
        for offset in range(0, length, step):
            size = min(step, length - offset)
            first, end = 0, span.start + offset + size
            if span.ancestry is not None:
                mask = self._additive(span.ancestry.visible(slice(offset, offset + size), end, window))
            elif window is not None:
                first = max(0, end - size - window + 1)
                mask = None if size == 1 else self._band(size, end - first)
            else:
                mask = None if size == 1 or needs_no_mask else self._triangle(size, end)
            yield Tile(size, first, end, mask, any(offset <= read < offset + size for read in span.reads))

    def _band(self, size: int, keys: int) -> Tensor:
        if (size, keys) not in self._bands:
            self._bands[size, keys] = self._additive(causal_band(size, keys, self._kind.window, self._kind.device))
        return self._bands[size, keys]

    def _triangle(self, size: int, keys: int) -> Tensor:
        """A causal mask, as a view of the one that all tiles share."""
        if self._causal is None:
            self._causal = self._additive(
                causal_band(TILE_TOKENS, self._longest + TILE_TOKENS, None, self._kind.device)
            )
        return self._causal[: size * self._kind.group, self._longest + size - keys : self._longest + size]

    def _additive(self, seen: Tensor) -> Tensor:
        mask = torch.zeros(seen.shape, dtype=self._kind.dtype, device=self._kind.device)
        return mask.masked_fill_(~seen.to(mask.device), -torch.inf).repeat_interleave(self._kind.group, dim=0)


def _busy_stacks(spans: Mapping[int, Span]) -> dict[Stack, list[int]]:
    """The places of the single tokens in each stack that has one in at least half of its rows."""
    places = defaultdict(list)
    for place, span in spans.items():
        if span.cache.stack and len(span.tokens) == 1:
            places[span.cache.stack].append(place)
    return {stack: busy for stack, busy in places.items() if len(busy) >= max(2, stack.rows / 2)}
