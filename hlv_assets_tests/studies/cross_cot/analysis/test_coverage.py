"""Do the 95% intervals hold the true value? Each dataset is an independent sample of a known population."""

import numpy as np
import pytest

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell, Design, contributions
from hlv_assets.studies.cross_cot.analysis.arrays import figure
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics
from hlv_assets.studies.cross_cot.analysis.step_calibration import calibrate_steps

from .study import database, frame, item, readings, store

BOOTSTRAP = BootstrapConfig(resamples=400)
TRIALS, ITEMS = 200, 150


def coverage(table, name, truth):
    return np.mean((table[f"{name}_lo"] <= truth) & (truth <= table[f"{name}_hi"]))


def population():
    return [item(str(i), [1.0, 0.0], f"trial {trial}") for trial in range(TRIALS) for i in range(ITEMS)]


def test_means_and_paired_changes_are_covered():
    items, rng = population(), np.random.default_rng(0)
    cell = {"model": "m", "cot_source": "s", "replicate": 0, "probability_mode": "softmax"}
    rows = [
        {"dataset": row["dataset"], "uid": row["uid"], **cell, "step": step, "accuracy": float(hardness < skill)}
        for row, hardness in zip(items, rng.random(len(items)), strict=True)
        for step, skill in enumerate((0.5, 0.7))
    ]
    con = database(items=items, item_metrics=rows)
    found = frame(store(con, cell_metrics(con, BOOTSTRAP)), "metrics", "step = 1 AND probability_mode = 'softmax'")
    assert 0.90 <= coverage(found, "accuracy", 0.7) <= 0.99
    assert 0.90 <= coverage(found, "delta_accuracy", 0.2) <= 0.99
    # Unpaired, the change would have a standard error of 0.055 rather than 0.033.
    assert (found["delta_accuracy_hi"] - found["delta_accuracy_lo"]).mean() == pytest.approx(3.92 * 0.033, rel=0.1)


def test_ece_is_covered_whether_or_not_the_model_is_calibrated():
    items, rng, logits = population(), np.random.default_rng(1), []
    for row in items:
        confidence, luck = rng.uniform(0.55, 0.95), rng.random()
        odds = np.log([confidence, 1 - confidence])
        steps = [odds if luck < confidence - gap else odds[::-1] for gap in (0, 0.3)]
        logits += readings(row["uid"], steps, dataset=row["dataset"])
    con = database(items=items, logits=logits)
    found = frame(store(con, calibrate_steps(con, 10, BOOTSTRAP)), "step_calibration", "agreement = 'all'")
    calibrated, overconfident = found[found["step"] == 0], found[found["step"] == 1]
    assert 0.90 <= coverage(calibrated, "ece", 0) <= 0.99
    assert 0.90 <= coverage(overconfident, "ece", 0.3) <= 0.99
    assert 0.90 <= coverage(overconfident, "overconfidence_gap", 0.3) <= 0.99
    assert 0.90 <= coverage(overconfident, "delta_ece", 0.3) <= 0.99


def test_anova_shares_are_covered():
    cells = [Cell(model, source) for model in "abc" for source in "xyz"]
    truth = np.add.outer([0, 0.1, 0.2], [0, 0.05, 0.15]) + 0.08 * np.eye(3)
    design, rng = Design(cells), np.random.default_rng(2)
    true_shares = contributions(design.fit(truth.ravel())[0])
    covered = []
    for trial in range(TRIALS):
        scores = truth.ravel() + rng.normal(0, 0.3, (ITEMS, 1)) + rng.normal(0, 0.1, (ITEMS, 9))
        means = Dataset(str(trial), 0, ITEMS, "human").means(scores, np.ones(ITEMS, dtype=bool), BOOTSTRAP)
        found = figure("share", contributions(design.sums_of_squares(means)))
        covered.append((found["share_lo"] <= true_shares) & (true_shares <= found["share_hi"]))
    assert np.mean(covered, axis=0) == pytest.approx([0.945] * 3, abs=0.045)
