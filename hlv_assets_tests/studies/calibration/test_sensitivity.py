import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hlv_assets.stats.evidence import directions
from hlv_assets.studies.calibration.sensitivity import SMALL_GAP, what_is_detectable


def figure(sentence, pattern):
    return float(re.search(pattern, sentence)[1].replace(",", ""))


@pytest.mark.parametrize("n_curves", [1, 5])
def test_the_promised_gaps_are_found_in_four_of_five_simulated_studies(n_curves):
    def power(n, gap):
        """Half of the answers are right, and the confidence lies `gap` above that."""
        accuracy = np.random.default_rng(0).binomial(n, 0.5, 4000) / n
        found, reach = 0.5 + gap - accuracy, stats.t.ppf(0.975, n - 1) * np.sqrt(accuracy * (1 - accuracy) / n)
        rows = pd.DataFrame({"gap": found, "gap_lo": found - reach, "gap_hi": found + reach, "n": n})
        return (directions(rows, "gap", "n", n_curves) > 0).mean()

    smallest, needed, _ = what_is_detectable(210, n_curves, n_bins=10)
    gap = figure(smallest, r"a gap of (0\.\d+)")
    assert power(210, gap - 0.02) < 0.75 < power(210, gap) < 0.88
    assert power(int(figure(needed, r"takes ([\d,]+)")), SMALL_GAP) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("n", [21, 210])
def test_the_ece_by_chance_is_that_of_simulated_calibrated_models(n):
    random = np.random.default_rng(0)
    confidence = random.random((2000, n))
    excess = confidence - (random.random((2000, n)) < confidence)
    ece = sum(np.abs((excess * (confidence * 10 // 1 == each)).mean(axis=1)) for each in range(10))
    assert figure(what_is_detectable(n, 1, n_bins=10)[2], r"ECE of (0\.\d+)") == pytest.approx(ece.mean(), abs=0.01)


def test_a_small_sample_promises_nothing_and_an_empty_one_says_nothing():
    assert "claims nothing" in what_is_detectable(29, 1, n_bins=10)[0]
    assert "claims nothing" not in what_is_detectable(30, 1, n_bins=10)[0]
    assert what_is_detectable(0, 1, n_bins=10) == []
