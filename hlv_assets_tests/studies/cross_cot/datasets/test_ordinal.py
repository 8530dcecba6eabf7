import pytest

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items
from hlv_assets_tests.projects import write_lines


def scale_of(folder, labels, **settings):
    write_lines(folder / "d.jsonl", [{"id": 1, "text": "Fine.", "label_counts": dict.fromkeys(labels, 1)}])
    config = DatasetConfig(**{"path": "d.jsonl", "ordinal": True, "prompt": "{text} {options}"} | settings)
    (item,) = load_items("d", config, folder)
    return item.scale_order and [item.options[place - 1] for place in item.scale_order]


def test_a_scale_follows_the_listed_options_whatever_the_prompts_order(tmp_path):
    scale = ["low", "medium", "high"]
    assert scale_of(tmp_path, scale, options=scale) == scale
    assert scale_of(tmp_path, scale, options=scale, prompt="{text}\nA. high\nB. low\nC. medium") == scale
    assert scale_of(tmp_path, scale, options=scale, ordinal=False) is None
    assert scale_of(tmp_path, ["10", "8", "9"]) == ["8", "9", "10"]


@pytest.mark.parametrize("labels", [["low", "medium", "high"], ["1", "2", "5"]])
def test_labels_that_do_not_show_their_scale_are_refused(tmp_path, labels):
    with pytest.raises(HlvError, match=r"d\.jsonl.*List all of its points in `options`"):
        scale_of(tmp_path, labels)
