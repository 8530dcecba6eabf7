"""When the report may say that something differs from zero, and how large a sample that takes."""

import math
from bisect import bisect_left
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hlv_assets.stats.resampling import Floats

MIN_SAMPLE = 30
"""With fewer items or questions, the far tails of a bootstrap are too uncertain to base a claim on."""

LEVEL = 0.05
"""The chance of any false claim under one of the report's questions."""

POWER = 0.8

_ROUNDING = 1e-9


def directions(rows: pd.DataFrame, figure: str, sample: str, comparisons: int, against: str | None = None) -> pd.Series:
    """Per row, 1 or -1 where the figure is clearly above or below zero, and else 0.

    A claim picks from many intervals, so each is first widened for their number (Bonferroni, on Student's scale).
    Its longer arm is used on both sides: where only a few items change, the short arm overstates the evidence.
    With `against`, the figure must be clear of that other figure's whole interval.
    """
    value, low, high = (_floats(rows[figure + end]) for end in ("", "_lo", "_hi"))
    least, most = (_floats(rows[against + end]) if against else 0 for end in ("_lo", "_hi"))
    n = _floats(rows[sample])
    reach = np.maximum(value - low, high - value) * _critical(comparisons, n) / _critical(1, n) + _ROUNDING
    signs = (value - reach > most).astype(int) - (value + reach < least).astype(int)
    return pd.Series(np.where(n >= MIN_SAMPLE, signs, 0), rows.index)


def better_of(pairs: pd.DataFrame, better: Mapping[str, str | None]) -> pd.Series:
    """Per row, `name_a` or `name_b` if its `metric` is clearly better, allowing for all the rows, and else None.

    `better` has each metric's good side, `higher` or `lower`. One that has none gets no verdict.
    """
    side = pairs["metric"].map(better).map({"higher": 1, "lower": -1})
    signs = directions(pairs, "difference", "n", int(side.count())) * side
    return pairs["name_a"].where(signs > 0, pairs["name_b"].where(signs < 0))


def detectable(n: int, spread: float, comparisons: int) -> float:
    """The mean that `directions` finds with a chance of `POWER`, in `n` values of standard deviation `spread`."""
    return float(_critical(comparisons, n) + _student(POWER, n)) * spread / math.sqrt(n)


def sample_for(effect: float, spread: float, comparisons: int) -> int:
    """The least `n` at which an effect is `detectable`."""
    sizes = range(MIN_SAMPLE, 10**9)
    return sizes[bisect_left(sizes, True, key=lambda n: detectable(n, spread, comparisons) <= effect)]


def _floats(column: pd.Series) -> Floats:
    return column.to_numpy(float, na_value=np.nan)


def _critical(comparisons: int, n: ArrayLike) -> Floats:
    return _student(1 - LEVEL / 2 / max(comparisons, 1), n)


def _student(share: float, n: ArrayLike) -> Floats:
    from scipy.special import stdtrit

    return stdtrit(np.maximum(n, 2) - 1, share)
