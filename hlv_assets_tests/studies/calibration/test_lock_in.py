import pytest

from hlv_assets.studies.calibration.curves.lock_in import lock_in_tables
from hlv_assets_tests.studies.calibration.scripted import BOOTSTRAP, planted, settings

BUDGETS = {"none": 0, "light": 12, "heavy": 40}
# The right answer is R, and a dash is no answer.
COURSES = {("a", 1): "XXX", ("a", 2): "XYR", ("b", 1): "RRX", ("b", 2): "X-X", ("easy", 1): "XXX"}


@pytest.fixture(scope="module")
def signatures():
    rows = [
        {"question_id": question, "seed": seed, "budget": budget, "answer_key": None if key == "-" else key}
        | dict.fromkeys(["budget_tokens", "checkpoint", "reasoning_tokens"], size)
        | {"correct": key == "R", "confidence": 0.5 + size / 100}
        for (question, seed), keys in COURSES.items()
        for (budget, size), key in zip(BUDGETS.items(), keys, strict=True)
    ]
    found = lock_in_tables(planted(rows, rows), settings(), BOOTSTRAP)["lock_in"].to_pylist()
    return {(row["signature"], row["from_budget"], row["to_budget"]): (row["n"], row["value"]) for row in found}


@pytest.mark.parametrize(
    ("signature", "first", "last", "n", "value"),
    [
        ("lock_in_tokens", None, None, 4, 30),
        ("locked_from_start", None, None, 4, 1 / 4),
        ("wrong_across_budgets", "none", "heavy", 3, 1 / 3),
        ("confidence_growth", "none", "heavy", 1, 0.4),
        ("wrong_across_seeds", "none", "none", 3, 2 / 3),
        ("wrong_across_seeds", "light", "light", 2, 0),
        ("correction_rate", "none", "light", 2, 0),
        ("correction_rate", "light", "heavy", 2, 1 / 2),
        ("correction_rate", "none", "heavy", 3, 1 / 3),
        ("corruption_rate", "none", "light", 1, 0),
        ("corruption_rate", "none", "heavy", 1, 1),
    ],
)
def test_signatures_of_a_worked_example(signatures, signature, first, last, n, value):
    assert signatures[signature, first, last] == (n, pytest.approx(value))


def test_a_seed_with_no_answer_does_not_repeat_a_wrong_one():
    rows = [
        {"question_id": "a", "seed": i, "answer_key": key, "correct": False} for i, key in enumerate(["X", "X", None])
    ]
    (row,) = lock_in_tables(planted(rows), settings(), BOOTSTRAP)["lock_in"].to_pylist()
    assert (row["signature"], row["n"], row["value"]) == ("wrong_across_seeds", 2, 0.5)
