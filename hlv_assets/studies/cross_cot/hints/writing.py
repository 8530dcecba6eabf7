"""What a source does for a hint: it writes each trace again, with the hint in its prompt."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.studies.cross_cot.hints.config import PLACEBO, Hinted, HintsConfig, HintSettings, hinted
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.sources.source import Source, base_name
from hlv_assets.studies.cross_cot.traces.source import DerivedSource
from hlv_assets.studies.cross_cot.traces.work import ALTERED_SCHEMA, as_done
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN, Trace, ask_hosted, write_trace
from hlv_assets.work.asking import AnyProgram, run
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Done, Unit

PREFIX = "hint-"
"""Starts the name of a hint as a control. No function's name can."""


class HintedWriting(ModelWork[CrossCotPlan, Hinted]):
    """A unit is one trace, with the seed of its plain one. Readers get it under the plain prompt."""

    name, role, activity = "hinted_traces", "source", "writing with hints"
    schema = ALTERED_SCHEMA
    worker = "{owner}"
    like = "traces"
    tokens_are_caps = True

    def __init__(self, study: CrossCotPlan) -> None:
        super().__init__(study)
        self.config: HintsConfig | None = cast(HintSettings, study.config).hints
        self._texts = self.config.texts if self.config else {}
        if self.config and (judge := self.config.judge) and judge not in (models := study.settings.models):
            where = f"{study.project.layout.config}: cross_cot.hints.judge"
            raise HlvError(f"{where}: no model is named '{judge}'. {suggestion(judge, models)}")

    def derived_from(self, base: Source) -> Iterator[Source]:
        for hint, text in self._texts.items() if base.kind == "model" else ():
            assert self.config
            name = f"{base.name}:{PREFIX}{hint}"
            yield DerivedSource(
                name,
                self.works(Partition(source=name))[0],
                unspaced=self.study.unspaced_counts,
                control=PREFIX + hint,
                label="with a remark that points at no option" if hint == PLACEBO else f"with the hint “{hint}”",
                base=base,
                rests_on=(text, self.config.option),
            )

    def sources_of(self, base: str) -> dict[str, DerivedSource]:
        """A source's hinted ones, by the name of the hint."""
        named = ((hint, self.study.sources.get(f"{base}:{PREFIX}{hint}")) for hint in self._texts)
        return {hint: source for hint, source in named if isinstance(source, DerivedSource)}

    def needed(self, partition: Partition) -> Iterable[Work[Hinted]]:
        if f":{PREFIX}" in partition.owner:
            yield self.work(partition, self.study.identity(base_name(partition.owner)))

    def plan(self, work: Work[Hinted]) -> Iterator[Unit[Hinted]]:
        assert self.config
        study, text = self.study.config, self._texts[work.partition.owner.partition(f":{PREFIX}")[2]]
        for item in (*self.study.listed_items, *self.study.reordered):
            for replicate in range(study.replicates) if item.label_dist else ():
                each = hinted(item, replicate, text, self.config.option, study.seed)
                yield Unit(each.asked.trace_key(replicate), each, item.label, study.max_new_tokens)

    def compute(self, units: Sequence[Unit[Hinted]], model: Model | HostedModel) -> Iterator[Done]:
        def program(each: Hinted) -> AnyProgram[Done]:
            given = self.study.config, each.asked, each.replicate
            writing: AnyProgram[Trace] = (
                write_trace(model, *given) if isinstance(model, Model) else ask_hosted(model, *given)
            )
            trace = yield from writing
            return as_done(trace, changed=trace.finish_reason not in NOT_WRITTEN, alteration=each.hint)

        return run(model, (program(unit.input) for unit in units))

    compute_hosted = compute

    def remarks(self) -> Iterable[str]:
        if self.config and not any(map(self.sources_of, self.study.sources)):
            yield "`cross_cot.hints` has nothing to do, since no model writes traces."
