import json

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items, read_items


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(("name", "size"), [("snli", 1514), ("mnli_m", 1599), ("alphanli", 1532)])
def test_chaosnli_loads_whole_with_its_own_numbers_and_texts(shared, name, size):
    path = shared / f"data/chaosnli/chaosNLI_{name}.jsonl"
    field = "obs1" if name == "alphanli" else "premise"
    items = read_items(name, DatasetConfig(path=str(path), prompt=f"<{{{field}}}>\n{{options}}"), shared)
    assert len(items) == size
    for item, record in zip(items, lines(path), strict=True):
        assert (item.uid, list(item.label_counts)) == (record["uid"], record["label_count"])
        assert list(item.label_dist) == record["label_dist"]
        assert item.prompt.startswith(f"<{record['example'][field]}>\nA. ")


def test_flat_abductive_records_may_use_other_names(items_of):
    record = {"uid": "u", "beginning": "b", "Observation 2": "e", "hypothesis1": "x", "hypothesis2": "y"}
    (item,) = items_of([record | {"label_counter": {"2": 3, "1": 1}}], "alphanli")
    assert (item.dataset, item.options, item.label_counts) == ("anli", ("x", "y"), (1, 3))
    assert item.prompt.endswith("A. x\nB. y")


def test_flat_nli_records_take_other_options_but_nested_ones_do_not(items_of):
    pair = {"premise": "p", "hypothesis": "h"}
    (item,) = items_of([pair | {"label_dist": [0.5, 0.5]}], options=["follows", "does not"])
    assert item.prompt.endswith("A. follows\nB. does not")
    with pytest.raises(HlvError, match="fixes this file's options"):
        items_of([{"example": pair, "label_dist": [1, 0, 0]}], options=["neutral", "entailment", "contradiction"])


@pytest.mark.parametrize("field", [None, "label_count_round_1"])
def test_varierr_counts_are_matched_by_name(shared, field):
    path = shared / "data/other_datasets/varierr_first60.json"
    items = read_items("v", DatasetConfig(path=str(path), label_counts=field), shared)
    for item, record in zip(items, lines(path), strict=True):
        counts = record[field or "label_count_round_2"]
        assert item.label_counts == tuple(counts[name] or 0 for name in ("entailment", "neutral", "contradiction"))
        assert record["statement"].strip() in item.prompt


def test_lewidi_loads_with_its_soft_labels(shared):
    path = shared / "data/other_datasets/lewidi2025_CSC_dev_first40.json"
    items = read_items("l", DatasetConfig(path=str(path), format="lewidi"), shared)
    for item, (uid, record) in zip(items, json.loads(path.read_text()).items(), strict=True):
        assert (item.uid, sum(item.label_counts)) == (uid, record["number of annotations"])
        assert dict(zip(item.options, item.label_dist, strict=True)) == pytest.approx(record["soft_label"])
        assert record["text"]["response"].strip() in item.prompt


def test_lewidi_nli_counts_each_of_an_annotator_s_labels(items_of):
    record = {
        "annotation task": "natural language inference",
        "text": {"context": "c", "statement": "s"},
        "annotations": {"Ann1": "neutral,entailment", "Ann2": "neutral"},
        "soft_label": {name: {"0": 0.5, "1": 0.5} for name in ("contradiction", "entailment", "neutral")},
    }
    assert items_of([record])[0].label_counts == (1, 2, 0)


def test_the_demo_is_ambiguous_and_always_model_labelled(tmp_path):
    items = read_items("demo", DatasetConfig(label_origin="human"), tmp_path)
    assert len(items) == 24
    assert {(item.label_origin, item.label_counts) for item in items} == {("model", None)}
    assert max(max(item.label_dist) for item in items) <= 0.75


def test_a_larger_limit_extends_the_sample_and_the_seed_changes_it(tmp_path):
    def sample(**settings):
        return [item.uid for item in load_items("demo", DatasetConfig(**settings), tmp_path)]

    assert sample(limit=5) == sample(limit=12)[:5] == sample(limit=99)[:5]
    assert sample(limit=5) != sample(limit=5, seed=1)
    # Stored results are found by uid, so another order would start new work in every project.
    assert sample(limit=1) == ["demo-06"]


def test_another_dataset_needs_a_path(tmp_path):
    with pytest.raises(HlvError, match=r"datasets.mine: set `path`"):
        read_items("mine", DatasetConfig(), tmp_path)


def test_nli_columns_of_unknown_meaning_are_not_taken_in_the_format_s_order(items_of):
    with pytest.raises(HlvError, match="not named after the options"):
        items_of("premise,hypothesis,no,maybe,yes\np,h,1,0,0\n", label_counts=["no", "maybe", "yes"])


def test_a_lewidi_record_without_one_of_its_texts_is_refused(items_of):
    record = {"annotation task": "irony detection", "text": {"post": "p", "reply": "r"}, "annotations": {"Ann1": "1"}}
    record["soft_label"] = {"1.0": 1, "0.0": 0}
    assert items_of([record])[0].label_counts == (0, 1)
    with pytest.raises(HlvError, match=r"f.jsonl:1: .* no field 'post'"):
        items_of([record | {"text": {"reply": "r"}}])
