"""When the report may say that something differs from zero."""

from statistics import NormalDist

import numpy as np
import pandas as pd

MIN_SAMPLE = 30
"""With fewer items or questions, bootstrap intervals are too narrow too often to base a claim on."""

_ROUNDING = 1e-9


def directions(rows: pd.DataFrame, figure: str, sample: str, comparisons: int) -> pd.Series:
    """Per row, 1 or -1 where the figure is clearly above or below zero, and else 0.

    A claim picks from many intervals, so each is first widened for their number (Bonferroni, on the normal scale).
    Its longer arm is used on both sides: where only a few items change, the short arm overstates the evidence.
    """
    value, low, high = (rows[figure + end].astype(float) for end in ("", "_lo", "_hi"))
    z = NormalDist().inv_cdf
    reach = np.maximum(value - low, high - value) * z(1 - 0.025 / max(comparisons, 1)) / z(0.975)
    clear = (value.abs() > reach + _ROUNDING) & (rows[sample].astype(float) >= MIN_SAMPLE)
    return np.sign(value).where(clear, 0).astype(int)
