"""Temperature scaling: the `T` for which `softmax(logits / T)` has the least cross-entropy to the labels."""

import numpy as np
from numpy.typing import NDArray

from hlv_assets.stats.resampling import Floats

LOWEST, HIGHEST = 0.05, 100.0
ABSENT = -1e6
"""A logit so far under the largest that it has no probability at any temperature. It pads a list of fewer options."""


def fit_temperatures(logits: Floats, labels: Floats, groups: NDArray[np.intp], n_groups: int) -> Floats:
    """One temperature per group, from `[option, reading]` logits whose largest is 0, and shares of the labels.

    A group with no reading has NaN, and one whose logits are all equal has 1.
    """
    from scipy.optimize.elementwise import find_root

    wanted = (labels * logits).sum(axis=0)

    def slopes(log_temperatures: Floats) -> Floats:
        """The cross-entropy is convex in 1 / T. This is its slope, which falls as T rises."""
        masses = np.exp(logits * np.exp(-log_temperatures)[groups])
        expected = np.einsum("or,or->r", masses, logits) / masses.sum(axis=0)
        return np.bincount(groups, expected - wanted, n_groups).astype(np.float64)

    def slopes_of(log_temperatures: Floats, chosen: NDArray[np.intp]) -> Floats:
        everywhere = np.zeros(n_groups)
        everywhere[chosen] = log_temperatures
        return slopes(everywhere)[chosen]

    limits = np.log([LOWEST, HIGHEST])
    too_soft, too_sharp = slopes(np.full(n_groups, limits[0])) <= 0, slopes(np.full(n_groups, limits[1])) >= 0
    temperatures = np.select([too_soft & too_sharp, too_soft], [1.0, LOWEST], HIGHEST)
    if len(inside := np.flatnonzero(~too_soft & ~too_sharp)):
        found = find_root(slopes_of, tuple(limits), args=(inside,), tolerances={"xatol": 1e-7})
        temperatures[inside] = np.exp(found.x)
    return np.where(np.bincount(groups, minlength=n_groups) > 0, temperatures, np.nan)
