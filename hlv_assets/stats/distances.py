"""The JS distance for arrays of random draws, which are too many to pass through the metrics' SQL."""

import numpy as np

from hlv_assets.stats.resampling import Floats


def js_distance(p: Floats, q: Floats) -> Floats:
    """Between distributions along the last axis, in base 2."""
    from scipy.special import entr

    divergence = (entr((p + q) / 2) - (entr(p) + entr(q)) / 2).sum(axis=-1)
    return np.asarray(np.sqrt(np.maximum(divergence, 0) / np.log(2)))
