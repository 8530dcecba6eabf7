"""What a model does in this study: it reasons and is probed on the way, reads signals there, or judges answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import shorten

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import Program
from hlv_assets.planning.work import Work, tokens_per_unit
from hlv_assets.store.rows import Row
from hlv_assets.studies.base import Cost, Done, ModelWork, Partition
from hlv_assets.studies.calibration.collect import PROBE_SCHEMA, Unit, collect, max_tokens, spent_tokens
from hlv_assets.studies.calibration.judge import VERDICT_SCHEMA, judge
from hlv_assets.studies.calibration.measure import MEASURE_SCHEMA, measure
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.studies.calibration.reasoning import user_turn

TOKENS_PER_VERDICT = 130
"""Its prompt included, until some have been counted."""

TOKENS_PER_READING = 50
"""Roughly what follows the reasoning when a signal is read."""


class Answering(ModelWork[CalibrationPlan]):
    """A unit is one trace with its probes: see `collect.Unit`."""

    role = "calibration"
    kind = "probes"
    schema = PROBE_SCHEMA

    def units(self, plan: CalibrationPlan, partition: Partition) -> list[Work]:
        return plan.work(partition.owner)

    def compute(
        self, plan: CalibrationPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        units = plan.units[work.shards.settings["budget_mode"]]
        for rows in collect(model, plan.config, (units[key] for key in work.keys if key in units)):
            yield Done(rows, spent_tokens(rows))

    def name(self, plan: CalibrationPlan, partitions: Sequence[Partition], work: Work, key: str) -> str:
        unit = plan.units[work.shards.settings["budget_mode"]][key]
        budget = "" if unit.cap is None else f", {unit.cap} tokens"
        return f"the question '{shorten(unit.question, 80)}' (seed {unit.seed}{budget})"

    def cost(self, plan: CalibrationPlan, partitions: Sequence[Partition], missing: int) -> Cost:
        works = self.units(plan, partitions[0])
        if (mean := tokens_per_unit(works)) is not None:
            return Cost(round(missing * mean), False)
        every = (unit for work in works for unit in plan.units[work.shards.settings["budget_mode"]].values())
        return Cost(sum(max_tokens(plan.config, unit) for unit in every), True)


class Measuring(ModelWork[CalibrationPlan]):
    """A unit is one signal at all the probes of one trace."""

    role = "calibration"
    kind = "signals"
    schema = MEASURE_SCHEMA

    def units(self, plan: CalibrationPlan, partition: Partition) -> list[Work]:
        return plan.measuring(partition.owner)

    def compute(
        self, plan: CalibrationPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        assert isinstance(model, Model)
        alias, mode, signal = partitions[0].owner, work.shards.settings["budget_mode"], work.shards.settings["signal"]
        key_of, probes = {plan.probed(alias, mode)[key]: key for key in work.keys}, defaultdict(list)
        for row in plan.probing(alias, mode).shards.rows(key_of, PROBE_SCHEMA).to_pylist():
            probes[row["key"]].append(row)

        def program(unit: Unit, rows: list[Row]) -> Program[Done]:
            user, last = user_turn(plan.config, unit.question, unit.instruction), rows[-1]
            texts = [(last["trace"][: row["end_offset"]], row["answer"]) for row in rows]
            found = yield from measure(model.chat, plan.config.prompts, signal, user, texts)
            names = ({"key": key_of[unit.key], "checkpoint": row["checkpoint"]} for row in rows)
            tokens = last["trace_tokens"] + TOKENS_PER_READING * len(rows)
            return Done([own | columns for own, columns in zip(names, found, strict=True)], tokens)

        return model.engine.run(program(plan.units[mode][key], rows) for key, rows in probes.items())

    def name(self, plan: CalibrationPlan, partitions: Sequence[Partition], work: Work, key: str) -> str:
        unit_key = plan.probed(partitions[0].owner, work.shards.settings["budget_mode"])[key]
        return f"{work.shards.settings['signal']} of {Answering().name(plan, partitions, work, unit_key)}"

    def worker(self, alias: str, owner: str) -> str:
        return f"{owner}, reading signals"

    def cost(self, plan: CalibrationPlan, partitions: Sequence[Partition], missing: int) -> Cost:
        mean, checkpoints = tokens_per_unit(self.units(plan, partitions[0])), plan.config.checkpoints
        return Cost(round(missing * (mean or checkpoints[-1] + TOKENS_PER_READING * len(checkpoints))), not mean)


class Judging(ModelWork[CalibrationPlan]):
    """A unit is the judge's reply on one answer: see `judge.Case`."""

    role = "judge"
    kind = "verdicts"
    schema = VERDICT_SCHEMA
    unit = "verdicts"

    def units(self, plan: CalibrationPlan, partition: Partition) -> list[Work]:
        return plan.judging(partition.owner)

    def compute(
        self, plan: CalibrationPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        assert plan.config.judge
        cases = plan.cases(partitions[0].owner)
        return judge(model, plan.config.judge, (cases[key] for key in work.keys))

    def name(self, plan: CalibrationPlan, partitions: Sequence[Partition], work: Work, key: str) -> str:
        case = plan.cases(partitions[0].owner)[key]
        return f"the answer '{shorten(case.answer, 40)}' to '{shorten(case.question, 80)}'"

    def worker(self, alias: str, owner: str) -> str:
        return f"{alias} as judge of {owner}"

    def cost(self, plan: CalibrationPlan, partitions: Sequence[Partition], missing: int) -> Cost:
        mean = tokens_per_unit(self.units(plan, partitions[0])) or TOKENS_PER_VERDICT
        return Cost(round(missing * mean), False)
