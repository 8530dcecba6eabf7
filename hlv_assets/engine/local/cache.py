"""Keys and values in numbered slots, and the spans of tokens that a pass writes to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

MIN_SPARE_SLOTS = 64


def with_spare(slots: int) -> int:
    """A capacity with room to grow, so that a cache is copied a logarithmic number of times."""
    return slots + max(MIN_SPARE_SLOTS, slots // 4)


class Stack:
    """The buffers of several caches, as one tensor per layer of the shape (2, rows, heads, capacity, head size)."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.layers: dict[int, Tensor] = {}


class KVCache:
    """One buffer per layer, made on first use so that it lands on that layer's device.

    While it has a `stack`, the buffers are a `row` of that.
    """

    def __init__(self) -> None:
        self.capacity = 0
        self.layers: dict[int, Tensor] = {}
        self.stack: Stack | None = None
        self.row = 0

    def reserve(self, slots: int) -> None:
        """Have room for this many tokens from the next pass on."""
        if slots > self.capacity:
            self.capacity, self.stack = slots, None

    def buffer(self, layer: int, like: Tensor) -> Tensor:
        """The layer's keys and values, shaped (2, heads, capacity, head size) as `like` is."""
        old = self.layers.get(layer)
        if old is not None and old.shape[2] >= self.capacity:
            return old
        new = self.layers[layer] = like.new_empty(2, like.shape[1], self.capacity, like.shape[3])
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
    """

    cache: KVCache
    start: int
    tokens: Sequence[int]
    positions: Sequence[int]
    reads: Sequence[int]
    ancestry: Ancestry | None = None


def causal_band(queries: int, keys: int, window: int | None, device: torch.device) -> Tensor:
    """A boolean matrix of what the last `queries` of `keys` consecutive tokens see."""
    seen = torch.ones(queries, keys, dtype=torch.bool, device=device).tril(keys - queries)
    return seen if window is None else seen.triu(keys - queries - window + 1)
