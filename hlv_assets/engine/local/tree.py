"""The tokens of one program as a tree, so that whatever its requests have in common is computed once."""

from collections.abc import Sequence

import torch

from hlv_assets.engine.local.cache import Ancestry, Span, common_length
from hlv_assets.engine.local.pages import PagedCache

ROOT = -1


class TokenTree:
    """Each token has a slot, after its parent's. The slots from `computed` on wait for a pass."""

    def __init__(self, cache: PagedCache) -> None:
        self.cache = cache
        self.computed = 0
        self._tokens: list[int] = []
        self._positions: list[int] = []
        self._chains: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self._repeats: dict[int, int] = {}
        self._tips: dict[int, int] = {}
        # For each chain, the last position that it sees of each chain above it.
        self._forks: list[dict[int, int]] = []
        self._layout = torch.empty(2, 0, dtype=torch.long)

    def __len__(self) -> int:
        return len(self._tokens)

    @property
    def is_straight(self) -> bool:
        return len(self._forks) == 1

    @property
    def lowest_waiting_position(self) -> int:
        return min(self._positions[self.computed :])

    def trunk(self) -> tuple[int, ...]:
        """The tokens of the first slots, as far as each follows the one before."""
        length = next((slot for slot, position in enumerate(self._positions) if position != slot), len(self))
        return tuple(self._tokens[:length])

    def cut_back(self, tokens: Sequence[int]) -> "TokenTree":
        """A tree of just the computed start of these tokens. It takes over the cache, and frees the rest of it."""
        kept = 0 if self.cache.horizon else min(common_length(self.trunk(), tuple(tokens)), self.computed)
        tree = TokenTree(self.cache.cut_back(kept) if kept else PagedCache(self.cache.pools))
        if kept:
            tree.extend(ROOT, tokens[:kept])
        tree.computed = kept
        return tree

    def extend(self, slot: int, tokens: Sequence[int]) -> tuple[int, int]:
        """Follow or add `tokens` below `slot`. Return the last one's slot, and the slot that will give its logits.

        The two differ when the token is already computed: logits are not kept, so it is computed again as a leaf.
        """
        parent = slot
        for token in tokens:
            parent, key = slot, (slot, token)
            if key not in self._children:
                self._children[key] = self._add(parent, token)
            slot = self._children[key]
        if slot >= self.computed:
            return slot, slot
        if self._repeats.get(slot, ROOT) < self.computed:
            self._repeats[slot] = self._add(parent, tokens[-1])
        return slot, self._repeats[slot]

    def span(self, start: int, end: int, reads: Sequence[int]) -> Span:
        """Some waiting slots, with logits at the slots `reads`."""
        # A token at position p has p ancestors in earlier slots. In slot p, those are all the slots before it.
        straight = self._positions[end - 1] == end - 1
        ancestry = None if straight else self._ancestry(start, end)
        offsets = [slot - start for slot in reads]
        return Span(self.cache, start, self._tokens[start:end], self._positions[start:end], offsets, ancestry)

    def _add(self, parent: int, token: int) -> int:
        slot = len(self._tokens)
        chain = self._tips.pop(parent, len(self._forks))
        if chain == len(self._forks):
            self._forks.append({} if parent == ROOT else self._reach(parent))
        self._tips[slot] = chain
        self._tokens.append(token)
        self._positions.append(0 if parent == ROOT else self._positions[parent] + 1)
        self._chains.append(chain)
        return slot

    def _reach(self, slot: int) -> dict[int, int]:
        chain = self._chains[slot]
        return {**self._forks[chain], chain: self._positions[slot]}

    def _ancestry(self, start: int, end: int) -> Ancestry:
        known = self._layout.shape[1]
        added = torch.tensor([self._chains[known:], self._positions[known:]], dtype=torch.long)
        self._layout = torch.cat([self._layout, added], dim=1)
        reach = [[ROOT] * len(self._forks) for _ in range(start, end)]
        for slot, row in enumerate(reach, start):
            for chain, position in self._reach(slot).items():
                row[chain] = position
        return Ancestry(self._layout[0], self._layout[1], torch.tensor(reach))
