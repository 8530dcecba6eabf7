"""What the calibration study needs under the current settings: its questions, and each model's traces."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import astuple
from functools import cache, cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.hashing import fingerprint
from hlv_assets.planning.work import Work, running_digests
from hlv_assets.store.rows import Row
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.base import Assumptions, Partition, Stage, StudyPlan
from hlv_assets.studies.calibration.collect import Unit, unit_settings, units
from hlv_assets.studies.calibration.config import BudgetMode, CalibrationSettings
from hlv_assets.studies.calibration.grading import is_open
from hlv_assets.studies.calibration.judge import VERDICT_SCHEMA, Case, Verdicts
from hlv_assets.studies.calibration.measure import MEASURE_SCHEMA
from hlv_assets.studies.calibration.probe import PROBE_SCHEMA
from hlv_assets.studies.calibration.questions import Question, load_questions, question_table
from hlv_assets.studies.calibration.questions.question import CONTROL_CATEGORY
from hlv_assets.studies.calibration.rules import StoppingRule, all_rules
from hlv_assets.studies.calibration.sensitivity import what_is_detectable
from hlv_assets.studies.calibration.signals import written_answer

if TYPE_CHECKING:
    from hlv_assets.planning.project import Project

ANSWER = Stage(
    "answer_questions",
    "Has a model answer the questions at every budget, and measures its calibration.",
    models="hlv_calibration_models",
)

_ANSWERS = pa.schema(map(PROBE_SCHEMA.field, ("key", "answer", "answer_finish")))
_WRITTEN = pa.schema(map(PROBE_SCHEMA.field, ("key", "end_offset", "answer", "confidence_text", "samples")))


class CalibrationPlan(StudyPlan):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        assert isinstance(project.config, CalibrationSettings) and project.config.calibration
        self.settings, self.config = project.config, project.config.calibration
        self.bootstrap = project.config.bootstrap
        self.work = cache(self._work)
        self.cases = cache(self._cases)
        self.judging = cache(self._judging)
        self.measuring, self.probed = cache(self._measuring), cache(self._probed)

    @cached_property
    def questions(self) -> list[Question]:
        layout = self.project.layout
        return [each for name, config in self.config.sets.items() for each in load_questions(config, layout, name)]

    @cached_property
    def units(self) -> dict[BudgetMode, dict[str, Unit]]:
        modes = self.config.budget_modes
        return {mode: {unit.key: unit for unit in units(self.config, self.questions, mode)} for mode in modes}

    @cached_property
    def rules(self) -> tuple[StoppingRule, ...]:
        return all_rules(self.project.extensions())

    def partitions(self, stage: Stage) -> list[Partition]:
        return [Partition(alias) for alias in self.settings.calibration_models]

    def assumptions(self, partition: Partition) -> Assumptions:
        """Each seed and each budget mode is an assumption of its own, so that adding one leaves the others' rows."""
        found: Assumptions = {"questions": self.question_digest()}
        if alias := partition.model:
            found |= {f"seed {seed}": True for seed in self.config.seeds}
            for work in self.work(alias):
                found[f"{alias} with {work.shards.settings['budget_mode']} budgets"] = dict(work.shards.settings)
        return found

    def earlier_assumptions(self) -> Iterable[tuple[str, Any]]:
        """Those of any shorter list of the questions."""
        return (("questions", digest) for digest in self._running_digests)

    def question_digest(self) -> str:
        return self._running_digests[-1]

    def later_settings(self, partition: Partition) -> Assumptions:
        """Those of the judge, and of the signals that are read after the probes."""
        found = {f"the judge {work.model.alias}": dict(work.shards.settings) for work in self.judging(partition.owner)}
        for settings in (work.shards.settings for work in self.measuring(partition.owner)):
            found[f"{settings['signal']} with {settings['budget_mode']} budgets"] = dict(settings)
        return found

    def probes(self, alias: str) -> dict[str, list[Row]]:
        """A model's stored probes by `Unit.key`, with the signals that it has read after them."""
        measured: dict[tuple[str, int], Row] = defaultdict(dict)
        for work in self.measuring(alias):
            unit_of = self.probed(alias, work.shards.settings["budget_mode"])
            for row in work.shards.rows(work.keys, MEASURE_SCHEMA).to_pylist():
                unit, checkpoint = unit_of[row.pop("key")], row.pop("checkpoint")
                measured[unit, checkpoint] |= {name: value for name, value in row.items() if value is not None}
        probes = defaultdict(list)
        for work in self.work(alias):
            for row in work.shards.rows(work.keys, PROBE_SCHEMA).to_pylist():
                probes[row["key"]].append(row | measured[row["key"], row["checkpoint"]])
        return dict(probes)

    def probing(self, alias: str, mode: BudgetMode) -> Work:
        return self.work(alias)[self.settings.budget_modes(alias).index(mode)]

    def verdicts(self, alias: str) -> Verdicts | None:
        """What the judge has replied so far on a model's answers."""
        for work in self.judging(alias):
            rows = work.shards.rows(work.keys, VERDICT_SCHEMA).to_pydict()
            return Verdicts(work.model.alias, dict(zip(rows["key"], rows["reply"], strict=True)))
        return None

    def added_rules(self, partition: Partition) -> Assumptions:
        """A digest of the code of each stopping rule that an extension adds."""
        added = {each.value.name: each.digest for each in self.project.extensions().find(StoppingRule)}
        return {"stopping rules of extensions": {rule.name: added.get(rule.name) for rule in self.rules}}

    def add_views(self, con: DuckDBPyConnection) -> None:
        """`questions` are the current ones, whether or not that asset has been materialized."""
        con.execute("DROP VIEW IF EXISTS questions")
        con.register("questions", question_table(self.questions))

    def add_check_views(self, con: DuckDBPyConnection) -> None:
        """`planned_responses` says how many responses each model should have in each budget mode."""
        count = len(self.questions) * len(self.config.seeds) * len(self.config.budgets)
        rows = [
            {"model": alias, "budget_mode": mode, "planned": count}
            for alias in self.settings.calibration_models
            for mode in self.settings.budget_modes(alias)
        ]
        schema = pa.schema({"model": pa.string(), "budget_mode": pa.string(), "planned": pa.int64()})
        con.register("planned_responses", pa.Table.from_pylist(rows, schema))

    def remarks(self) -> list[str]:
        hosted = (alias for alias, model in self.settings.models.items() if model.hosted)
        without = "CABStop or `calibration.signals`" if self.config.signals else "CABStop"
        return [
            f"{alias} is a hosted chat API: it answers in `prompted` mode only, without {without}." for alias in hosted
        ]

    def sensitivity(self) -> list[str]:
        sizes = Counter(each.question_set for each in self.questions if each.category != CONTROL_CATEGORY)
        n_curves = sum(len(self.settings.budget_modes(alias)) for alias in self.settings.calibration_models)
        bins = self.config.ece_bins
        return list(
            dict.fromkeys(line for name, n in sizes.items() for line in what_is_detectable(n, n_curves, bins, name))
        )

    @cached_property
    def _running_digests(self) -> list[str]:
        return running_digests(map(astuple, self.questions))

    @cached_property
    def _open_units(self) -> dict[str, list[Question]]:
        """The questions that the judge grades, by the keys of their units."""
        asked = defaultdict(list)
        for question in (each for each in self.questions if is_open(each.expected_answer)):
            asked[question.question].append(question)
        every = (pair for units in self.units.values() for pair in units.items())
        return {key: asked[unit.question] for key, unit in every if unit.question in asked}

    def _cases(self, alias: str) -> dict[str, Case]:
        """The distinct open answers that a model has given so far, by their keys."""
        found: set[Case] = set()
        for work in self.work(alias):
            keys = [key for key in work.keys if key in self._open_units]
            for row in work.shards.rows(keys, _ANSWERS).to_pylist():
                if answer := written_answer(row["answer"], row["answer_finish"], self.config.prompts).strip():
                    found.update(Case.of(question, answer) for question in self._open_units[row["key"]])
        return {case.key: case for case in sorted(found)}

    def _judging(self, alias: str) -> list[Work]:
        """The judge's verdicts on a model's open answers. All models share the verdict on one answer."""
        if not self.config.judge or not self._open_units:
            return []
        judge = self.identity(self.config.judge.model)
        unused = {"model"} if judge.config.hosted else {"model", "max_new_tokens"}
        settings = judge.settings({"option_token_ids", "sampling"}) | self.config.judge.model_dump(exclude=unused)
        unanswered = sum(key in self._open_units for work in self.work(alias) for key in work.missing)
        shards = ShardSet(self.project.layout.shards, "verdicts", settings)
        return [Work(judge, shards, list(self.cases(alias)), unanswered)]

    def _probed(self, alias: str, mode: BudgetMode) -> dict[str, str]:
        """The keys of the stored units, each under a digest of what was written in it."""
        work, written = self.probing(alias, mode), defaultdict(list)
        for row in work.shards.rows(work.keys, _WRITTEN).to_pylist():
            written[row["key"]].append(row)
        return {fingerprint(written[key]): key for key in work.keys if key in written}

    def _measuring(self, alias: str) -> list[Work]:
        """A set for each signal and budget mode, so that asking for one more reads no other again."""
        works, prompts = [], self.config.prompts
        signals = () if self.settings.models[alias].hosted else self.config.signals
        for signal, mode in product(signals, self.settings.budget_modes(alias)):
            probing = self.probing(alias, mode)
            asked = prompts.model_dump(include={"p_true_request", "p_true_cue"}) if signal == "p_true" else {}
            shards = ShardSet(
                self.project.layout.shards, "signals", {**probing.shards.settings, "signal": signal, **asked}
            )
            works.append(Work(probing.model, shards, list(self.probed(alias, mode)), len(probing.missing)))
        return works

    def _work(self, alias: str) -> list[Work]:
        """A model's traces, for each budget mode that it can serve."""
        model, works = self.identity(alias), []
        for mode in self.settings.budget_modes(alias):
            settings = model.settings({"option_token_ids"}) | unit_settings(self.config, mode) | {"budget_mode": mode}
            works.append(Work(model, ShardSet(self.project.layout.shards, "probes", settings), list(self.units[mode])))
        return works
