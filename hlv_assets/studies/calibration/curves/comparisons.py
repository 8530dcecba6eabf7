"""Each two models against each other, on the questions that both have answered."""

from collections.abc import Iterator
from itertools import combinations, product

import duckdb
import numpy as np
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.evidence import better_of
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.analysis.contrasts import compare
from hlv_assets.studies.calibration.budgets import IMPORTED
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.sql import TABLES, query

BETTER = dict.fromkeys(("accuracy", "accuracy_all", "auroc"), "higher")
BETTER |= dict.fromkeys(("ece", "brier", "wrong_and_confident"), "lower")

Curve = list[pd.DataFrame]
"""One model's rows of `signals.sql` at each of its budgets, the smallest first."""


def comparison_tables(con: duckdb.DuckDBPyConnection, config: CalibrationConfig, bootstrap: BootstrapConfig) -> Tables:
    """`calibration_comparisons`. Models meet within a budget mode, and an imported one meets those of every mode."""
    signals = query(con, "signals.sql", n_bins=config.ece_bins)
    signals = signals[(signals["signal"] == "stated") & ~signals["is_control"]]
    curves = {
        key: [rows for _, rows in own.groupby("budget", sort=False)]
        for key, own in signals.groupby(["model", "budget_mode"])
    }
    rows: list[Row] = []
    for (a, mode_a), (b, mode_b) in combinations(curves, 2):
        if a != b and len(modes := {mode_a, mode_b} - {IMPORTED}) < 2:
            names = {"budget_mode": min(modes, default=IMPORTED), "name_a": a, "name_b": b}
            rows += [names | row for row in _pair(curves[a, mode_a], curves[b, mode_b], config, bootstrap)]
    if rows:
        rows = pd.DataFrame(rows).pipe(lambda pairs: pairs.assign(better=better_of(pairs, BETTER))).to_dict("records")
    return {"calibration_comparisons": as_table(TABLES["calibration_comparisons"], rows)}


def _pair(a: Curve, b: Curve, config: CalibrationConfig, bootstrap: BootstrapConfig) -> Iterator[Row]:
    """At each budget that they share, or else at each one's largest."""
    shared = [(ours, theirs) for ours, theirs in product(a, b) if _is_same_budget(ours, theirs)] or [(a[-1], b[-1])]
    for place, (ours, theirs) in enumerate(shared, 1):
        budgets = {"budget_a": ours["budget"].iloc[0], "budget_b": theirs["budget"].iloc[0]}
        has_confidences = ours["confidence"].count() and theirs["confidence"].count()
        for row in compare((theirs, config), (ours, config), bootstrap):
            if not np.isnan(row["difference"]) and (has_confidences or row["metric"] == "accuracy_all"):
                scores = {"score_a": row["variant_value"], "score_b": row["base_value"]}
                yield budgets | row | scores | {"is_largest": place == len(shared)}


def _is_same_budget(ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    """By its tokens, or by its name where a side has none."""
    one, other = ours.iloc[0], theirs.iloc[0]
    column = "budget" if pd.isna(one["budget_tokens"]) or pd.isna(other["budget_tokens"]) else "budget_tokens"
    return bool(one[column] == other[column])
