"""Reads prompts in sorted order through one cache, which makes a depth-first walk of their tree.

Each prompt overwrites the cache from where it leaves the one before. So shared tokens are computed once,
a finished branch takes no memory, and the cache is no longer than the longest prompt.

A walk has to pause at a request that may be followed up. To fill the passes, such groups get walks of their own.

A pass's logits are fetched just before the next pass. Until then a GPU works on, while the caller stores the groups
that are finished and tokenizes new ones.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from hlv_assets.engine.local.batcher import Batcher
from hlv_assets.engine.local.cache import KVCache, Span, common_length
from hlv_assets.engine.local.limits import Limits, does_not_fit
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.requests import Rules, follow_ups, readings, too_long
from hlv_assets.engine.protocol import Reading, ReadRequest

MOST_WALKS = 16
"""More would fill a pass better, but their groups finish together, and an interruption loses them all."""

MOST_SPARE_ROOM = 2
"""An idle cache is used again while it is at most this many times as long as it has to be."""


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


@dataclass
class Prompt:
    """A distinct prompt of a group. By its turn, the cache holds its first `cached` tokens."""

    tokens: tuple[int, ...]
    cached: int
    answers: list[Answer]

    @property
    def pauses(self) -> bool:
        return any(answer.request.follow for answer in self.answers)


class Walk:
    """A cache, and the prompts that will go through it."""

    def __init__(self) -> None:
        self.cache = KVCache()
        self.queue: deque[Prompt] = deque()
        self.last: tuple[int, ...] = ()

    def ready(self) -> Iterator[Prompt]:
        """The prompts up to the next pause."""
        for prompt in self.queue:
            yield prompt
            if prompt.pauses:
                return

    def evict(self) -> None:
        self.cache.layers.clear()
        self.queue[0].cached = 0


class Reader(Batcher[Sequence[ReadRequest], Tensor, list[Reading]]):
    """One call of `read`. The walks are kept in the order of their groups, and the first always goes on."""

    def __init__(self, model: PackedModel, rules: Rules, limits: Limits) -> None:
        super().__init__(model, rules, limits)
        self._groups: deque[list[Answer]] = deque()
        self._walks: list[Walk] = []
        self._idle: list[Walk] = []
        self._unfetched: tuple[list[tuple[Walk, Prompt]], Tensor] | None = None

    def _add(self, requests: Sequence[ReadRequest]) -> None:
        self._groups.append(answers := [Answer(request) for request in requests])
        is_apart = not self._walks or any(request.follow for request in requests)
        walk = self._free_walk(max((len(each.prompt) for each in requests), default=0)) if is_apart else self._walks[-1]
        if prompts := self._in_order(answers, walk.last, walk.cache):
            walk.queue += prompts
            walk.last = prompts[-1].tokens
            if is_apart:
                self._walks.append(walk)

    def _free_walk(self, longest: int) -> Walk:
        """An idle walk, or a new one. A cache that a far longer prompt has grown would crowd out the other walks."""
        self._idle = [walk for walk in self._idle if walk.cache.capacity <= MOST_SPARE_ROOM * longest]
        return self._idle.pop() if self._idle else Walk()

    def _in_order(self, answers: Sequence[Answer], before: tuple[int, ...], cache: KVCache) -> list[Prompt]:
        """The distinct prompts that fit the context, for a cache that holds `before`."""
        distinct: dict[tuple[int, ...], list[Answer]] = {}
        for answer in answers:
            if self._rules.fits(answer.request):
                distinct.setdefault(tuple(answer.request.prompt), []).append(answer)
            else:
                answer.reading = too_long(answer.request)
        prompts = []
        for tokens in sorted(distinct):
            prompts.append(Prompt(tokens, min(common_length(before, tokens), len(tokens) - 1), distinct[tokens]))
            cache.reserve(len(tokens))
            before = tokens
        return prompts

    def _has_work(self) -> bool:
        return bool(self._walks)

    def _is_full(self) -> bool:
        limits, ready = self._throttle.limits, [prompt for walk in self._walks for prompt in walk.ready()]
        capacities = [walk.cache.capacity for walk in self._walks]
        has_no_room = any(prompt.pauses for prompt in ready) and (
            len(self._walks) >= MOST_WALKS or sum(capacities) + max(capacities) > limits.cache_tokens
        )
        tokens = sum(len(prompt.tokens) - prompt.cached for prompt in ready)
        return has_no_room or tokens >= limits.batch_tokens or len(ready) >= limits.batch_size

    def _finished(self) -> Iterator[list[Reading]]:
        while self._groups and all(answer.is_complete for answer in self._groups[0]):
            yield [answer.result() for answer in self._groups.popleft()]

    def _plan(self) -> list[Span]:
        self._fetch()
        # A finished walk is kept for the next group, which is likely to start with the same tokens.
        self._idle += [walk for walk in self._walks if not walk.queue]
        self._walks = [walk for walk in self._walks if walk.queue]
        spans: list[Span] = []
        limits = self._throttle.limits
        room, cached = limits.batch_tokens, 0
        for walk in self._walks:
            cached += walk.cache.capacity
            if spans and cached > limits.cache_tokens:
                break
            for prompt in walk.ready():
                if room == 0 or len(spans) == limits.batch_size:
                    return spans
                start, end = prompt.cached, min(len(prompt.tokens), prompt.cached + room)
                reads = [end - start - 1] if end == len(prompt.tokens) else []
                spans.append(Span(walk.cache, start, prompt.tokens[start:end], range(start, end), reads))
                room -= end - start
        return spans

    def _compute(self, spans: Sequence[Span]) -> Tensor:
        return self._model.logits(spans, precise=True)

    def _commit(self, spans: Sequence[Span], logits: Tensor) -> None:
        read = []
        for span in spans:
            walk = next(walk for walk in self._walks if walk.cache is span.cache)
            if span.reads:
                read.append((walk, walk.queue.popleft()))
            else:
                walk.queue[0].cached = span.end
        self._unfetched = (read, logits) if read else None

    def _fetch(self) -> None:
        """Wait for the last pass, make its readings, and queue their follow-ups."""
        if self._unfetched is None:
            return
        (read, logits), self._unfetched = self._unfetched, None
        made = readings([[answer.request for answer in prompt.answers] for _, prompt in read], logits)
        for (walk, prompt), own in zip(read, made, strict=True):
            for answer, reading in zip(prompt.answers, own, strict=True):
                answer.reading = reading
                answer.followed = [Answer(request) for request in follow_ups(answer.request, reading)]
            if followed := [each for answer in prompt.answers for each in answer.followed]:
                # They extend this prompt, so they leave in the cache all that the next one counts on.
                walk.queue.extendleft(reversed(self._in_order(followed, prompt.tokens, walk.cache)))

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
        first.queue[0].cached = min(span.start for span in spans if span.cache is first.cache)
