"""Accuracy against coverage: how often a model is right if only its most confident answers are kept."""

from collections.abc import Iterator

import duckdb
import numpy as np
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import Resamples, share_estimate, sums_by
from hlv_assets.stats.resampling import ratio
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.analysis.points import points, valid_rows
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.sql import TABLES, query

COVERAGES = [tenths / 10 for tenths in range(1, 11)]

_ROUNDING = 1e-9


def selective_tables(con: duckdb.DuckDBPyConnection, config: CalibrationConfig, bootstrap: BootstrapConfig) -> Tables:
    """`selective_accuracy`: a row per point of the traps' curves and coverage."""
    signals, found = query(con, "signals.sql", n_bins=config.ece_bins), []
    for key, rows, resamples in points(signals[~signals["is_control"]], bootstrap):
        if len(valid := valid_rows(rows)):
            found += [key | {"n_valid": len(valid), "n_total": len(rows)} | row for row in _curve(valid, resamples)]
    return {"selective_accuracy": as_table(TABLES["selective_accuracy"], found)}


def _curve(valid: pd.DataFrame, resamples: Resamples) -> Iterator[Row]:
    """Responses of equal confidence are kept in equal part, which is the mean over all ways to break their tie."""
    weight, surest_first = resamples.of(valid), -valid["confidence"]
    levels = -np.unique(surest_first)
    size = sums_by(surest_first, weight)
    accuracy = np.nan_to_num(ratio(sums_by(surest_first, weight * valid["correct"].to_numpy(float)), size))
    surer, total = size.cumsum(axis=1) - size, size.sum(axis=1)
    for coverage in COVERAGES:
        kept = np.clip(coverage * total[:, None] - surer, 0, size)
        threshold = levels[kept[0] > _ROUNDING][-1]
        eligible = valid.loc[valid["confidence"] >= threshold, "question_id"]
        draws = ratio((kept * accuracy).sum(axis=1), kept.sum(axis=1))
        row = {"coverage": coverage, "threshold": threshold, "n_kept": round(coverage * len(valid), 1)}
        yield row | share_estimate("accuracy", draws, eligible.nunique(), len(eligible))
