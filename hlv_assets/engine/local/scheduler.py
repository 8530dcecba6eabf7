"""Continuous batching: every pass takes the waiting tokens of the oldest programs, and finished ones make room."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from hlv_assets.engine.local.batcher import Batcher
from hlv_assets.engine.local.cache import KVCache, Span, common_length
from hlv_assets.engine.local.job import Job
from hlv_assets.engine.local.limits import Limits, does_not_fit
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.pages import Pools
from hlv_assets.engine.local.requests import Choice, Row, Rules, choose
from hlv_assets.engine.protocol import Program

T = TypeVar("T")

# A program starts only below this share of the cache budget. Without the slack it would soon be evicted.
START_SHARE = 0.75


class Scheduler(Batcher[Program[T], list[tuple[Row, Choice]], T]):
    """One call of `run`. The jobs are kept oldest first, and the oldest always runs."""

    def __init__(self, model: PackedModel, rules: Rules, limits: Limits) -> None:
        super().__init__(model, rules, limits)
        self._jobs: list[Job[T]] = []
        self._pools = Pools(model.windows)
        # Every job's first span goes through this one cache, which holds the start of the job before it.
        self._entry = KVCache()
        self._entered: tuple[int, ...] = ()

    def _add(self, program: Program[T]) -> None:
        self._jobs.append(Job(program, self._rules, self._pools))

    def _has_work(self) -> bool:
        return bool(self._jobs)

    def _finished(self) -> list[T]:
        results = [job.result for job in self._jobs if job.done]
        self._jobs = [job for job in self._jobs if not job.done]
        return results

    def _is_full(self) -> bool:
        jobs, limits = self._jobs, self._throttle.limits
        return (
            sum(len(job.waiting) for job in jobs) >= limits.batch_size
            or sum(len(job.tree) - job.tree.computed for job in jobs) >= limits.batch_tokens
            or sum(job.slots_needed for job in jobs) > START_SHARE * limits.cache_tokens
        )

    def _allot_cache(self) -> list[Job[T]]:
        """Give caches to the oldest jobs that fit the budget, and evict the rest."""
        used = 0
        for index, job in enumerate(self._jobs):
            used += job.slots_needed
            if index and used > self._throttle.limits.cache_tokens * (1 if job.tree.computed else START_SHARE):
                for younger in self._jobs[index:]:
                    if younger.tree.cache.reserved:
                        younger.evict()
                return self._jobs[:index]
        return self._jobs

    def _plan(self) -> list[Span]:
        """A span for each of the oldest jobs, as far as a pass reaches."""
        spans = []
        tokens, rows = self._throttle.limits.batch_tokens, self._throttle.limits.batch_size
        for job in self._allot_cache():
            if tokens == 0 or rows == 0:
                break
            span = job.span(job.tree.computed, tokens, rows) if job.tree.computed else self._enter(job, tokens, rows)
            spans.append(span)
            tokens -= len(span.tokens)
            rows -= len(span.reads)
        return spans

    def _enter(self, job: Job[T], tokens: int, rows: int) -> Span:
        """A job's first span. It skips what the job before began with too, such as a system prompt."""
        trunk = job.tree.trunk()
        span = job.span(min(common_length(self._entered, trunk), *job.waiting), tokens, rows)
        self._entry.reserve(span.end)
        self._entered = trunk[: span.end]
        return replace(span, cache=self._entry, kept_in=job.tree.cache)

    def _compute(self, spans: Sequence[Span]) -> list[tuple[Row, Choice]]:
        """Run a pass. It writes only to waiting slots, so a failed one can simply be tried again."""
        self._pools.arrange([job.tree.cache for job in self._jobs])
        plan = zip(self._jobs, spans, strict=False)
        readers = [job.waiting[span.start + offset] for job, span in plan for offset in span.reads]
        rows = [row for sharing in readers for row in sharing]
        precise = any(row.request.logprobs or row.request.read is not None for row in rows)
        logits = self._model.logits(spans, precise=precise)
        if not rows:
            return []
        if len(rows) > len(readers):
            logits = logits[[index for index, sharing in enumerate(readers) for _ in sharing]]
        return list(zip(rows, choose(rows, logits), strict=True))

    def _commit(self, spans: Sequence[Span], choices: list[tuple[Row, Choice]]) -> None:
        for row, (token, logprob) in choices:
            row.accept(token, logprob)
        for job, span in zip(self._jobs, spans, strict=False):
            job.commit(span)

    def _back_off(self, spans: Sequence[Span]) -> None:
        held = [job.tree.cache for job in self._jobs if job.tree.cache.reserved]
        if self._throttle.limits.batch_tokens == 1 and len(held) <= 1:
            raise does_not_fit(len(self._jobs[0].tree)) from None
        self._throttle.halve(spans, sum(cache.size(cache.reserved) for cache in held))
        self._entry, self._entered = KVCache(), ()
