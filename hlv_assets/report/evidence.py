"""When the report may say that something differs from zero, and how large a sample that takes."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd

MIN_SAMPLE = 30
"""With fewer items or questions, the far tails of a bootstrap are too uncertain to base a claim on."""

LEVEL = 0.05
"""The chance of any false claim under one of the report's questions."""

POWER = 0.8

_ROUNDING = 1e-9
_z = NormalDist().inv_cdf


def directions(rows: pd.DataFrame, figure: str, sample: str, comparisons: int, against: str | None = None) -> pd.Series:
    """Per row, 1 or -1 where the figure is clearly above or below zero, and else 0.

    A claim picks from many intervals, so each is first widened for their number (Bonferroni, on the normal scale).
    Its longer arm is used on both sides: where only a few items change, the short arm overstates the evidence.
    With `against`, the figure must be clear of that other figure's whole interval.
    """
    value, low, high = (rows[figure + end].astype(float) for end in ("", "_lo", "_hi"))
    least, most = (rows[against + end].astype(float) if against else 0 for end in ("_lo", "_hi"))
    reach = np.maximum(value - low, high - value) * _critical(comparisons) / _critical(1) + _ROUNDING
    signs = (value - reach > most).astype(int) - (value + reach < least).astype(int)
    return signs.where(rows[sample].astype(float) >= MIN_SAMPLE, 0)


def detectable(n: int, spread: float, comparisons: int) -> float:
    """The mean that `directions` finds with a chance of `POWER`, in `n` values of standard deviation `spread`."""
    return (_critical(comparisons) + _z(POWER)) * spread / math.sqrt(n)


def sample_for(effect: float, spread: float, comparisons: int) -> int:
    """The least `n` at which an effect is `detectable`."""
    return max(math.ceil((detectable(1, spread, comparisons) / effect) ** 2), MIN_SAMPLE)


def _critical(comparisons: int) -> float:
    return _z(1 - LEVEL / 2 / max(comparisons, 1))
