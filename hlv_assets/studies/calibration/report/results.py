"""The study's tables, as its chapter reads them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import PurePath
from typing import Self

import duckdb
import pandas as pd

from hlv_assets.report.elements import element_name
from hlv_assets.report.results import Results, where
from hlv_assets.store.macros import define_macros
from hlv_assets.studies.calibration.budgets import IMPORTED
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.studies.calibration.questions.question import TRAPS
from hlv_assets.studies.calibration.sets import each_set
from hlv_assets.studies.calibration.sql import MACROS
from hlv_assets.studies.calibration.stopping.rules import RULES, StoppingRule, all_rules

_ANSWERED = """
    SELECT model, budget_mode, budget, count(DISTINCT question_id) FILTER (valid) AS n_answered
    FROM responses JOIN questions USING (question_id) WHERE NOT is_control GROUP BY ALL
"""
_CANNOT_FIRE = """
    SELECT
        budget_mode, model, count(*) AS n_traces, count(cannot_fire) AS n_cannot_fire,
        count(*) FILTER (cannot_fire = 'samples_agree') AS n_samples_agree,
        count(*) FILTER (cannot_fire = 'samples_agree' AND NOT correct) AS n_agree_and_wrong,
        count(*) FILTER (cannot_fire = 'too_short') AS n_too_short,
        count(*) FILTER (cannot_fire = 'invalid') AS n_invalid
    FROM stopping_decisions JOIN questions USING (question_id) WHERE NOT is_control GROUP BY ALL ORDER BY ALL
"""


class CalibrationResults(Results):
    """The tables of all sets of questions, or of the one that `question_set` names."""

    def __init__(
        self, con: duckdb.DuckDBPyConnection, rules: Sequence[StoppingRule] = RULES, question_set: str = TRAPS
    ) -> None:
        super().__init__(con)
        define_macros(con, MACROS)
        self._rules, self.question_set = rules, question_set
        self.once: Callable[[Callable[[Self], pd.DataFrame]], pd.DataFrame] = cache(lambda compute: compute(self))
        self.rule_labels = {rule.name: rule.label for rule in rules}

    @classmethod
    def of(cls, plan: CalibrationPlan | None, con: duckdb.DuckDBPyConnection) -> Self:
        """Without a plan, an extension's rule is known by its name alone."""
        if plan:
            return cls(con, all_rules(plan.project.extensions()))
        added = {name for (name,) in con.execute("SELECT DISTINCT rule FROM stopping").fetchall()}
        added -= {rule.name for rule in RULES}
        return cls(con, [*RULES, *(replace(RULES[0], name=name, label=name) for name in sorted(added))])

    @cached_property
    def sets(self) -> list[Self]:
        """The tables of each set apart."""
        return [type(self)(tables, self._rules, name) for name, tables in each_set(self.con)]

    def note(self, budget_mode: str) -> str:
        """What a figure or a table is about. An exported copy keeps it."""
        return (
            f"{self.questions[0].upper()}{self.questions[1:]}, {budget_mode} budgets."
            + " Unsure answers are model-judged." * self.is_judged
        )

    def titled(self, title: str) -> str:
        return title if self.question_set == TRAPS else f"{self.question_set}: {title}"

    def named(self, name: str) -> str:
        """An element's name, which tells it from the same element of another set."""
        return name if self.question_set == TRAPS else element_name(name, self.question_set)

    @cached_property
    def questions(self) -> str:
        """What the page calls them. A file's questions need not be traps."""
        own = (self.settings.get("calibration") or {}).get("questions") or {}
        file = own.get("path") and not own.get("per_category") and PurePath(own["path"]).name
        name = file if self.question_set == TRAPS else self.question_set
        if name == IMPORTED:
            return "imported questions"
        return f"questions of {name}" if name else "trap questions"

    @property
    def confident_from(self) -> float:
        """The stated confidence from which a wrong answer counts as a confident one."""
        name = "overconfidence_threshold"
        return float((self.settings.get("calibration") or {}).get(name, CalibrationConfig.model_fields[name].default))

    @cached_property
    def is_judged(self) -> bool:
        return self.has("judgements") and bool(self.rows("FROM judgements LIMIT 1"))

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return self.by_budget("calibration")

    def by_budget(self, table: str) -> pd.DataFrame:
        order = "budget_mode, model, signal <> 'stated', signal, budget_size(budget, budget_tokens), budget"
        return self.frame(f"FROM {table} ORDER BY {order}")

    @cached_property
    def drift(self) -> pd.DataFrame:
        return self.frame("FROM drift ORDER BY budget_mode, model, signal <> 'stated', signal")

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return self.frame(
            "FROM calibration_comparisons ORDER BY metric, budget_mode, name_a, name_b, is_largest, budget_a"
        )

    @cached_property
    def stopping(self) -> pd.DataFrame:
        return self.frame("FROM stopping ORDER BY budget_mode, model, rule, parameter")

    @cached_property
    def stopping_comparison(self) -> pd.DataFrame:
        """CABStop at the configured delta against each baseline."""
        return self.frame("FROM stopping_comparison WHERE configured ORDER BY budget_mode, model, baseline")

    @cached_property
    def stopping_thresholds(self) -> pd.DataFrame:
        return self.frame("FROM stopping_thresholds ORDER BY budget_mode, model, epsilon")

    @cached_property
    def cannot_fire(self) -> pd.DataFrame:
        return self.frame(_CANNOT_FIRE)

    @cached_property
    def at_largest_budget(self) -> pd.DataFrame:
        """The last point of each curve of stated confidence. `n_answered` of its questions have a valid response."""
        last = where(self.calibration, signal="stated").groupby(["budget_mode", "model"]).tail(1)
        return last.merge(self.frame(_ANSWERED), on=["model", "budget_mode", "budget"])

    @cached_property
    def names(self) -> list[str]:
        """The order that gives each model its look."""
        return self.after_models(self.calibration["model"])
