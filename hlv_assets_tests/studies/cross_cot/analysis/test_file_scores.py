import json
from io import StringIO

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.imports.released import stream_released
from hlv_assets.studies.cross_cot.scores.file_scores import evaluated

RIGHT, WRONG = [3.0, 2.0, 1.0], [1.0, 2.0, 3.0]


def evaluate(*arguments, **more):
    with evaluated(*arguments, **more) as rows:
        return rows.to_arrow_table().to_pandas()


@pytest.fixture
def scores(tmp_path):
    def of(*rows, mode="linear", aggregate=False):
        path = tmp_path / "logits.jsonl"
        path.write_text("".join(json.dumps({"HJD": [0.6, 0.3, 0.1]} | row) + "\n" for row in rows))
        return evaluate(list(stream_released(path, need=("label_dist", "logits"))), mode, "standard", aggregate)

    return of


@pytest.mark.parametrize("mode", ["linear", "softmax"])
def test_scores_equal_those_of_the_released_code(shared, mode):
    expected = pd.read_csv(shared / "expected/metrics_plain.csv").query("probability_mode == @mode")
    found = evaluate(list(stream_released(shared / "expected/logits_plain.jsonl", need=())), mode, "cot-hlv", False)
    expected = expected.drop(columns="probability_mode").reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-9, rtol=0)


@pytest.mark.parametrize(("mode", "jsd"), [("linear", 0.264633), ("softmax", 0.294755)])
def test_means_equal_the_known_ones_of_roberta(shared, mode, jsd):
    records = list(stream_released(shared / "data/classifier_logits/snli_roberta-base.jsonl", need=()))
    found = evaluate(records, mode, "cot-hlv", True)
    assert list(found) == ["dataset", "step", "accuracy", "jsd", "spearman"]
    assert_allclose(found.iloc[:, 2:], [[0.738441, jsd, 0.750335]], atol=5e-7)


def test_rows_keep_the_files_order_and_their_own_labels(scores):
    found = scores(
        {"uid": "z", "model": "b", "logits": [RIGHT, WRONG]},
        {"uid": "z", "model": "a", "logits": [RIGHT], "HJD": [0.1, 0.3, 0.6]},
    )
    assert list(found) == ["uid", "dataset", "model", "step", "accuracy", "jsd", "spearman"]
    assert found[["model", "step", "accuracy"]].to_numpy().tolist() == [["b", 0, 1], ["b", 1, 0], ["a", 0, 0]]


def test_means_keep_cells_apart_and_average_replicates_first(scores):
    found = scores(
        *({"uid": "a", "cot_source": "x", "replicate": i, "logits": [RIGHT]} for i in range(3)),
        {"uid": "b", "cot_source": "x", "logits": [WRONG]},
        {"uid": "b", "cot_source": "y", "logits": [RIGHT]},
        aggregate=True,
    )
    assert found[["cot_source", "accuracy"]].to_numpy().tolist() == [["x", 0.5], ["y", 1]]


@pytest.mark.parametrize(
    ("row", "mode", "warning"),
    [
        ({"logits": [[1.0, None, 2.0]]}, "softmax", "1 of 2 readings have no score"),
        ({"logits": [[-1.0, 1.0, 2.0]]}, "proportional", "not positive"),
        ({"logits": [[2.0, 1.0]], "HJD": [0.6, 0.4]}, "linear", "one-hot"),
        ({"logits": [RIGHT], "label_origin": "model"}, "linear", "model-labelled"),
    ],
)
def test_what_qualifies_a_mean_is_said(scores, caplog, row, mode, warning):
    found = scores({"uid": "a", "logits": [RIGHT]}, {"uid": "b"} | row, mode=mode, aggregate=True)
    assert set(found["accuracy"]) == {1}
    assert len(caplog.messages) == 1
    assert warning in caplog.text


def test_no_mean_is_taken_over_unlike_steps(scores):
    rows = [{"uid": name, "logits": [RIGHT] * steps} for name, steps in (("empty", 1), ("a", 2), ("b", 3))]
    with pytest.raises(HlvError, match=r"'a' has 2 steps, and 'b' has 3.*Leave out --aggregate"):
        scores(*rows, aggregate=True)
    assert len(scores(*rows)) == 6
    assert len(scores(*rows[:2], aggregate=True)) == 2


def test_missing_logits_are_refused(scores):
    with pytest.raises(HlvError, match=r"logits\.jsonl:1.*no field 'logits'"):
        scores({"uid": "a"})


def test_a_file_warns_of_one_letter_only_where_a_reader_gives_one(scores, caplog):
    labels = [{"uid": str(n), "HJD": [0.6, 0.3, 0.1][:: (-1) ** n]} for n in range(8)]
    scores(*(row | {"logits": [RIGHT[:: (-1) ** n]]} for n, row in enumerate(labels)))
    assert "one letter" not in caplog.text
    scores(*(row | {"logits": [WRONG], "model": "m"} for row in labels))
    assert "m gives C" in caplog.text


def test_all_metrics_follow_the_released_columns_and_a_scale_adds_wasserstein(cli, tmp_path):
    path = tmp_path / "likert.jsonl"
    rows = [
        {"uid": str(top), "HJD": [1, 0, 0, 0, 0, 0], "logits": [[int(n == top) for n in range(6)]]} for top in (1, 5)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    plain, wide, ordinal = (cli("evaluate", "--input", path, *flag) for flag in ([], ["--all-metrics"], ["--ordinal"]))
    added = ",js_divergence,tvd,kl,entce,rank_match,wasserstein"
    assert wide.out.splitlines()[0] == plain.out.splitlines()[0] + added
    assert pd.read_csv(StringIO(wide.out))[["kl", "wasserstein"]].isna().all(axis=None)
    assert pd.read_csv(StringIO(ordinal.out))[["jsd", "wasserstein"]].to_numpy().tolist() == [[1, 1], [1, 5]]
    assert "infinite" in wide.err and "infinite" not in plain.err
