"""What a source does for `mistaken`: it finishes a trace from the sentence that the editor has made wrong."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Program
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.controls.work import Alteration, AlteredSource, Altering
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.sources.source import Source, base_name, with_traces
from hlv_assets.studies.cross_cot.text.segments import segments
from hlv_assets.studies.cross_cot.traces.work import ALTERED_SCHEMA, as_done, text_columns
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN, write_trace
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Awaited, Done, Unit


class Finishing(ModelWork[CrossCotPlan, Alteration]):
    """A unit is one trace. One whose start the editor did not give is passed on as it is, to be counted."""

    name, role, activity = "endings", "source", "finishing traces"
    schema = ALTERED_SCHEMA
    worker = "{model} for {owner}"
    like = "traces"
    tokens_are_caps = can_skip_the_model = True

    def derived_from(self, base: Source) -> Iterator[Source]:
        altering = self.study.of(Altering)
        for control in altering.controls.values():
            if control.is_start and self._can_go_on(base):
                starts = altering.altered(base, control)
                (work,) = self.works(Partition(source=starts.name))
                yield replace(starts, work=work, base=starts)

    def needed(self, partition: Partition) -> Iterable[Work[Alteration]]:
        if (control := self.study.of(Altering).control_of(partition)) and control.is_start:
            yield self.work(partition, self.study.identity(base_name(partition.owner)))

    def plan(self, work: Work[Alteration]) -> Iterator[Unit[Alteration]]:
        starts, control = self._starts(work), self.study.of(Altering).control_of(work.partition)
        assert control
        for trace in (*starts.traces, *starts.declined):
            item, cap = trace.item, self.study.config.max_new_tokens
            start = trace.digest if trace.n_words else (starts.work.shards.fingerprint, trace.address)
            key = fingerprint(item.trace_key(trace.replicate), start)
            yield Unit(key, Alteration(item, trace.replicate, starts, trace, control), item.label, cap)

    def awaited(self, work: Work[Alteration]) -> Awaited:
        return Awaited(len(self._starts(work).unwritten), self.study.config.max_new_tokens, at_most=True)

    def compute_without_model(self, work: Work[Alteration], units: Sequence[Unit[Alteration]]) -> Iterator[Done]:
        left_out = with_traces(unit for unit in units if not unit.input.trace.n_words)
        return (Done([row | {"key": unit.key}], 0) for (unit,), row in left_out)

    def compute(self, units: Sequence[Unit[Alteration]], model: Model) -> Iterator[Done]:
        def program(unit: Unit[Alteration], row: Row) -> Program[Done]:
            start = row["reasoning"]
            trace = yield from write_trace(model, self.study.config, unit.input.item, unit.input.replicate, start)
            if trace.finish_reason in NOT_WRITTEN:
                return as_done(trace, key=unit.key, changed=False, **text_columns(""))
            return as_done(trace, key=unit.key, changed=True, alteration=segments(start)[-1])

        worded = with_traces(unit for unit in units if unit.input.trace.n_words)
        return model.engine.run(program(unit, row) for (unit,), row in worded)

    def remarks(self) -> Iterable[str]:
        others = [name for name, each in self.study.sources.items() if not each.control and not self._can_go_on(each)]
        for name, control in self.study.of(Altering).controls.items():
            if control.is_start and others:
                yield f"`{name}` leaves out {', '.join(others)}: imports and hosted APIs cannot go on from a cut."

    def _can_go_on(self, base: Source) -> bool:
        return base.kind == "model" and not self.study.settings.models[base.name].hosted

    def _starts(self, work: Work[Alteration]) -> AlteredSource:
        finished = self.study.source_of(work.partition)
        assert isinstance(finished, AlteredSource) and isinstance(finished.base, AlteredSource)
        return finished.base
