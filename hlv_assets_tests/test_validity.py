"""A small version of the validity suite, and the check that it makes of each rate."""

import pandas as pd
import pytest

from benchmarks.validity.__main__ import SCENARIOS, tables
from benchmarks.validity.rates import Kind, Rate, covers, measure


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_the_report_errs_no_more_often_than_it_may(scenario):
    rates = measure(scenario, 20)
    assert rates
    assert [rate for rate in rates if not rate.holds] == []


@pytest.mark.parametrize(
    ("kind", "hits", "runs", "holds"),
    [
        (Kind.FALSE_CLAIM, 0, 200, True),
        (Kind.FALSE_CLAIM, 15, 200, True),
        (Kind.FALSE_CLAIM, 20, 200, False),
        (Kind.FALSE_CLAIM, 5, 20, False),
        (Kind.FALSE_CLAIM, 0, 0, False),
        (Kind.FOUND, 200, 200, True),
        (Kind.FOUND, 140, 200, False),
        (Kind.COVERED, 950, 1000, True),
        (Kind.COVERED, 890, 1000, False),
        (Kind.COVERED, 1000, 1000, False),
        (Kind.CAUTIOUS, 1000, 1000, True),
        (Kind.CAUTIOUS, 890, 1000, False),
    ],
)
def test_a_rate_fails_when_chance_cannot_explain_it(kind, hits, runs, holds):
    assert Rate(kind, "a claim", "some data", hits, runs).holds == holds


def test_the_table_marks_a_rate_that_fails():
    lines = list(tables([Rate(Kind.FALSE_CLAIM, name, "noise", hits, 200) for name, hits in (("a", 4), ("b", 40))]))
    assert lines[4:6] == ["| noise | a | 2.0% | 4 of 200 |", "|  | b | 20.0% **fails** | 40 of 200 |"]


def test_a_missing_interval_does_not_hold_the_truth():
    rows = pd.DataFrame({"x_lo": [0.1, 0.6, 0.1, None], "x_hi": [0.9, 0.9, 0.4, None]})
    assert covers(rows, "x", 0.5).tolist() == [True, False, False, False]
