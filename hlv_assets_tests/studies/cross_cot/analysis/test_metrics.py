import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest, entropy, wasserstein_distance

from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics

from .study import (
    BOOTSTRAP,
    METRICS,
    ends,
    frame,
    item,
    plain_scores,
    random_items,
    random_readings,
    readings,
    resamples,
    scored,
    store,
)


def scores_of(logits, labels, protocol="standard", **columns):
    con = scored([item("u", labels)], readings("u", [logits], **columns), protocol=protocol)
    return frame(con, "item_metrics", "probability_mode <> 'tempered'").set_index("probability_mode")


def means_of(items, logits, where="probability_mode = 'softmax'"):
    con = scored(items, logits)
    return frame(store(con, cell_metrics(con, BOOTSTRAP)), "metrics", where)


def test_scores_equal_scipy_for_2_to_26_options_with_ties_and_zeros():
    rng = np.random.default_rng(0)
    cases = {}
    for i in range(200):
        size = 2 + i % 25
        logits = rng.integers(-1, 4, size).astype(float) + i % 3 if i % 2 else rng.normal(8, 4, size)
        cases[str(i)] = (logits, rng.multinomial(12, rng.dirichlet(np.ones(size))) / 12)
    con = scored(
        [item(uid, labels) for uid, (_, labels) in cases.items()],
        [row for uid, (logits, _) in cases.items() for row in readings(uid, [logits])],
    )
    found = frame(con, "item_metrics", "probability_mode <> 'tempered'")
    expected = [plain_scores(*cases[row.uid], row.probability_mode) for row in found.itertuples()]
    assert len(found) == 600
    assert_allclose(found[METRICS], np.array(expected, dtype=float), atol=1e-10)


def test_equal_logits_are_uniform_and_take_the_first_option():
    found = scores_of([2.0, 2.0, 2.0], [0.4, 0.4, 0.2])
    assert_allclose(found[["top_option", "accuracy", "spearman", "tvd"]], [[1, 1, 0, 2 / 15]] * 3)


@pytest.mark.parametrize(("protocol", "wrong"), [("standard", -1), ("cot-hlv", 0)])
def test_spearman_of_two_options_follows_the_protocol(protocol, wrong):
    assert set(scores_of([1.0, 2.0], [0.9, 0.1], protocol)["spearman"]) == {wrong}
    assert set(scores_of([2.0, 1.0], [0.9, 0.1], protocol)["spearman"]) == {1}


@pytest.mark.parametrize(
    ("logits", "labels"),
    [([1.0, 2.0, 7.0], [0.1 + 1e-16, 0.2, 0.7 - 1e-16]), ([5e-324, 1.0], [0.0, 1.0]), ([1e-320, 1.0], [5e-324, 1.0])],
)
def test_jensen_shannon_of_near_equal_or_tiny_values_is_about_zero(logits, labels):
    assert 0 <= scores_of(logits, labels).loc["proportional", "jsd"] < 1e-7


def test_softmax_of_huge_logits_does_not_overflow():
    assert scores_of([5000.0, -5000.0], [1.0, 0.0]).loc["softmax", "jsd"] == 0


@pytest.mark.parametrize("logits", [[1.0, 2.0, None], [None] * 3, [1.0, 2.0], [], [1, 2, np.nan], [1, 2, -np.inf]])
def test_a_reading_without_a_finite_logit_per_option_has_no_score(logits):
    found = scores_of(logits, [0.2, 0.3, 0.5])
    assert len(found) == 3
    assert found[[*METRICS, "top_option"]].isna().all(axis=None)


@pytest.mark.parametrize(("logits", "raw"), [([0.0, 1.0], True), ([-1.0, -2.0], True), ([1.0, 2.0], False)])
def test_proportional_needs_positive_raw_logits(logits, raw):
    found = scores_of(logits, [0.5, 0.5], raw_logits=raw)[METRICS]
    assert found.loc["proportional"].isna().all()
    assert found.loc[["linear", "softmax"]].notna().all(axis=None)


def test_means_changes_and_intervals_equal_resampling_the_rows():
    items = random_items(12)
    logits = random_readings(items) + random_readings(items[:5], replicate=1)
    logits[-1]["logits"] = None
    con = scored(random_items(4, "a") + items, logits)
    found = frame(store(con, cell_metrics(con, BOOTSTRAP)), "metrics", "probability_mode = 'softmax'")
    rows = frame(con, "item_metrics", "probability_mode = 'softmax'")
    rows = rows.groupby(["uid", "step"])[METRICS].mean(skipna=False).reset_index()

    def figures(rows):
        paired = rows[rows["uid"] != "u004"].groupby("step")[METRICS].mean()
        return np.hstack([rows.groupby("step")[METRICS].mean(), paired - paired.loc[0]])

    names = [*METRICS, *(f"delta_{metric}" for metric in METRICS)]
    lo, hi = ends([figures(drawn) for drawn in resamples(items, rows)])
    for suffix, expected in (("", figures(rows)), ("_lo", lo), ("_hi", hi)):
        assert_allclose(found[[name + suffix for name in names]], expected, atol=1e-10)
    counts = found[["n", "n_excluded", "delta_n", "delta_n_excluded"]].to_numpy().tolist()
    assert counts == [[12, 0, 11, 1], [12, 0, 11, 1], [11, 1, 11, 1]]


