import json

import pytest

from hlv_assets.errors import HlvError
from hlv_assets_tests.projects import read_lines, write_lines


def explained(*reasons):
    return [
        {"annotator": n, "reason": text.lstrip("!"), "self_corrected": text[0] == "!"} for n, text in enumerate(reasons)
    ]


def use(lab, **fields):
    counts = {"entailment": 2, "neutral": 1, "contradiction": None}
    item = {"id": "1", "context": "A dog runs.", "statement": "It moves.", "label_count_round_2": counts}
    item |= {
        "entailment": explained("Running is moving.", "It runs."),
        "neutral": explained("!Who knows.", "Which dog?"),
    }
    write_lines(lab.folder / "v.jsonl", [item | fields, item | {"id": "2", "entailment": [], "neutral": []}])
    lab.set(datasets={"demo": None, "v": {"path": "v.jsonl"}}, models={"b": None})


def test_explanations_are_a_source_that_needs_no_model_and_is_read_in_every_order(lab, loads):
    use(lab)
    kept = ["It runs.", "Running is moving.", "Which dog?"]
    lab.set(
        cross_cot={
            "explanations": True,
            "sources": ["explanations"],
            "controls": ["redacted"],
            "option_orders": "rotations",
        }
    )
    lab.build(*lab.WORK)
    ((uid, text),) = lab.sql("SELECT uid, reasoning FROM traces WHERE cot_source = 'explanations'")
    assert (uid, sorted(text.splitlines())) == ("1", kept)
    assert lab.sql("SELECT kind FROM sources ORDER BY cot_source") == [("human",), ("control",)]
    assert {asset for asset, *_ in loads} == {"logits"}
    assert lab.count("order_logits") == 3 * 3
    lab.set(cross_cot={"explanations": {"name": "people", "form": "apart", "withdrawn": True}, "sources": ["people"]})
    lab.build("traces")
    assert lab.sql("SELECT reasoning FROM traces WHERE cot_source = 'people' ORDER BY ALL") == [
        (t,) for t in [*kept, "Who knows."]
    ]


def test_undoing_an_import_unpublishes_nothing_else(lab, loads, cli):
    use(lab)
    lab.set(cross_cot={"explanations": True, "sources": ["explanations"]})
    lab.build("traces", "logits")
    before = lab.sql("FROM logits ORDER BY ALL")
    path = write_lines(lab.folder / "t.jsonl", [{"dataset": "v", "uid": "1", "ReasoningQ": "So."}])
    for variants in (None, {"theirs": {"cross_cot": {"sources": ["other"]}}}):
        cli("import", path, "--source", "other", "--project", lab.folder)
        lab.set(variants=variants)
        assert ("still lists other." in cli("import", "--undo", "--project", lab.folder).out) == bool(variants)
        assert before and lab.sql("FROM logits ORDER BY ALL") == before


def test_items_without_explanations_or_with_broken_ones_are_named(lab):
    lab.set(cross_cot={"explanations": {}})
    with pytest.raises(HlvError, match=r"cross_cot\.explanations: no item has any"):
        lab.build("traces")
    use(lab, neutral=["Which dog?"])
    with pytest.raises(HlvError, match="the field 'neutral' of the item '1' is no list of explanations"):
        lab.build("traces")
    use(lab, neutral=json.dumps(explained("As a sheet holds it.")))
    assert any(t.n_words == 10 for t in lab.plan.studies["cross_cot"].sources["explanations"].traces)


def test_the_real_file_gives_every_explanation_that_was_not_withdrawn(lab, shared):
    path = shared / "data/other_datasets/varierr_first60.json"
    lab.set(
        datasets={"demo": None, "v": {"path": str(path)}},
        cross_cot={"explanations": {"form": "apart"}, "sources": ["explanations"]},
    )
    lab.build("traces")
    given = [
        each for row in read_lines(path) for label in ("entailment", "neutral", "contradiction") for each in row[label]
    ]
    kept = sorted(each["reason"].strip() for each in given if not each["self_corrected"])
    assert sorted(text for (text,) in lab.sql("SELECT reasoning FROM traces")) == kept
    assert len(kept) < len(given)
