import numpy as np
import pytest
from scipy.stats import binom

from hlv_assets.stats.ece import ece_floor, smooth_ece


def responses(n, power):
    """Evenly spread confidences, right with the chance `confidence ** power`, in a sequence that needs no seed."""
    confidence = (np.arange(n) + 0.5) / n
    return confidence, np.arange(n) * 0.6180339887 % 1 < confidence**power


@pytest.mark.parametrize("n", [1, 2, 10, 21, 5000])
@pytest.mark.parametrize("confidence", [0, 0.05, 0.3, 0.5, 0.99, 1])
def test_the_floor_of_one_bin_is_a_binomials_mean_absolute_deviation(n, confidence):
    right = np.arange(n + 1)
    expected = binom.pmf(right, n, confidence) @ np.abs(right / n - confidence)
    assert ece_floor([n], [n * confidence]) == pytest.approx(expected, abs=1e-12)


def test_the_floor_weighs_bins_by_their_counts_and_rounds_trials_up():
    floors = ece_floor([[1, 0, 3], [0.5, 0, 1.5], [0, 0, 0]], [[0.5, 0, 3], [0.25, 0, 0.75], [0, 0, 0]])
    assert floors == pytest.approx([0.5 / 4, (0.5 * 0.5 + 1.5 * 0.25) / 2, np.nan], nan_ok=True)


@pytest.mark.parametrize("n", [21, 210])
def test_the_floor_is_what_a_calibrated_model_gets(n):
    rng = np.random.default_rng(0)
    confidence = rng.random((2000, n, 1))
    in_bin, correct = (confidence * 10).astype(int) == np.arange(10), rng.random(confidence.shape) < confidence
    ece = np.abs((in_bin * (confidence - correct)).sum(axis=1)).sum(axis=1) / n
    floor = ece_floor(in_bin.sum(axis=1), (in_bin * confidence).sum(axis=1))
    assert floor.mean() == pytest.approx(ece.mean(), rel=0.02)


# From `relplot.smECE` 1.0.3, which finds the kernel's width to within 0.001.
@pytest.mark.parametrize(
    ("n", "power", "expected"),
    [(21, 1, 0.0839), (210, 1, 0.0243), (210, 2, 0.1520), (210, 0.5, 0.1665), (2000, 1.2, 0.0461)],
)
def test_smooth_ece_equals_the_reference_package(n, power, expected):
    assert smooth_ece(*responses(n, power)) == pytest.approx(expected, abs=5e-4)


def test_smooth_ece_gives_a_confidence_of_one_its_full_weight():
    assert smooth_ece([1, 1, 0.5, 0.5], [0, 0, 0, 1]) == pytest.approx(0.5)
    assert smooth_ece([1, 0], [1, 0]) == 0


def test_smooth_ece_takes_many_sets_at_once_and_skips_what_is_missing():
    confidence, correct = np.full((2, 3, 40), np.nan)
    confidence[0, :21], correct[0, :21] = responses(21, 1)
    confidence[0, 21:30], correct[0, 30:] = 0.9, 1
    confidence[1], correct[1] = responses(40, 2)
    expected = [smooth_ece(*responses(21, 1)), smooth_ece(*responses(40, 2)), np.nan]
    assert smooth_ece(confidence[None], correct[None])[0] == pytest.approx(expected, nan_ok=True)
