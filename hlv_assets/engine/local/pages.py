"""The caches of all running programs, as pages of one tensor per layer, so that one call can attend for them all."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

PAGE_SLOTS = 64
SPARE_PAGES = 8


def pages_for(slots: int) -> int:
    return -(-slots // PAGE_SLOTS)


class PageTable:
    """Where one cache lies in a pool. Its first `dropped` pages have left the sliding window, and are gone."""

    def __init__(self) -> None:
        self.pages: list[int] = []
        self.dropped = 0
        self._indices: dict[torch.device, Tensor] = {}

    def set(self, pages: list[int]) -> None:
        self.pages = pages
        self._indices.clear()

    def index(self, device: torch.device) -> Tensor:
        """The page of every stretch of slots. Any page will do for the dropped ones, which no query sees."""
        if device not in self._indices:
            self._indices[device] = torch.tensor([0] * self.dropped + self.pages, device=device)
        return self._indices[device]


class Pool:
    """The pages of the layers that have one window. Those in use are the first `used`, with no gap among them."""

    def __init__(self, layer_share: float) -> None:
        self.layer_share = layer_share
        self.used = 0
        self.layers: dict[int, Tensor] = {}
        self._zeroed: dict[int, int] = {}

    def keys_and_values(self, layer: int, like: Tensor) -> tuple[Tensor, Tensor]:
        """A layer's keys and values, each (pages, heads, slots, head size), made on the device of `like`.

        A page's keys are stored transposed, so that both products of attention read whole rows.
        """
        if layer not in self.layers:
            self._fit(layer, like.new_empty(2, 0, like.shape[1], PAGE_SLOTS, like.shape[3]), 0, self.used)
        keys, values = self.layers[layer][:, : self.used]
        return keys.view(values.mT.shape).mT, values

    def arrange(self, wanted: dict[PageTable, int]) -> None:
        """Give each table its number of pages, and free all others. Running out of memory here spoils no table."""
        used = sum(wanted.values())
        if used == self.used and all(len(table.pages) == count for table, count in wanted.items()):
            return
        held = {page for table in wanted for page in table.pages}
        free = (page for page in range(used) if page not in held)
        moves = {page: next(free) for page in held if page >= used}
        for block in self.layers.values() if moves else ():
            block[:, list(moves.values())] = block[:, list(moves)]
        for table in wanted if moves else ():
            table.set([moves.get(page, page) for page in table.pages])
        self.used = min(self.used, used)
        for layer, block in self.layers.items():
            self._fit(layer, block, self.used, used)
        for table, count in wanted.items():
            if missing := count - len(table.pages):
                table.set(table.pages + [next(free) for _ in range(missing)])
        self.used = used

    def _fit(self, layer: int, block: Tensor, kept: int, used: int) -> None:
        """Give a layer `used` pages, of which the first `kept` are the block's, and room to grow without a copy."""
        # Main memory costs nothing until it is written.
        roomy = used + SPARE_PAGES + (used if block.is_cpu else used // 8)
        if not used <= block.shape[1] <= roomy + used // 2:
            old, block = block, block.new_empty(2, roomy, *block.shape[2:])
            block[:, :kept] = old[:, :kept]
            self.layers[layer], self._zeroed[layer] = block, kept
        if used > self._zeroed[layer]:
            # Unwritten slots are read under a mask, which does not hide a NaN.
            block[:, self._zeroed[layer] : used + SPARE_PAGES] = 0
            self._zeroed[layer] = used + SPARE_PAGES


class Pools:
    """A pool for each sliding window that the model's layers have, and one for the layers that have none."""

    def __init__(self, windows: Sequence[int | None]) -> None:
        self.windows = windows
        self.by_window = {window: Pool(count / len(windows)) for window, count in Counter(windows).items()}

    @torch.inference_mode()
    def arrange(self, caches: Sequence["PagedCache"]) -> None:
        """Give these caches the room that they have reserved, and free the pages of all others."""
        for window, pool in self.by_window.items():
            pool.arrange({cache.tables[window]: cache.pages_needed(window, cache.reserved) for cache in caches})


class PagedCache:
    """One program's keys and values. A token at a position under `horizon` would need some that were dropped."""

    def __init__(self, pools: Pools) -> None:
        self.pools = pools
        self.tables = {window: PageTable() for window in pools.by_window}
        self.reserved = 0
        self.horizon = 0

    def reserve(self, slots: int) -> None:
        """Have room for this many tokens once the pools are next arranged."""
        self.reserved = max(self.reserved, slots)

    def pages_needed(self, window: int | None, slots: int) -> int:
        return pages_for(slots) - self.tables[window].dropped

    def size(self, slots: int) -> int:
        """The slots that a layer holds on average, when the cache has room for this many tokens."""
        pools = self.pools.by_window.items()
        return round(PAGE_SLOTS * sum(pool.layer_share * self.pages_needed(window, slots) for window, pool in pools))

    def slide_to(self, position: int) -> None:
        """Drop the pages that no token from this position on can see. The slots must hold one straight sequence."""
        for window, table in self.tables.items():
            if window is not None and (unseen := (position - window + 1) // PAGE_SLOTS - table.dropped) > 0:
                table.dropped += unseen
                table.set(table.pages[unseen:])
                self.horizon = position

    def cut_back(self, slots: int) -> "PagedCache":
        """Keep only the first slots. None may have been dropped."""
        self.reserved = slots
        for table in self.tables.values():
            table.set(table.pages[: pages_for(slots)])
        return self

    def buffer(self, layer: int, like: Tensor) -> Tensor:
        """A copy of the layer's keys and values in one piece, shaped (2, heads, slots, head size)."""
        halves, index = self._locate(layer, like)
        whole = like.new_empty((2, like.shape[1], len(index), PAGE_SLOTS, like.shape[3]))
        for half, target in zip(halves, whole, strict=True):
            torch.index_select(half.transpose(0, 1), 1, index, out=target)
        return whole.flatten(2, 3)

    def store(self, layer: int, buffer: Tensor, start: int, end: int) -> None:
        """Take over the pages of such a buffer that hold the slots from `start` to `end`."""
        halves, index = self._locate(layer, buffer)
        first, stop = start // PAGE_SLOTS, pages_for(end)
        pages = buffer[:, :, first * PAGE_SLOTS : stop * PAGE_SLOTS].unflatten(2, (-1, PAGE_SLOTS))
        for half, new in zip(halves, pages.transpose(1, 2), strict=True):
            half[index[first:stop]] = new

    def _locate(self, layer: int, like: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
        window = self.pools.windows[layer]
        return self.pools.by_window[window].keys_and_values(layer, like), self.tables[window].index(like.device)
