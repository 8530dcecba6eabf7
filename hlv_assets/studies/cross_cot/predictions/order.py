"""Whether lists of predictions fit the labels far better in another order than the one that was assumed."""

import math
from typing import NamedTuple

import numpy as np

from hlv_assets.stats.resampling import Floats

LEAST_GAIN = 0.05
"""How much more often a random answer of the predictor must meet a random label. A near tie is no sign of a mistake."""

LEVEL = 0.01
"""The chance that a predictor which knows nothing is refused."""


class Misfit(NamedTuple):
    """`order` has the option that each place in the lists seems to be about. The accuracies are as given, and in it."""

    order: list[int]
    accuracy: float
    reordered_accuracy: float


def misfit(predicted: Floats, labels: Floats) -> Misfit | None:
    """From two arrays of `[item, option]` shares.

    Each option's mean is taken out first. A liking for the wrong option is a predictor's own fault, and only how its
    numbers move with the labels from item to item tells which is which.
    """
    n, size = predicted.shape
    ours, theirs = predicted - predicted.mean(axis=0), labels - labels.mean(axis=0)
    fit = ours.T @ theirs
    if n < 3 or (fit.argmax(axis=1) == np.arange(size)).all():
        return None
    from scipy.optimize import linear_sum_assignment
    from scipy.special import stdtrit

    order = linear_sum_assignment(fit, maximize=True)[1]
    gains = (ours * (theirs[:, order] - theirs)).sum(axis=1)
    by_chance = -stdtrit(n - 1, LEVEL / (math.factorial(size) - 1)) * gains.std(ddof=1) / math.sqrt(n)
    if gains.mean() <= max(LEAST_GAIN, by_chance):
        return None
    top, right = predicted.argmax(axis=1), labels.argmax(axis=1)
    return Misfit(order.tolist(), float((top == right).mean()), float((order[top] == right).mean()))
