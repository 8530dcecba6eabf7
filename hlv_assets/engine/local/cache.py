"""Keys and values in numbered slots, and the spans of tokens that a pass writes to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hlv_assets.engine.local.pages import PAGE_SLOTS, PagedCache, pages_for


class KVCache:
    """One buffer per layer, made on first use so that it lands on that layer's device."""

    def __init__(self) -> None:
        self.capacity = 0
        self.layers: dict[int, Tensor] = {}

    def reserve(self, slots: int) -> None:
        """Have room for this many tokens from the next pass on. Growing is a copy, so it takes an eighth more."""
        if slots > self.capacity:
            self.capacity = pages_for(slots + slots // 8) * PAGE_SLOTS

    def buffer(self, layer: int, like: Tensor) -> Tensor:
        """The layer's keys and values, shaped (2, heads, capacity, head size) as `like` is."""
        old = self.layers.get(layer)
        if old is not None and old.shape[2] >= self.capacity:
            return old
        new = self.layers[layer] = like.new_zeros(2, like.shape[1], self.capacity, like.shape[3])
        if old is not None:
            new[:, :, : old.shape[2]] = old
        return new


@dataclass(frozen=True)
class Ancestry:
    """Which slots each token of a span sees, in a cache that holds a tree.

    The tree is cut into chains. A token sees a slot whose position is within its `reach` on that slot's chain.
    """

    chains: Tensor
    positions: Tensor
    reach: Tensor

    def visible(self, rows: slice, end: int, window: int | None) -> Tensor:
        """A boolean matrix of some of the span's tokens by the slots before `end`."""
        reach, positions = self.reach[rows], self.positions[:end]
        seen = positions <= reach.index_select(1, self.chains[:end])
        if window is not None:
            seen &= positions > reach.amax(1, keepdim=True) - window
        return seen


@dataclass(frozen=True)
class Span:
    """Tokens that go into consecutive slots from `start`. Logits are wanted at the offsets in `reads`.

    Without `ancestry`, a slot's number is its position and a token sees every slot up to its own.
    `kept_in` takes a copy of all the slots up to the span's end, before a later span overwrites them.
    """

    cache: KVCache | PagedCache
    start: int
    tokens: Sequence[int]
    positions: Sequence[int]
    reads: Sequence[int]
    ancestry: Ancestry | None = None
    kept_in: PagedCache | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


def common_length(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    """The length of the common prefix, by bisection, since slices compare far faster than a loop runs."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def causal_band(queries: int, keys: int, window: int | None, device: torch.device) -> Tensor:
    """A boolean matrix of what the last `queries` of `keys` consecutive tokens see."""
    seen = torch.ones(queries, keys, dtype=torch.bool, device=device).tril(keys - queries)
    return seen if window is None else seen.triu(keys - queries - window + 1)
