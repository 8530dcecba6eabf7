import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from hlv_assets.studies.cross_cot.scores.grid import grid_tables

from .study import BOOTSTRAP, ends, frame, item, random_items, random_readings, readings, resamples, scored, store

ITEMS = random_items(14)
CONTROL = {"cot_source": "x:redacted", "kind": "control", "control": "redacted", "base_source": "x"}
LAST_JSD = "probability_mode = 'softmax' AND metric = 'jsd' AND step = 2"


def cells(text, items=ITEMS, **columns):
    return [row for pair in text.split() for row in random_readings(items, pair[0], pair[1:], **columns)]


def analysed(logits, items=ITEMS):
    con = scored(items, logits, [{"cot_source": "x", "kind": "model"}, CONTROL])
    return store(con, grid_tables(con, BOOTSTRAP))


def test_anova_equals_statsmodels_on_the_common_items():
    logits = cells("ax ay az bx by bz cx cy")
    logits[1]["logits"] = None
    con = analysed(logits[:-3])
    found = frame(con, "anova", LAST_JSD).set_index("factor").loc[["model", "cot_source", "residual"]]
    rows = frame(con, "item_metrics", "probability_mode = 'softmax' AND step = 2 AND uid NOT IN ('u000', 'u013')")

    def table(rows):
        means = rows.groupby(["model", "cot_source"])["jsd"].mean().reset_index()
        table = anova_lm(ols("jsd ~ C(model) + C(cot_source)", means).fit(), typ=2)
        return table.assign(pct=100 * table["sum_sq"] / table["sum_sq"].sum())

    assert_allclose(found[["sum_sq", "df", "F", "p_value_cells", "contribution_pct"]], table(rows), rtol=1e-7)
    assert found["contribution_pct"].between(found["contribution_pct_lo"], found["contribution_pct_hi"]).all()
    assert found["p_value"].isna().tolist() == [False, False, True]
    assert found[["n", "n_excluded", "n_cells", "unbalanced"]].to_numpy().tolist() == [[12, 2, 8, True]] * 3
    assert found["reason"].isna().all()


def test_at_step_0_the_model_has_exactly_the_whole_share():
    found = frame(analysed(cells("ax ay bx by")), "anova", "step = 0 AND metric = 'jsd'")
    assert set(found[found["factor"] == "cot_source"][["noise_pct", "p_value"]].itertuples(index=False)) == {(0, 1)}
    expected = np.where(found["factor"] == "model", 100, 0)
    assert (found[["contribution_pct", "contribution_pct_hi"]].to_numpy() == expected[:, None]).all()
    assert (found["sum_sq"][found["factor"] != "model"] == 0).all()
    assert not found["unbalanced"].any()


@pytest.mark.parametrize(("n", "most"), [(8, 12.01), (100, 0.131)])
def test_sources_that_no_item_tells_apart_may_still_differ(n, most):
    """Each reader gives one letter, and the first is always right. A rare kind of item could split the sources."""
    items = [item(f"u{i:03}", [0.8, 0.1, 0.1]) for i in range(n)]
    letters = {"a": [3.0, 2.0, 1.0], "b": [1.0, 2.0, 3.0]}
    logits = [row for i in items for m in "ab" for s in "xy" for row in readings(i["uid"], [letters[m]] * 2, m, s)]
    found = frame(analysed(logits, items), "anova", "probability_mode = 'linear' AND metric = 'accuracy' AND step = 1")
    model, source = (found.set_index("factor").loc[factor] for factor in ("model", "cot_source"))
    assert (model["contribution_pct"], source["contribution_pct"]) == (100, 0)
    assert source["contribution_pct_hi"] == pytest.approx(most, rel=0.01)
    assert model["contribution_pct_lo"] < 100 - source["contribution_pct_hi"]


def test_equal_scores_have_a_reason_and_no_shares():
    logits = [row | {"model": m, "cot_source": s} for row in cells("ax") for m in "ab" for s in "xy"]
    found = frame(analysed(logits), "anova", "metric NOT IN ('kl', 'wasserstein')")
    assert set(found["reason"]) == {"all scores are equal"}
    assert found.filter(like="contribution_pct").isna().all(axis=None)


