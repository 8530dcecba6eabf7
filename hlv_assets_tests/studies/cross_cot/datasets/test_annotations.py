"""Annotations as they are distributed, and questions that have only a key."""

import re

import pytest
import yaml
from pydantic import ValidationError

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items, read_items
from hlv_assets.studies.cross_cot.options.reordering import other_orders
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


def test_labels_that_the_prompt_does_not_explain_are_refused(caplog, items_of):
    (item,) = case("binary_lewidi.json", options={0: "not hate speech", 1: "hate speech"})
    assert (item.label_counts, item.prompt.endswith("B. hate speech"), caplog.text) == ((2, 1), True, "")
    with pytest.raises(HlvError, match="does not say what the labels 0, 1 mean"):
        case("binary_lewidi.json")
    rows, settings = "id,text,r\n1,Hello,0\n", {"annotations": "r", "options": [0, 1]}
    with pytest.raises(HlvError, match="does not say what the labels 0, 1 mean"):
        items_of(rows, prompt="Is it rude? {text}\n{options}", **settings)
    assert items_of(rows, prompt="Is it rude (1) or not (0)? {text}\n{options}", **settings)


TONES = {"options": ["polite", "rude"]}


@pytest.mark.parametrize(
    ("name", "settings", "counts"),
    [
        ("wrapped_items.json", TONES | {"annotations": "votes"}, [(2, 1)]),
        ("label_studio.json", TONES | {"prompt": "{data.text}\n{options}"}, [(2, 1)]),
        ("label_studio.json", TONES | {"annotations": "tone"}, [(2, 1)]),
        ("one_hot_long.csv", {"label_counts": ["glad", "cross"]}, [(2, 1)]),
        ("one_hot_long.csv", {"label": ["glad", "cross"], "options": ["cross", "glad"]}, [(1, 2)]),
        ("survey_export.csv", {"options": ["Agree", "Disagree"], "item_columns": "Q*"}, [(2, 1), (1, 2)]),
        (
            "multi_select.csv",
            {"annotations": ["r1", "r2"], "options": {1: "glad", 2: "cross", 3: "proud"}},
            [(1, 1, 1)],
        ),
        ("../questions/unused_passage.jsonl", {}, [(1, 0), (0, 1)]),
        ("../questions/nested_choices.jsonl", {}, [(0, 1, 0), (0, 0, 1)]),
        ("../questions/key_in_list.jsonl", {}, [(0, 1)]),
        ("../questions/twin_choices.jsonl", {}, [(1, 0, 1, 0)]),
    ],
)
def test_an_export_loads_as_it_is_distributed(name, settings, counts):
    assert [item.label_counts for item in case(name, **settings)] == counts


def test_a_survey_s_questions_are_its_prompts(items_of):
    with pytest.raises(HlvError, match=r"Set `item_columns: \[Q1, Q2\]`"):
        case("survey_export.csv", options=["Agree", "Disagree"])
    (item,) = case("survey_export.csv", options=["Agree", "Disagree"], item_columns="Q2")
    assert (item.uid, item.prompt) == ("Q2", "Is a taco a sandwich?\nA. Agree\nB. Disagree")
    rows = "Time,Is it warm?,Is it wet?\n9:00,hot,\n9:05,cold,hot\n"
    assert [
        (each.prompt[:10], each.label_counts) for each in items_of(rows, item_columns="Is*", options=["hot", "cold"])
    ] == [
        ("Is it warm", (1, 1)),
        ("Is it wet?", (1, 0)),
    ]
    with pytest.raises(HlvError, match=r"f.csv:3 \(column Is it warm\?\): .*'cold' names no single"):
        items_of(rows, item_columns="Is*", options=["hot", "mild"])


def test_a_label_studio_project_with_two_questions_has_to_name_one(items_of):
    results = [{"from_name": name, "value": {"choices": ["rude"]}} for name in ("tone", "reply")]
    tasks = [{"id": n, "data": {"text": f"T{n}"}, "annotations": [{"result": results}] * n} for n in (0, 2)]
    with pytest.raises(HlvError, match="in `annotations`: one of 'reply', 'tone'"):
        items_of(tasks, **TONES)
    assert [item.label_counts for item in items_of(tasks, annotations="tone", **TONES)] == [None, (0, 2)]


