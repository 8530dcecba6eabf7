from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from hlv_assets.stats.anova import Cell, Design, contributions, is_unbalanced, refusal


def cells_of(text):
    return [Cell(*pair) for pair in text.split()]


@pytest.mark.parametrize(("models", "sources", "missing"), [(2, 2, 0), (3, 3, 1), (7, 7, 0), (4, 6, 3)])
def test_fits_equal_the_type_two_table_of_statsmodels(models, sources, missing):
    cells = [Cell(f"m{m}", f"s{s}") for m, s in product(range(models), range(sources))][missing:]
    design, scores = Design(cells), np.random.default_rng(0).normal(0.5, 0.01, (3, len(cells)))
    assert is_unbalanced(cells) == bool(missing)
    for score, fast in zip(scores, design.fit(scores)[0], strict=True):
        expected = anova_lm(ols("y ~ C(model) + C(cot_source)", pd.DataFrame(cells).assign(y=score)).fit(), typ=2)
        assert_allclose(design.fit(score).T, expected[["sum_sq", "F", "PR(>F)"]], rtol=1e-7)
        assert_allclose(fast, expected["sum_sq"], rtol=1e-7)
        assert design.df.tolist() == expected["df"].tolist()


def test_rounding_noise_is_exactly_zero():
    design = Design(cells_of("ax ay az bx by bz cx cy"))
    by_model = np.array([0.1, 0.1, 0.1, 1 / 3, 1 / 3, 1 / 3, 0.7, 0.7])
    assert contributions(design.fit(by_model)[0]).tolist() == [100, 0, 0]
    assert np.isnan(design.fit(by_model)[1:]).all()
    assert np.isnan(contributions(design.fit(np.array([0.1 + 0.2, *[0.3] * 7]))[0])).all()


def test_a_grid_with_no_residual_freedom_has_shares_but_no_test():
    design = Design(cells_of("ax ay bx"))
    sums, f, _ = design.fit(np.array([0.0, 1.0, 2.0]))
    assert_allclose(contributions(sums), [80, 20, 0])
    assert design.df.tolist() == [1, 1, 0]
    assert np.isnan(f).all()


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ("", "no cell"),
        ("ax ay", "model has a single level, 'a'"),
        ("ax bx", "cot_source has a single level, 'x'"),
        ("ax by", "disconnected"),
        ("aw ax bw bx cy cz dy dz", "links model 'c' to 'a'"),
    ],
)
def test_grids_that_cannot_tell_the_factors_apart_are_refused(cells, reason):
    assert reason in refusal(cells_of(cells))


def test_a_chain_of_cells_is_connected():
    assert refusal(cells_of("aw dz bw bx cx cy dy")) is None
