"""Reads a group's bundles of prompts one after another, through one cache.

Each bundle overwrites the cache from where its stem leaves the one before. So shared tokens are computed once, a
finished bundle takes no memory, and the cache is little longer than the longest prompt.

A walk has to pause after a bundle that may be followed up. To fill the passes, such groups get walks of their own.

A pass's logits are fetched just before the next pass. Until then a GPU works on, while the caller stores the groups
that are finished and tokenizes new ones.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from hlv_assets.engine.local.batcher import Batcher
from hlv_assets.engine.local.bundles import Tokens, bundles
from hlv_assets.engine.local.cache import KVCache, Span, common_length
from hlv_assets.engine.local.limits import Limits, does_not_fit
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.requests import Rules, follow_ups, readings, too_long
from hlv_assets.engine.local.tree import TokenTree
from hlv_assets.engine.protocol import Reading, ReadRequest

MOST_WALKS = 16
"""More would fill a pass better, but their groups finish together, and an interruption loses them all."""

MOST_SPARE_ROOM, SLACK = 2, 256
"""An idle cache is used again while it is at most this many times as long as a prompt, with slots for branches."""


@dataclass
class Answer:
    """A request, its reading once that is made, and the answers to its follow-ups."""

    request: ReadRequest
    reading: Reading | None = None
    followed: list["Answer"] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return self.reading is not None and all(each.is_complete for each in self.followed)

    def result(self) -> Reading:
        assert self.reading is not None
        return replace(self.reading, followed=tuple(each.result() for each in self.followed))


Waiting = list[tuple[Answer, int]]
"""The answers that need one row of logits, each with the slot of its last token."""


class Bundle:
    """A tree of prompts. `waiting` is keyed by the slot that will give the logits."""

    def __init__(self, tree: TokenTree[KVCache]) -> None:
        self.tree = tree
        self.waiting: dict[int, Waiting] = defaultdict(list)
        self.pauses = False

    @property
    def tokens_left(self) -> int:
        return len(self.tree) - self.tree.computed

    def place(self, answer: Answer, slot: int, position: int) -> None:
        """Add a prompt's tokens from a position on, below the slot that holds the token before."""
        last, source = self.tree.extend(slot, answer.request.prompt[position:])
        self.waiting[source].append((answer, last))
        self.pauses |= answer.request.follow is not None


class Walk:
    """A cache, and the bundles that will go through it. `last` is the stem of the last."""

    def __init__(self) -> None:
        self.cache = KVCache()
        self.queue: deque[Bundle] = deque()
        self.last: Tokens = ()

    def add(self, answers: Mapping[Tokens, Sequence[Answer]]) -> None:
        for stem, prompts in bundles(answers):
            bundle = Bundle(TokenTree(self.cache, stem, common_length(self.last, stem)))
            for prompt, shared in prompts.items():
                start = min(shared, len(prompt) - 1)
                for answer in answers[prompt]:
                    bundle.place(answer, start - 1, start)
            self.cache.reserve(len(bundle.tree))
            self.queue.append(bundle)
            self.last = stem

    def ready(self) -> Iterator[Bundle]:
        """The bundles up to the next pause."""
        for bundle in self.queue:
            yield bundle
            if bundle.pauses:
                return

    def evict(self) -> None:
        self.cache.layers.clear()
        self.queue[0].tree.computed = 0


