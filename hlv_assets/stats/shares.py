"""What item noise does to an ANOVA of cell means.

The cells share their items, and a source's readers share the luck of its traces, so the cell means' errors are far from
independent. Everything here takes those errors from paired resamples of the items.

A factor's *effect* is the part of the cell means that it explains, as `[draw, ..., degree of freedom]`. Draw 0 is the
observed one, and its squared length is the factor's sum of squares.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hlv_assets.stats.resampling import Floats, interval, resample_size, unseen_share


def noise_squares(effect: Floats, n: int) -> Floats:
    """The sum of squares that the noise of `n` items gives a factor on average, if it has no effect."""
    return np.square(_errors(effect, n)).sum(axis=-1).mean(axis=0)


def effect_p_value(effect: Floats, n: int) -> Floats:
    """The p-value of "no effect": a repeated-measures F test over items, with Greenhouse and Geisser's correction."""
    from scipy.special import fdtrc

    errors = np.moveaxis(_errors(effect, n), 0, -1)
    covariance = errors @ errors.swapaxes(-1, -2) / errors.shape[-1]
    observed, noise = np.square(effect[0]).sum(axis=-1), np.trace(covariance, axis1=-2, axis2=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        df = noise**2 / np.square(covariance).sum(axis=(-2, -1))
        p_value = fdtrc(df, df * (n - 1), observed / noise)
    return np.where(noise == 0, observed == 0, p_value)


def larger_p_value(effect: Floats, other: Floats, n: int) -> Floats:
    """The one-sided p-value of "this effect is no larger than the other", once noise is taken off both."""
    from scipy.special import ndtr

    lengths = [np.linalg.norm(each, axis=-1) for each in (effect, other)]
    own, others = (
        np.sqrt(np.maximum(length[0] ** 2 - noise_squares(each, n), 0))
        for length, each in zip(lengths, (effect, other), strict=True)
    )
    spread = (lengths[0][1:] - lengths[1][1:]).std(axis=0)
    # Near 0 the lengths are far from normal. An effect that is larger must first of all be there.
    return np.maximum(ndtr((others - own) / np.maximum(spread, 1e-12)), effect_p_value(effect, n))


def unseen_squares(n: int, n_cells: int) -> float:
    """The largest sum of squares that could come from a kind of item which none of `n` was.

    On such an item, half of the cells would score 1 more than the others, as right and wrong answers do.
    """
    return float(n_cells * (unseen_share(n) / 2) ** 2)


def share_bounds(effects: Sequence[Floats], unseen: ArrayLike = 0) -> tuple[Floats, Floats]:
    """The ends of 95% intervals for the percentages that unlimited items would give, as `[..., factor]`.

    Noise adds to every sum of squares, and a resample adds it again, so a percentile interval can miss the truth and
    its own estimate too. Here each resample's noise is taken off instead. An effect that no item shows has no
    noise to go by, so its sum of squares may be as large as `unseen`.
    """
    least, most = (np.stack(each, axis=-1) for each in zip(*map(_plausible_squares, effects), strict=True))
    not_shown = np.stack([~effect.any(axis=(0, -1)) & (effect.shape[-1] > 0) for effect in effects], axis=-1)
    most = np.where(not_shown, unseen, most)

    def shares(own: Floats, others: Floats) -> Floats:
        total = own + (others.sum(axis=-1, keepdims=True) - others)
        return 100 * own / np.where(total == 0, 1, total)

    return interval(shares(least, most))[0], interval(shares(most, least))[1]


def _errors(effect: Floats, n: int) -> Floats:
    """Draws of the effect's sampling error. Resamples are smaller than the sample, which the factor undoes."""
    return (effect[1:] - effect[0]) * np.sqrt(resample_size(n) / max(n - 1, 1))


def _plausible_squares(effect: Floats) -> tuple[Floats, Floats]:
    """Low and high draws of the true sum of squares.

    In the low ones, an effect that noise can explain is 0. In the high ones, an effect is at least as large as
    noise alone would make it, since a lucky tie is no evidence against an effect.
    """
    noise, length = effect[1:] - effect[0], np.linalg.norm(effect[0], axis=-1)
    direction = np.where(length[..., None] > 0, effect[0], 1)
    # A residual may have no degree of freedom, and so no direction.
    along = np.einsum("d...i,...i->d...", noise, direction) / np.maximum(np.linalg.norm(direction, axis=-1), 1e-300)
    squares = np.einsum("...i,...i->...", noise, noise)

    def before_noise(observed: Floats) -> Floats:
        """The sum of squares of the effect in this direction that each draw of noise would grow to `observed`, or 0."""
        room = observed - (squares - along**2)
        return np.where(room <= 0, 0, np.maximum(np.sqrt(np.abs(room)) - along, 0)) ** 2

    least = before_noise(length**2)
    return least * (interval(least)[0] > 0), before_noise(np.maximum(length**2, squares.mean(axis=0)))
