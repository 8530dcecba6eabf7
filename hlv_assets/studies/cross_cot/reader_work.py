"""What the kinds of work share in which a reader is given prefixes of the sources' traces."""

from collections.abc import Collection
from functools import cache, partial
from statistics import fmean
from typing import Any, TypeVar

from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.sources.source import Source, TraceRef
from hlv_assets.work.model_work import ModelWork
from hlv_assets.work.models.identity import Identity, identify
from hlv_assets.work.units import Awaited

T = TypeVar("T")

TOKENS_PER_WORD = 1.4
TOKENS_PER_PROMPT = 200
"""Rough figures, for an estimate before anything has been read."""


def reading_tokens(trace: TraceRef) -> float:
    """An estimate for one pass over a trace and its prompt."""
    return TOKENS_PER_PROMPT + TOKENS_PER_WORD * trace.n_words


class ReaderWork(ModelWork[CrossCotPlan, T]):
    def __init__(self, study: CrossCotPlan) -> None:
        super().__init__(study)
        self.reader = cache(partial(identify, study.project, reading=True))
        """A model as it reads. Under `server.read_locally` that is not as it writes."""

    def model_settings(self, model: Identity, unused: Collection[str]) -> dict[str, Any]:
        """Under `cot-hlv`, a closer that is set is used, and one that is only detected is not."""
        settings, markers = super().model_settings(model, unused), model.config.markers
        if self.study.config.protocol == "cot-hlv" and markers and "markers" not in settings:
            settings["closer"] = markers.close
        return settings

    def like_the_written(self, source: Source, units: int, more_tokens: float) -> Awaited:
        """Units that each read a trace like those which a source has written, or else the longest that it may."""
        if not (units and source.traces):
            return Awaited(units, self.study.config.max_new_tokens + more_tokens, at_most=True)
        return Awaited(units, TOKENS_PER_WORD * fmean(trace.n_words for trace in source.traces) + more_tokens)
