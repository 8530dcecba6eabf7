"""Calibration after recalibrating each confidence on held-out questions."""

from collections.abc import Iterator

import duckdb
import numpy as np
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import MIN_QUESTIONS, Resamples, folds_of, mean, mean_of_known
from hlv_assets.stats.recalibration import Method, constant, held_out, isotonic, platt
from hlv_assets.stats.resampling import Floats, estimate
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.analysis.points import (
    ece_estimate,
    points,
    skew_of_accuracy,
    smooth_ece_of,
    valid_rows,
)
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.sql import TABLES, query

FOLDS = 5
METHODS: dict[str, Method] = {"platt": platt, "isotonic": isotonic, "constant": constant}

FIT_WIDENING = np.sqrt(2)
"""Questions of different folds help to fit each other's maps. Resampling with the maps held fixed counts the noise of
such a pair once and not twice, so the true variance of a Brier score is up to twice as large."""


def recalibration_tables(
    con: duckdb.DuckDBPyConnection, config: CalibrationConfig, bootstrap: BootstrapConfig
) -> Tables:
    """`recalibration`: a row per point of the traps' curves and method."""
    signals, found = query(con, "signals.sql", n_bins=config.ece_bins), []
    for key, rows, resamples in points(signals[~signals["is_control"]], bootstrap):
        valid = valid_rows(rows)
        counts = {"n_questions": valid["question_id"].nunique(), "n_valid": len(valid), "n_total": len(rows)}
        if counts["n_questions"] >= MIN_QUESTIONS:
            skew = skew_of_accuracy(_seed_mean(valid, valid["correct"], resamples), valid)
            for method, mapped in _recalibrated(con, valid, config.ece_bins, bootstrap.seed):
                scores = _scores(mapped, resamples, skew, FIT_WIDENING if method in METHODS else 1)
                found.append(key | counts | {"method": method} | scores)
    return {"recalibration": as_table(TABLES["recalibration"], found)}


def _recalibrated(
    con: duckdb.DuckDBPyConnection, valid: pd.DataFrame, n_bins: int, seed: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The responses as they are, and with each method's confidences and bins."""
    yield "none", valid
    confidence, correct = valid["confidence"].to_numpy(float), valid["correct"].to_numpy(float)
    folds = folds_of(valid["question_id"], FOLDS, seed)
    for name, method in METHODS.items():
        mapped = held_out(method, confidence, correct, folds)
        bins = con.from_df(pd.DataFrame({"mapped": mapped})).select(f"confidence_bin(mapped, {n_bins}) AS bin")
        yield name, valid.assign(confidence=mapped, bin=bins.fetchnumpy()["bin"])


def _seed_mean(valid: pd.DataFrame, values: pd.Series, resamples: Resamples) -> Floats:
    """The draws of the mean over the seeds of each seed's mean of `values`."""
    return mean_of_known([mean(resamples.of(rows), values[rows.index]) for _, rows in valid.groupby("seed")])


def _scores(valid: pd.DataFrame, resamples: Resamples, skew: tuple[Floats, Floats], widening: float) -> Row:
    brier = _seed_mean(valid, (valid["confidence"] - valid["correct"]) ** 2, resamples)
    return {
        **ece_estimate(valid, resamples, skew),
        "smooth_ece": np.mean([smooth_ece_of(rows) for _, rows in valid.groupby("seed")]),
        **estimate("brier", np.clip(brier[0] + widening * (brier - brier[0]), 0, 1)),
    }