def test_a_metric_that_is_undefined_says_why_and_leaves_the_others_alone():
    found = frame(analysed(cells("ax ay bx by")), "anova", "step = 2 AND factor = 'model'")
    reasons = found.set_index(["metric", "probability_mode"])["reason"].dropna()
    assert "infinite" in reasons.pop(("kl", "linear"))
    assert reasons.tolist() == ["the dataset is not ordinal"] * 4
    assert (found["contribution_pct"].isna() == found["reason"].notna()).all()


@pytest.mark.parametrize(
    ("logits", "reason"),
    [
        (cells("ax ay"), "single level"),
        (cells("ax bx ax:redacted bx:redacted"), "single level"),
        (cells("ax by"), "disconnected"),
        (cells("ax ay", ITEMS[:5]) + cells("bx by", ITEMS[5:]), "no item has a score in every cell"),
        ([row | {"logits": None} for row in cells("ax ay bx by")], "no cell has a score"),
    ],
)
def test_a_refused_grid_has_rows_that_say_why(logits, reason):
    found = frame(analysed(logits), "anova")
    assert len(found) == 3 * 9 * 4 * 3
    assert found["reason"].str.contains(reason).all()
    assert found[["sum_sq", "contribution_pct"]].isna().all(axis=None)


def test_a_server_is_a_missing_cell_in_proportional_mode_only():
    con = analysed(cells("ax ay bx by") + cells("cx cy", raw_logits=False))
    query = "SELECT DISTINCT probability_mode, n, n_cells, n_cells_excluded FROM anova ORDER BY ALL"
    found = {mode: counts for mode, *counts in con.execute(query).fetchall()}
    assert found == {mode: [14, 6, 0] for mode in ("linear", "softmax", "tempered")} | {"proportional": [14, 4, 2]}


def test_cells_with_another_number_of_steps_are_left_out_and_named(caplog):
    alone = frame(analysed(cells("ax ay bx by")), "anova")
    found = frame(analysed(cells("ax ay bx by") + cells("az", steps=2) + cells("bz", steps=5)), "anova")
    pd.testing.assert_frame_equal(found, alone.assign(n_cells_excluded=np.int32(2)))
    assert "a reading z" in caplog.text


def test_controls_other_datasets_and_row_order_leave_the_anova_alone():
    other = random_items(5, "a", options=2)
    logits = cells("ax ay bx by") + cells("ax:redacted", ITEMS[:3]) + cells("ax ay bx by cx", other, steps=2)
    found = frame(analysed(logits[::-1], ITEMS[::-1] + other), "anova", "dataset = 'd'")
    pd.testing.assert_frame_equal(found, frame(analysed(cells("ax ay bx by")), "anova"), check_exact=True)


def test_control_effects_equal_resampling_the_paired_differences():
    con = analysed(cells("ax ay bx") + cells("ax:redacted")[:-1] + cells("cx:redacted"))
    (found,) = frame(con, "control_effects", LAST_JSD).itertuples()
    rows = frame(con, "item_metrics", "probability_mode = 'softmax' AND step = 2 AND model = 'a' AND uid <> 'u013'")
    pairs = rows.pivot(index="uid", columns="cot_source", values="jsd").reset_index()
    pairs["effect"] = pairs["x:redacted"] - pairs["x"]
    assert (found.model, found.base_source, found.control, found.n, found.n_excluded) == ("a", "x", "redacted", 13, 1)
    assert_allclose([found.base_score, found.control_score, found.effect], pairs[["x", "x:redacted", "effect"]].mean())
    assert_allclose([found.effect_lo, found.effect_hi], ends([r["effect"].mean() for r in resamples(ITEMS, pairs)]))
    assert (
        frame(con, "control_effects", "step = 0 AND metric NOT IN ('kl', 'wasserstein')").filter(like="effect") == 0
    ).all(axis=None)


def test_a_control_with_other_steps_than_its_source_is_not_compared(caplog):
    assert frame(analysed(cells("ax", steps=2) + cells("ax:redacted")), "control_effects").empty
    assert "numbers of steps differ" in caplog.text


def test_names_stay_text():
    name = "'); DROP TABLE items; --"
    logits = [row for model in (name, "b") for source in (name, "y") for row in random_readings(ITEMS, model, source)]
    assert set(frame(analysed(logits), "anova")["n_cells"]) == {4}


@pytest.mark.parametrize(("items", "logits"), [([], []), (ITEMS, []), ([], readings("gone", [[1.0, 2.0]]))])
def test_no_cells_give_no_rows(items, logits):
    con = analysed(logits, items)
    assert frame(con, "anova").empty
    assert frame(con, "control_effects").empty