class Reader(Batcher[Sequence[ReadRequest], Tensor, list[Reading]]):
    """One call of `read`. The walks are kept in the order of their groups, and the first always goes on."""

    def __init__(self, model: PackedModel, rules: Rules, limits: Limits) -> None:
        super().__init__(model, rules, limits)
        self._groups: deque[list[Answer]] = deque()
        self._walks: list[Walk] = []
        self._idle: list[Walk] = []
        self._planned: list[Bundle] = []
        self._unfetched: tuple[list[tuple[Bundle, Waiting]], Tensor] | None = None

    def _add(self, requests: Sequence[ReadRequest]) -> None:
        self._groups.append(answers := list(map(self._answer, requests)))
        by_prompt = defaultdict(list)
        for answer in answers:
            if answer.reading is None:
                by_prompt[tuple(answer.request.prompt)].append(answer)
        if not by_prompt:
            return
        if not self._walks or any(request.follow for request in requests):
            self._walks.append(self._free_walk(max(map(len, by_prompt))))
        self._walks[-1].add(by_prompt)

    def _answer(self, request: ReadRequest) -> Answer:
        return Answer(request, None if self._rules.fits(request) else too_long(request))

    def _free_walk(self, longest: int) -> Walk:
        """An idle walk, or a new one. A cache that a far longer prompt has grown would crowd out the other walks."""
        self._idle = [walk for walk in self._idle if walk.cache.capacity <= MOST_SPARE_ROOM * longest + SLACK]
        return self._idle.pop() if self._idle else Walk()

    def _has_work(self) -> bool:
        return bool(self._walks)

    def _is_full(self) -> bool:
        limits, ready = self._throttle.limits, [bundle for walk in self._walks for bundle in walk.ready()]
        capacities = [walk.cache.capacity for walk in self._walks]
        has_no_room = any(bundle.pauses for bundle in ready) and (
            len(self._walks) >= MOST_WALKS or sum(capacities) + max(capacities) > limits.cache_tokens
        )
        tokens, rows = sum(bundle.tokens_left for bundle in ready), sum(len(bundle.waiting) for bundle in ready)
        return has_no_room or tokens >= limits.batch_tokens or rows >= limits.batch_size

    def _finished(self) -> Iterator[list[Reading]]:
        while self._groups and all(answer.is_complete for answer in self._groups[0]):
            yield [answer.result() for answer in self._groups.popleft()]

    def _plan(self) -> list[Span]:
        self._fetch()
        for walk in self._walks:
            while walk.queue and not walk.queue[0].tokens_left:
                walk.queue.popleft()
        # A finished walk is kept for the next group, which is likely to start with the same tokens.
        self._idle += [walk for walk in self._walks if not walk.queue]
        self._walks = [walk for walk in self._walks if walk.queue]
        planned = list(self._fill_pass())
        self._planned = [bundle for bundle, _ in planned]
        return [span for _, span in planned]

    def _fill_pass(self) -> Iterator[tuple[Bundle, Span]]:
        limits = self._throttle.limits
        tokens, rows, cached = limits.batch_tokens, limits.batch_size, 0
        for walk in self._walks:
            cached += walk.cache.capacity
            if walk is not self._walks[0] and cached > limits.cache_tokens:
                return
            for bundle in walk.ready():
                tree, start = bundle.tree, bundle.tree.computed
                while start < len(tree):
                    if not (tokens and rows):
                        return
                    # The stem is a span of its own, which needs no mask.
                    end = min(start + tokens, tree.stem_length if start < tree.stem_length else len(tree))
                    span = tree.span(start, end, bundle.waiting, rows)
                    yield bundle, span
                    start, tokens, rows = span.end, tokens - len(span.tokens), rows - len(span.reads)

    def _compute(self, spans: Sequence[Span]) -> Tensor:
        return self._model.logits(spans, precise=True)

    def _commit(self, spans: Sequence[Span], logits: Tensor) -> None:
        read = []
        for bundle, span in zip(self._planned, spans, strict=True):
            bundle.tree.computed = span.end
            read += [(bundle, bundle.waiting.pop(span.start + offset)) for offset in span.reads]
        self._unfetched = (read, logits) if read else None

    def _fetch(self) -> None:
        """Wait for the last pass, make its readings, and place their follow-ups."""
        if self._unfetched is None:
            return
        (read, logits), self._unfetched = self._unfetched, None
        made = readings([[answer.request for answer, _ in waiting] for _, waiting in read], logits)
        for (bundle, waiting), own in zip(read, made, strict=True):
            for (answer, slot), reading in zip(waiting, own, strict=True):
                answer.reading = reading
                answer.followed = list(map(self._answer, follow_ups(answer.request, reading)))
                for further in answer.followed:
                    if further.reading is None:
                        bundle.place(further, slot, len(answer.request.prompt))

    def _back_off(self, spans: Sequence[Span]) -> None:
        first, *others = self._walks
        holding = [walk for walk in (*others, *self._idle) if walk.cache.layers]
        if self._throttle.limits.batch_tokens == 1 and not holding:
            raise does_not_fit(first.cache.capacity) from None
        self._throttle.halve(spans, sum(walk.cache.capacity for walk in self._walks))
        self._idle.clear()
        for walk in others:
            walk.evict()
        # The failed pass has overwritten some layers from where its later spans begin.
        first.queue[0].tree.computed = min(span.start for span in spans if span.cache is first.cache)
