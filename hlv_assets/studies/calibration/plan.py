"""What the calibration study needs under the current settings: its questions, and each model's traces."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.planning.work import Work, running_digests
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.base import Assumptions, Partition, Stage, StudyPlan
from hlv_assets.studies.calibration.collect import Unit, unit_settings, units
from hlv_assets.studies.calibration.config import BudgetMode, CalibrationSettings
from hlv_assets.studies.calibration.questions import Question, load_questions, question_table
from hlv_assets.studies.calibration.questions.question import CONTROL_CATEGORY
from hlv_assets.studies.calibration.rules import StoppingRule, all_rules
from hlv_assets.studies.calibration.sensitivity import what_is_detectable

if TYPE_CHECKING:
    from hlv_assets.planning.project import Project

ANSWER = Stage(
    "answer_questions",
    "Has a model answer the questions at every budget, and measures its calibration.",
    models="hlv_calibration_models",
)


class CalibrationPlan(StudyPlan):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        assert isinstance(project.config, CalibrationSettings) and project.config.calibration
        self.settings, self.config = project.config, project.config.calibration
        self.bootstrap = project.config.bootstrap
        self.work = cache(self._work)

    @cached_property
    def questions(self) -> list[Question]:
        return load_questions(self.config.questions, self.project.layout.root)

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
        return [
            f"{alias} is a hosted chat API: it answers in `prompted` mode only, without CABStop." for alias in hosted
        ]

    def sensitivity(self) -> list[str]:
        n_traps = sum(question.category != CONTROL_CATEGORY for question in self.questions)
        n_curves = sum(len(self.settings.budget_modes(alias)) for alias in self.settings.calibration_models)
        return what_is_detectable(n_traps, n_curves, self.config.ece_bins)

    @cached_property
    def _running_digests(self) -> list[str]:
        return running_digests(map(astuple, self.questions))

    def _work(self, alias: str) -> list[Work]:
        """A model's traces, for each budget mode that it can serve."""
        model, works = self.identity(alias), []
        for mode in self.settings.budget_modes(alias):
            settings = model.settings({"option_token_ids"}) | unit_settings(self.config, mode) | {"budget_mode": mode}
            works.append(Work(model, ShardSet(self.project.layout.shards, "probes", settings), list(self.units[mode])))
        return works
