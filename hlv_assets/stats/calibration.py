"""The calibration statistics, as functions of the weights that resamples give the questions.

A figure is an array of draws: the first is its value on the data, and the others are its values on the resamples.
So one definition gives both the estimate and its interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.hashing import seed_for
from hlv_assets.stats.ece import NOISE_BAND, ece_bounds, ece_floor
from hlv_assets.stats.resampling import Floats, interval, ratio, unseen_share, weights, with_interval

MIN_QUESTIONS = 10
"""Budgets are not compared, and confidences not recalibrated, on fewer questions."""

DIFFERENCE_SHRINK = 1.0
"""A difference takes the cautious end of both its ECEs, so their gaps need less shrinking than `NOISE_BAND`."""

Z = 1.959964
"""A 95% interval reaches this many standard errors."""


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


def folds_of(question_ids: pd.Series, n_folds: int, seed: int) -> NDArray[np.int_]:
    """Each response's fold. All seeds of a question share one, or a fit would have seen the question's luck."""
    question, ids = pd.factorize(question_ids, sort=True)
    return np.random.default_rng(seed_for("folds", seed)).permutation(len(ids))[question] % n_folds


def mean(weight: Floats, values: ArrayLike) -> Floats:
    """The draws of a mean."""
    return ratio((weight * np.asarray(values, dtype=float)).sum(axis=1), weight.sum(axis=1))


def mean_of_known(draws: Sequence[Floats] | Floats) -> Floats:
    """The mean of several figures, in each draw over those that it defines."""
    return ratio(np.nansum(draws, axis=0), np.isfinite(draws).sum(axis=0))


def share_estimate(name: str, draws: Floats, n_questions: int, n_responses: int, whole: float = 1) -> dict[str, float]:
    """A share of `whole` with Wilson's interval, which keeps its coverage near 0 and 1 as a percentile one does not.

    The sample size is that of independent responses whose share would vary as much as the resamples do.
    """
    share, resampled = draws[0] / whole, draws[1:][np.isfinite(draws[1:])] / whole
    if n_questions < 2 or not resampled.size:
        return with_interval(name, draws[0], np.nan, np.nan)
    if np.isclose(share, round(share)):
        reach = unseen_share(n_questions)
        return with_interval(name, draws[0], whole * max(share - reach, 0), whole * min(share + reach, 1))
    variance = share * (1 - share)
    n = variance / max(resampled.var(), variance / n_responses)
    centre = (n * share + Z**2 / 2) / (n + Z**2)
    reach = Z * np.sqrt(n * variance + Z**2 / 4) / (n + Z**2)
    return with_interval(name, draws[0], whole * (centre - reach), whole * (centre + reach))


def sums_by(groups: pd.Series, values: Floats) -> Floats:
    """Add up the columns of `values` that share a group, in the order of the groups."""
    order = np.argsort(groups.to_numpy(), kind="stable")
    _, starts = np.unique(groups.to_numpy()[order], return_index=True)
    return np.add.reduceat(values[:, order], starts, axis=1)


@dataclass(frozen=True)
class Binned:
    """Responses in their confidence bins. `members` is `[responses, bins]`, and puts an invalid response in none."""

    members: NDArray[np.bool_]
    confidence: Floats
    correct: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Binned":
        bins = rows["bin"].to_numpy(float)
        members = bins[:, None] == np.unique(np.nan_to_num(bins))
        return cls(members, np.nan_to_num(rows["confidence"].to_numpy(float)), rows["correct"].to_numpy(float))

    @property
    def valid(self) -> NDArray[np.bool_]:
        return np.asarray(self.members.any(axis=1))

    def only(self, kept: NDArray[np.bool_]) -> "Binned":
        return replace(self, members=self.members & kept[:, None])

    def gaps(self, weight: Floats) -> Floats:
        """Each bin's part of the overconfidence gap, as `[draws, bins]`. Their absolute sum is the ECE."""
        excess = self.members * (self.confidence - self.correct)[:, None]
        return ratio(weight @ excess, (weight @ self.valid.astype(float))[:, None])

    def floor(self, n_seeds: int = 1) -> float:
        """The noise floor of the ECE. Pooled seeds count as one, since they share a question's luck."""
        return float(ece_floor(self.members.sum(axis=0) / n_seeds, self.confidence @ self.members / n_seeds))


def auroc(weight: Floats, valid: pd.DataFrame) -> Floats:
    """The chance that a right answer has more confidence than a wrong one, with ties counting half."""
    correct = valid["correct"].to_numpy(bool)
    right, wrong = (sums_by(valid["confidence"], weight * side) for side in (correct, ~correct))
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
        return with_interval(name, self.value, lo, hi)


def seed_mean_ece(gaps_by_seed: Sequence[Floats], shrink: float = NOISE_BAND) -> Bounded:
    """The mean ECE of the seeds, with bounds that allow for its upward bias."""
    values = [np.abs(gaps[0]).sum() for gaps in gaps_by_seed]
    lows, highs = zip(*(ece_bounds(gaps, shrink) for gaps in gaps_by_seed), strict=True)
    return Bounded(float(mean_of_known(values)), mean_of_known(lows), mean_of_known(highs))
