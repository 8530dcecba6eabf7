import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy

from hlv_assets.stats.ece import smooth_ece
from hlv_assets.studies.cross_cot.scores.step_calibration import calibrate_steps

from .study import BOOTSTRAP, database, ends, frame, item, random_items, random_readings, readings, resamples, store

MEANS = ["accuracy", "confidence", "overconfidence_gap", "entropy", "human_entropy", "entropy_gap", "lock_in_step"]


def bridge(items, logits, bins=10):
    con = database(items=items, logits=logits)
    return frame(store(con, calibrate_steps(con, bins, BOOTSTRAP)), "step_calibration")


def plain_rows(items, logits):
    labels = {row["uid"]: np.array(row["label_dist"]) for row in items}
    rows = []
    for row in logits:
        p, q = softmax(row["logits"]), labels[row["uid"]]
        trace = [r for r in logits if (r["uid"], r["replicate"]) == (row["uid"], row["replicate"])]
        tops = [np.argmax(r["logits"]) for r in trace]
        right = float(p.argmax() == q.argmax())
        lock_in = min(step for step in range(len(tops)) if len(set(tops[step:])) == 1)
        h, human = entropy(p, base=2), entropy(q, base=2)
        level = "low" if q.max() < 0.6 else "medium" if q.max() < 0.8 else "high"
        values = dict(zip(MEANS, [right, p.max(), p.max() - right, h, human, h - human, lock_in], strict=True))
        rows.append(row | values | {"level": level, "bin": int(p.max() * 5), "locked": lock_in <= row["step"]})
    return pd.DataFrame(rows)


def test_every_figure_equals_the_plain_computation_overall_and_by_level():
    items = random_items(40)
    logits = random_readings(items) + random_readings(items, replicate=1)
    found, everything = bridge(random_items(3, "a") + items, logits, bins=5), plain_rows(items, logits)
    assert set(found["agreement"]) == {"all", "low", "medium", "high"}
    for level, table in found.groupby("agreement"):
        rows = everything if level == "all" else everything[everything["level"] == level]
        n = rows["uid"].nunique()
        ece = rows.groupby(["step", "bin"])["overconfidence_gap"].sum().abs().groupby("step").sum() / (2 * n)
        means = rows.groupby("step")[[*MEANS, "locked"]].mean()
        assert set(table["n"]) == {n}
        assert_allclose(table[[*MEANS, "share_locked_in"]], means, atol=1e-10)
        assert_allclose(table[["ece", "delta_ece"]].T, [ece, ece - ece[0]], atol=1e-10)
        assert_allclose(table["delta_entropy"], means["entropy"] - means["entropy"][0], atol=1e-10)
        assert (table["ece"] >= table["overconfidence_gap"].abs() - 1e-12).all()
        if level in ("all", "low"):
            lo, hi = ends([drawn.groupby("step")[MEANS].mean() for drawn in resamples(items, rows)])
            assert_allclose(table[[f"{name}_lo" for name in MEANS]], lo, atol=1e-10)
            assert_allclose(table[[f"{name}_hi" for name in MEANS]], hi, atol=1e-10)
    assert (found[found["step"] == 0].filter(like="delta_") == 0).all(axis=None)


def test_a_perfect_reader_gets_the_oracles_figures_and_the_floor_is_that_of_its_bins():
    items = random_items(60)
    found = bridge(items, [row for each in items for row in readings(each["uid"], [np.log(each["label_dist"])])])
    assert found["ece"].min() > 0.1
    for name in ("ece", "overconfidence_gap", "entropy_gap"):
        assert_allclose(found[name], found[f"oracle_{name}"], atol=1e-9)
    (overall,) = found[found["agreement"] == "all"].itertuples()
    confidence = np.max([each["label_dist"] for each in items], axis=1)
    misses = confidence - (np.random.default_rng(0).random((5000, 60)) < confidence)
    simulated = np.abs(misses @ np.eye(10)[(confidence * 10).astype(int)]).sum(axis=1).mean() / 60
    assert overall.ece_floor == pytest.approx(simulated, rel=0.03)
    assert overall.smooth_ece == pytest.approx(smooth_ece(confidence, 1))


def test_the_oracle_shows_what_five_labels_do_to_the_entropy_gap_at_every_level():
    rng = np.random.default_rng(0)
    truths = rng.dirichlet([2, 1.5, 1], 3000)
    items = [item(str(i), c / 5, label_counts=list(c)) for i, c in enumerate(rng.multinomial(5, truths))]
    found = bridge(items, [row for i, truth in enumerate(truths) for row in readings(str(i), [np.log(truth)])])
    assert found.set_index("agreement").loc["all", "entropy_gap"] > 0.25
    assert_allclose(found["oracle_entropy_gap"], found["entropy_gap"], atol=0.04)


def test_one_label_an_item_leaves_the_true_entropy_unknown():
    items = [item(str(i), [i % 2, 1.0 - i % 2], label_counts=[i % 2, 1 - i % 2]) for i in range(6)]
    assert bridge(items, random_readings(items))["oracle_entropy_gap"].isna().all()


def test_a_confidence_of_one_is_in_the_last_bin():
    logits = readings("right", [np.log([0.95, 0.05])]) + readings("wrong", [[900.0, 0.0]])
    found = bridge([item("right", [1.0, 0.0]), item("wrong", [0.0, 1.0])], logits)
    assert_allclose(found["ece"], 0.475)


def test_levels_start_at_their_edges():
    items = [item(str(share), [share, 1 - share]) for share in (0.59, 0.6, 0.79, 0.8, 0.1 + 0.7, 1.0)]
    found = bridge(items, random_readings(items, steps=1)).set_index("agreement")
    assert found["n"].to_dict() == {"all": 6, "high": 3, "low": 1, "medium": 2}


def test_an_item_without_a_score_at_one_step_is_left_out_of_all():
    items = [item(uid, [0.9, 0.1]) for uid in "abc"]
    logits = readings("a", [[1.0, 0.0]] * 2) + readings("b", [[0.0, 1.0], [None, 1.0]]) + readings("c", [[0.0, 1.0]])
    found = bridge(items, logits)
    assert found[["n", "n_excluded", "accuracy"]].to_numpy().tolist() == [[1, 2, 1]] * 4
    assert found.filter(regex="_(lo|hi)$").isna().all(axis=None)


def test_a_cell_with_no_score_has_no_figures():
    found = bridge([item("u", [0.9, 0.1])], readings("u", [[None, None]] * 2))
    assert set(found["n"]) == {0}
    assert found[["ece", "delta_ece", *MEANS]].isna().all(axis=None)
    assert bridge([], []).empty


def test_row_order_changes_nothing():
    items = random_items(15)
    logits = [row for i in range(3) for row in random_readings(items, replicate=i)]
    pd.testing.assert_frame_equal(bridge(items, logits), bridge(items[::-1], logits[::-1]), check_exact=True)


def test_cells_are_never_pooled():
    items = random_items(2)
    with pytest.raises(ValueError, match="one cell"):
        bridge(items, random_readings(items) + random_readings(items, "other"))
