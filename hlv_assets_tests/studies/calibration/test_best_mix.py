import numpy as np
import pytest
from scipy.optimize import linprog

from hlv_assets.stats.calibration import Bounded
from hlv_assets.studies.calibration.stopping.best_mix import gain_over_best


def best_of(gains, costs, allowed):
    """Each gain has noise of its own, with a standard error of 0.1."""
    noise = np.random.default_rng(0).normal(0, 0.1, (len(gains), 4000))
    bounded = [Bounded(gain, gain + each, gain + each) for gain, each in zip(gains, noise, strict=True)]
    return gain_over_best("gain", bounded, np.tile(costs, (4001, 1)), np.full(4001, allowed), n_questions=10_000)


@pytest.mark.parametrize("seed", range(20))
def test_the_best_mix_solves_the_linear_program(seed):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(0, 100, 7)
    gains, allowed = rng.uniform(-0.2, 0.2, 7) - costs / 200, rng.uniform(costs.min(), 110)
    mix, found = best_of(gains, costs, allowed)
    assert found["gain"] == pytest.approx(linprog(gains, [costs], [allowed], [np.ones(7)], [1]).fun)
    assert mix.mean_of(costs) <= allowed + 1e-9


@pytest.mark.parametrize(("n_settings", "reach"), [(1, 0.196), (20, 0.302)])
def test_picking_among_more_settings_widens_the_upper_end_alone(n_settings, reach):
    _, found = best_of([0.0] * n_settings, [1.0] * n_settings, 2.0)
    assert (found["gain_lo"], found["gain_hi"]) == pytest.approx((-0.196, reach), abs=0.015)


def test_the_cheapest_setting_stands_in_if_none_is_affordable():
    mix, found = best_of([-0.5, 0.2], [9.0, 5.0], 1.0)
    assert (mix.parts, found["gain"]) == ({1: 1}, 0.2)
