from itertools import permutations
from statistics import fmean

import pytest

from hlv_assets.studies.calibration.curves.selective import selective_tables
from hlv_assets_tests.studies.calibration.scripted import BOOTSTRAP, planted, settings


def curve(pairs):
    rows = [{"question_id": f"q{i}", "confidence": p, "correct": y} for i, (p, y) in enumerate(pairs)]
    found = selective_tables(planted(rows), settings(), BOOTSTRAP)["selective_accuracy"]
    return {row["coverage"]: row for row in found.to_pylist()}


@pytest.mark.parametrize(("kept", "threshold"), [(1, 1.0), (2, 0.9), (3, 0.9), (4, 0.9), (5, 0.3)])
def test_accuracy_is_the_mean_over_all_ways_to_break_a_tie(kept, threshold):
    pairs = [(0.9, False), (1.0, True), (0.9, True), (0.3, False), (0.9, False)]
    orders = [sorted(order, key=lambda pair: -pair[0]) for order in permutations(pairs)]
    row = curve([*pairs, (None, True)])[kept / 5]
    assert row["accuracy"] == pytest.approx(fmean(y for order in orders for _, y in order[:kept]))
    assert (row["threshold"], row["n_kept"], row["n_valid"], row["n_total"]) == (threshold, kept, 5, 6)


def test_one_confidence_for_all_gives_a_flat_curve():
    rows = curve([(0.95, True)] * 6 + [(0.95, False)] * 14).values()
    assert [row["accuracy"] for row in rows] == pytest.approx([0.3] * 10)


def test_no_valid_response_gives_no_row():
    assert curve([(None, True)]) == {}
