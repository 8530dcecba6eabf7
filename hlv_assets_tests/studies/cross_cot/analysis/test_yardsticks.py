import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import jensenshannon

from hlv_assets.studies.cross_cot.items.yardsticks import yardsticks

from .study import BOOTSTRAP, METRICS, database, frame, item, store


def marks(items, protocol="standard"):
    con = database(items=items)
    return frame(store(con, yardsticks(con, protocol, BOOTSTRAP)), "yardsticks")


def counted(uid, counts, dataset="d"):
    return item(uid, [count / sum(counts) for count in counts], dataset, label_counts=counts)


def test_the_yardsticks_have_the_known_scores_on_chaosnli(shared):
    items = [
        counted(row["uid"], row["label_count"], dataset)
        for dataset, name in (("snli", "snli"), ("mnli", "mnli_m"), ("anli", "alphanli"))
        for row in map(json.loads, (shared / f"data/chaosnli/chaosNLI_{name}.jsonl").read_text().splitlines())
    ]
    found = marks(items).set_index(["yardstick", "dataset"])
    uniform = found.loc["uniform"].loc[["snli", "mnli", "anli"]]
    assert_allclose(uniform["jsd"], [0.4600, 0.3630, 0.3850], atol=5e-5)
    assert_allclose(uniform["js_divergence"], [0.1542, 0.0997, 0.1186], atol=5e-5)
    assert_allclose(uniform[["accuracy", "spearman"]], [[1 / 3, 0], [1 / 3, 0], [1 / 2, 0]], atol=1e-12)
    assert_allclose(found.loc["mean"].loc[["snli", "mnli"], "jsd"], [0.411, 0.332], atol=5e-4)
    assert_allclose(found.loc["noise_floor"].loc[["snli", "mnli"], "jsd"], [0.048, 0.053], atol=1e-3)
    assert_allclose(uniform["rank_match"], [1 / 6, 1 / 6, 1 / 2])
    assert (found.loc["human", "jsd_hi"] < found.loc["uniform", "jsd_lo"] / 2).all()


def test_halves_share_no_label():
    found = marks([counted("same", [6, 0], "agree"), counted("split", [1, 1], "differ")])
    human = found[found["yardstick"] == "human"]
    assert_allclose(human[["accuracy", "jsd", "tvd", "spearman"]], [[1, 0, 0, 1], [0, 1, 1, -1]])


def test_the_halves_have_the_hypergeometric_expectation():
    # Two of 3 + 1 labels: one half is always (2, 0) and the other (1, 1).
    # Of 2 + 2: the halves are equal with chance 2/3, and opposite otherwise.
    found = marks([counted(str(i), [2, 2]) for i in range(300)] + [counted("u", [3, 1], "e")])
    assert found[found["yardstick"] == "human"]["tvd"].tolist() == [pytest.approx(1 / 3, abs=0.02), 0.5]


def test_halves_and_the_floor_need_counted_labels():
    items = [counted("a", [3, 2]), counted("b", [1, 0]), item("c", [0.5, 0.5]), item("c", [0.5, 0.5], "shares")]
    found = marks(items)
    assert found[["dataset", "yardstick", "n", "n_excluded"]].to_numpy().tolist() == [
        ["d", "human", 1, 2],
        ["d", "mean", 3, 0],
        ["d", "noise_floor", 1, 2],
        ["d", "uniform", 3, 0],
        ["shares", "mean", 1, 0],
        ["shares", "uniform", 1, 0],
    ]
    assert marks(items[2:])["yardstick"].tolist() == ["mean", "uniform"] * 2
    assert marks([]).empty


@pytest.mark.parametrize("n_labels", [1, 2, 5, 20])
def test_the_noise_floor_of_few_labels_is_what_the_true_distribution_scores(n_labels):
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([1, 2, 1], 1000)
    counts = rng.multinomial(n_labels, truth)
    found = marks([counted(str(uid), each.tolist()) for uid, each in enumerate(counts)])
    expected = [pytest.approx(jensenshannon(truth, counts, 2, axis=1).mean(), rel=0.06)] if n_labels > 1 else []
    assert found[found["yardstick"] == "noise_floor"]["jsd"].tolist() == expected


def test_the_mean_distribution_pools_items_with_as_many_options():
    found = marks([item("a", [1.0, 0.0]), item("b", [0.0, 1.0]), item("c", [0.2, 0.3, 0.5])])
    assert found[found["yardstick"] == "mean"]["tvd"].item() == pytest.approx((0.5 + 0.5 + 0) / 3)


def test_yardsticks_follow_the_protocol_and_not_the_row_order():
    items = [counted(str(i), [i + 2, 5]) for i in range(8)]
    found = marks(items, "cot-hlv")
    assert found["spearman"].tolist() == found["accuracy"].tolist()
    assert found[METRICS].notna().all(axis=None)
    pd.testing.assert_frame_equal(found, marks(items[::-1], "cot-hlv"), check_exact=True)
