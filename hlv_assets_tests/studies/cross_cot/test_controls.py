import pytest

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.controls.built_in import donors
from hlv_assets_tests.projects import write_lines


def test_a_donor_is_another_trace_of_similar_length_and_more_items_change_no_pair():
    lengths = [10, 500, 12, 480, 11, 505]
    assert donors(lengths) == [1, 0, 0, 1, 0, 1]
    assert donors(lengths[:4]) == donors(lengths)[:4]
    assert donors([96] * 5) == [1, 0, 1, 2, 3]


def test_no_new_reading_is_made_under_the_redaction_that_leaks(lab, cli):
    def state():
        rows = lab.sql("SELECT reasoning, changed FROM traces WHERE cot_source = 'people:redacted' ORDER BY ALL")
        counts = lab.sql(
            "SELECT DISTINCT redaction, n_changed, n_traces FROM control_effects JOIN sources USING (cot_source)"
        )
        return rows, counts

    texts = ["He waits. The answer is A.", "He sits. So the hypothesis is true.", "He stands. "]
    lab.set(models={"b": None})
    items = lab.plan.studies["cross_cot"].items
    rows = [{"dataset": "demo", "uid": item.uid, "ReasoningQ": text} for item, text in zip(items, texts, strict=True)]
    cli("import", write_lines(lab.folder / "t.jsonl", rows), "--source", "people", "--project", lab.folder)
    lab.set(cross_cot={"sources": ["people"], "controls": ["redacted"], "redaction": 1})
    with pytest.raises(HlvError, match=r"Remove `cross_cot\.redaction`.*only opens what was stored"):
        lab.build()
    lab.set(cross_cot={"redaction": None})
    lab.build()
    assert state() == ([("He sits.", True), ("He stands.", False), ("He waits.", True)], [(2, 2, 3)])
