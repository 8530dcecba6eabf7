import pandas as pd
import pytest

from hlv_assets.report import ranking


def pairs(*rows, n=100):
    found = pd.DataFrame(rows, columns=["name_a", "name_b", "score_a", "score_b", "better"])
    return found.assign(metric="m", n=n, difference=found["score_a"] - found["score_b"])


ALL = [("a", "b", 0.1, 0.2, "a"), ("a", "c", 0.1, 0.3, "a"), ("b", "c", 0.2, 0.3, "b")]


@pytest.mark.parametrize(
    ("rows", "verdict", "sentence"),
    [
        (ALL, "a is best", "All 3 differences hold."),
        ([(*ALL[0][:4], None), *ALL[1:]], "None is clearly best", "2 of 3 differences hold: a beats c; b beats c."),
        ([(*row[:4], None) for row in ALL], "No difference is clear", "None of the 3 differences holds."),
        (ALL[:1], "a is best", "The difference holds."),
        ([(*ALL[0][:4], None)], "No difference is clear", "The difference may be chance."),
    ],
)
def test_only_the_differences_that_hold_are_claimed(rows, verdict, sentence):
    assert ranking.verdict(pairs(*rows), "lower") == verdict
    order, said = ranking.sentences("M", pairs(*rows), "lower")
    assert order.startswith("M, the best first: a (0.100)") and said == sentence


def test_a_small_sample_gets_an_order_and_no_verdict():
    assert ranking.verdict(pairs(*ALL, n=29), "lower") == "The sample is too small to tell"
    assert len(list(ranking.sentences("M", pairs(*ALL, n=29), "lower"))) == 1


def test_easy_items_do_not_lift_a_rank():
    """`c` has scored only the easy items, on which both others do better still."""
    rows = pairs(("a", "b", 0.5, 0.4, None), ("a", "c", 0.99, 0.9, None), ("b", "c", 0.95, 0.9, None))
    assert ranking.ranking(rows, "higher")["name"].tolist() == ["a", "b", "c"]
