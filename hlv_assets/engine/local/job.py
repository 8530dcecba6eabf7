"""A program in progress: its current requests, and where each of them stands in its tree of tokens."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Generic, TypeVar

from hlv_assets.engine.local.cache import Span, common_length
from hlv_assets.engine.local.pages import PAGE_SLOTS, PagedCache, Pools
from hlv_assets.engine.local.requests import Row, Rules
from hlv_assets.engine.local.tree import ROOT, TokenTree
from hlv_assets.engine.protocol import Generation, Program

T = TypeVar("T")


class Job(Generic[T]):
    """`waiting` maps a slot to the rows that need its logits. Once `done`, the program has given its `result`."""

    result: T

    def __init__(self, program: Program[T], rules: Rules, pools: Pools) -> None:
        self.done = False
        self.tree = TokenTree(PagedCache(pools))
        self.waiting: dict[int, list[Row]] = defaultdict(list)
        self._program = program
        self._rules = rules
        self._rows: Sequence[Row] = []
        self._cursors: dict[Row, int] = {}
        self._looks_back = False
        self._resume(None)

    @property
    def slots_needed(self) -> int:
        """The size of a cache that holds every token in the tree."""
        return self.tree.cache.size(len(self.tree))

    def span(self, start: int, tokens: int, rows: int) -> Span:
        """The waiting tokens from a slot on, within what is left of a pass."""
        return self.tree.span(start, min(len(self.tree), start + tokens), self.waiting, rows)

    def commit(self, span: Span) -> None:
        """Note that a span is computed. The rows that read from it have each taken a token."""
        self.tree.computed = span.end
        for offset in span.reads:
            for row in self.waiting.pop(span.start + offset):
                if row.finish_reason is None:
                    self._place(row, self._cursors[row], row.tokens[-1:])
        if not self.waiting:
            self._resume([row.generation() for row in self._rows])
        elif self.tree.is_straight and not self._looks_back:
            # A page more than the window stays, for a request that branches off just before the end.
            self.tree.cache.slide_to(self.tree.computed - PAGE_SLOTS)

    def evict(self) -> None:
        """Give up the cache. The tokens of unfinished rows will be computed again."""
        self.tree = TokenTree(PagedCache(self.tree.cache.pools))
        self._place_rows()

    def _resume(self, generations: Sequence[Generation] | None) -> None:
        while True:
            try:
                requests = next(self._program) if generations is None else self._program.send(generations)
            except StopIteration as stop:
                self.done, self.result = True, stop.value
                return
            if fresh_start := next((request for request in requests if request.forget_branches), None):
                self._looks_back = True
                # Its last token is computed again, for its logits.
                self._cut_back(tuple(fresh_start.prompt[:-1]))
            self._rows = [Row(request, self._rules) for request in requests]
            self._place_rows()
            if self.waiting:
                if self.tree.lowest_waiting_position < self.tree.cache.horizon:
                    # It branches off where the window has passed. It is computed again, and keeps everything from now.
                    self._looks_back = True
                    self.evict()
                return
            generations = [row.generation() for row in self._rows]

    def _cut_back(self, tokens: tuple[int, ...]) -> None:
        """Keep just the computed start of these tokens, and free the rest of the cache."""
        tree, cache = self.tree, self.tree.cache
        kept = 0 if cache.horizon else min(common_length(tree.trunk(), tokens), tree.computed)
        self.tree = TokenTree(cache.cut_back(kept) if kept else PagedCache(cache.pools), tokens[:kept], kept)

    def _place_rows(self) -> None:
        self.waiting.clear()
        self._cursors.clear()
        # The longest goes first, so that most tokens lie in one straight run, which needs no mask.
        for row in sorted(self._rows, key=lambda row: -len(row.tokens)):
            if row.finish_reason is None:
                self._place(row, ROOT, row.tokens)

    def _place(self, row: Row, slot: int, tokens: Sequence[int]) -> None:
        self._cursors[row], source = self.tree.extend(slot, tokens)
        self.waiting[source].append(row)