def test_a_step_that_changes_nothing_has_an_interval_of_exactly_zero():
    items = random_items(50)
    logits = [row | {"step": step} for row in random_readings(items, steps=1) for step in range(7)]
    assert (means_of(items, logits).filter(regex="delta_[^nw]") == 0).all(axis=None)


def test_items_that_all_agree_give_no_certainty():
    items = [item(str(i), [0.9, 0.1]) for i in range(8)]
    found = means_of(items, [row for i in range(8) for row in readings(str(i), [[1.0, 0.0], [2.0, 0.0]])])
    least = binomtest(8, 8).proportion_ci().low
    assert_allclose(found[["accuracy_lo", "accuracy_hi"]], [[least, 1]] * 2)
    assert_allclose(found[["delta_accuracy_lo", "delta_accuracy_hi"]], [[0, 0], [least - 1, 1 - least]])


def test_the_added_metrics_equal_scipy_on_the_stored_probabilities():
    rng = np.random.default_rng(1)
    labels = [rng.multinomial(9, rng.dirichlet(np.ones(2 + i % 5))) / 9 for i in range(60)]
    items = [item(str(i), q, scale_order=list(rng.permutation(len(q)) + 1)) for i, q in enumerate(labels)]
    found = frame(scored(items, random_readings(items, steps=1)), "item_metrics")
    assert len(found) == 240
    for row in found.itertuples():
        p, q, scale = row.probabilities, labels[int(row.uid)], np.argsort(items[int(row.uid)]["scale_order"])
        same_order = (p.argsort(kind="stable") == q.argsort(kind="stable")).all()
        expected = [abs(entropy(p) - entropy(q)), same_order, wasserstein_distance(scale, scale, p, q)]
        assert_allclose([row.entce, row.rank_match, row.wasserstein], expected, atol=1e-10)
        if np.isinf(entropy(q, p)):
            assert np.isnan(row.kl) and "infinite" in row.kl_reason
        else:
            assert row.kl == pytest.approx(entropy(q, p)) and pd.isna(row.kl_reason)
    assert 0 < found["kl"].isna().sum() < 60


def test_one_infinite_divergence_leaves_no_mean_and_only_a_scale_has_wasserstein():
    items = [item("a", [1.0, 0.0]), item("b", [0.5, 0.5])]
    found = means_of(items, readings("a", [[2.0, 1.0]]) + readings("b", [[2.0, 1.0]]), "true")
    assert found["kl"].isna().tolist() == found["kl_reason"].notna().tolist() == [True, False, False, False]
    assert found["jsd"].notna().all() and found["wasserstein"].isna().all()


@pytest.mark.parametrize(
    ("answers", "majorities", "flagged"),
    [
        ("C" * 8, "AABBBCCC", True),
        ("B" * 19 + "A", "AB" * 10, True),
        ("B" * 18 + "AA", "AB" * 10, False),
        ("A" * 20, "A" * 19 + "B", False),
        ("AAA", "ABC", False),
    ],
)
def test_a_reader_with_one_letter_is_flagged_unless_the_labels_or_chance_explain_it(answers, majorities, flagged):
    def lean(letter):
        return [0.8 if letter == each else 0.1 for each in "ABC"]

    items = [item(str(i), lean(letter)) for i, letter in enumerate(majorities)]
    found = means_of(items, [row for i, letter in enumerate(answers) for row in readings(str(i), [lean(letter)])])
    expected = [answers[0], answers.count(answers[0]) / len(answers), flagged]
    assert found[["commonest_letter", "commonest_share", "one_letter"]].to_numpy().tolist() == [expected]


def test_one_item_has_no_interval_and_no_item_has_no_mean():
    items = [item("u", [0.3, 0.7], label_origin="model")]
    found = means_of(items, readings("u", [[-1.0, 1.0]]), "true").set_index("probability_mode")
    assert found["n"].to_dict() == {"linear": 1, "proportional": 0, "softmax": 1, "tempered": 0}
    assert found["accuracy"].isna().tolist() == [False, True, False, True]
    assert found.filter(regex="_(lo|hi)$").isna().all(axis=None)
    assert set(found["label_origin"]) == {"model"}


def test_datasets_keep_their_own_steps_and_row_order_changes_nothing():
    first, second = random_items(9, "a"), random_items(7, "b", options=2)
    logits = random_readings(first, steps=2) + [r for i in range(3) for r in random_readings(second, replicate=i)]
    found = means_of(first + second, logits)
    assert found.groupby("dataset")["step"].max().to_dict() == {"a": 1, "b": 2}
    pd.testing.assert_frame_equal(found, means_of((first + second)[::-1], logits[::-1]), check_exact=True)


@pytest.mark.parametrize("n_items", [0, 3])
def test_no_readings_give_no_rows(n_items):
    assert means_of(random_items(n_items), []).empty
