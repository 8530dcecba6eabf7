"""Reads prompts in sorted order through one cache, which makes a depth-first walk of their tree.

Each prompt overwrites the cache from where it leaves the one before. So shared tokens are computed once,
a finished branch takes no memory, and the cache is no longer than the longest prompt.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from hlv_assets.engine.local.batcher import Batcher
from hlv_assets.engine.local.cache import KVCache, Span
from hlv_assets.engine.local.limits import Limits, does_not_fit
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.requests import Rules, reading, too_long
from hlv_assets.engine.protocol import Reading, ReadRequest


@dataclass
class Group:
    """A group's requests, and the readings made so far by their index."""

    requests: Sequence[ReadRequest]
    readings: dict[int, Reading]


@dataclass
class Prompt:
    """A distinct prompt of a group. By its turn, the cache holds its first `cached` tokens."""

    tokens: tuple[int, ...]
    cached: int
    group: Group
    indices: list[int]


class Reader(Batcher[Sequence[ReadRequest], Tensor, list[Reading]]):
    """One call of `read`."""

    def __init__(self, model: PackedModel, rules: Rules, limits: Limits) -> None:
        super().__init__(model, rules, limits)
        self._cache = KVCache()
        self._groups: deque[Group] = deque()
        self._queue: deque[Prompt] = deque()
        self._last: tuple[int, ...] = ()

    def _add(self, requests: Sequence[ReadRequest]) -> None:
        group = Group(requests, {})
        self._groups.append(group)
        distinct: dict[tuple[int, ...], list[int]] = {}
        for index, request in enumerate(requests):
            if self._rules.fits(request):
                distinct.setdefault(tuple(request.prompt), []).append(index)
            else:
                group.readings[index] = too_long(request)
        for tokens in sorted(distinct):
            cached = min(common_length(self._last, tokens), len(tokens) - 1)
            self._queue.append(Prompt(tokens, cached, group, distinct[tokens]))
            self._cache.reserve(len(tokens))
            self._last = tokens

    def _has_work(self) -> bool:
        return bool(self._queue)

    def _is_full(self) -> bool:
        tokens = sum(len(prompt.tokens) - prompt.cached for prompt in self._queue)
        return tokens >= self._throttle.limits.batch_tokens or len(self._queue) >= self._throttle.limits.batch_size

    def _finished(self) -> Iterator[list[Reading]]:
        while self._groups and len(self._groups[0].readings) == len(self._groups[0].requests):
            readings = self._groups.popleft().readings
            yield [readings[index] for index in range(len(readings))]

    def _plan(self) -> list[Span]:
        spans: list[Span] = []
        room = self._throttle.limits.batch_tokens
        for prompt in self._queue:
            if room == 0 or len(spans) == self._throttle.limits.batch_size:
                break
            start, end = prompt.cached, min(len(prompt.tokens), prompt.cached + room)
            reads = [end - start - 1] if end == len(prompt.tokens) else []
            spans.append(Span(self._cache, start, prompt.tokens[start:end], range(start, end), reads))
            room -= end - start
        return spans

    def _compute(self, spans: Sequence[Span]) -> Tensor:
        return self._model.logits(spans, precise=True).cpu()

    def _commit(self, spans: Sequence[Span], logits: Tensor) -> None:
        rows = iter(logits)
        for span in spans:
            if not span.reads:
                self._queue[0].cached += len(span.tokens)
                continue
            prompt, row = self._queue.popleft(), next(rows)
            for index in prompt.indices:
                prompt.group.readings[index] = reading(prompt.group.requests[index], row)

    def _back_off(self, spans: Sequence[Span]) -> None:
        if self._throttle.limits.batch_tokens == 1:
            raise does_not_fit(self._cache.capacity) from None
        self._throttle.halve(spans, self._cache.capacity)
        # The failed pass has overwritten some layers from where its later spans begin.
        self._queue[0].cached = min(span.start for span in spans)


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
