"""Temperature scaling: the `T` for which `softmax(logits / T)` has the least cross-entropy to the labels."""

import numpy as np
from numpy.typing import NDArray

from hlv_assets.stats.resampling import Floats

LOWEST, HIGHEST = 0.05, 100.0
ABSENT = -1e6
"""A logit so far under the largest that it has no probability at any temperature. It pads a list of fewer options."""

_TOLERANCE = 1e-5
"""The relative size of the last step. Newton's method then has about ten right digits."""


def fit_temperatures(logits: Floats, labels: Floats, groups: NDArray[np.intp], start: Floats) -> Floats:
    """One temperature per group, from `[option, reading]` logits whose largest is 0, and shares of the labels.

    `start` has a first guess for each group. A group with no reading gets NaN, and one with equal logits gets 1.
    The cross-entropy is convex in 1 / T, so Newton's method finds its minimum. A step that overshoots is bisected.
    """
    wanted = np.bincount(groups, np.einsum("or,or->r", labels, logits), len(start))

    def derivatives(inverses: Floats) -> tuple[Floats, Floats]:
        masses = np.exp(logits * inverses[groups])
        total, weighed = masses.sum(axis=0), masses * logits
        mean = weighed.sum(axis=0) / total
        variance = np.einsum("or,or->r", weighed, logits) / total - mean**2
        slope, curvature = (np.bincount(groups, each, len(start)).astype(np.float64) for each in (mean, variance))
        return slope - wanted, np.maximum(curvature, 1e-200)

    sizes, least_logits = (np.bincount(groups, each, len(start)) for each in (None, logits.min(axis=0)))
    # Where all labels are on the top option, sharper is always better.
    inverses = np.where(least_logits == 0, 1, np.where(wanted == 0, 1 / LOWEST, 1 / start))
    too_low, too_high, is_open = np.zeros(len(start)), np.full(len(start), np.inf), wanted < 0
    while is_open.any():
        slope, curvature = derivatives(inverses)
        too_low, too_high = np.where(slope < 0, inverses, too_low), np.where(slope > 0, inverses, too_high)
        step = np.clip(inverses - slope / curvature, 1 / HIGHEST, 1 / LOWEST)
        is_small = np.abs(step - inverses) <= _TOLERANCE * inverses
        middle = np.sqrt(np.maximum(too_low, 1 / HIGHEST) * np.minimum(too_high, 1 / LOWEST))
        step = np.where(is_small | ((too_low < step) & (step < too_high)), step, middle)
        inverses, is_open = np.where(is_open, step, inverses), is_open & (np.abs(step - inverses) > _TOLERANCE * step)
    return np.where(sizes > 0, 1 / inverses, np.nan)


def pulls(logits: Floats, labels: Floats, groups: NDArray[np.intp], temperatures: Floats) -> Floats:
    """Each reading's influence on the logarithm of its group's temperature.

    To first order, a fit on a resample moves that logarithm by as much as the resample moves the mean of these.
    """
    scaled = logits / temperatures[groups]
    shares = np.exp(scaled)
    shares /= shares.sum(axis=0)
    variance = np.einsum("or,or->r", shares, np.square(scaled - np.einsum("or,or->r", shares, scaled)))
    curvature = (np.bincount(groups, variance) / np.bincount(groups))[groups]
    # A distribution that is flat, or wholly on one option, stays so at nearby temperatures.
    return np.einsum("or,or->r", shares - labels, scaled) / np.where(curvature > 1e-12, curvature, np.inf)
