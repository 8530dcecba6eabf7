"""Calibration by budget: the curve, its points per seed, and the reliability bins."""

from collections.abc import Iterator

import duckdb
import numpy as np
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import (
    Binned,
    Bounded,
    Resamples,
    auroc,
    mean,
    mean_of_known,
    seed_mean_ece,
    share_estimate,
)
from hlv_assets.stats.ece import NOISE_BAND, smooth_ece
from hlv_assets.stats.resampling import Floats, estimate, interval
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.budgets import IMPORTED
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.sql import TABLES, query

_POINT = ["model", "budget_mode", "budget", "budget_tokens", "signal"]


def calibration_tables(con: duckdb.DuckDBPyConnection, config: CalibrationConfig, bootstrap: BootstrapConfig) -> Tables:
    """`calibration`, `calibration_by_seed` and `reliability` for the traps, and `control_calibration`."""
    signals = query(con, "signals.sql", n_bins=config.ece_bins)
    curve, by_seed, bins, controls = [], [], [], []
    for key, rows, resamples in points(signals[~signals["is_control"]], bootstrap):
        point, seeds = summarise(rows, resamples, config)
        curve.append(key | point)
        by_seed += [key | seed for seed in seeds]
        bins += [key | row for row in _reliability(rows, resamples, config.ece_bins)]
    for key, rows, resamples in points(signals[signals["is_control"]], bootstrap):
        controls.append(key | summarise(rows, resamples, config)[0])
    found = {"calibration": curve, "calibration_by_seed": by_seed, "reliability": bins, "control_calibration": controls}
    return {name: as_table(TABLES[name], rows) for name, rows in found.items()}


def points(signals: pd.DataFrame, bootstrap: BootstrapConfig) -> Iterator[tuple[Row, pd.DataFrame, Resamples]]:
    """Each point of the curves, smallest budget first: its key, its rows of `signals.sql`, and its model's draws."""
    for _, of_model in signals.groupby("model", dropna=False):
        resamples = Resamples(of_model["question_id"], bootstrap)
        for key, rows in of_model.groupby(_POINT, sort=False, dropna=False):
            yield dict(zip(_POINT, key, strict=True)), rows, resamples


def point_ece(rows: pd.DataFrame, resamples: Resamples, shrink: float = NOISE_BAND) -> tuple[Bounded, float]:
    """The ECE of one point and its noise floor, each as a mean over the seeds."""
    seeds = [(Binned.of(of_seed), resamples.of(of_seed)) for _, of_seed in rows.groupby("seed")]
    ece = seed_mean_ece([binned.gaps(weight) for binned, weight in seeds], shrink)
    return ece, float(mean_of_known(np.array([binned.floor() for binned, _ in seeds])))


def skew_of_accuracy(accuracy: Floats, valid: pd.DataFrame) -> tuple[Floats, Floats]:
    """How far accuracy's interval reaches below and above its resamples. Figures that follow accuracy need that too.

    A model that happens to get nearly every question right varies little in resamples, and would seem underconfident.
    """
    ends = share_estimate("accuracy", accuracy, valid["question_id"].nunique(), len(valid))
    resampled_lo, resampled_hi = interval(accuracy[1:])
    return np.maximum(resampled_lo - ends["accuracy_lo"], 0), np.maximum(ends["accuracy_hi"] - resampled_hi, 0)


def ece_estimate(rows: pd.DataFrame, resamples: Resamples, skew: tuple[Floats, Floats]) -> Row:
    """The columns of one point's ECE: its value, its noise floor, and its interval, widened by accuracy's `skew`."""
    ece, floor = point_ece(rows, resamples)
    found, either = ece.estimate("ece", least=0), np.maximum(*skew)
    lo, hi = np.clip([found["ece_lo"] - either, found["ece_hi"] + either], 0, 1)
    return {"ece": ece.value, "ece_lo": lo, "ece_hi": hi, "ece_floor": floor}


