"""Synthetic responses whose true calibration is known, and the sentences that the report writes about them.

A question has a level, from hard (-1) to easy (1), and luck that half of its responses share across seeds and budgets.
A response is right with a chance that follows the level, and states that chance plus a planted gap.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.hashing import seed_for
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.sql import Tables, connect
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.questions.question import TRAPS
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.sets import by_set

BOOTSTRAP = BootstrapConfig(resamples=400)
SEEDS = 2


@dataclass(frozen=True)
class Point:
    """One budget: its mean accuracy, its true ECE with the gap's sign, and how far accuracy follows the level."""

    accuracy: float = 0.5
    gap: float = 0.0
    spread: float = 0.15


class Sample:
    """`runs` projects of `models` models. Each model is asked its own `n` questions, once per seed."""

    def __init__(self, name: str, runs: int, models: int, n: int) -> None:
        self.rng, self.runs = np.random.default_rng(seed_for("validity", name)), runs
        self.shape = (runs * models, SEEDS, n)
        self.level = self.rng.uniform(-1, 1, (runs * models, 1, n))
        self._luck = self.rng.random(self.level.shape)
        model, seed, question = (index.ravel() for index in np.indices(self.shape))
        names = np.array([f"{run}/{each}" for run, each in product(range(runs), range(models))])
        self._keys = {"model": names[model], "budget_mode": "forced", "seed": seed, "question_id": question.astype(str)}

    def luck(self) -> Floats:
        """Uniform draws: an answer is right if its draw is below its chance."""
        return np.where(self.rng.random(self.shape) < 0.5, self._luck, self.rng.random(self.shape))

    def answers(self, point: Point) -> dict[str, Any]:
        chance = point.accuracy + point.spread * (self.level + self.rng.uniform(-1, 1, self.shape)) / 2
        chance = chance.round(2)
        return {"confidence": (chance + point.gap).round(2), "correct": self.luck() < chance, "valid": True}

    def skewed_answers(self, invalid: bool) -> dict[str, Any]:
        """Answers that all state 0.95, and are wrong on the hardest 15% of the questions.

        With `invalid`, those have no confidence, so that the rest look better calibrated.
        """
        hard = self.level < -0.7
        valid = ~(hard & invalid)
        return {"confidence": np.where(valid, 0.95, np.nan), "correct": ~hard & (self.luck() < 0.7), "valid": valid}

    def rows(self, **columns: Any) -> pd.DataFrame:
        flat = {name: np.broadcast_to(values, self.shape).ravel() for name, values in columns.items()}
        unknown = ("token_confidence", "consistency_confidence", "answer_probability", "entropy", "p_true")
        return pd.DataFrame(self._keys | dict.fromkeys(unknown, np.nan) | {"unsure": False} | flat)

    def responses(self, budgets: Iterable[Point | dict[str, Any]]) -> pd.DataFrame:
        """The table `responses`, from each budget's point or its answers."""
        frames = []
        for at, budget in enumerate(budgets):
            answers = self.answers(budget) if isinstance(budget, Point) else budget
            frames.append(self.rows(**answers, budget=f"b{at}", budget_tokens=at, reasoning_tokens=at))
        return pd.concat(frames).assign(reached_budget=True)

    def analysed(
        self, analyses: Iterable[Callable[..., Tables]], config: CalibrationConfig, **inputs: pd.DataFrame
    ) -> "Reports":
        con = connect()
        questions = pd.DataFrame({"question_id": np.arange(self.shape[-1]).astype(str), "is_control": False})
        for name, rows in (inputs | {"questions": questions.assign(question_set=TRAPS)}).items():
            con.from_df(rows).create(name)
        for analysis in analyses:
            for name, table in by_set(con, analysis, config, BOOTSTRAP).items():
                con.from_arrow(table).create(name)
        return Reports(con, self.runs)


class Reports:
    """The tables of many runs in one store, from which each run gets a report of its own."""

    def __init__(self, con: duckdb.DuckDBPyConnection, runs: int) -> None:
        self.con, self.runs, self._frames = con, runs, dict[str, pd.DataFrame]()

    def frame(self, query: str) -> pd.DataFrame:
        if query not in self._frames:
            self._frames[query] = self.con.sql(query).df()
        return self._frames[query]

    def say(self, sentences: Callable[[CalibrationResults], list[str]], *openings: str) -> list[bool]:
        """Per run, whether a sentence starts with one of `openings`."""
        written = (sentences(_OneRun(self, run)) for run in range(self.runs))
        return [any(line.startswith(openings) for line in lines) for lines in written]


class _OneRun(CalibrationResults):
    def __init__(self, reports: Reports, run: int) -> None:
        super().__init__(reports.con)
        self._reports, self._prefix = reports, f"{run}/"

    def frame(self, query: str, **parameters: object) -> pd.DataFrame:
        rows = self._reports.frame(query)
        return rows[rows["model"].str.startswith(self._prefix)]
