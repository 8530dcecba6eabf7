"""What the calibration study needs under the current settings: its questions and its models."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple
from functools import cached_property
from typing import Any, cast

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.errors import HlvError
from hlv_assets.hashing import running_digests
from hlv_assets.store.imports import ImportFile
from hlv_assets.studies.calibration.config import CalibrationConfig, CalibrationSettings
from hlv_assets.studies.calibration.imports.store import SUFFIX, ImportedResponses
from hlv_assets.studies.calibration.questions.load import asked_questions
from hlv_assets.studies.calibration.questions.question import CONTROL_CATEGORY, Question, question_table
from hlv_assets.studies.calibration.sensitivity import what_is_detectable
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.study_plan import Assumptions, StudyPlan

ANSWER = Stage(
    "answer_questions",
    "Has a model answer the questions at every budget, and measures its calibration.",
    models="hlv_calibration_models",
)


class CalibrationPlan(StudyPlan):
    config: CalibrationConfig

    @property
    def settings(self) -> CalibrationSettings:
        """All of the project's settings."""
        return cast(CalibrationSettings, self.project.config)

    @cached_property
    def questions(self) -> list[Question]:
        """What the models are asked. A project of imports alone does without the default traps."""
        layout, is_chosen = self.project.layout, self.config.model_fields_set & {"questions", "question_sets"}
        if not (self.settings.calibration_models or is_chosen) and ImportFile.all(layout, SUFFIX):
            return []
        return asked_questions(self.config, layout)

    @cached_property
    def imported(self) -> ImportedResponses:
        layout = self.project.layout
        found = ImportedResponses(layout, self.questions if ImportFile.all(layout, SUFFIX) else ())
        if taken := found.slots.keys() & self.settings.models.keys():
            raise HlvError(
                f"{layout.config}: models.{min(taken)}: imported data already has this name. Choose another."
            )
        return found

    def partitions(self, stage: Stage) -> list[Partition]:
        return [Partition(name) for name in (*self.settings.calibration_models, *self.imported.slots)]

    def assumptions(self, partition: Partition) -> Assumptions:
        """Each seed is an assumption of its own, so that adding one leaves the others' rows."""
        found: Assumptions = {"questions": self.question_digest()}
        if partition.model in self.imported.slots:
            found[f"imported responses of {partition.model}"] = self.imported.origins(partition.owner)
        elif partition.model:
            found |= {f"seed {seed}": True for seed in self.config.seeds}
        return found

    def earlier_assumptions(self) -> Iterable[tuple[str, Any]]:
        """The assumptions of any shorter list of the questions."""
        return (("questions", digest) for digest in self._running_digests)

    def imported_files(self, partition: Partition) -> Assumptions:
        """Each import is an assumption of its own, so that one more leaves all rows standing."""
        return {f"import {file.checksum[:8]}": True for file in self.imported.files}

    def question_digest(self) -> str:
        return self._running_digests[-1]

    def add_views(self, con: DuckDBPyConnection) -> None:
        """`questions` are the current ones, whether or not that asset has been materialized."""
        con.execute("DROP VIEW IF EXISTS questions")
        con.register("questions", question_table(self.questions, self.imported.questions.added))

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
