"""The ids of a file that has none."""

import pytest

from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items

ROWS = "".join(f"Text {n},Reply {n},{n},3\n" for n in range(30))
SETTINGS = {"path": "f.csv", "label_counts": ["kind", "rude"], "limit": 5, "prompt": "{text}\n{options}"}


def sample(items):
    return [(item.uid, item.fields["text"]) for item in items]


@pytest.mark.parametrize(
    "change", [{"prompt": "How is '{text}'?\n{options}"}, {"options": {"kind": "Nice", "rude": "Not"}}]
)
def test_another_wording_draws_the_same_sample(tmp_path, change):
    (tmp_path / "f.csv").write_text("text,reply,kind,rude\n" + ROWS)
    first, second = (load_items("d", DatasetConfig(**SETTINGS | each), tmp_path) for each in ({}, change))
    assert sample(first) == sample(second) and first[0].prompt != second[0].prompt


def test_a_project_keeps_its_sample_under_other_fields_and_other_labels(lab):
    def drawn(variant="base"):
        return sample(lab.plan.study("items", variant).datasets["d"])

    (path := lab.folder / "f.csv").write_text("text,reply,kind,rude\n" + ROWS)
    both = {"prompt": "{text} {reply}\n{options}"}
    lab.set(datasets={"d": SETTINGS}, variants={"both": {"datasets": {"d": both}}})
    first = drawn("both")
    assert drawn() == first
    lab.set(datasets={"d": SETTINGS | both})
    path.write_text("text,reply,kind,rude,note\n" + ROWS.replace(",3\n", ",4,seen\n"))
    assert drawn() == first

    lab.set(datasets={"d": SETTINGS | {"prompt": "{post}\n{options}"}}, variants=None)
    path.write_text("post,reply,kind,rude\n" + ROWS)
    assert [item.uid for item in lab.plan.study("items").datasets["d"]] == [uid for uid, _ in first]
