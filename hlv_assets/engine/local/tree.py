"""The tokens of some requests as a tree, so that whatever they have in common is computed once."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import torch

from hlv_assets.engine.local.cache import Ancestry, KVCache, Span
from hlv_assets.engine.local.pages import PagedCache

ROOT = -1

Cache = TypeVar("Cache", KVCache, PagedCache)


class TokenTree(Generic[Cache]):
    """Each token has a slot, after its parent's. The slots from `computed` on wait for a pass.

    It starts with the tokens of `stem`, each in the slot of its position.
    """

    def __init__(self, cache: Cache, stem: Sequence[int] = (), computed: int = 0) -> None:
        self.cache: Cache = cache
        self.computed = computed
        self.stem_length = len(stem)
        self._tokens = list(stem)
        self._positions = list(range(len(stem)))
        self._chains = [0] * len(stem)
        self._children: dict[tuple[int, int], int] = {}
        self._repeats: dict[int, int] = {}
        self._tips = {len(stem) - 1: 0} if stem else {}
        # For each chain, the last position that it sees of each chain above it.
        self._forks: list[dict[int, int]] = [{}] if stem else []
        self._layout = torch.stack([torch.zeros(len(stem), dtype=torch.long), torch.arange(len(stem))])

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

    def extend(self, slot: int, tokens: Sequence[int]) -> tuple[int, int]:
        """Follow or add `tokens` below `slot`. Return the last one's slot, and the slot that will give its logits.

        The two differ when the token is already computed: logits are not kept, so it is computed again as a leaf.
        """
        parent = slot
        for token in tokens:
            parent, key = slot, (slot, token)
            if slot + 1 < self.stem_length and self._tokens[slot + 1] == token:
                slot += 1
                continue
            if key not in self._children:
                self._children[key] = self._add(parent, token)
            slot = self._children[key]
        if slot >= self.computed:
            return slot, slot
        if self._repeats.get(slot, ROOT) < self.computed:
            self._repeats[slot] = self._add(parent, tokens[-1])
        return slot, self._repeats[slot]

    def span(self, start: int, end: int, wanted: Iterable[int], rows: int) -> Span:
        """Some waiting slots, with logits at those that are `wanted`. It ends early once it has `rows` of them."""
        reads = sorted(slot for slot in wanted if start <= slot < end)
        if len(reads) > rows:
            reads = reads[:rows]
            end = reads[-1] + 1
        self.cache.reserve(end)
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
