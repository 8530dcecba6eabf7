"""Intervals for the expected calibration error."""

import numpy as np

from hlv_assets.stats.resampling import Floats

NOISE_BAND = 2.0
"""A bin's gap is shrunk by this many standard errors before it is trusted to differ from zero.

With less, an interval too often misses a true ECE of 0.
"""


def ece_bounds(gaps: Floats, shrink: float = NOISE_BAND) -> tuple[Floats, Floats]:
    """Resamples for the lower and for the upper end of an ECE's interval, each `[resamples, ...]`.

    `gaps[draw, ..., bin]` are the bins' parts of the overconfidence gap, with the observed ones in draw 0.
    Noise can only raise the ECE of a bin whose true gap is near 0, and resampling adds that bias a second time, so
    a percentile interval sits too high. The lower end takes off what noise adds to gaps that are `shrink` standard
    errors nearer to 0, and the upper end holds each gap's sign fixed. Where every gap is far from 0, both are the
    ordinary bootstrap.
    """
    observed, noise = gaps[0], gaps[1:] - gaps[0]
    error = np.sqrt(np.nansum(noise**2, axis=0) / np.maximum(np.isfinite(noise).sum(axis=0), 1))
    shrunk = np.sign(observed) * np.maximum(np.abs(observed) - shrink * error, 0)
    ece = np.abs(observed).sum(axis=-1)
    low = ece - np.abs(shrunk - noise).sum(axis=-1) + np.abs(shrunk).sum(axis=-1)
    return low, ece + (noise * np.where(observed < 0, -1, 1)).sum(axis=-1)
