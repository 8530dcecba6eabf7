import csv

import pytest

from hlv_assets_tests.projects import read_lines, write_lines

FORMULA = "=HYPERLINK(1) said 'x'; DROP TABLE items"


def records(**more):
    row = {"dataset": "own", "HJD": [0.25, 0.75], "ReasoningQ": FORMULA, "note": "kept"}
    return [row | {"uid": f"u{n}", "InputQ": f"Is it {n}?\nA. yes\nB. no"} | more for n in range(3)]


def test_imported_traces_are_a_source_that_every_model_reads(lab, loads, cli, tmp_path):
    cli("import", write_lines(tmp_path / "t.jsonl", records()), "--source", "people", "--project", lab.folder)
    lab.build()
    assert lab.sql("SELECT kind FROM sources WHERE cot_source = 'people'") == [("imported",)]
    assert lab.sql("SELECT DISTINCT dataset, model FROM logits WHERE cot_source = 'people' ORDER BY ALL") == [
        ("own", "a"),
        ("own", "b"),
    ]
    assert lab.count("traces WHERE dataset = 'own'") == 3


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_imports_again_unchanged(built, loads, cli, tmp_path, suffix):
    lab = built
    first, second = tmp_path / f"first.{suffix}", tmp_path / f"second.{suffix}"
    cli("export", "--source", "a", "--model", "b", "--output", first, "--project", lab.folder)
    cli("import", first, "--project", tmp_path / "fresh")
    cli("export", "--source", "a", "--model", "b", "--output", second, "--project", tmp_path / "fresh")
    assert second.read_bytes() == first.read_bytes()
    query = "FROM item_metrics WHERE model = 'b' AND cot_source = 'a' ORDER BY ALL"
    original, lab.folder = lab.sql(query), tmp_path / "fresh"
    assert lab.sql(query) == original


def test_exports_keep_imported_fields_and_formulas_stay_text(cli, tmp_path):
    project = ("--project", tmp_path)
    cli("import", write_lines(tmp_path / "t.jsonl", records()), "--source", "s", *project)
    cli("export", "--source", "s", "--output", tmp_path / "out.jsonl", *project)
    assert all(
        old.items() <= new.items() for old, new in zip(records(), read_lines(tmp_path / "out.jsonl"), strict=True)
    )
    cli("export", "--table", "traces", "--output", tmp_path / "out.csv", *project)
    assert {row["reasoning"] for row in csv.DictReader((tmp_path / "out.csv").open())} == {"'" + FORMULA}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"uid": "u0"}, "also at"),
        ({"logits": [[1.0, float("nan")]], "model": "m"}, "NaN"),
        ({"logits": [[1.0, 2.0, 3.0]], "model": "m"}, "3 values"),
        ({"logits": [[1.0, 2.0]]}, "--model"),
        ({"dataset": "demo"}, "has no item 'u2'"),
        ({"dataset": "demo", "uid": "demo-02", "HJD": [0, 0, 1]}, "labels differ"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_imported(lab, cli, tmp_path, fault, message):
    rows = records()
    rows[2] |= fault
    path = write_lines(tmp_path / "bad.jsonl", rows)
    error = cli("import", path, "--source", "s", "--project", lab.folder, status=1).err
    assert "bad.jsonl:3" in error
    assert message.lower() in error.lower()
    assert not list(lab.folder.glob("store/imports/*"))


def test_other_content_under_the_same_name_needs_replace(lab, cli, tmp_path):
    flags = ("--source", "s", "--project", lab.folder)
    path = write_lines(tmp_path / "t.jsonl", records())
    cli("import", path, *flags)
    assert "imported before" in cli("import", path, *flags).out
    write_lines(path, records(ReasoningQ="Other."))
    assert "--replace" in cli("import", path, *flags, status=1).err
    cli("import", path, "--replace", *flags)
    assert lab.sql("SELECT reasoning FROM traces") == [("Other.",)] * 3
    assert "is a model in hlv.yaml" in cli("import", path, "--source", "a", "--project", lab.folder, status=1).err


def test_imported_classifier_logits_give_the_recorded_means(cli, shared, tmp_path):
    path = shared / "data/classifier_logits/snli_roberta-base.jsonl"
    cli("import", path, "--source", "none", "--model", "roberta", "--project", tmp_path)
    query = "SELECT accuracy, jsd, spearman FROM metrics WHERE probability_mode = 'linear'"
    means = cli("sql", query, "--format", "csv", "--project", tmp_path).out.splitlines()[1].split(",")
    assert list(map(float, means)) == pytest.approx([0.738441, 0.264633, 0.750335], abs=1e-6)
