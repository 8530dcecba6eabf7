import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.labels import normalised
from hlv_assets.studies.cross_cot.items.load import read_items

ROOT = Path(__file__).resolve().parents[4]
OPTIONS = ["yes", "maybe", "no"]


def test_the_manual_s_datasets_load_as_it_says():
    blocks = re.findall(r"```yaml\n(datasets:.*?)```", (ROOT / "docs/reference/data.md").read_text(), re.DOTALL)
    datasets = {name: entry for block in blocks for name, entry in yaml.safe_load(block)["datasets"].items()}
    configs = {name: DatasetConfig(**entry) for name, entry in datasets.items()}
    items = {name: read_items(name, c, ROOT) for name, c in configs.items() if (c.path or "").startswith("examples/")}
    assert [item.label_dist for item in items["shares"]] == [item.label_dist for item in items["counts"]]
    assert items["counts"][0].label_counts == (4, 5, 1)
    assert items["wide"] == [type(item)(**vars(item) | {"dataset": "wide"}) for item in items["long"]]
    assert [item.label_counts for item in items["wide"]] == [(1, 2, 0), (0, 1, 2), (1, 0, 1)]
    assert [item.letters for item in items["meanings"]] == ["AB", "ABC"]
    assert {item.label_origin for loaded in items.values() for item in loaded} == {"model"}


@pytest.mark.parametrize(
    ("labels", "settings", "counts"),
    [
        ({"label_dist": [0.75, 0, 0.25]}, {}, None),
        ({"HJD": "75; 0; 25"}, {}, None),
        ({"soft_label": {"No": "25%", " YES": 0.75}}, {}, None),
        ({"label_counts": {"no": 1, "yes": 3, "maybe": None}}, {}, (3, 0, 1)),
        ({"n_no": 1, "n_yes": 3, "n_maybe": 0}, {"label_counts": ["n_no", "n_yes", "n_maybe"]}, (3, 0, 1)),
        ({"n0": 3, "n1": 0, "n2": 1}, {"label_counts": ["n0", "n1", "n2"]}, (3, 0, 1)),
        ({"annotations": "yes|No|yes|yes"}, {}, (3, 0, 1)),
        ({"annotations": {"a": "A", "b": "C", "c": "A", "d": "yes", "e": None}}, {}, (3, 0, 1)),
        ({"r1": "no", "r2": "yes", "r3": "", "r4": "yes", "r5": "yes"}, {"annotations": "r*"}, (3, 0, 1)),
        ({"annotations": [2, 2.0, "2", 0]}, {"options": {2: "yes", 1: "maybe", 0: "no"}}, (3, 0, 1)),
    ],
)
def test_every_form_of_labels_gives_the_same_item(items_of, labels, settings, counts):
    (item,) = items_of([{"id": 1, "question": "Is it?", **labels}], **{"options": OPTIONS} | settings)
    assert (item.uid, item.prompt) == ("1", "Is it?\nA. yes\nB. maybe\nC. no")
    assert (item.label_dist, item.label_counts, item.label_origin) == ((0.75, 0, 0.25), counts, "human")


def test_a_record_s_own_prompt_is_used_as_it_stands_and_orders_named_labels(items_of):
    prompt = " Is {it}?\nA. Yes\nB. No\nAnswer: "
    (item,) = items_of([{"uid": "a", "InputQ": prompt, "HJD": {"no": 0.1, "yes": 0.9}}], "snli")
    assert (item.prompt, item.options, item.label_dist) == (prompt, ("Yes", "No"), (0.9, 0.1))


def test_the_setting_prompt_overrides_a_record_s_own_and_the_labels_follow_it(items_of):
    record = {"uid": "a", "text": "Rain", "InputQ": "Wet?\nA. Yes\nB. No", "HJD": [0.9, 0.1]}
    (item,) = items_of([record], prompt="{text}?\n{options}")
    assert (item.prompt, item.label_dist) == ("Rain?\nA. Yes\nB. No", (0.9, 0.1))
    (item,) = items_of([record], prompt="{text}?\nA. No\nB. Yes")
    assert (item.options, item.label_dist) == (("No", "Yes"), (0.1, 0.9))
    with pytest.raises(HlvError, match="List them in `options`"):
        items_of([record | {"InputQ": "Wet? Say A or B."}], prompt="{text}?\n{options}")


