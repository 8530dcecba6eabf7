import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import jensenshannon
from scipy.special import log_softmax, softmax

from hlv_assets.stats.resampling import counts
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics
from hlv_assets.studies.cross_cot.imports.released import stream_released
from hlv_assets_tests.studies.cross_cot.analysis.test_file_scores import evaluate

from .study import BOOTSTRAP, ends, frame, item, random_items, random_readings, readings, scored, store

TEMPERED = "probability_mode = 'tempered'"


def plain_temperature(pairs):
    def loss(log_t):
        return -sum(np.vdot(q, log_softmax(np.array(z) / np.exp(log_t), axis=-1)) for z, q in pairs)

    return np.exp(minimize_scalar(loss, bounds=np.log([0.05, 100]), options={"xatol": 1e-9}).x)


def test_an_item_is_scored_at_the_temperature_of_the_other_folds():
    items = random_items(12) + [row | {"uid": f"v{row['uid']}"} for row in random_items(11, options=4)]
    logits = random_readings(items, steps=2) + random_readings(items[:7], steps=2, replicate=1)
    con = scored(items, logits + random_readings(items, "other", steps=2))
    labels = {row["uid"]: row["label_dist"] for row in items}
    folds = dict(con.sql("SELECT uid, fold FROM folds WHERE model = 'm'").fetchall())
    assert sorted(np.bincount(list(folds.values()))) == [4, 4, 5, 5, 5]
    last = [row for row in logits if row["step"] == 1]

    def fitted(without):
        return plain_temperature([(row["logits"], labels[row["uid"]]) for row in last if folds[row["uid"]] != without])

    (table,) = frame(con, "temperatures", "model = 'm' AND step = 1").itertuples()
    assert (table.n, table.at_limit) == (23, False)
    assert_allclose([table.temperature, *table.fold_temperatures], [fitted(fold) for fold in range(-1, 5)], rtol=1e-5)
    found = frame(con, "item_metrics", f"{TEMPERED} AND model = 'm' AND step = 1").set_index(["uid", "replicate"])
    for row in last:
        expected = softmax(np.array(row["logits"]) / table.fold_temperatures[folds[row["uid"]]])
        assert_allclose(found.loc[(row["uid"], row["replicate"]), "probabilities"], expected)


@pytest.mark.parametrize(
    ("logits", "labels", "temperature", "at_limit"),
    [
        (list(20 * np.log([0.7, 0.3])), [0.7, 0.3], 20, False),
        ([1.0, 0.0], [1.0, 0.0], 0.05, True),
        ([5000.0, -5000.0], [1.0, 0.0], 0.05, True),
        ([1.0, 0.0], [0.2, 0.8], 100, True),
        ([3.0, 3.0], [0.2, 0.8], 1, False),
    ],
)
def test_temperatures_at_and_between_the_limits(logits, labels, temperature, at_limit):
    con = scored([item(uid, labels) for uid in "ab"], readings("a", [logits]) + readings("b", [logits]))
    assert con.sql("SELECT temperature, at_limit FROM temperatures").fetchall() == [
        (pytest.approx(temperature), at_limit)
    ]


def test_a_tempered_interval_is_that_of_fitting_again_in_every_resample():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(100, 3))
    labels = rng.multinomial(1, softmax(logits / 2, axis=1)).astype(float)
    items = [item(f"u{i:03}", q) for i, q in enumerate(labels)]
    con = scored(items, [row for each, z in zip(items, logits, strict=True) for row in readings(each["uid"], [z])])
    (found,) = frame(store(con, cell_metrics(con, BOOTSTRAP)), "metrics", TEMPERED).itertuples()
    refitted, fixed = [], []
    for drawn in counts(len(items), BOOTSTRAP, "d"):
        z, q = np.repeat(logits, drawn, axis=0), np.repeat(labels, drawn, axis=0)
        for means, pair in ((refitted, (z, q)), (fixed, (logits, labels))):
            means.append(jensenshannon(softmax(z / plain_temperature([pair]), axis=1), q, base=2, axis=1).mean())
    assert found.jsd_hi - found.jsd_lo == pytest.approx(np.ptp(ends(refitted)), rel=0.15)
    assert found.jsd_hi - found.jsd_lo > 1.4 * np.ptp(ends(fixed))


def test_a_lone_item_has_no_other_to_fit_on():
    logits = readings("a", [[1.0, 0.0]]) + readings("a", [[2.0, 0.0]], replicate=1) + readings("b", [[None, 0.0]])
    assert frame(scored([item(uid, [0.6, 0.4]) for uid in "ab"], logits), "item_metrics", TEMPERED)["jsd"].isna().all()


def test_roberta_has_its_known_scores_in_a_file_and_the_same_in_a_project(shared, monkeypatch):
    monkeypatch.setattr("hlv_assets.studies.cross_cot.scores.file_scores.BATCH_RECORDS", 400)
    records = list(stream_released(shared / "data/classifier_logits/snli_roberta-base.jsonl", need=()))
    raw, tempered = (evaluate(records, mode, "standard", True, all_metrics=True) for mode in ("softmax", "tempered"))
    assert_allclose(raw[["kl", "entce"]], [[0.617, 0.310]], atol=5e-4)
    assert_allclose(tempered[["jsd", "kl", "entce"]], [[0.261, 0.228, 0.269]], atol=0.003)
    items = [item(record.uid, record.label_dist) for record in records]
    con = scored(items, [row for record in records for row in readings(record.uid, record.logits)])
    assert frame(con, "temperatures")["temperature"].item() == pytest.approx(2.87, abs=0.005)
    in_project = frame(con, "item_metrics", TEMPERED)[["jsd", "kl"]].mean()
    pd.testing.assert_series_equal(in_project, tempered[["jsd", "kl"]].iloc[0], check_names=False, atol=1e-9)
