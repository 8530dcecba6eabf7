"""Groups of annotators."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon

from benchmarks.validity.maps import compared_groups
from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.groups.pairs import pairs_of
from hlv_assets.studies.cross_cot.groups.report import _sentences
from hlv_assets.studies.cross_cot.item import Item, Vote
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items

SETTINGS = {"path": "d.csv", "label": "y", "options": ["yes", "no"], "groups": ["age"]}


def items_of(tmp_path, rows, **settings):
    (tmp_path / "d.csv").write_text("id,text,annotator,age,y\n" + "\n".join(rows))
    return load_items("d", DatasetConfig(**SETTINGS | settings), tmp_path)


def test_a_vote_has_its_own_records_group_and_follows_the_prompts_order(tmp_path):
    rows = ["1,a,p,Old,yes", "1,a,q,,no", "1,a,r, old ,no", "1,a,s,young,"]
    (item,) = items_of(tmp_path, rows, prompt="{text}\nA. no\nB. yes")
    assert item.votes == (("p", ("Old",), (0, 1)), ("q", ("",), (1, 0)), ("r", ("Old",), (1, 0)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"groups": ["aeg"]}, "no field 'aeg'"), ({}, "d.csv:22: field 'age' has over 20 values")],
)
def test_a_bad_attribute_is_named(tmp_path, settings, message):
    with pytest.raises(HlvError, match=message):
        items_of(tmp_path, [f"1,a,p{n},{n},yes" for n in range(25)], **settings)


def test_groups_need_the_long_form():
    with pytest.raises(ValueError, match="a record for each annotator"):
        DatasetConfig(groups=["age"], label_counts="n")


def test_the_larger_group_is_cut_to_the_smallers_size():
    def votes(group, n_yes, n_no):
        return [Vote(f"{group}{n}", (group,), (int(n < n_yes), int(n >= n_yes))) for n in range(n_yes + n_no)]

    own = (*votes("few", 1, 1), *votes("many", 4, 4))
    (pair,) = pairs_of([Item("d", str(n), "", ("y", "n"), (0.5, 0.5), votes=own) for n in range(400)], ["g"], 0)
    row = pair.compare(pair.distances(np.full((400, 1, 2), 0.5)))
    assert (row["labels_per_item"], row["n_annotators_a"], row["n_annotators_b"]) == (2, 2, 8)
    # Two of the eight agree in 3 of 7 draws.
    expected = 0, 3 / 7 * jensenshannon([1, 0], [0.5, 0.5], base=2)
    assert (row["score_a"], row["score_b"]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("n_annotators", "lean", "said"),
    [(200, 1, "m matches many better than few"), (200, 0, "No group is clearly"), (10, 0, "No group is clearly")],
)
def test_the_finding_names_a_group_only_if_it_differs(n_annotators, lean, said):
    pairs = compared_groups(np.random.default_rng(0), n_annotators, 200, 0.7, lean)
    assert next(_sentences(pairs.assign(last_step=0))).startswith(said)


def test_a_project_gets_groups_without_model_work_and_a_variant_gets_their_contrast(lab):
    random = np.random.default_rng(0)
    rows = [
        {"id": n, "text": f"Text {n}.", "annotator": f"p{p}", "age": "old" if p < 2 else "young"}
        | {"y": random.choice(["yes", "no"])}
        for n in range(5)
        for p in range(6)
    ]
    pd.DataFrame(rows).to_csv(lab.folder / "d.csv", index=False)
    lab.set(models={"b": None}, datasets={"demo": None, "d": SETTINGS | {"groups": []}})
    lab.set(variants={"persona": {"datasets": {"d": {"prompt": "You are old. {text}\n{options}"}}}})
    lab.run()
    shards = lab.shards()
    lab.set(datasets={"d": SETTINGS})
    lab.run()
    assert lab.shards() == shards
    gaps = "FROM variants.group_comparisons WHERE progress = 1 AND probability_mode = 'softmax' ORDER BY variant"
    (base,), (persona,) = lab.sql(f"SELECT difference {gaps}")
    query = (
        "SELECT base_value, variant_value FROM contrasts WHERE metric = 'jsd gap, age: old − young' AND progress = 1"
    )
    assert lab.sql(query) == [pytest.approx((base, persona))]
    assert base != persona
    page = (lab.folder / "report.html").read_text()
    assert "Which group of annotators does a model match best?" in page
    assert "JS distance gap, age: old − young" in page
