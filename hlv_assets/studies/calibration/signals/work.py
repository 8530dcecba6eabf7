"""What a model does for `calibration.signals`: it reads them after each stored probe."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import pyarrow as pa

from hlv_assets.config.affects import affecting
from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Program
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.studies.calibration.probes.collect import Attempt
from hlv_assets.studies.calibration.probes.probe import PROBE_SCHEMA
from hlv_assets.studies.calibration.probes.reasoning import user_turn
from hlv_assets.studies.calibration.probes.responses import Revision
from hlv_assets.studies.calibration.probes.work import Answering
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.calibration.signals.measure import measure
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Awaited, Done, Unit

TOKENS_PER_READING = 50
"""Roughly what follows the reasoning when a signal is read."""

MEASURE_SCHEMA = pa.schema(
    {"key": pa.string(), "checkpoint": pa.int32(), **dict.fromkeys(("entropy", "p_true", "p_true_mass"), pa.float64())}
)
"""A unit has one of the two signals."""

_WRITTEN = pa.schema(map(PROBE_SCHEMA.field, ("key", "end_offset", "answer", "confidence_text", "samples")))


class Probed(NamedTuple):
    """A signal, and the stored trace of `probes` that it is read on."""

    signal: str
    probes: Work[Attempt]
    key: str


class Measuring(ModelWork[CalibrationPlan, Probed]):
    """A unit is one signal at all the probes of one trace. Its key is a digest of what was written there."""

    name, role, activity = "signals", "calibration", "reading signals"
    schema = MEASURE_SCHEMA
    worker = "{model}, reading signals"
    tokens_are_caps = True

    def __init__(self, study: CalibrationPlan) -> None:
        super().__init__(study)
        self._written = cache(_written)

    def needed(self, partition: Partition) -> Iterator[Work[Probed]]:
        """Each signal and budget mode has shards of its own, so that asking for one more reads no other again."""
        config, model = self.study.config, self.study.settings.models.get(partition.owner)
        for signal in config.signals if model and not model.hosted else ():
            for probes in self.study.of(Answering).works(partition):
                settings = {**probes.shards.settings, "signal": signal, **affecting(config.prompts, signal)}
                name = f"{signal} with {settings['budget_mode']} budgets"
                yield self.work(partition, probes.model, settings, name=name)

    def plan(self, work: Work[Probed]) -> Iterator[Unit[Probed]]:
        probes, signal, tokens = self._probes(work), work.shards.settings["signal"], self._tokens
        for key, digest in self._written(probes).items():
            yield Unit(digest, Probed(signal, probes, key), f"{signal} of {probes.units[key].label}", tokens)

    def awaited(self, work: Work[Probed]) -> Awaited:
        return Awaited(len(self._probes(work).missing), self._tokens)

    def compute(self, units: Sequence[Unit[Probed]], model: Model) -> Iterator[Done]:
        config, stored = self.study.config, defaultdict(list)
        for probes in dict.fromkeys(unit.input.probes for unit in units):
            keys = [unit.input.key for unit in units if unit.input.probes is probes]
            for row in probes.shards.rows(keys, PROBE_SCHEMA).to_pylist():
                stored[row["key"]].append(row)

        def program(unit: Unit[Probed]) -> Program[Done]:
            signal, probes, key = unit.input
            attempt, rows = probes.units[key].input, stored[key]
            texts = [(rows[-1]["trace"][: row["end_offset"]], row["answer"]) for row in rows]
            user = user_turn(config, attempt.question, attempt.instruction)
            found = yield from measure(model.chat, config.prompts, signal, user, texts)
            names = ({"key": unit.key, "checkpoint": row["checkpoint"]} for row in rows)
            tokens = rows[-1]["trace_tokens"] + TOKENS_PER_READING * len(rows)
            return Done([own | columns for own, columns in zip(names, found, strict=True)], tokens)

        return model.engine.run(map(program, units))

    def revision(self, partition: Partition) -> Revision:
        measured: dict[tuple[str, int], Row] = defaultdict(dict)
        for work in self.works(partition):
            for row in work.rows().to_pylist():
                place = work.units[row.pop("key")].input.key, row.pop("checkpoint")
                measured[place] |= {name: value for name, value in row.items() if value is not None}
        return partial(add_signals, measured) if measured else lambda *_: ()

    @property
    def _tokens(self) -> int:
        checkpoints = self.study.config.checkpoints
        return checkpoints[-1] + TOKENS_PER_READING * len(checkpoints)

    def _probes(self, work: Work[Probed]) -> Work[Attempt]:
        mode, probing = work.shards.settings["budget_mode"], self.study.of(Answering).works(work.partition)
        return next(each for each in probing if each.shards.settings["budget_mode"] == mode)


def add_signals(measured: Mapping[tuple[str, int], Row], question: Question, probes: list[Row]) -> Iterable[Any]:
    """`measured` goes by a probe's key and checkpoint. Without a usable answer, only the entropy means anything."""
    for probe in probes:
        found = measured.get((probe["key"], probe["checkpoint"]), {})
        probe |= found if probe["reading"] else {"entropy": found.get("entropy")}
    return ()


def _written(probes: Work[Attempt]) -> dict[str, str]:
    """A digest of what was written in each stored trace, by its key."""
    rows = defaultdict(list)
    for row in probes.shards.rows(probes.units, _WRITTEN).to_pylist():
        rows[row["key"]].append(row)
    return {key: fingerprint(rows[key]) for key in probes.units if key in rows}
