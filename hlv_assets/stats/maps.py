"""Maps from a predictor's log-probabilities `x` to a distribution, fitted to soft labels by cross-entropy.

Arrays are `[fit, reading, ...]`: several fits, such as those of the folds, are made at once. Every map is
`softmax(W x + b)`, held as the coefficients `[W | b]`, and the simpler maps restrict those.
"""

from typing import Literal

import numpy as np

from hlv_assets.stats.resampling import Floats
from hlv_assets.stats.temperature import fit_temperatures

FittedMap = Literal["temperature", "bias", "matrix"]

RIDGE = 0.001
"""What `matrix` adds to the mean loss, per square of `W`."""

_FAINT_RIDGE = 1e-7
"""On all other coefficients. It keeps them finite where an option has no labels."""

_MOST_STEPS, _TOLERANCE = 60, 1e-12


def fit(name: FittedMap, x: Floats, labels: Floats, used: Floats) -> Floats:
    """The coefficients `[fit, option, feature + 1]`. `used[fit, reading]` is 1 where a fit takes a reading, or 0."""
    x, labels = (np.broadcast_to(each, (*used.shape, each.shape[-1])) for each in (x, labels))
    basis, ridge = _free_parameters(name, labels.shape[-1], x.shape[-1])
    if name == "temperature":
        fits, readings = used.nonzero()
        logits = x[fits, readings] - x[fits, readings].max(axis=-1, keepdims=True)
        free = 1 / fit_temperatures(logits.T, labels[fits, readings].T, fits, np.full(len(used), 10.0))[:, None]
    else:
        free = _newton(basis, ridge, _with_ones(x), labels, used / used.sum(axis=1, keepdims=True))
    return _coefficients(free, basis, labels.shape[-1])


def mapped_logits(coefficients: Floats, x: Floats) -> Floats:
    return _with_ones(x) @ coefficients.swapaxes(-1, -2)


def log_softmax(logits: Floats) -> Floats:
    lowered = logits - logits.max(axis=-1, keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(axis=-1, keepdims=True))


def pulls(name: FittedMap, coefficients: Floats, x: Floats, labels: Floats, slopes: Floats) -> Floats:
    """Each reading's influence on some mean scores through one fit on all readings, as `[reading, score]`.

    `slopes[option, feature + 1, score]` says how fast a mean score grows with each coefficient. To first order, a fit
    on a resample moves that mean by as much as the resample moves the mean of these.
    """
    basis, ridge = _free_parameters(name, labels.shape[-1], x.shape[-1])
    predicted, x = np.exp(log_softmax(mapped_logits(coefficients, x))), _with_ones(x)
    curvature = _curvature(basis, ridge, x[None], predicted[None], np.full((1, len(x)), 1 / len(x)))[0]
    ways = basis @ np.linalg.solve(curvature, basis.T @ slopes.reshape(len(basis), -1))
    found = ((labels - predicted)[:, :, None] * x[:, None]).reshape(len(x), -1) @ ways
    return found - found.mean(axis=0)


def _free_parameters(name: FittedMap, n_options: int, n_features: int) -> tuple[Floats, Floats]:
    """The flat coefficients that one unit of each free parameter gives, as columns, and each one's ridge."""
    is_bias = np.arange(n_options * (n_features + 1)) % (n_features + 1) == n_features
    if name == "matrix":
        return np.eye(len(is_bias)), np.where(is_bias, _FAINT_RIDGE, RIDGE)
    scale = np.eye(n_options, n_features + 1).reshape(-1, 1)
    basis = np.hstack([scale, np.eye(len(is_bias))[:, is_bias]]) if name == "bias" else scale
    return basis, np.full(basis.shape[1], _FAINT_RIDGE)


def _newton(basis: Floats, ridge: Floats, x: Floats, labels: Floats, weights: Floats) -> Floats:
    """The loss is convex. A step that does not lower it is halved."""

    def evaluate(free: Floats) -> tuple[Floats, Floats]:
        logs = log_softmax(x @ _coefficients(free, basis, labels.shape[-1]).swapaxes(1, 2))
        return np.square(free) @ ridge - np.einsum("fr,fro,fro->f", weights, labels, logs), np.exp(logs)

    free, reach = np.zeros((len(x), basis.shape[1])), np.ones(len(x))
    loss, predicted = evaluate(free)
    for _ in range(_MOST_STEPS):
        errors = (predicted - labels) * weights[..., None]
        slope = (errors.swapaxes(1, 2) @ x).reshape(len(x), -1) @ basis + 2 * ridge * free
        step = np.linalg.solve(_curvature(basis, ridge, x, predicted, weights), slope[..., None])[..., 0]
        if (np.einsum("fp,fp->f", step, slope) < _TOLERANCE).all():
            break
        tried_loss, tried_predicted = evaluate(tried := free - reach[:, None] * step)
        better = tried_loss <= loss + _TOLERANCE
        free[better], loss[better], predicted[better] = tried[better], tried_loss[better], tried_predicted[better]
        reach = np.where(better, np.minimum(2 * reach, 1), reach / 2)
    return free


def _curvature(basis: Floats, ridge: Floats, x: Floats, predicted: Floats, weights: Floats) -> Floats:
    """The loss's second derivatives, as `[fit, parameter, parameter]`."""
    n_fits, n_readings, width = x.shape
    spread = (predicted[..., None] * x[:, :, None]).reshape(n_fits, n_readings, -1)
    weighed = (spread * weights[..., None]).swapaxes(1, 2)
    whole, blocks = -weighed @ spread, weighed @ x
    for start in range(0, len(basis), width):
        whole[:, start : start + width, start : start + width] += blocks[:, start : start + width]
    return basis.T @ whole @ basis + 2 * np.diag(ridge)


def _coefficients(free: Floats, basis: Floats, n_options: int) -> Floats:
    return (free @ basis.T).reshape(len(free), n_options, -1)


def _with_ones(x: Floats) -> Floats:
    return np.concatenate([x, np.ones((*x.shape[:-1], 1))], axis=-1)
