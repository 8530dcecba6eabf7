"""The verdict and the intervals, on synthetic responses whose true ECE is known."""

import numpy as np
import pandas as pd
import pytest

from hlv_assets.studies.calibration.curves import calibration_tables
from hlv_assets.studies.calibration.drift import drift_tables
from hlv_assets_tests.studies.calibration.scripted import BOOTSTRAP, settings, views


def synthetic(gaps, trials, n=47, spreads=None):
    """One model per trial. At each budget, answers are right less often than stated by that budget's gap.

    So the true ECE is the gap. A question's level and half of its luck are shared by all budgets and seeds.
    """
    rng, frames = np.random.default_rng(0), []
    level, luck = rng.uniform(-1, 1, (trials, 1, n)), rng.random((trials, 1, n))
    shape = (trials, 2, n)
    model, seed, question = (index.ravel() for index in np.indices(shape))
    for budget, (gap, spread) in enumerate(zip(gaps, spreads or [0.3] * len(gaps), strict=True)):
        confidence = 0.7 + spread * (level + rng.uniform(-1, 1, shape)) / 2
        correct = np.where(rng.random(shape) < 0.5, luck, rng.random(shape)) < confidence - gap
        columns = {"model": model.astype(str), "seed": seed, "question_id": question.astype(str)}
        frame = pd.DataFrame(columns | {"confidence": confidence.ravel(), "correct": correct.ravel()})
        frames.append(frame.assign(budget=f"b{budget}", budget_tokens=budget))
    unused = dict.fromkeys(["token_confidence", "consistency_confidence", "reasoning_tokens"], np.nan)
    responses = pd.concat(frames).assign(budget_mode="forced", valid=True, reached_budget=True, **unused)
    questions = pd.DataFrame({"question_id": np.arange(n).astype(str), "is_control": False})
    return views({"responses": responses, "questions": questions})


def coverage(rows, name, truth):
    return ((rows[f"{name}_lo"] <= truth) & (truth <= rows[f"{name}_hi"])).mean()


def stated(analysis, name, con):
    return analysis(con, settings(), BOOTSTRAP)[name].to_pandas().query("signal == 'stated'")


@pytest.mark.parametrize(
    ("gaps", "verdict", "turn"),
    [
        ([0.4, 0.05, 0.2, 0.4], "u_shaped", "b1"),
        ([0.05, 0.4, 0.05], "hump", "b1"),
        ([0.4, 0.05, 0.4, 0.05], "mixed", "b1"),
        ([0.05, 0.2, 0.4], "rising", ""),
        ([0.4, 0.05], "falling", ""),
    ],
)
def test_a_planted_shape_is_found(gaps, verdict, turn):
    rows = stated(drift_tables, "drift", synthetic(gaps, 10, n=210))
    assert ((rows["verdict"] == verdict) & (rows["turning_budget"].fillna("") == turn)).sum() >= 9


@pytest.mark.parametrize(
    ("gap", "spreads"),
    [(0.3, None), (0.0, [0.3, 0.0, 0.0, 0.3])],
    ids=["overconfident", "calibrated, with a U in the estimator's bias alone"],
)
def test_flat_curves_rarely_get_a_shape(gap, spreads):
    rows = stated(drift_tables, "drift", synthetic([gap] * 4, 150, spreads=spreads))
    assert (rows["verdict"] != "inconclusive").mean() <= 0.05
    # The interval of a change joins the cautious ends of two ECEs, so it nearly always covers. Its width is bounded.
    assert coverage(rows, "ece_change", 0) >= 0.9
    assert (rows["ece_change_hi"] - rows["ece_change_lo"]).mean() < 0.42


def test_too_few_questions_are_inconclusive_and_say_so():
    (row,) = stated(drift_tables, "drift", synthetic([0.4, 0, 0.4], 1, n=9)).to_dict("records")
    assert (row["verdict"], "10 questions" in row["reason"]) == ("inconclusive", True)


@pytest.mark.parametrize("gap", [0.0, 0.1, 0.35])
def test_intervals_cover_the_truth(gap):
    rows = stated(calibration_tables, "calibration", synthetic([gap], 120))
    # An ECE's interval is wider than its spread calls for, since it also allows for the estimate's upward bias.
    cases = {"ece": (gap, 0.995, 1.9), "overconfidence_gap": (gap, 0.98, 1.1), "accuracy": (0.7 - gap, 0.98, 1.1)}
    for name, (truth, most, widest) in cases.items():
        assert 0.89 <= coverage(rows, name, truth) <= most, name
        assert (rows[f"{name}_hi"] - rows[f"{name}_lo"]).mean() < widest * 3.92 * rows[name].std(), name
