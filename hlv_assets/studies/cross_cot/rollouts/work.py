"""What a source does for `rollouts`: it finishes its traces again from some cuts."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import pyarrow as pa

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Program
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.hashing import fingerprint, seed_for
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.rollouts.branching import ANSWER_TOKENS, Brancher
from hlv_assets.studies.cross_cot.rollouts.config import RolloutsConfig, RolloutSettings
from hlv_assets.studies.cross_cot.sources.source import Source, TraceRef, is_studied, with_traces
from hlv_assets.studies.cross_cot.text.segments import cut_numbers, sentence_cuts
from hlv_assets.studies.cross_cot.traces.work import Writing
from hlv_assets.studies.cross_cot.traces.writing import source_prompt
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.units import Awaited, Done, Unit

TOKENS_PER_SENTENCE = 20
"""A rough figure, for the estimate."""

ROLLOUT_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "n_sentences": pa.int32(),
        "end_offset": pa.int32(),
        "continuation": pa.large_string(),
        "n_tokens": pa.int32(),
        "finish_reason": pa.string(),
        "reply": pa.string(),
    }
)


class Sample(NamedTuple):
    source: Source
    trace: TraceRef
    number: int


class RollingOut(ModelWork[CrossCotPlan, Sample]):
    """A unit is one sample from each cut of a trace. More samples are more units."""

    name, role, activity, unit = "rollouts", "source", "rolling out", "samples"
    schema = ROLLOUT_SCHEMA
    like = "traces"

    @property
    def config(self) -> RolloutsConfig:
        config = cast(RolloutSettings, self.study.config).rollouts
        assert config
        return config

    def plan(self, work: Work[Sample]) -> Iterator[Unit[Sample]]:
        """A trace's samples stay together, to share its cache."""
        source = self.study.source_of(work.partition)
        n_words = sum(trace.n_words for trace in source.traces)
        tokens_per_word = (self._typical_tokens(work) or 0) * len(source.traces) / max(n_words, 1)
        for trace in source.traces:
            if self._is_chosen(trace.item):
                key = fingerprint(trace.address, trace.digest, self.config.cuts)
                tokens = self._tokens(tokens_per_word * trace.n_words)
                for n in range(self.config.samples):
                    yield Unit(
                        f"{key}.{n}", Sample(source, trace, n), f"rollout {n} of {trace.item.label}", tokens, key
                    )

    def awaited(self, work: Work[Sample]) -> Awaited:
        n_traces = sum(self._is_chosen(item) for item, _ in self.study.source_of(work.partition).unwritten)
        typical = self._typical_tokens(work)
        tokens = self._tokens(typical or self.study.config.max_new_tokens)
        return Awaited(n_traces * self.config.samples, tokens, at_most=not typical)

    def compute(self, units: Sequence[Unit[Sample]], model: Model) -> Iterator[Done]:
        study = self.study.config
        brancher = Brancher(model.chat, study.cue, study.max_new_tokens, self.config.temperature)

        def program(samples: Sequence[Unit[Sample]], row: Row) -> Program[Done]:
            trace, text = samples[0].input.trace, row["reasoning"]
            seeds = {unit.key: seed_for("rollout", study.seed, trace.address, unit.input.number) for unit in samples}
            prompt, cuts = source_prompt(model.chat, study, trace.item), sentence_cuts(text, self.config.cuts)
            rows = yield from brancher.roll_out(prompt, text, cuts, seeds, truncated=row["truncated"])
            return Done(rows, sum(row["n_tokens"] for row in rows))

        return model.engine.run(program(*each) for each in with_traces(units))

    def remarks(self) -> Iterable[str]:
        if cast(RolloutSettings, self.study.config).rollouts and not self.chosen_sources:
            yield "`cross_cot.rollouts` has nothing to do: imports and hosted APIs cannot go on from a cut."

    @staticmethod
    def trial_settings(config: CrossCotSettings, alias: str, cap: int) -> dict[str, Any]:
        """Any trace of the trial will do."""
        is_on = config.cross_cot and cast(RolloutSettings, config.cross_cot).rollouts
        return {"cross_cot": {"rollouts": {"limit": None, "uids": None}}} if is_on else {}

    @cached_property
    def chosen_sources(self) -> list[str]:
        """The sources that the settings name, or else all that can go on from a cut."""
        study = self.study
        if not cast(RolloutSettings, study.config).rollouts:
            return []
        able = [n for n, each in study.sources.items() if each.kind == "model" and not study.settings.models[n].hosted]
        for name in self.config.sources or ():
            if name not in able:
                why = f"no source is named '{name}'. {suggestion(name, able)}"
                if name in study.sources:
                    why = f"'{name}' cannot go on from a cut. That takes a local, vLLM, SGLang or llama.cpp model."
                raise HlvError(f"{study.project.layout.config}: cross_cot.rollouts.sources: {why}")
        return self.config.sources or able

    @cached_property
    def _chosen_items(self) -> set[tuple[str, str]]:
        study, uids = self.study, self.config.uids
        known, path = {item.uid for item in study.listed_items}, study.project.layout.config
        for uid in uids or ():
            if uid not in known:
                raise HlvError(f"{path}: cross_cot.rollouts.uids: no dataset has an item '{uid}'.")
        listed = (study.datasets[name] for name in study.settings.datasets)
        datasets = (
            [i for i in items if i.uid in uids] if uids else list(filter(is_studied, items)) for items in listed
        )
        return {(item.dataset, item.uid) for items in datasets for item in items[: self.config.limit]}

    def _typical_tokens(self, work: Work[Sample]) -> float | None:
        """The mean length of the traces that the source has written."""
        return self.study.of(Writing).works(work.partition)[0].shards.tokens_per_unit

    def _is_chosen(self, item: Item) -> bool:
        return not item.order and (item.dataset, item.uid) in self._chosen_items

    def _tokens(self, length: float) -> float:
        """What one sample from each cut of a trace generates, if each is as long as the rest of the trace."""
        n_sentences = max(round(length / TOKENS_PER_SENTENCE), 1)
        numbers = cut_numbers(n_sentences, self.config.cuts)
        return sum(length * (1 - number / n_sentences) + ANSWER_TOKENS for number in numbers)