def summarise(rows: pd.DataFrame, resamples: Resamples, config: CalibrationConfig) -> tuple[Row, list[Row]]:
    """One point's figures: their means over the seeds, and each seed's own."""
    seeds, draws = [], []
    for seed, of_seed in rows.groupby("seed"):
        draws.append(seed_figures(of_seed, resamples, config.overconfidence_threshold))
        seeds.append({"seed": seed, **_counts(of_seed)} | {name: float(each[0]) for name, each in draws[-1].items()})
        seeds[-1] |= {"ece_floor": Binned.of(of_seed).floor(), "smooth_ece": smooth_ece_of(of_seed)}
    point = {"n_questions": rows["question_id"].nunique(), "n_seeds": len(seeds), **_counts(rows)}
    means = {name: mean_of_known([figures[name] for figures in draws]) for name in draws[0]}
    by_seed = pd.DataFrame(seeds)
    point |= by_seed[list(means)].std(ddof=1).add_suffix("_std").to_dict()
    point["smooth_ece"] = by_seed["smooth_ece"].mean()
    skew = below, above = skew_of_accuracy(means["accuracy"], valid_rows(rows))
    point |= _estimates(means, rows, len(seeds)) | ece_estimate(rows, resamples, skew)
    point["overconfidence_gap_lo"] -= above
    point["overconfidence_gap_hi"] += below
    return point, seeds


def smooth_ece_of(rows: pd.DataFrame) -> float:
    """The smooth ECE of the valid responses among `rows`."""
    return float(smooth_ece(rows["confidence"], rows["correct"])) if rows["confidence"].count() else np.nan


def valid_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["confidence"].notna()]


def unsure_share(rows: pd.DataFrame) -> float:
    """The most that the unsure verdicts among one point's rows can move its accuracy, ECE, gap or Brier score."""
    counted = rows[rows["confidence"].notna() | rows["unsure"]]
    return float(counted.groupby("seed")["unsure"].mean().mean()) if len(counted) else 0.0


def _estimates(means: dict[str, Floats], rows: pd.DataFrame, n_seeds: int) -> Row:
    """Each figure but the ECE, with its interval."""
    valid, per_seed = valid_rows(rows), len(rows) / n_seeds
    answered, asked = (valid["question_id"].nunique(), len(valid)), (rows["question_id"].nunique(), len(rows))
    found = share_estimate("accuracy", means["accuracy"], *answered)
    found |= share_estimate("accuracy_all", means["accuracy_all"], *asked)
    found |= share_estimate("wrong_and_confident", means["wrong_and_confident"], *asked, whole=per_seed)
    for name in ("mean_confidence", "overconfidence_gap", "brier", "auroc"):
        found |= estimate(name, means[name])
    return found


def _counts(rows: pd.DataFrame) -> Row:
    return {
        "n_valid": rows["confidence"].count(),
        "n_total": len(rows),
        "n_unsure": rows["unsure"].sum(),
        "mean_reasoning_tokens": rows["reasoning_tokens"].mean(),
        "share_reaching_budget": rows["reached_budget"].mean(),
    }


def seed_figures(rows: pd.DataFrame, resamples: Resamples, threshold: float) -> dict[str, Floats]:
    """The draws of each figure of one point and seed."""
    valid = valid_rows(rows)
    weight, weight_all = resamples.of(valid), resamples.of(rows)
    confidence, correct = valid["confidence"].to_numpy(float), valid["correct"].to_numpy(bool)
    gaps = Binned.of(rows).gaps(weight_all)
    n_wrong = weight @ (~correct & (confidence >= threshold))
    # Another harness may not have asked for a confidence at all, and then no answer is at fault for lacking one.
    was_not_asked = valid.empty and bool((rows["budget_mode"] == IMPORTED).all())
    return {
        "accuracy": mean(weight, correct),
        "accuracy_all": mean(weight_all, rows["correct"] & (rows["confidence"].notna() | was_not_asked)),
        "mean_confidence": mean(weight, confidence),
        "ece": np.abs(gaps).sum(axis=1),
        "overconfidence_gap": gaps.sum(axis=1),
        "brier": mean(weight, (confidence - correct) ** 2),
        "auroc": auroc(weight, valid),
        "wrong_and_confident": np.where(weight_all.any(axis=1), n_wrong, np.nan),
    }


def _reliability(rows: pd.DataFrame, resamples: Resamples, n_bins: int) -> Iterator[Row]:
    for number, of_bin in valid_rows(rows).groupby("bin"):
        row = {"bin": int(number), "bin_start": number / n_bins, "bin_end": (number + 1) / n_bins, "n": len(of_bin)}
        accuracy = mean(resamples.of(of_bin), of_bin["correct"])
        row |= share_estimate("accuracy", accuracy, of_bin["question_id"].nunique(), len(of_bin))
        yield row | {"mean_confidence": of_bin["confidence"].mean()}
