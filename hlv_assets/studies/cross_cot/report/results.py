"""The study's tables, as its chapter reads them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import duckdb
import pandas as pd

from hlv_assets.report.results import Results, where
from hlv_assets.report.wording import listed
from hlv_assets.studies.cross_cot.choices import JUDGED_MODES
from hlv_assets.studies.cross_cot.items.config import CHAOSNLI
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric
from hlv_assets.studies.cross_cot.plan import CrossCotPlan

CHAOSNLI_CREDIT = "Labels: ChaosNLI (Nie, Zhou and Bansal 2020), CC BY-NC 4.0, non-commercial use only."
MODEL_LABELLED = "These items are model-labelled."
ONE_HOT = "With two options, linear probabilities are one-hot, so distances only reflect the top option."
LINEAR = "Linear probabilities cannot show a reader growing surer."


@dataclass(frozen=True)
class Dataset:
    name: str
    model_labelled: bool
    one_hot: bool
    chaosnli: bool
    one_letter: str = ""
    """The readers that give one letter to nearly every item, each with its letter."""
    has_traces: bool = True
    """False if it has only predictors."""

    @property
    def at_the_end(self) -> str:
        """For titles."""
        return " after the whole trace" * self.has_traces

    @property
    def title(self) -> str:
        return f"{self.name} (model-labelled)" if self.model_labelled else self.name

    @property
    def labels(self) -> str:
        return "model-labelled" if self.model_labelled else "human"

    @property
    def warning(self) -> str:
        return (
            self.one_letter
            and f"Warning: at some or all steps, nearly every item gets one letter from {self.one_letter}."
        )

    def note(self, mode: str) -> str:
        """What must stay with a figure or table wherever it is copied to."""
        notes = {
            f"Dataset {self.name}, {mode} probabilities." if mode else f"Dataset {self.name}.": True,
            MODEL_LABELLED: self.model_labelled,
            ONE_HOT: self.one_hot and mode == "linear",
            LINEAR: not self.one_hot and mode == "linear",
            self.warning: bool(self.one_letter),
            CHAOSNLI_CREDIT: self.chaosnli,
        }
        return " ".join(note for note, applies in notes.items() if applies)


class CrossCotResults(Results):
    """The tables on one connection, in one probability mode unless their names end in `by_mode`."""

    def __init__(self, con: duckdb.DuckDBPyConnection, mode: str, scored_by: Sequence[Metric] = METRICS) -> None:
        super().__init__(con)
        self.mode, self.scored_by = mode, scored_by
        self.labels = {metric.name: metric.label for metric in scored_by}
        self.plotted = {metric.name: metric for metric in scored_by if metric.plotted}

    @classmethod
    def of(cls, plan: CrossCotPlan | None, con: duckdb.DuckDBPyConnection) -> Self:
        """Without a plan, an extension's metric is known by its column alone, so neither side is the better one."""
        if plan:
            return cls(con, plan.config.probability_mode, plan.metrics)
        columns, known = con.table("metrics").columns, [metric.name for metric in METRICS]
        added = (name for name in columns if f"delta_{name}_lo" in columns and name not in known)
        mode = Results(con).settings["cross_cot"]["probability_mode"]
        return cls(con, mode, [*METRICS, *(Metric(name, name, None, "") for name in added)])

    @property
    def judged_mode(self) -> str:
        """The mode that claims on distances rest on: this one, if it can bear them."""
        return self.mode if self.mode in JUDGED_MODES else "softmax"

    def in_mode(self, mode: str) -> Self:
        """A copy in another probability mode. It keeps what has been read so far."""
        other = copy(self)
        other.mode = mode
        return other

    @cached_property
    def datasets(self) -> list[Dataset]:
        found = self.rows("""
            SELECT dataset, coalesce(bool_or(label_origin = 'model'), false), coalesce(bool_or(two_options), false)
            FROM (
                SELECT dataset, label_origin, len(options) = 2 AS two_options FROM items
                UNION SELECT dataset, label_origin, NULL FROM metrics
            )
            GROUP BY dataset ORDER BY dataset
        """)
        predicted = self.rows("SELECT dataset FROM metrics GROUP BY dataset HAVING max(step) = 0")
        return [
            Dataset(
                name,
                by_model,
                two,
                not by_model and self._is_chaosnli(name),
                self._one_letter(name),
                (name,) not in predicted,
            )
            for name, by_model, two in found
        ]

    def _one_letter(self, dataset: str) -> str:
        query = """
            SELECT model, string_agg(DISTINCT commonest_letter, ', ' ORDER BY commonest_letter) FROM metrics
            WHERE one_letter AND dataset = $dataset GROUP BY model ORDER BY model
        """
        return listed(f"{model} ({letters})" for model, letters in self.rows(query, dataset=dataset))

    def _is_chaosnli(self, name: str) -> bool:
        config = (self.settings.get("datasets") or {}).get(name) or {}
        if config.get("format"):
            return bool(config["format"] == "chaosnli")
        return name in CHAOSNLI or "chaosnli" in f"{name} {config.get('path')}".lower()

    @property
    def metrics(self) -> pd.DataFrame:
        """The scored cells, without the controls."""
        return where(self.metrics_by_mode, probability_mode=self.mode)

    @cached_property
    def metrics_by_mode(self) -> pd.DataFrame:
        return self.cells("metrics")

    @cached_property
    def temperatures(self) -> pd.DataFrame:
        return self.cells("temperatures")

    @cached_property
    def step_calibration(self) -> pd.DataFrame:
        return self.cells("step_calibration")

    def cells(self, table: str) -> pd.DataFrame:
        """A table's scored rows without the controls, each with its cell's `last_step`."""
        query = f"""
            SELECT * FROM (SELECT *, max(step) OVER (PARTITION BY dataset, model, cot_source) AS last_step FROM {table})
            WHERE n > 0 AND cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
            ORDER BY ALL
        """
        return self.frame(query)

    @property
    def anova(self) -> pd.DataFrame:
        return where(self.anova_by_mode, probability_mode=self.mode)

    @cached_property
    def anova_by_mode(self) -> pd.DataFrame:
        last_step = "max(step) OVER (PARTITION BY dataset, probability_mode) AS last_step"
        return self.frame(f"SELECT *, {last_step} FROM anova ORDER BY ALL")

    @cached_property
    def control_labels(self) -> dict[str, str]:
        return dict(self.rows("SELECT control, coalesce(label, control) FROM sources WHERE kind = 'control'"))

    def controls_on(self, dataset: Dataset) -> pd.DataFrame:
        """The controls' effects, each under the source whose traces it alters."""
        rows = where(self.control_effects_by_mode, probability_mode=self.mode, dataset=dataset.name)
        return rows.assign(cot_source=rows["base_source"])

    def tempering_on(self, dataset: Dataset) -> pd.DataFrame:
        """The temperatures, with the JS distance before and after them as `softmax` and `tempered`."""
        keys, rows = ["model", "cot_source", "step"], where(self.temperatures, dataset=dataset.name)
        for mode in JUDGED_MODES:
            names = {f"jsd{end}": mode + end for end in ("", "_lo", "_hi")}
            scores = where(self.metrics_by_mode, dataset=dataset.name, probability_mode=mode)
            rows = rows.merge(scores[[*keys, *names]].rename(columns=names), on=keys)
        return rows

    @cached_property
    def control_effects_by_mode(self) -> pd.DataFrame:
        """The effects at each cell's last step."""
        query = """
            SELECT * FROM control_effects WHERE n > 0
            QUALIFY step = max(step) OVER (PARTITION BY dataset, model, cot_source) ORDER BY ALL
        """
        return self.frame(query)

    @property
    def comparisons(self) -> pd.DataFrame:
        return where(self.comparisons_by_mode, probability_mode=self.mode)

    @cached_property
    def comparisons_by_mode(self) -> pd.DataFrame:
        order = "dataset, factor DESC, list_position($metrics, metric), name_a, name_b"
        return self.frame(f"FROM comparisons ORDER BY {order}", metrics=list(self.labels))

    @cached_property
    def yardsticks(self) -> pd.DataFrame:
        return self.frame("FROM yardsticks WHERE n > 0 ORDER BY dataset, jsd DESC, yardstick")

    @cached_property
    def names(self) -> list[str]:
        """The order that gives each source its look."""
        sources = {*self.metrics_by_mode["cot_source"], *self.step_calibration["cot_source"]}
        return self.after_models(sources | set(self.control_effects_by_mode["base_source"]))


def at_last_step(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["step"] == rows["last_step"]]


def with_traces(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the predictors, which have no steps."""
    return rows[rows["last_step"] > 0]
