"""What a source does: it writes a trace for each item and replicate."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.traces.diagnosis import diagnose_traces
from hlv_assets.studies.cross_cot.traces.source import ModelSource
from hlv_assets.studies.cross_cot.traces.writing import Trace, ask_hosted, write_traces
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Diagnosis, Done, Unit

MOST_TRACES = 5_000_000

Slot = tuple[Item, int]
"""An item and a replicate."""

TRACE_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "digest": pa.string(),
        "n_words": pa.int32(),
        "dataset": pa.string(),
        "uid": pa.string(),
        "replicate": pa.int32(),
        "reasoning": pa.large_string(),
        "answer": pa.large_string(),
        "finish_reason": pa.string(),
        "n_tokens": pa.int32(),
        "seed": pa.int64(),
        "sampling": pa.string(),
    }
)

ALTERED_SCHEMA = pa.schema([*TRACE_SCHEMA, ("changed", pa.bool_()), ("alteration", pa.large_string())])
"""For a trace that a model writes for a control."""


class Writing(ModelWork[CrossCotPlan, Slot]):
    """A unit is one trace."""

    name, role, activity = "traces", "source", "writing"
    schema = TRACE_SCHEMA
    tokens_are_caps = True

    def needed(self, partition: Partition) -> Iterable[Work[Slot]]:
        if (alias := partition.owner) in self.study.settings.models:
            yield self.work(partition, self.study.identity(alias), name=f"source {alias}")

    def plan(self, work: Work[Slot]) -> Iterable[Unit[Slot]]:
        return self._units

    def compute(self, units: Sequence[Unit[Slot]], model: Model) -> Iterator[Done]:
        return map(as_done, write_traces(model, self.study.config, (unit.input for unit in units)))

    def compute_hosted(self, units: Sequence[Unit[Slot]], model: HostedModel) -> Iterator[Done]:
        return map(as_done, model.engine.run(ask_hosted(model, self.study.config, *unit.input) for unit in units))

    def source(self, name: str) -> ModelSource | None:
        works = self.works(Partition(source=name))
        return ModelSource(name, works[0], self.study.unspaced_counts) if works else None

    @staticmethod
    def trial_settings(config: CrossCotSettings, alias: str, cap: int) -> dict[str, Any]:
        """Every model writes, which shows whether it thinks. Without items of its own, a project takes the demo's."""
        demo: dict[str, Any] = {"datasets": {**dict.fromkeys(config.datasets), "demo": {}}}
        if not (study := config.cross_cot):
            return demo | {"cross_cot": {"max_new_tokens": cap, "readers": []}}
        sources = study.sources and list(dict.fromkeys([*study.sources, alias]))
        own = {"max_new_tokens": min(cap, study.max_new_tokens), "sources": sources}
        return ({} if config.datasets else demo) | {"cross_cot": own}

    def diagnose(
        self, units: Sequence[Unit[Slot]], rows: list[Row], model: Model | HostedModel, cut: bool
    ) -> Diagnosis:
        return diagnose_traces(rows, model.chat, cut)

    @cached_property
    def _units(self) -> list[Unit[Slot]]:
        config, items = self.study.config, self.study.listed_items + self.study.reordered
        if config.replicates > 1 and (total := len(items) * config.replicates) > MOST_TRACES:
            raise HlvError(
                f"{self.study.project.layout.config}: cross_cot.replicates: asks each source for {total:,} traces, and "
                f"the limit is {MOST_TRACES:,}. Lower it, or set a `limit` on the datasets."
            )
        return [
            Unit(item.trace_key(n), (item, n), item.label + (f", replicate {n}" if n else ""), config.max_new_tokens)
            for item in items
            for n in range(config.replicates)
        ]


def text_columns(reasoning: str) -> Row:
    """A trace's text, with what the planner knows it by."""
    return {"reasoning": reasoning, "digest": fingerprint(reasoning), "n_words": len(reasoning.split())}


def as_done(trace: Trace, **more: object) -> Done:
    """A trace's row of `TRACE_SCHEMA`, with `more` columns or other values."""
    about = {"key": trace.item.trace_key(trace.replicate), "dataset": trace.item.dataset, "uid": trace.item.uid}
    return Done([vars(trace) | about | text_columns(trace.reasoning) | more], trace.n_tokens or 0)
