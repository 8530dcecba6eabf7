"""Does the 95% interval of an ECE hold the true value? Each dataset is an independent sample of a known population."""

import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.studies.cross_cot.scores.step_calibration import calibrate_steps

from .study import database, frame, item, readings, store

BOOTSTRAP = BootstrapConfig(resamples=400)
TRIALS, ITEMS = 200, 150


def coverage(table, name, truth):
    return np.mean((table[f"{name}_lo"] <= truth) & (truth <= table[f"{name}_hi"]))


def population():
    return [item(str(i), [1.0, 0.0], f"trial {trial}") for trial in range(TRIALS) for i in range(ITEMS)]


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
