"""The expected calibration error: its interval, its noise floor, and the smooth ECE that needs no bins."""

import numpy as np
from numpy.typing import ArrayLike

from hlv_assets.stats.resampling import Floats

NOISE_BAND = 2.0
"""A bin's gap is shrunk by this many standard errors before it is trusted to differ from zero.

With less, an interval too often misses a true ECE of 0.
"""

_GRID = 512
"""Steps from confidence 0 to 1 on which the smooth ECE is computed."""

_BISECTIONS = 14

_DIED_OUT = 40
"""Of a wave that is damped by this exponent, less than a rounding error is left. Most waves are."""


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


def ece_floor(counts: ArrayLike, confidence_sums: ArrayLike) -> Floats:
    """The ECE that a perfectly calibrated model is expected to get with these bins, each given as `[..., bin]`.

    A bin's right answers are then binomial at its mean confidence, and de Moivre's formula gives their mean absolute
    deviation. A fractional count is rounded up to whole trials. With no responses, the floor is NaN.
    """
    from scipy.special import gammaln, xlog1py, xlogy

    size = np.asarray(counts, dtype=np.float64)
    confidence = np.clip(np.asarray(confidence_sums, dtype=np.float64) / np.where(size > 0, size, np.inf), 0, 1)
    # A count that is a sum of fractions may lie a hair above a whole number.
    trials = np.maximum(np.ceil(size - 1e-9), 1)
    above = np.minimum(np.floor(trials * confidence) + 1, trials)
    log_ways = gammaln(trials + 1) - gammaln(above + 1) - gammaln(trials - above + 1)
    log_chance = xlogy(above, confidence) + xlog1py(trials - above + 1, -confidence)
    deviation = 2 * above * np.exp(log_ways + log_chance) / trials
    total = size.sum(axis=-1)
    return (size * deviation).sum(axis=-1) / np.where(total > 0, total, np.nan)


def smooth_ece(confidence: ArrayLike, correct: ArrayLike) -> Floats:
    """Błasiok and Nakkiran's smooth ECE (arXiv 2309.12236) of responses given as `[..., n]`. NaN entries are skipped.

    Confidence minus correctness is smoothed over the confidences by a Gaussian kernel, reflected at 0 and 1, and its
    absolute value is integrated. A wider kernel gives a smaller error: the one is used whose width equals its error.
    """
    from scipy.fft import dct, idct

    stated, right = np.broadcast_arrays(np.asarray(confidence, dtype=np.float64), np.asarray(correct, dtype=np.float64))
    # The two end points of the grid stand for half a step each.
    steps = np.r_[0.5, np.ones(_GRID - 1), 0.5]
    spectrum = dct(_excess_on_grid(stated, right) / steps, type=1)
    # Smoothing with reflection is diffusion, which damps each cosine wave at its own rate.
    damping = _GRID**2 * (1 - np.cos(np.linspace(0, np.pi, _GRID + 1)))

    def error_at(width: Floats) -> Floats:
        decay = damping * width[..., None] ** 2
        left = np.exp(-decay, out=np.zeros(decay.shape), where=decay < _DIED_OUT)
        return np.abs(idct(spectrum * left, type=1)) @ steps

    narrow, wide = np.zeros(stated.shape[:-1]), np.ones(stated.shape[:-1])
    for _ in range(_BISECTIONS):
        width = (narrow + wide) / 2
        too_narrow = error_at(width) > width
        narrow, wide = np.where(too_narrow, width, narrow), np.where(too_narrow, wide, width)
    return error_at(wide)


def _excess_on_grid(confidence: Floats, correct: Floats) -> Floats:
    """Each grid point's part of the overconfidence gap. A response is split between the two points around it."""
    excess = confidence - correct
    known, shape = ~np.isnan(excess), (*excess.shape[:-1], _GRID + 1)
    position = np.clip(confidence[known], 0, 1) * _GRID
    below = np.minimum(position.astype(int), _GRID - 1)
    part_above = position - below
    size = int(np.prod(shape))
    row_starts = np.arange(0, size, _GRID + 1).reshape(*shape[:-1], 1)
    points = np.broadcast_to(row_starts, excess.shape)[known] + below
    sums = np.bincount(points, excess[known] * (1 - part_above), size)
    sums = sums + np.bincount(points + 1, excess[known] * part_above, size)
    n = known.sum(axis=-1, keepdims=True)
    return sums.reshape(shape) / np.where(n > 0, n, np.nan)
