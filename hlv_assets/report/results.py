"""What the report reads from the tables. Tables with a row per item are only counted or sampled, in SQL."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb
import pandas as pd

from hlv_assets.config.datasets import CHAOSNLI
from hlv_assets.cross_cot.analysis.cells import PROBABILITY_MODES
from hlv_assets.errors import HlvError, suggestion

CHAOSNLI_CREDIT = "Labels: ChaosNLI (Nie, Zhou and Bansal 2020), CC BY-NC 4.0, non-commercial use only."
MODEL_LABELLED = "These items are model-labelled."
ONE_HOT = "With two options, linear probabilities are one-hot, so distances only reflect the top option."


@dataclass(frozen=True)
class Dataset:
    name: str
    model_labelled: bool
    one_hot: bool
    chaosnli: bool

    @property
    def title(self) -> str:
        return f"{self.name} (model-labelled)" if self.model_labelled else self.name

    @property
    def labels(self) -> str:
        return "model-labelled" if self.model_labelled else "human"

    @property
    def ceiling(self) -> str:
        return "split-half ceiling" if self.model_labelled else "human ceiling"

    def note(self, mode: str) -> str:
        """What must stay with a figure or table wherever it is copied to."""
        notes = {
            f"Dataset {self.name}, {mode} probabilities.": True,
            MODEL_LABELLED: self.model_labelled,
            ONE_HOT: self.one_hot and mode == "linear",
            CHAOSNLI_CREDIT: self.chaosnli,
        }
        return " ".join(note for note, applies in notes.items() if applies)


class Results:
    """The tables on one connection, in one probability mode."""

    def __init__(self, con: duckdb.DuckDBPyConnection, mode: str) -> None:
        if mode not in PROBABILITY_MODES:
            raise HlvError(f"Unknown probability mode '{mode}'. {suggestion(mode, PROBABILITY_MODES)}")
        self.con, self.mode = con, mode

    def frame(self, query: str, **parameters: object) -> pd.DataFrame:
        return self.con.execute(query, parameters).df()

    def rows(self, query: str, **parameters: object) -> list[tuple[Any, ...]]:
        return self.con.execute(query, parameters).fetchall()

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {section: json.loads(value) for section, value in self.rows("FROM settings ORDER BY section")}

    @cached_property
    def datasets(self) -> list[Dataset]:
        found = self.rows("""
            SELECT dataset, coalesce(bool_or(label_origin = 'model'), false), coalesce(bool_or(two_options), false)
            FROM (
                SELECT dataset, label_origin, len(label_dist) = 2 AS two_options FROM items
                UNION SELECT dataset, label_origin, NULL FROM metrics
            )
            GROUP BY dataset ORDER BY dataset
        """)
        return [
            Dataset(name, by_model, two and self.mode == "linear", not by_model and self._is_chaosnli(name))
            for name, by_model, two in found
        ]

    def _is_chaosnli(self, name: str) -> bool:
        config = (self.settings.get("datasets") or {}).get(name) or {}
        if config.get("format"):
            return bool(config["format"] == "chaosnli")
        return name in CHAOSNLI or "chaosnli" in f"{name} {config.get('path')}".lower()

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """The scored cells, without the controls."""
        return self._cells("metrics", "probability_mode = $mode", mode=self.mode)

    @cached_property
    def step_calibration(self) -> pd.DataFrame:
        return self._cells("step_calibration", "true")

    def _cells(self, table: str, condition: str, **parameters: object) -> pd.DataFrame:
        query = f"""
            SELECT * FROM (SELECT *, max(step) OVER (PARTITION BY dataset, model, cot_source) AS last_step FROM {table})
            WHERE {condition} AND n > 0 AND cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
            ORDER BY ALL
        """
        return self.frame(query, **parameters)

    @cached_property
    def anova(self) -> pd.DataFrame:
        query = "SELECT *, max(step) OVER (PARTITION BY dataset) AS last_step FROM anova WHERE probability_mode = $mode"
        return self.frame(f"{query} ORDER BY ALL", mode=self.mode)

    @cached_property
    def control_effects(self) -> pd.DataFrame:
        """The effects at each cell's last step."""
        query = """
            SELECT * FROM control_effects WHERE probability_mode = $mode AND n > 0
            QUALIFY step = max(step) OVER (PARTITION BY dataset, model, cot_source) ORDER BY ALL
        """
        return self.frame(query, mode=self.mode)

    @cached_property
    def yardsticks(self) -> pd.DataFrame:
        return self.frame("FROM yardsticks WHERE n > 0 ORDER BY dataset, yardstick DESC")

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
    def names(self) -> list[str]:
        """Every source, then every other model. A name's position gives it one look in all figures."""
        sources = {*self.metrics["cot_source"], *self.step_calibration["cot_source"]}
        sources |= set(self.control_effects["base_source"])
        return sorted(sources) + sorted(set(self.calibration["model"]) - sources)


def where(rows: pd.DataFrame, **values: object) -> pd.DataFrame:
    for column, value in values.items():
        rows = rows[rows[column] == value]
    return rows


def at_last_step(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["step"] == rows["last_step"]]
