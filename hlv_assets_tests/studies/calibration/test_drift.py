"""The verdict, on synthetic responses whose true ECE is known. `benchmarks/validity` measures its error rates."""

import numpy as np
import pandas as pd
import pytest

from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.curves.drift import drift_tables
from hlv_assets_tests.studies.calibration.scripted import BOOTSTRAP, planted, settings, views


def synthetic(gaps, trials, n=47):
    """One model per trial. At each budget, answers are right less often than stated by that budget's gap.

    So the true ECE is the gap. A question's level and half of its luck are shared by all budgets and seeds.
    """
    rng, frames = np.random.default_rng(0), []
    level, luck = rng.uniform(-1, 1, (trials, 1, n)), rng.random((trials, 1, n))
    shape = (trials, 2, n)
    model, seed, question = (index.ravel() for index in np.indices(shape))
    for budget, gap in enumerate(gaps):
        confidence = 0.7 + 0.3 * (level + rng.uniform(-1, 1, shape)) / 2
        correct = np.where(rng.random(shape) < 0.5, luck, rng.random(shape)) < confidence - gap
        columns = {"model": model.astype(str), "seed": seed, "question_id": question.astype(str)}
        frame = pd.DataFrame(columns | {"confidence": confidence.ravel(), "correct": correct.ravel()})
        frames.append(frame.assign(budget=f"b{budget}", budget_tokens=budget))
    unused = dict.fromkeys(["token_confidence", "consistency_confidence", "p_true", "reasoning_tokens"], np.nan)
    responses = pd.concat(frames).assign(budget_mode="forced", valid=True, unsure=False, reached_budget=True, **unused)
    questions = pd.DataFrame({"question_id": np.arange(n).astype(str), "is_control": False})
    return views({"responses": responses, "questions": questions})


def stated(con):
    return drift_tables(con, settings(), BOOTSTRAP)["drift"].to_pandas().query("signal == 'stated'")


def judged(valid, correct=lambda budget, question: question % 2 == 0, n=100):
    """The verdict on three budgets that state 0.95 wherever `valid(budget, question)`."""
    rows = [
        {"question_id": f"q{question}", "budget": f"b{budget}", "budget_tokens": budget}
        | {"confidence": 0.95 if valid(budget, question) else None, "correct": correct(budget, question)}
        for budget in range(3)
        for question in range(n)
    ]
    (row,) = stated(planted(rows)).to_dict("records")
    return row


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
    rows = stated(synthetic(gaps, 10, n=210))
    found = (rows["verdict"] == verdict) & (rows["turning_budget"].fillna("") == turn) & (rows["p_value"] <= 0.05)
    assert found.sum() >= 9


def test_a_flat_curve_is_inconclusive_and_has_no_p_value():
    (row,) = stated(synthetic([0.3] * 4, 1)).to_dict("records")
    assert (row["verdict"], pd.isna(row["p_value"]), row["n_comparisons"]) == ("inconclusive", True, 6)
    assert row["ece_change_lo"] < row["ece_change"] < row["ece_change_hi"]


def test_too_few_questions_are_inconclusive_and_say_so():
    (row,) = stated(synthetic([0.4, 0, 0.4], 1, n=9)).to_dict("records")
    assert (row["verdict"], "10 questions" in row["reason"]) == ("inconclusive", True)


def test_a_budget_that_loses_its_hard_questions_makes_no_shape():
    row = judged(
        valid=lambda budget, question: budget != 1 or question >= 30, correct=lambda _, question: question >= 40
    )
    assert (row["verdict"], row["n_questions"], row["n_common"], row["n_responses"]) == ("inconclusive", 70, 70, 100)
    assert row["reason"].endswith("It rests on the 70 of 100 responses valid at every budget.")


@pytest.mark.parametrize(("n_unsure", "verdict"), [(10, "falling"), (55, "needs_judge")])
def test_a_shape_that_unsure_verdicts_could_undo_needs_a_judge(n_unsure, verdict):
    rows = [
        {"question_id": f"q{question}", "budget": f"b{budget}", "budget_tokens": budget, "confidence": 0.95}
        | {"correct": budget == 1 or question >= 60, "unsure": budget == 0 and question < n_unsure}
        for budget in range(2)
        for question in range(100)
    ]
    assert list(stated(planted(rows))["verdict"]) == [verdict]


def test_an_answer_that_was_not_compared_is_not_counted_as_wrong():
    rows = [
        {"question_id": f"q{n}", "confidence": 0.9, "correct": True if n else None, "unsure": not n} for n in range(4)
    ]
    point = (
        calibration_tables(planted(rows), settings(), BOOTSTRAP)["calibration"].to_pandas().query("signal == 'stated'")
    )
    assert point[["accuracy", "n_valid", "n_unsure"]].to_numpy().tolist() == [[1, 3, 1]]


def test_a_shape_among_the_common_responses_is_still_found():
    row = judged(lambda budget, question: budget != 1 or question >= 30, lambda budget, question: budget == 1)
    assert (row["verdict"], row["turning_budget"], row["n_common"]) == ("u_shaped", "b1", 70)


@pytest.mark.parametrize("n_valid", [0, 12])
def test_a_budget_with_hardly_any_valid_responses_is_left_out_and_named(n_valid):
    row = judged(lambda budget, question: budget > 0 or question < n_valid, lambda budget, question: budget == 1)
    assert (row["verdict"], row["n_budgets"], row["n_common"]) == ("rising", 2, 100)
    assert row["ece_change"] == pytest.approx(0.9)
    assert row["reason"].endswith("valid at every budget but b0, where too few are.")


def test_budgets_that_share_no_valid_response_are_not_compared():
    row = judged(lambda budget, question: question % 3 == budget, lambda budget, question: budget == 1)
    assert (row["verdict"], row["n_comparisons"], pd.isna(row["ece_change"])) == ("inconclusive", 0, True)
    assert (row["n_common"], row["n_responses"]) == (0, 100)
