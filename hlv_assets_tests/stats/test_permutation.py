from itertools import combinations, pairwise

import numpy as np
import pytest

from hlv_assets.stats.permutation import neighbour_tests, permutation_p_value
from hlv_assets_tests.projects import read_lines


@pytest.mark.parametrize(
    ("one", "other"), [((5, 1, 0), (1, 3, 3)), ((4, 2), (2, 4)), ((3, 3), (3, 3)), ((0, 6), (0, 2))]
)
def test_the_p_value_is_that_of_all_ways_to_deal_the_answers(one, other):
    answers = np.concatenate([np.repeat(range(len(one)), counts) for counts in (one, other)])

    def distance(places):
        dealt = np.bincount(answers[list(places)], minlength=len(one))
        return np.abs(dealt / sum(one) - (np.add(one, other) - dealt) / sum(other)).sum()

    distances = np.array([distance(places) for places in combinations(range(len(answers)), sum(one))])
    assert permutation_p_value(one, other) == pytest.approx(np.mean(distances >= distances[0] - 1e-9), abs=0.015)


def test_a_cut_with_no_answers_is_not_tested_and_not_corrected_for():
    p_values, q_values = neighbour_tests([(20, 0), (0, 20), (0, 20), (0, 0), (5, 5)])
    assert p_values.tolist() == pytest.approx([1e-4, 1, np.nan, np.nan], nan_ok=True)
    assert q_values.tolist() == pytest.approx([2e-4, 1, np.nan, np.nan], nan_ok=True)
    assert [each.size for each in neighbour_tests([(3, 1)])] == [0, 0]


def test_real_rollouts_change_at_far_fewer_sentences_than_an_uncorrected_test_says(shared):
    uncorrected, corrected, jumps = 0, 0, []
    for row in read_lines(shared / "data/reasoning_traces/r1_math.jsonl")[:8]:
        right = [round(100 * accuracy) for accuracy in row["rollout_accuracy"]]
        p_values, q_values = neighbour_tests([(n, 100 - n) for n in right])
        uncorrected, corrected = uncorrected + (p_values <= 0.05).sum(), corrected + (q_values <= 0.05).sum()
        jumps += [q for q, (before, after) in zip(q_values, pairwise(right), strict=True) if abs(after - before) >= 35]
    assert 0 < corrected < uncorrected / 2
    assert jumps and max(jumps) <= 0.05
