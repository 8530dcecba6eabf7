"""Whether two sets of answers come from one distribution."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from hlv_assets.hashing import seed_for
from hlv_assets.stats.resampling import Floats

PERMUTATIONS = 9999
"""The least p value is one over this plus one. Alone, it survives the correction for up to 500 tests."""

Counts = tuple[int, ...]


@lru_cache(maxsize=65536)
def permutation_p_value(one: Counts, other: Counts) -> float:
    """How often the two sets' shares lie as far apart, in total variation, when their answers are dealt at random."""
    pooled, size = np.add(one, other), sum(one)
    if not size or not sum(other):
        return np.nan
    generator = np.random.default_rng(seed_for("permutation", one, other))
    dealt = np.vstack([one, generator.multivariate_hypergeometric(pooled, size, PERMUTATIONS)])
    # The total variation times a constant, in whole numbers, so that ties are exact.
    distances = np.abs(dealt * pooled.sum() - pooled * size).sum(axis=1)
    return float(np.mean(distances >= distances[0]))


def neighbour_tests(counts: Sequence[Counts]) -> tuple[Floats, Floats]:
    """The p value of each set against the one before, and its q value among them (Benjamini and Hochberg)."""
    from scipy.stats import false_discovery_control

    p_values = np.array([permutation_p_value(*pair) for pair in pairwise(counts)], float)
    q_values, known = p_values.copy(), ~np.isnan(p_values)
    q_values[known] = false_discovery_control(p_values[known])
    return p_values, q_values
