"""A rule's gain over the best of another rule's settings that cost no more, allowing for having picked the best.

A mix draws one of two settings at random for each trace, so its cost and its score lie between theirs.
The gain over the best mix is the smallest of the gains over all mixes. The lower end of its interval is the lowest of
their lower ends. The upper end is widened for their number, since one of many mixes will do well by luck.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hlv_assets.stats.calibration import Bounded, Z
from hlv_assets.stats.resampling import Floats, ratio, unseen_share, with_interval

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Mix:
    """Two settings by position, and the share of traces that take the dearer. One setting alone is both."""

    cheaper: int
    dearer: int
    share: float

    @property
    def parts(self) -> dict[int, float]:
        """The share of each setting that is used."""
        return {self.cheaper: 1 - self.share, self.dearer: self.share} if self.share else {self.cheaper: 1.0}

    def mean_of(self, values: ArrayLike) -> float:
        return float(sum(share * np.asarray(values)[setting] for setting, share in self.parts.items()))


def gain_over_best(
    name: str, gains: Sequence[Bounded], costs: Floats, allowed: Floats, n_questions: int
) -> tuple[Mix, dict[str, float]]:
    """The best mix that costs `allowed` or less, and the gain over it with its interval.

    `gains` are those over each setting. `costs[draw, setting]` and `allowed[draw]` have the observed values in draw 0.
    """
    values = np.array([gain.value for gain in gains])
    low, high = np.column_stack([gain.low for gain in gains]), np.column_stack([gain.high for gain in gains])
    # Where two rules differ on few questions or none, resamples understate how far they could differ.
    least_error = unseen_share(n_questions) / Z
    mixes, lower_ends, centres, errors, luck = [], [], [], [], np.zeros(len(high))
    for cheaper, dearer, shares in _mixes(costs, allowed):
        mixes += [Mix(cheaper, other, share) for other, share in zip(dearer, shares[0], strict=True)]
        lows, highs = (side[:, [cheaper]] * (1 - shares[1:]) + side[:, dearer] * shares[1:] for side in (low, high))
        centre, error = _centre_and_error(lows, least_error)
        lower_ends.append(centre - Z * error)
        centre, error = _centre_and_error(highs, least_error)
        centres.append(centre)
        errors.append(error)
        luck = np.maximum(luck, np.nan_to_num((centre - highs) / error).max(axis=1))
    critical = max(Z, np.quantile(luck, 0.975))
    lo = np.concatenate(lower_ends).min()
    hi = (np.concatenate(centres) + critical * np.concatenate(errors)).min()
    # Of equally good mixes, the cheapest is named.
    best = min(mixes, key=lambda mix: (round(mix.mean_of(values) / _ROUNDING), mix.mean_of(costs[0])))
    return best, with_interval(name, best.mean_of(values), np.maximum(lo, -1), np.minimum(hi, 1))


def _mixes(costs: Floats, allowed: Floats) -> Iterator[tuple[int, list[int], Floats]]:
    """Each affordable setting, the settings to mix it with, and their shares `[draws, settings]` that spend it all.

    The first of those is the setting itself. If none is affordable, the cheapest stands in.
    """
    affordable = np.flatnonzero(costs[0] <= allowed[0]).tolist()
    too_dear = np.flatnonzero(costs[0] > allowed[0]).tolist() if affordable else []
    for cheaper in affordable or [int(costs[0].argmin())]:
        dearer, cost = [cheaper, *too_dear], costs[:, [cheaper]]
        shares = ratio(allowed[:, None] - cost, costs[:, dearer] - cost)
        yield cheaper, dearer, np.clip(np.nan_to_num(shares), 0, 1)


def _centre_and_error(draws: Floats, least_error: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard error of each column, over the draws that define it."""
    known = np.isfinite(draws).sum(axis=0)
    centre = ratio(np.nansum(draws, axis=0), known)
    variance = ratio(np.nansum((draws - centre) ** 2, axis=0), known)
    return centre, np.sqrt(variance + least_error**2)
