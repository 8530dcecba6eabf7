"""The study's tables, as its chapter reads them."""

from collections.abc import Sequence
from functools import cached_property

import duckdb
import pandas as pd

from hlv_assets.report.results import Results, where
from hlv_assets.studies.calibration.rules import RULES, StoppingRule

_ANSWERED = """
    SELECT model, budget_mode, budget, count(DISTINCT question_id) FILTER (valid) AS n_answered
    FROM responses JOIN questions USING (question_id) WHERE NOT is_control GROUP BY ALL
"""


class CalibrationResults(Results):
    def __init__(self, con: duckdb.DuckDBPyConnection, rules: Sequence[StoppingRule] = RULES) -> None:
        super().__init__(con)
        self.rule_labels = {rule.name: rule.label for rule in rules}

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return self.by_budget("calibration")

    def by_budget(self, table: str) -> pd.DataFrame:
        return self.frame(
            f"FROM {table} ORDER BY budget_mode, model, signal <> 'stated', signal, budget_tokens, budget"
        )

    @cached_property
    def drift(self) -> pd.DataFrame:
        return self.frame("FROM drift ORDER BY budget_mode, model, signal <> 'stated', signal")

    @cached_property
    def stopping(self) -> pd.DataFrame:
        return self.frame("FROM stopping ORDER BY budget_mode, model, rule, parameter")

    @cached_property
    def stopping_comparison(self) -> pd.DataFrame:
        """CABStop at the configured delta against each baseline."""
        return self.frame("FROM stopping_comparison WHERE configured ORDER BY budget_mode, model, baseline")

    @cached_property
    def at_largest_budget(self) -> pd.DataFrame:
        """The last point of each curve of stated confidence. `n_answered` of its questions have a valid response."""
        last = where(self.calibration, signal="stated").groupby(["budget_mode", "model"]).tail(1)
        return last.merge(self.frame(_ANSWERED), on=["model", "budget_mode", "budget"])

    @cached_property
    def names(self) -> list[str]:
        """The order that gives each model its look."""
        return self.after_models(self.calibration["model"])