def test_one_hot_rows_may_be_words_and_an_item_that_nobody_labelled_is_kept(items_of):
    items = items_of("id,text,glad,cross\n1,t,TRUE,\n1,t,1,1\n2,u,0,false\n", label=["glad", "cross"])
    assert [item.label_counts for item in items] == [(2, 1), None]


@pytest.mark.parametrize(
    ("name", "settings", "shares"),
    [
        (
            "swapped_counts.csv",
            {"label_counts": ["toxic", "safe"], "prompt": "{text}\nA. Not toxic\nB. Toxic"},
            {"Not toxic": 0.1, "Toxic": 0.9},
        ),
        (
            "swapped_counts.csv",
            {"label_counts": ["toxic", "safe"], "prompt": "{text} Is it (A) or (B)?"},
            {"A": 0.9, "B": 0.1},
        ),
        (
            "swapped_options.csv",
            {"label_counts": ["neg", "neu", "pos"], "options": ["positive", "neutral", "negative"]},
            {"positive": 0, "neutral": 0.2, "negative": 0.8},
        ),
    ],
)
def test_names_that_do_not_match_are_refused_with_a_mapping_that_works(name, settings, shares):
    with pytest.raises(HlvError, match=f"{name}:2") as refusal:
        case(name, **settings)
    item = case(name, **settings | yaml.safe_load(re.search("`(options: .*?)`", str(refusal.value))[1]))[0]
    assert list(zip(item.options, item.label_dist, strict=True)) == list(shares.items())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("id,text,reply,v\n1,Hello,What do you want now?,1|0\n", "'reply' holds running text"),
        ("id,prompt,reply,v\n1,Hello,What do you want now?,1|0\n", "'reply' holds running text"),
        ("id,text,reply,v\n1,Hello,Hi,1|0\n2,Hello,Go,0|1\n", "f.csv:3: has the same prompt"),
    ],
)
def test_a_default_prompt_that_misses_something_is_refused_with_itself_as_the_setting(items_of, rows, message):
    with pytest.raises(HlvError, match=message) as refusal:
        items_of(rows, label_counts="v", **TONES)
    setting = yaml.safe_load(re.search("`(prompt: .*?)`", str(refusal.value))[1])
    (default,) = items_of(re.sub(r"(?s),(What|Hi).*", ",,1|0", rows), label_counts="v", **TONES)
    assert items_of(rows, label_counts="v", **TONES | setting)[0] == default


def test_a_passage_is_in_the_prompt_and_a_choice_that_points_above_stays_last_in_every_order():
    assert case("../questions/unused_passage.jsonl")[1].prompt.startswith("Ines stayed on the ferry")
    items = case("../questions/positional_choices.csv")
    reordered = other_orders(items, "rotations")
    assert {item.label_counts for item in (*items, *reordered)} == {(0, 0, 0, 1)}
    assert reordered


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
    with pytest.raises(HlvError, match="'1,2' may be a decimal or two labels"):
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


def test_a_question_with_two_keys_is_refused_or_on_request_left_out(items_of):
    rows = "question,A,B,answer\nQ?,x,y,A\nQ?,y,x,B\nR?,x,y,A\nR?,x,y,B\n"
    with pytest.raises(HlvError, match=r"f.csv:5: the same prompt is also at .*f.csv:4"):
        items_of(rows)
    assert [item.prompt for item in items_of(rows, skip_bad=True)] == ["Q?\nA. x\nB. y"]


def test_the_real_mmlu_rows_are_items(shared):
    items = load_items("mmlu", DatasetConfig(path="data/benchmarks/mmlu_stem.jsonl"), shared)
    assert all(
        item.options[item.label_dist.index(1)] == item.fields["choices"][item.fields["answer"]] for item in items
    )
    assert len(items) > 1
