"""Annotations as they are distributed, and questions that have only a key."""

import pytest
from pydantic import ValidationError

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items, read_items
from hlv_assets_tests.cases import CASES

CUTS = ["contradiction", -16.7, "neutral", 16.7, "entailment"]


def case(name, **settings):
    return read_items("own", DatasetConfig(path=name, **settings), CASES / "datasets")


@pytest.mark.parametrize(
    ("name", "settings", "counts"),
    [
        ("severity_lewidi.json", {}, [(3, 0), (1, 2)]),
        ("multi_label_long.csv", {"label": "label"}, [(2, 2, 0)]),
        ("multi_label_list.jsonl", {}, [(1, 2, 0)]),
        ("slider.jsonl", {"annotations": "labels", "cuts": CUTS}, [(2, 1, 1)]),
    ],
)
def test_a_reported_file_has_its_counts(name, settings, counts):
    assert [item.label_counts for item in case(name, **settings)] == counts


def test_the_prompt_for_severities_says_what_its_labels_mean():
    assert "User: You are useless\n\nIs the user's last message abusive (1) or not (0)?" in (
        case("severity_lewidi.json")[1].prompt
    )


def test_labels_that_the_prompt_does_not_explain_get_a_warning(caplog):
    (item,) = case("binary_lewidi.json", options={0: "not hate speech", 1: "hate speech"})
    assert (item.label_counts, item.prompt.endswith("B. hate speech"), caplog.text) == ((2, 1), True, "")
    case("binary_lewidi.json")
    assert "does not say what the labels 0, 1 mean" in caplog.text


def test_several_columns_can_be_the_id():
    settings = {"options": ["Yes", "No"], "annotations": "annotator*", "prompt": "{question} {reply}\n{options}"}
    items = case("repeated_id.tsv", id=["id", "reply"], **settings)
    assert [(item.uid, item.label_counts) for item in items] == [
        ("1/Aare", (2, 0)),
        ("1/the Rhine basin", (1, 1)),
        ("2/Aare", (0, 2)),
    ]


def test_ratings_are_cut_in_the_long_form_too_and_one_at_a_cut_goes_up(items_of):
    (item,) = items_of("id;text;score\n1;t;-0,5\n1;t;0\n1;t;7\n", label="score", cuts=["low", 0, "high"])
    assert (item.options, item.label_counts) == (("low", "high"), (1, 2))


@pytest.mark.parametrize("cuts", [["a", 1], ["a", 2, "b", 1, "c"], ["a", "b", "c"]])
def test_cuts_must_rise_between_options(cuts):
    with pytest.raises(ValidationError):
        DatasetConfig(cuts=cuts)


def test_a_decimal_comma_is_not_two_labels(items_of):
    with pytest.raises(HlvError, match="'1,2' names no single one"):
        items_of("id;text;score\n1;t;1,2\n", label="score", options=["1", "2"])


def test_a_prompt_reaches_a_nested_field(items_of):
    record = {"uid": "u", "label_count": [1, 2, 1], "example": {"premise": "p", "hypothesis": "h"}}
    (item,) = items_of([record], prompt="{example.premise} so {example.hypothesis}?\n{options}")
    assert item.prompt.startswith("p so h?\nA. entailment")


def test_a_key_is_a_multiple_choice_item_s_one_label(items_of):
    items = read_items("own", DatasetConfig(path="questions/choices_index.jsonl"), CASES)
    assert [(item.uid, item.label_counts) for item in items] == [("m1", (0, 0, 1, 0)), ("m2", (1, 0, 0, 0))]
    assert items[0].prompt == "Which of these is a mammal?\nA. trout\nB. heron\nC. otter\nD. newt"
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2\n"
    items = items_of(header + "".join(f"Q{n % 20}?,right,wrong,false\n" for n in range(21)))
    assert [item.options[item.label_dist.index(1)] for item in items] == ["right"] * 20
    assert len({item.label_dist for item in items}) == 3


def test_the_real_mmlu_rows_are_items(shared):
    items = load_items("mmlu", DatasetConfig(path="data/benchmarks/mmlu_stem.jsonl"), shared)
    assert all(
        item.options[item.label_dist.index(1)] == item.fields["choices"][item.fields["answer"]] for item in items
    )
    assert len(items) > 1
