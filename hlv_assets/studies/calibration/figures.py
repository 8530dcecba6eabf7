"""The calibration figures, as functions of question weights.

A figure is an array of draws: the first is its value on the data, and the others are its values on the resamples.
So one definition gives both the estimate and its interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.ece import ece_bounds
from hlv_assets.stats.resampling import Floats, interval, weights


class Resamples:
    """The draws of a set of questions. All cells share them, which pairs budgets, seeds and rules."""

    def __init__(self, question_ids: pd.Series, bootstrap: BootstrapConfig) -> None:
        self.ids = pd.Index(sorted(set(question_ids)))
        n = len(self.ids)
        # Every resample of a single question is the same, and would pass for certainty.
        drawn = weights(n, bootstrap, "questions") if n > 1 else np.zeros((bootstrap.resamples, n))
        self._weights = np.vstack([np.ones(n), drawn])

    def of(self, rows: pd.DataFrame) -> Floats:
        """The weight of each row's question, as `[draws, rows]`."""
        return self._weights[:, self.ids.get_indexer(rows["question_id"])]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """The quotient, NaN where nothing was counted."""
    return np.divide(numerator, np.where(np.greater(denominator, 0), denominator, np.nan))


def mean(weight: Floats, values: ArrayLike) -> Floats:
    """The draws of a mean."""
    return ratio((weight * np.asarray(values, dtype=float)).sum(axis=1), weight.sum(axis=1))


def mean_of_known(draws: Sequence[Floats] | Floats) -> Floats:
    """The mean of several figures, in each draw over those that it defines."""
    return ratio(np.nansum(draws, axis=0), np.isfinite(draws).sum(axis=0))


def estimate(name: str, draws: Floats) -> dict[str, float]:
    """A figure's column and those of its percentile interval."""
    lo, hi = interval(draws[1:])
    return {name: float(draws[0]), f"{name}_lo": float(lo), f"{name}_hi": float(hi)}


def _sums_by(groups: pd.Series, values: Floats) -> Floats:
    """Add up the columns of `values` that share a group, in the order of the groups."""
    order = np.argsort(groups.to_numpy(), kind="stable")
    _, starts = np.unique(groups.to_numpy()[order], return_index=True)
    return np.add.reduceat(values[:, order], starts, axis=1)


def bin_gaps(weight: Floats, valid: pd.DataFrame) -> Floats:
    """Each occupied bin's part of the overconfidence gap, as `[draws, bins]`. Their absolute sum is the ECE."""
    if valid.empty:
        return np.full((len(weight), 1), np.nan)
    excess = valid["confidence"].to_numpy(float) - valid["correct"].to_numpy(float)
    return ratio(_sums_by(valid["bin"], weight * excess), weight.sum(axis=1, keepdims=True))


def auroc(weight: Floats, valid: pd.DataFrame) -> Floats:
    """The chance that a right answer has more confidence than a wrong one, with ties counting half."""
    correct = valid["correct"].to_numpy(bool)
    right, wrong = (_sums_by(valid["confidence"], weight * side) for side in (correct, ~correct))
    return ratio((right * (wrong.cumsum(axis=1) - wrong / 2)).sum(axis=1), right.sum(axis=1) * wrong.sum(axis=1))


@dataclass(frozen=True)
class Bounded:
    """A figure with one set of resamples for the lower end of its interval, and another for the upper end."""

    value: float
    low: Floats
    high: Floats

    def __sub__(self, other: "Bounded") -> "Bounded":
        return Bounded(self.value - other.value, self.low - other.high, self.high - other.low)

    def estimate(self, name: str, least: float) -> dict[str, float]:
        """The figure's column and those of its interval, which is kept between `least` and 1."""
        lo, hi = np.clip([interval(self.low)[0], interval(self.high)[1]], least, 1)
        return {name: self.value, f"{name}_lo": float(lo), f"{name}_hi": float(hi)}


def seed_mean_ece(gaps_by_seed: Sequence[Floats], shrink: float) -> Bounded:
    """The mean ECE of the seeds, with bounds that allow for its upward bias."""
    values = [np.abs(gaps[0]).sum() for gaps in gaps_by_seed]
    lows, highs = zip(*(ece_bounds(gaps, shrink) for gaps in gaps_by_seed), strict=True)
    return Bounded(float(mean_of_known(values)), mean_of_known(lows), mean_of_known(highs))
