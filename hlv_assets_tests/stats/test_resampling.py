from bisect import bisect_right

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, sem, t

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.ece import ece_bounds
from hlv_assets.stats.resampling import interval, resample_size, weights
from hlv_assets.store.macros import define_macros, read_macros
from hlv_assets.store.sql import connect, sql_text

CONFIG = BootstrapConfig()


def test_weights_are_multinomial_counts():
    drawn = weights(50, CONFIG, "d")
    assert drawn.shape == (1000, 50)
    assert_allclose(drawn.sum(axis=1), 50)
    assert drawn.var() == pytest.approx(49 / resample_size(50), abs=0.03)
    assert weights(0, CONFIG).shape == (1000, 0)


@pytest.mark.parametrize("n", [8, 30, 200])
def test_the_interval_of_a_mean_is_as_wide_as_students(n):
    values = norm.ppf((np.arange(n) + 0.5) / n)
    low, high = interval(weights(n, BootstrapConfig(resamples=20_000)) @ values / n)
    assert high - low == pytest.approx(np.ptp(t.interval(0.95, n - 1, scale=sem(values))), rel=0.06)


def test_the_seed_and_the_name_decide_the_weights():
    drawn = weights(9, CONFIG, "d").copy()
    weights(9, CONFIG, "d")[:] = 0
    assert (weights(9, CONFIG, "d") == drawn).all()
    assert (weights(9, CONFIG, "e") != drawn).any()
    assert (weights(9, BootstrapConfig(seed=1), "d") != drawn).any()


def test_intervals_equal_numpy_and_skip_nan():
    rng = np.random.default_rng(0)
    samples = np.where(rng.random((200, 3, 4)) < 0.3, np.nan, rng.normal(size=(200, 3, 4)))
    assert_allclose(interval(samples), np.nanpercentile(samples, [2.5, 97.5], axis=0))
    assert np.isnan(interval([np.nan, np.nan])).all()


def test_ece_bounds_are_the_ordinary_bootstrap_where_gaps_are_far_from_zero():
    gaps = np.random.default_rng(0).normal([0.2, -0.3], 0.01, (100, 2))
    assert_allclose(ece_bounds(gaps), [np.abs(gaps[1:]).sum(axis=1)] * 2)


def test_sql_bins_are_exact_on_and_beside_every_edge():
    cases = [(0.3, 10, 3), (0.6, 10, 6), (0.7, 10, 7), (1.0, 10, 9), (None, 10, None)]
    for n_bins in [*range(1, 101), 1000]:
        edges = [i / n_bins for i in range(n_bins + 1)]
        for value in np.clip([edges, np.nextafter(edges, 0), np.nextafter(edges, 1)], 0, 1).ravel():
            cases.append((value, n_bins, bisect_right(edges[:-1], value) - 1))
    define_macros(con := connect(), read_macros(sql_text("ece.sql")))
    con.register("cases", pa.table(list(zip(*cases, strict=True)), names=["value", "n_bins", "bin"]))
    assert con.execute("FROM cases WHERE confidence_bin(value, n_bins) IS DISTINCT FROM bin").fetchall() == []