def test_options_may_differ_by_item(items_of):
    (item,) = items_of("id,prompt,x,y,r1,r2\n1,Which?,a cat,a dog,A,a dog\n", options=["{x}", "{y}"], annotations="r*")
    assert (item.prompt, item.label_counts) == ("Which?\nA. a cat\nB. a dog", (1, 1))


def test_options_from_label_names_cover_the_file_and_sort_as_numbers(items_of):
    items = items_of(
        [{"question": "a", "label_counts": {"10": 1, "-1": 1}}, {"question": "b", "label_counts": {"2.0": 1}}]
    )
    assert [(item.options, item.label_counts) for item in items] == [
        (("-1", "2.0", "10"), (1, 0, 1)),
        (("-1", "2.0", "10"), (0, 1, 0)),
    ]


def test_braces_in_a_record_stay_text(items_of):
    record = {"id": 1, "text": "{options} {id}", "label_dist": [1, 0, 0]}
    (item,) = items_of([record], options=list("ABC"), prompt="{{{Text}}} A, B or C?")
    assert item.prompt == "{{options} {id}} A, B or C?"


def test_a_file_of_several_datasets_gives_the_named_one(items_of):
    records = [{"id": 1, "dataset": name, "text": name, "label_dist": [1, 0, 0]} for name in ("own", "other")]
    assert [item.fields["text"] for item in items_of(records, options=OPTIONS)] == ["own"]


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ("1,t,1|0|0\n1,u,1|0|0", {"label_dist": "v"}, r"3: the id '1' is also at .*f.csv:2"),
        (",t,1|0|0", {"label_dist": "v"}, "2: field 'id' is empty"),
        ("1,t,2|-1|0", {"label_counts": "v"}, "2: a count is negative"),
        ("1,t,0|0|0", {"label_counts": "v"}, "2: no item has any labels"),
        ("1,t,1.5|0|0", {"label_counts": "v"}, "2: field 'v': '1.5' is not a whole number"),
        ("1,t,0.5|0.5", {"label_dist": "v"}, "2: field 'v': 2 values for 3 options"),
        ("1,t,0.5|0.4|0", {"label_dist": "v"}, "2: field 'v': the shares sum to 0.9"),
        ("1,t,nan|1|0", {"label_dist": "v"}, "2: field 'v': 'nan' is not a number"),
        ("1,t,yes|yse", {"annotations": "v"}, "2: field 'v': 'yse' names no single one"),
        ("1,t,1|2", {"annotations": "v"}, "2: field 'v': '1' names no single one"),
        ("1,t,A", {"annotations": "v", "options": ["bad", "average"]}, "2: field 'v': 'A' names no single one"),
        ("1,t,yes", {"annotations": "v", "options": None}, "2: raw labels need the options"),
        ("1,t,yes", {"annotations": ["v", "w"]}, "2: no field 'w'"),
        ("1,t,yes", {}, "2: found no labels"),
        ("1,t,yes\n1,u,no", {"label": "v"}, "3: the item '1' has another text"),
        ("1,t,yes\n1,t,no", {"label": "v", "annotator": "text"}, "3: 't' also labels this item"),
        ("1,t,yes", {"label": "v", "prompt": "{txet} {options}"}, "2: .* Did you mean 'text'"),
        ("1,t,yes", {"label": "v", "prompt": "{text.__class__} {options}"}, "2: .* has no field 'text.__class__'"),
        ("1,t,yes", {"label": "v", "prompt": "A {text}"}, "2: the prompt does not offer the letters"),
    ],
)
def test_bad_labels_and_templates_are_refused_with_file_and_line(items_of, rows, settings, message):
    with pytest.raises(HlvError, match=f"f.csv:{message}"):
        items_of(f"id,text,v\n{rows}\n", **{"options": OPTIONS} | settings)


def test_shares_and_counts_that_disagree_are_refused(items_of):
    with pytest.raises(HlvError, match="'label_dist' and 'label_counts' disagree"):
        items_of([{"text": "t", "label_dist": [1, 0, 0], "label_counts": [0, 0, 5]}], options=OPTIONS)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 100), min_size=2, max_size=26).filter(any))
def test_exact_shares_are_untouched_and_rounded_ones_sum_to_one(counts):
    exact = tuple(count / sum(counts) for count in counts)
    assert normalised(exact) == exact
    for rounded in ([round(share, 2) for share in exact], [round(100 * share) for share in exact]):
        assert sum(normalised(rounded)) == pytest.approx(1, abs=1e-12)
        assert normalised(rounded) == pytest.approx(exact, abs=0.006 * len(counts))
