import json
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hlv_assets.errors import HlvError
from hlv_assets.files.write import write_csv, write_jsonl
from hlv_assets.studies.cross_cot.imports.released import stream_released

ROW = {
    "uid": "u",
    "dataset": "alphanli",
    "HJD": [0.1, 0.9],
    "InputQ": "Which?\nA. x\nB. y\n",
    "ReasoningQ": "- first\r\n=second ",
    "chunks": ["", "- first"],
    "logits": [[1.5, -2.0], [None, 0.1]],
}


def read(folder, *rows, need=(), **keywords):
    write_jsonl(folder / "f.jsonl", rows)
    return list(stream_released(folder / "f.jsonl", need=need, **keywords))


def test_jsonl_csv_and_parquet_give_the_same_records(tmp_path):
    rows = [ROW, ROW | {"uid": "v", "ReasoningQ": ""}]
    write_jsonl(tmp_path / "f.jsonl", rows)
    write_csv(tmp_path / "f.csv", list(ROW), rows)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "f.parquet")
    for name in ("f.jsonl", "f.csv", "f.parquet"):
        first, second = list(stream_released(tmp_path / name, need=["reasoning", "logits"]))
        assert (first.uid, first.dataset, first.replicate, first.model) == ("u", "anli", 0, None)
        assert (first.prompt, first.reasoning, first.chunks) == (ROW["InputQ"], ROW["ReasoningQ"], ROW["chunks"])
        assert (first.label_dist, first.logits) == ((0.1, 0.9), ROW["logits"])
        assert replace(first, uid="v", reasoning="", record=second.record) == second


def test_first_and_last_logits_are_two_steps(tmp_path):
    row = {"uid": 1, "label_dist": [0.33, 0.33, 0.33], "logits_start": [1, 2, 3], "logits_last": [3, 2, 1]}
    (record,) = read(tmp_path, row, dataset="SNLI")
    assert (record.dataset, record.logits) == ("snli", [[1, 2, 3], [3, 2, 1]])
    assert record.label_dist == pytest.approx([1 / 3] * 3)


def test_named_shares_follow_the_prompt_s_letters(tmp_path):
    assert read(tmp_path, ROW | {"HJD": {"y": 0.9, "x": 0.1}})[0].label_dist == (0.1, 0.9)


def test_one_item_may_recur_for_other_models_sources_and_replicates(tmp_path):
    assert len(read(tmp_path, ROW, ROW | {"model": "m"}, ROW | {"cot_source": "m"}, ROW | {"replicate": 1})) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"uid": "u"}, r"the uid 'u' is also at .*f.jsonl:1"),
        ({"logits": [[1, float("nan")]]}, "field 'logits': nan is not a finite number"),
        ({"logits": [[1, float("-inf")]]}, "field 'logits': -inf is not a finite number"),
        ({"logits": [1, 2]}, "field 'logits': .* per step"),
        ({"logits": [[1, 2], [1, 2, 3]]}, "step 1 of the logits has 3 values, but the label distribution has 2"),
        ({"logits": None, "logits_start": [1, 2]}, "no field 'logits_last'"),
        ({"uid": "u", "model": "m", "HJD": [1, 0, 0], "logits": None}, "the item has 3 options here, but 2"),
        ({"HJD": [1]}, "the label distribution has 1 values"),
        ({"HJD": [1.2, -0.2]}, "field 'HJD': a share is negative"),
        ({"chunks": ["a", 1]}, "field 'chunks'"),
        ({"replicate": -1}, "field 'replicate'"),
        ({"label_origin": "crowd"}, "field 'label_origin'"),
        ({"InputQ": None}, "field 'InputQ' is empty"),
    ],
)
def test_a_bad_record_is_refused_with_file_and_line(tmp_path, change, message):
    with pytest.raises(HlvError, match=f"f.jsonl:2: {message}"):
        read(tmp_path, ROW, ROW | {"uid": "v"} | change, need=["prompt"])


@pytest.mark.parametrize("name", ["expected/logits_think.jsonl", "data/classifier_logits/snli_roberta-base.jsonl"])
def test_the_released_files_are_read_bit_for_bit(shared, name):
    rows = [json.loads(line) for line in (shared / name).read_text().splitlines()]
    records = list(stream_released(shared / name, need=["label_dist", "logits"]))
    assert [(list(r.label_dist), r.logits, r.prompt) for r in records] == [
        (row["HJD"], row["logits"], row.get("InputQ")) for row in rows
    ]


def test_the_example_trace_says_that_it_is_model_labelled():
    (record,) = list(stream_released(Path(__file__).parents[3] / "examples/trace.jsonl", need=["prompt", "reasoning"]))
    assert (record.label_origin, len(record.logits)) == ("model", 11)
