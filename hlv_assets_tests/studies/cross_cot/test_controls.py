from hlv_assets.planning.prune import obsolete
from hlv_assets.studies.cross_cot.config import OLD_REDACTION
from hlv_assets.studies.cross_cot.controls import donors
from hlv_assets_tests.projects import write_lines


def test_a_donor_is_another_trace_of_similar_length_and_more_items_change_no_pair():
    lengths = [10, 500, 12, 480, 11, 505]
    assert donors(lengths) == [1, 0, 0, 1, 0, 1]
    assert donors(lengths[:4]) == donors(lengths)[:4]
    assert donors([96] * 5) == [1, 0, 1, 2, 3]


def test_stored_readings_keep_their_redaction_until_the_settings_ask_for_another(lab, cli):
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
    lab.set(cross_cot={"sources": ["people"], "controls": ["redacted"]})
    assert lab.plan.studies["cross_cot"].redaction == 2
    lab.set(cross_cot={"redaction": 1})
    lab.build()
    old = state()
    assert old == ([(texts[1], False), ("He stands.", False), ("He waits.", True)], [(1, 1, 3)])

    lab.set(cross_cot={"redaction": None})
    assert not any(lab.plan.needs_model(*each) for each in lab.plan.everything())
    assert not obsolete(lab.plan)
    assert lab.plan.studies["cross_cot"].remarks() == [OLD_REDACTION]

    lab.set(cross_cot={"redaction": 2})
    lab.build()
    assert state() == ([("He sits.", True), ("He stands.", False), ("He waits.", True)], [(2, 2, 3)])
    lab.set(cross_cot={"redaction": None})
    assert (lab.plan.studies["cross_cot"].redaction, lab.plan.studies["cross_cot"].remarks()) == (2, [])
    lab.set(cross_cot={"redaction": 1})
    assert not any(lab.plan.needs_model(*each) for each in lab.plan.everything())
