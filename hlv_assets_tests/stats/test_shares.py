"""The tests and intervals of the ANOVA, on grids of right and wrong answers."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import ttest_rel

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell, Design, contributions
from hlv_assets.stats.resampling import weights
from hlv_assets.stats.shares import effect_p_value, larger_p_value, noise_squares, share_bounds

TRIALS = 300


def design_of(readers, sources):
    return Design([Cell(*map(str, pair)) for pair in product(range(readers), range(sources))])


def draws_of(scores, resamples=400):
    """From `[item, trial, cell]` to `[draw, trial, cell]`."""
    n = len(scores)
    return np.tensordot(np.vstack([np.ones(n), weights(n, BootstrapConfig(resamples=resamples))]), scores, 1) / n


def copied(accuracies, n):
    """Readers that take their trace's luck 85% of the time."""
    rng, (readers, sources) = np.random.default_rng(n), accuracies.shape
    shared, own = rng.random((n, TRIALS, 1, sources)), rng.random((n, TRIALS, readers, sources))
    luck = np.where(rng.random(own.shape) < 0.85, shared, own)
    return draws_of((luck < accuracies).reshape(n, TRIALS, -1).astype(float))


def test_with_two_sources_the_test_is_the_paired_t_test():
    scores = np.random.default_rng(0).normal([0, 0.4, 0, 0.4], 1, (25, 1, 4))
    _, source, _ = design_of(2, 2).effects(draws_of(scores, 50_000))
    expected = ttest_rel(scores[:, 0, ::2].mean(axis=1), scores[:, 0, 1::2].mean(axis=1)).pvalue
    assert effect_p_value(source, 25).item() == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("n", [12, 120])
def test_shared_luck_fools_the_cells_test_and_not_the_items(n):
    design, draws = design_of(4, 4), copied(np.full((4, 4), 0.6), n)
    sums, _, by_cells = design.fit(draws[0])
    reader, source, _ = design.effects(draws)
    assert np.mean(by_cells[:, 1] < 0.05) > 0.6
    assert np.mean(effect_p_value(source, n) < 0.05) < 0.075
    assert np.mean(effect_p_value(reader, n) < 0.05) < 0.075
    assert np.mean(larger_p_value(source, reader, n) < 0.025) < 0.04
    assert noise_squares(source, n).mean() == pytest.approx(sums[:, 1].mean(), rel=0.12)


@pytest.mark.parametrize(
    ("size", "reader", "source", "own", "n"),
    [(7, 0.1, 0.1, 0, 40), (7, 0.1, 0, 0, 80), (4, 0, 0.2, 0, 120), (3, 0.2, 0.15, 0.1, 400), (2, 0.05, 0.3, 0, 10)],
)
def test_intervals_cover_the_true_shares(size, reader, source, own, n):
    truth = 0.4 + np.add.outer(np.linspace(0, reader, size), np.linspace(0, source, size)) + own * np.eye(size)
    design = design_of(size, size)
    low, high = share_bounds(design.effects(copied(truth, n)))
    shares = contributions(design.fit(truth.ravel())[0])
    assert np.mean((low - 1e-9 <= shares) & (shares <= high + 1e-9), axis=0).min() >= 0.91
    if n == 400:
        assert (high - low).mean() < 25
