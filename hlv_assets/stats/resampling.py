"""The seeded bootstrap. A resample is a row of weights, so a figure's draws are a matrix product."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.hashing import seed_for

Floats = NDArray[np.float64]

_ROWS_AT_ONCE = 100


@cache
def resample_size(n: int) -> int:
    """How many of `n` units a resample draws: a few less than all, such as 5 of 8, 27 of 30 and 97 of 100.

    Resamples of all `n` give intervals that are too narrow in small samples. With this many, the interval of a mean
    is about as wide as Student's.
    """
    from scipy.special import ndtri, stdtrit

    return max(round((n - 1) * (ndtri(0.975) / stdtrit(n - 1, 0.975)) ** 2), 1) if n > 1 else n


def weights(n: int, config: BootstrapConfig, *name: object) -> Floats:
    """The weight of each of `n` units in each resample, as `[resamples, n]`. Each row adds up to `n`.

    The same seed and name give the same draws, which is what pairs the figures of different cells.
    """
    return counts(n, config, *name).astype(np.float64) * (n / max(resample_size(n), 1))


def counts(n: int, config: BootstrapConfig, *name: object) -> NDArray[np.uint8]:
    """How often each unit is drawn in each resample. It is read-only, and drawn once for all the cells that ask."""
    return _draw(n, config.resamples, seed_for("bootstrap", config.seed, *name))


@lru_cache(maxsize=16)
def _draw(n: int, resamples: int, seed: int) -> NDArray[np.uint8]:
    generator = np.random.default_rng(seed)
    # A byte is enough: the chance that a unit is drawn 256 times is below 1 / 256!.
    drawn = np.zeros((resamples, n), dtype=np.uint8)
    for top in range(0, resamples if n else 0, _ROWS_AT_ONCE):
        rows = drawn[top : top + _ROWS_AT_ONCE]
        units = generator.integers(n, size=(len(rows), resample_size(n))) + n * np.arange(len(rows))[:, None]
        rows[:] = np.bincount(units.ravel(), minlength=rows.size).reshape(rows.shape)
    drawn.flags.writeable = False
    return drawn


def unseen_share(n: ArrayLike) -> Floats:
    """The largest share of a population that 95% confidence leaves to a kind of unit which none of `n` was.

    It is the reach of an interval where all units agree, and resampling would give it no width.
    """
    return 1 - 0.025 ** (1 / np.maximum(n, 1))


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """The quotient, NaN where nothing was counted."""
    return np.divide(numerator, np.where(np.greater(denominator, 0), denominator, np.nan))


def with_interval(name: str, value: ArrayLike, lo: ArrayLike, hi: ArrayLike) -> dict[str, Any]:
    """A figure's column and those of its interval, which is stretched to hold the figure."""
    return {name: value, f"{name}_lo": np.minimum(lo, value), f"{name}_hi": np.maximum(hi, value)}


def estimate(name: str, draws: Floats) -> dict[str, Any]:
    """A figure with its percentile interval. Draw 0 is its value on the data, and the others on the resamples."""
    return with_interval(name, draws[0], *interval(draws[1:]))


def interval(samples: ArrayLike) -> tuple[Floats, Floats]:
    """The ends of the 95% percentile interval over axis 0. NaN draws are skipped; with no other, the ends are NaN."""
    # np.nanquantile gives the same values, but loops over the columns in Python.
    ordered = np.sort(np.asarray(samples, dtype=np.float64), axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    positions = np.multiply.outer([0.025, 0.975], last)
    below, above = (np.take_along_axis(ordered, end(positions).astype(int), axis=0) for end in (np.floor, np.ceil))
    low, high = below + (above - below) * (positions % 1)
    return low, high
