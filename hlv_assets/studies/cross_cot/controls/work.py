"""The work behind users' controls and all rewrites: a function alters each of a source's traces, which is stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from random import Random
from typing import NamedTuple, NoReturn

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import RequestError
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint, seed_for
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.choices import BUILT_IN_CONTROLS
from hlv_assets.studies.cross_cot.controls.applying import ALTERATION_SCHEMA, as_program, controlled, rewritten
from hlv_assets.studies.cross_cot.controls.built_in import BuiltInSource
from hlv_assets.studies.cross_cot.controls.control import Control
from hlv_assets.studies.cross_cot.controls.listed import listed_controls, own_controls
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.reader_work import TOKENS_PER_PROMPT, TOKENS_PER_WORD
from hlv_assets.studies.cross_cot.sources.source import (
    Source,
    TraceRef,
    base_name,
    studied,
    studied_to_come,
    with_traces,
)
from hlv_assets.studies.cross_cot.traces.source import DerivedSource
from hlv_assets.work.asking import Answer, AnyProgram, run
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.models.identity import NO_MODEL
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Awaited, Done, Unit

TRACES_IN_MEMORY = 256


class Alteration(NamedTuple):
    item: Item
    replicate: int
    source: Source
    trace: TraceRef
    control: Control


class AlteredSource(DerivedSource):
    """Each of its traces is made from one of its base's, and so waits for it."""

    @property
    def unwritten(self) -> list[tuple[Item, int]]:
        return [*super().unwritten, *studied_to_come(self.base)]


class _NewPromptError(BaseException):
    """Ends a rewrite that cannot do without its editor. A user's `except Exception` does not catch it."""


class Altering(ModelWork[CrossCotPlan, Alteration]):
    """A unit is one altered trace. Its key is `<what the function is given>.<the function's version>`.

    After an edit to a function, it is called again with the replies that it has had, and needs its editor only for
    new prompts. Readings go by the text, so only those traces that come out different are read again.
    """

    name, role, activity = "alterations", "editor", "rewriting"
    schema = ALTERATION_SCHEMA
    worker = "{model} for {owner}"
    unused = ("option_token_ids", "sampling")
    can_skip_the_model = True

    @cached_property
    def controls(self) -> dict[str, Control]:
        return listed_controls(self.study)

    def derived_from(self, base: Source) -> Iterator[Source]:
        config = self.study.config
        for name, control in self.controls.items():
            if name in BUILT_IN_CONTROLS:
                yield BuiltInSource(base, control, config.redaction, config.seed)
            elif not control.is_start:
                yield self.altered(base, control)

    def altered(self, base: Source, control: Control) -> AlteredSource:
        name = f"{base.name}:{control.name}"
        return AlteredSource(
            name,
            self.works(Partition(source=name))[0],
            unspaced=self.study.unspaced_counts,
            control=control.name,
            label=control.label,
            base=base,
            rests_on=(control.version, self.study.config.seed),
        )

    def control_of(self, partition: Partition) -> Control | None:
        return self.controls.get(partition.owner.partition(":")[2])

    def needed(self, partition: Partition) -> Iterable[Work[Alteration]]:
        if not (control := self.control_of(partition)) or control.name in BUILT_IN_CONTROLS:
            return
        if control.by:
            yield self.work(partition, self.study.identity(control.by), name=f"editor {control.by}")
        else:
            yield self.work(partition, NO_MODEL, {"revision": None}, name="controls")

    def plan(self, work: Work[Alteration]) -> Iterator[Unit[Alteration]]:
        base, control = self.study.sources[base_name(work.partition.owner)], self.control_of(work.partition)
        assert control
        version = fingerprint(control.version, self.study.config.seed)
        for trace in studied(base.traces):
            item = trace.item
            shown = fingerprint(item.options, item.label_dist, item.label_counts, repr(dict(item.fields)))
            given = fingerprint(work.partition.owner, item.trace_key(trace.replicate), trace.digest)
            alteration = Alteration(item, trace.replicate, base, trace, control)
            yield Unit(f"{given}.{fingerprint(shown, version)}", alteration, item.label, _tokens(trace.n_words))

    def awaited(self, work: Work[Alteration]) -> Awaited:
        slots = studied_to_come(self.study.sources[base_name(work.partition.owner)])
        return Awaited(len(slots), TOKENS_PER_PROMPT + 2 * self.study.config.max_new_tokens, at_most=True)

    def compute_without_model(self, work: Work[Alteration], units: Sequence[Unit[Alteration]]) -> Iterator[Done]:
        if work.has_model:
            for unit, trace, known in self._with_earlier_replies(units, only_known=True):
                with suppress(_NewPromptError, HlvError):  # `compute` reports a function that fails.
                    yield rewritten(unit.key, unit.input.control, unit.input.item, trace, known, _no_editor)
            return
        errors = []
        for (unit,), trace in with_traces(units):
            item, replicate, *_, control = unit.input
            random = Random(seed_for("control", self.study.config.seed, item.dataset, item.uid, replicate))
            try:
                yield controlled(unit.key, control, item, trace, random)
            except HlvError as error:
                errors.append(error)
        _report(errors)

    def compute(self, units: Sequence[Unit[Alteration]], model: Model | HostedModel) -> Iterator[Done]:
        errors: list[HlvError] = []

        def program(unit: Unit[Alteration], trace: Row, known: dict[str, Answer]) -> AnyProgram[Done | None]:
            call = partial(rewritten, unit.key, unit.input.control, unit.input.item, trace, known)
            try:
                return (yield from as_program(model, call))
            except HlvError as error:
                errors.append(error)
                return None

        yield from filter(None, run(model, (program(*each) for each in self._with_earlier_replies(units))))
        _report(errors)

    compute_hosted = compute

    def remarks(self) -> Iterable[str]:
        if self.controls:
            own_controls(self.study)  # It refuses a function that a built-in control of its name would hide.
        return ()

    def _with_earlier_replies(
        self, units: Sequence[Unit[Alteration]], *, only_known: bool = False
    ) -> Iterator[tuple[Unit[Alteration], Row, dict[str, Answer]]]:
        """One partition's units, each with its trace and the editor's replies to earlier versions of the function."""
        if not units:
            return
        (work,) = self.works(Partition(source=f"{units[0].input.source.name}:{units[0].input.control.name}"))
        earlier = defaultdict(list)
        for key in work.shards.shard_of:
            earlier[_given(key)].append(key)
        chosen = [unit for unit in units if _given(unit.key) in earlier or not only_known]
        for some in (chosen[start : start + TRACES_IN_MEMORY] for start in range(0, len(chosen), TRACES_IN_MEMORY)):
            known: dict[str, dict[str, Answer]] = defaultdict(dict)
            keys = (key for unit in some for key in earlier[_given(unit.key)])
            for row in work.shards.rows(keys, self.schema).to_pylist():
                known[_given(row["key"])] |= {reply.pop("prompt"): Answer(**reply) for reply in row["replies"] or ()}
            yield from ((unit, trace, known[_given(unit.key)]) for (unit,), trace in with_traces(some))


def _given(key: str) -> str:
    return key.partition(".")[0]


def _tokens(n_words: int) -> float:
    """As if the editor read the trace, and wrote as much."""
    return TOKENS_PER_PROMPT + 2 * TOKENS_PER_WORD * n_words


def _no_editor(prompt: str) -> NoReturn:
    raise _NewPromptError


def _report(errors: Sequence[HlvError]) -> None:
    """Raise the first of a function's failures, once all other traces are done."""
    if errors:
        raise RequestError(f"{str(errors[0]).rstrip('.')}.")
