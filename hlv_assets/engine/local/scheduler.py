"""Continuous batching: every pass takes the waiting tokens of the oldest programs, and finished ones make room."""

from collections.abc import Sequence
from typing import TypeVar

from hlv_assets.engine.local.batcher import Batcher
from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.job import Job
from hlv_assets.engine.local.limits import Limits, does_not_fit
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.requests import Choice, Row, Rules, choose
from hlv_assets.engine.local.stacks import RESTACK_PASSES, restack
from hlv_assets.engine.protocol import Program

T = TypeVar("T")

# A program starts only below this share of the cache budget. Without the slack it would soon be evicted.
START_SHARE = 0.75


class Scheduler(Batcher[Program[T], list[tuple[Row, Choice]], T]):
    """One call of `run`. The jobs are kept oldest first, and the oldest always runs."""

    def __init__(self, model: PackedModel, rules: Rules, limits: Limits) -> None:
        super().__init__(model, rules, limits)
        self._jobs: list[Job[T]] = []
        self._passes = 0

    def _add(self, program: Program[T]) -> None:
        self._jobs.append(Job(program, self._rules))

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
                    if younger.tree.cache.layers:
                        younger.evict()
                return self._jobs[:index]
            job.tree.cache.reserve(job.slots_needed)
        return self._jobs

    def _plan(self) -> list[Span]:
        """A span for each of the oldest jobs, as far as a pass reaches."""
        spans = []
        tokens, rows = self._throttle.limits.batch_tokens, self._throttle.limits.batch_size
        for job in self._allot_cache():
            if tokens == 0 or rows == 0:
                break
            spans.append(span := job.span(tokens, rows))
            tokens -= len(span.tokens)
            rows -= len(span.reads)
        return spans

    def _compute(self, spans: Sequence[Span]) -> list[tuple[Row, Choice]]:
        """Run a pass. It writes only to waiting slots, so a failed one can simply be tried again."""
        self._passes += 1
        if self._passes % RESTACK_PASSES == 0:
            restack([job.tree for job in self._jobs], self._throttle.limits.cache_tokens)
        plan = zip(self._jobs, spans, strict=False)
        readers = [job.waiting[span.start + offset] for job, span in plan for offset in span.reads]
        rows = [row for sharing in readers for row in sharing]
        logits = self._model.logits(spans, precise=any(row.request.logprobs for row in rows))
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
        holders = [job for job in self._jobs if job.tree.cache.layers]
        stacked = [job for job in holders if job.tree.cache.stack]
        if self._throttle.limits.batch_tokens == 1 and len(holders) <= 1 and not stacked:
            raise does_not_fit(len(self._jobs[0].tree)) from None
        self._throttle.halve(spans, sum(job.tree.cache.capacity for job in holders))
        # A stack is freed only as a whole, and it may be half made.
        for job in stacked:
            job.evict()
        self._passes = 0
