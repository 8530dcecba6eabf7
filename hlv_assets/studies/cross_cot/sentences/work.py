"""What a reader does for `sentence_effects`: it reads a trace at the end of every sentence."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import tee
from typing import Annotated, cast

import pyarrow as pa
from pydantic import Field

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import (
    Section,
    Switch,
)
from hlv_assets.engine.model import Model
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.logits.reading import ItemPrefixes, option_mass, read_prefixes
from hlv_assets.studies.cross_cot.logits.work import reading_refusal
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.reader_work import TOKENS_PER_PROMPT, ReaderWork, reading_tokens
from hlv_assets.studies.cross_cot.sources.source import SourceTrace, studied, studied_to_come, with_traces
from hlv_assets.studies.cross_cot.text.prefixes import as_read
from hlv_assets.studies.cross_cot.text.segments import SentenceCut, sentence_cuts
from hlv_assets.work.model_work import Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Awaited, Done, Unit

WORDS_PER_SENTENCE = 15
TOKENS_PER_CUE = 8
"""Rough figures, for the estimate."""

SENTENCE_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "n_sentences": pa.int32(),
        "end_offset": pa.int32(),
        "logits": pa.list_(pa.float64()),
        "status": pa.string(),
        "option_mass": pa.float64(),
    }
)


class SentencesConfig(Section):
    """Every reader reads every trace at the end of each sentence."""

    max_cuts: Annotated[int, Affects("sentences")] = Field(
        100, ge=1, le=10_000, description="A trace with more sentences is cut this often, by joining neighbours."
    )


class SentenceSettings(CrossCotConfig):
    sentences: Annotated[Switch[SentencesConfig], Affects("sentences")] = Field(
        None, description="If present, `sentence_effects` is built."
    )


class SentenceReading(ReaderWork[SourceTrace]):
    """A unit is all the cuts of one trace, the empty one included."""

    name, role, activity = "sentences", "reader", "reading sentences"
    schema = SENTENCE_SCHEMA
    like = "logits"
    unused = ("sampling", "num_chunks")

    def __init__(self, study: CrossCotPlan) -> None:
        super().__init__(study)
        self.config = cast(SentenceSettings, study.config).sentences
        self._max_cuts = self.config.max_cuts if self.config else 0
        self._units = cache(self._units_of)

    def needed(self, cell: Partition) -> Iterable[Work[SourceTrace]]:
        """`method` matters only where the protocol has it rewrite a prefix. Controls are not read."""
        if not self.study.source_of(cell).control:
            model, unused = self.reader(cell.owner), ("method",) if self.study.config.protocol == "standard" else ()
            yield self.work(cell, model, self.settings(model, unused), refusal=reading_refusal(self.study, cell))

    def plan(self, work: Work[SourceTrace]) -> Iterable[Unit[SourceTrace]]:
        """Equal traces of equal prompts have one key."""
        return self._units(work.partition.source)

    def awaited(self, work: Work[SourceTrace]) -> Awaited:
        source = self.study.source_of(work.partition)
        n_traces = len(studied_to_come(source))
        return self.like_the_written(source, n_traces, TOKENS_PER_PROMPT + TOKENS_PER_CUE * self._max_cuts)

    def compute(self, units: Sequence[Unit[SourceTrace]], model: Model) -> Iterator[Done]:
        config, texts = self.study.config, ((unit, row["reasoning"]) for (unit,), row in with_traces(units))
        to_ask, to_store = tee((unit, text, sentence_cuts(text, self._max_cuts)) for unit, text in texts)

        def asked(item: Item, text: str, cuts: Sequence[SentenceCut]) -> ItemPrefixes:
            prefixes = [as_read(text[: cut.end_offset], config.method, config.protocol) for cut in cuts]
            return ItemPrefixes(item.prompt, tuple(item.letters), [prefixes], item.words)

        items = (asked(unit.input.trace.item, text, cuts) for unit, text, cuts in to_ask)
        readings = read_prefixes(model, items, config.cue, config.protocol, config.reading)
        for (steps,), (unit, _, cuts) in zip(readings, to_store, strict=True):
            if all(step.reading.status != "failed" for step in steps):
                rows = [
                    {"key": unit.key, **cut._asdict(), "logits": list(step.reading.logits)}
                    | {"status": step.reading.status, "option_mass": option_mass(step.reading)}
                    for cut, step in zip(cuts, steps, strict=True)
                ]
                yield Done(rows, len(steps[-1].request.prompt) + TOKENS_PER_CUE * len(steps))

    def _units_of(self, name: str) -> list[Unit[SourceTrace]]:
        source, units = self.study.sources[name], []
        for trace in studied(source.traces):
            if trace.item.prompt:
                n_cuts = min(trace.n_words / WORDS_PER_SENTENCE + 1, self._max_cuts)
                tokens = reading_tokens(trace) + TOKENS_PER_CUE * n_cuts
                key = fingerprint(trace.item.prompt_key, trace.digest)
                label = f"the sentences of {name}'s trace of {trace.item.label}"
                units.append(Unit(key, SourceTrace(source, trace), label, tokens))
        return units
