import numpy as np
import pytest
from scipy.special import expit, logit

from hlv_assets.stats.recalibration import isotonic, platt
from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.curves.recalibration import recalibration_tables
from hlv_assets_tests.studies.calibration.scripted import BOOTSTRAP, planted, settings


def responses(confidence, correct, seeds=(1,)):
    pairs = list(enumerate(zip(confidence.tolist(), correct.tolist(), strict=True)))
    return planted(
        [{"question_id": f"q{i}", "seed": seed, "confidence": p, "correct": y} for seed in seeds for i, (p, y) in pairs]
    )


def by_method(con):
    return {row["method"]: row for row in recalibration_tables(con, settings(), BOOTSTRAP)["recalibration"].to_pylist()}


def test_platt_scaling_recovers_a_logistic_distortion():
    rng = np.random.default_rng(0)
    confidence, new = rng.uniform(0.05, 0.99, 50_000), np.array([0.1, 0.5, 0.95])
    correct = rng.random(50_000) < expit(0.5 * logit(confidence) - 1)
    assert platt(confidence, correct.astype(float), new) == pytest.approx(expit(0.5 * logit(new) - 1), abs=0.01)


def test_platt_scaling_stays_finite_on_separable_or_constant_confidences():
    correct, ends = np.array([0.0, 0, 1, 1]), np.array([0.0, 1])
    assert platt(correct, correct, ends) == pytest.approx([0.25, 0.75], abs=1e-4)
    assert platt(np.ones(4), correct, ends) == pytest.approx([0.5, 0.5])


def test_isotonic_regression_pools_ties_and_reversals():
    confidence, correct = np.array([0.2, 0.4, 0.6, 0.6, 0.8]), np.array([0.0, 1, 1, 0, 1])
    assert isotonic(confidence, correct, np.array([0, 0.3, 0.5, 0.9])) == pytest.approx([0, 1 / 3, 2 / 3, 1])


def test_recalibration_mends_an_overconfident_model_and_keeps_what_it_knows():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.6, 1, 600)
    con = responses(confidence, rng.random(600) < 2 * (confidence - 0.6))
    rows = by_method(con)
    (point,) = calibration_tables(con, settings(), BOOTSTRAP)["calibration"].to_pandas().query("n_valid > 0").iloc
    for name in ("ece", "ece_lo", "ece_hi", "ece_floor", "smooth_ece", "brier", "brier_lo", "brier_hi"):
        assert rows["none"][name] == pytest.approx(point[name])
    for method in ("platt", "isotonic"):
        assert rows[method]["ece"] < 0.08 < 0.3 < rows["none"]["ece"]
        assert rows[method]["brier"] < rows["constant"]["brier"] - 0.02


def test_a_fit_never_sees_another_seed_of_the_question_that_it_maps():
    # The questions' confidences all differ, and rise with being right only by chance. A leak would memorise them.
    rng = np.random.default_rng(0)
    confidence, correct = rng.random(20), rng.random(20) < 0.5
    once, repeated = (by_method(responses(confidence, correct, seeds)) for seeds in ([1], [1, 2, 3, 4]))
    assert repeated["isotonic"]["brier"] == pytest.approx(once["isotonic"]["brier"])
    assert once["isotonic"]["brier"] > np.mean((isotonic(confidence, correct, confidence) - correct) ** 2) + 0.02


def test_too_few_questions_are_not_recalibrated():
    assert by_method(responses(np.full(9, 0.9), np.ones(9, bool), seeds=[1, 2, 3])) == {}
