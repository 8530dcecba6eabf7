"""Maps from a confidence to the chance of being right. Each is fitted on some responses and applied to others."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hlv_assets.stats.resampling import Floats

Method: TypeAlias = Callable[[Floats, Floats, Floats], Floats]
"""Takes the confidences and the correctness to fit on, and the confidences to map."""

_EDGE = 0.001
"""A confidence of 0 or 1 has no logit, so Platt scaling reads it as this far inside."""


def platt(confidence: Floats, correct: Floats, new: Floats) -> Floats:
    """Logistic regression on the logit of the confidence.

    As in Platt's method, the targets are a little inside 0 and 1, which keeps the fit finite on separable data.
    """
    from scipy.special import logit
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    fitted, mapped = (logit(np.clip(each, _EDGE, 1 - _EDGE)) for each in (confidence, new))
    # Centred, a confidence that never varies gets no slope.
    centre, n_right = fitted.mean(), correct.sum()
    features, new_features = (np.column_stack([each - centre, np.ones(len(each))]) for each in (fitted, mapped))
    target = np.where(correct > 0, (n_right + 1) / (n_right + 2), 1 / (len(correct) - n_right + 2))
    with warnings.catch_warnings(action="ignore"):  # It takes a perfect fit for a sign of separable data.
        return np.asarray(GLM(target, features, Binomial()).fit(tol=1e-12).predict(new_features))


def isotonic(confidence: Floats, correct: Floats, new: Floats) -> Floats:
    """The rising curve with the least squared error: linear between the confidences seen, and flat beyond them."""
    from scipy.optimize import isotonic_regression

    levels, level, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    accuracy = np.bincount(level, correct) / counts
    return np.interp(new, levels, isotonic_regression(accuracy, weights=counts).x)


def constant(confidence: Floats, correct: Floats, new: Floats) -> Floats:
    """The accuracy, whatever the confidence: well calibrated, and of no use in telling right from wrong."""
    return np.full(len(new), correct.mean())


def held_out(method: Method, confidence: Floats, correct: Floats, folds: NDArray[np.int_]) -> Floats:
    """Each confidence, mapped by a fit on the other folds."""
    mapped = np.empty(len(confidence))
    for fold in np.unique(folds):
        inside = folds == fold
        mapped[inside] = method(confidence[~inside], correct[~inside], confidence[inside])
    return mapped
