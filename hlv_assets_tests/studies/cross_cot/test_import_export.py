import csv
import os
import re

import pytest

from hlv_assets.store.imports import ImportFile
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets_tests.projects import read_lines, write_lines

FORMULA = "=HYPERLINK(1) said 'x'; DROP TABLE items"


def records(**more):
    row = {"dataset": "own", "HJD": [0.25, 0.75], "ReasoningQ": FORMULA, "note": "kept"}
    return [row | {"uid": f"u{n}", "InputQ": f"Is it {n}?\nA. yes\nB. no"} | more for n in range(3)]


def test_imported_traces_are_a_source_that_every_model_reads(lab, loads, cli, tmp_path):
    cli("import", write_lines(tmp_path / "t.jsonl", records()), "--source", "people", "--project", lab.folder)
    lab.build(*lab.WORK)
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


@pytest.mark.parametrize("by_hand", [False, True])
def test_corrected_logits_take_the_place_of_an_undone_import(cli, tmp_path, by_hand):
    flags = ("--source", "s", "--model", "m", "--project", tmp_path)
    query = ("sql", "SELECT accuracy FROM metrics WHERE probability_mode = 'softmax'", "--format", "csv", *flags[-2:])
    cli("import", write_lines(tmp_path / "wrong.jsonl", records(logits=[[1, 0]])), *flags)
    assert cli(*query).out.split()[1:] == ["0.0"]
    if by_hand:
        next(tmp_path.glob("store/imports/*")).unlink()
    else:
        assert "wrong.jsonl" in cli("import", "--list", *flags[-2:]).out
        assert "no import has" in cli("import", "--undo", "other.jsonl", *flags[-2:], status=1).err
        cli("import", "--undo", "wrong.jsonl", *flags[-2:])
        assert cli(*query).out.split()[1:] == []
        cli("trash", "--restore", *flags[-2:])
        assert cli(*query).out.split()[1:] == ["0.0"]
        cli("import", "--undo", *flags[-2:])
    cli("import", write_lines(tmp_path / "right.jsonl", records(logits=[[0, 1]])), *flags)
    assert cli(*query).out.split()[1:] == ["1.0"]


@pytest.mark.parametrize(
    ("wordings", "cells"),
    [("aaaa", (4, 0)), ("abab", (2, 2)), ("aaab", (3, 1)), ("....aaaaaa", (4, 6)), (".aaaaa", (5, 1))],
)
def test_an_anova_has_the_cells_of_one_prompt(lab, cli, tmp_path, wordings, cells):
    """A full stop stands for the project's own wording."""
    lab.set(models=None)
    rows = [
        {"dataset": "demo", "uid": item.uid, "InputQ": f"{wording.strip('.')} {item.prompt}", "logits": [[n, 2, 3]]}
        | {"model": f"m{n % 2}", "cot_source": f"s{n // 2}"}
        for n, wording in enumerate(wordings)
        for item in lab.plan.studies["cross_cot"].items
    ]
    cli("import", write_lines(tmp_path / "in.jsonl", rows), "--project", lab.folder)
    assert lab.sql("SELECT DISTINCT n_cells, n_cells_other_prompt FROM anova WHERE probability_mode = 'softmax'") == [
        cells
    ]


def test_logits_under_another_prompt_are_marked_and_under_other_options_refused(lab, cli, tmp_path):
    lab.set(models=None, datasets={"demo": {"limit": 24}})
    items = [item for item in lab.plan.studies["cross_cot"].items if len(item.options) == 3]

    def add(model, source, reword, status=0):
        rows = [{"dataset": "demo", "uid": i.uid, "InputQ": reword(i.prompt), "logits": [[1, 2, 3]]} for i in items]
        flags = ("--model", model, "--source", source, "--project", lab.folder)
        return cli("import", write_lines(tmp_path / "in.jsonl", rows), *flags, status=status).err

    for model, source in ("ms", "mt", "ns"):
        assert "InputQ" not in add(model, source, lambda prompt: prompt + "\n")
    assert lab.sql("SELECT DISTINCT n_cells_other_prompt FROM anova") == [(0,)]
    for reword in (
        lambda prompt: re.sub(r"^([AC])\.", lambda m: "C." if m[1] == "A" else "A.", prompt, flags=re.MULTILINE),
        lambda prompt: "Which?\nA. red\nB. green\nC. blue",
        lambda prompt: "Answer A for contradiction, B for neutral or C for entailment.",
    ):
        assert "in.jsonl:1: its InputQ offers other options" in add("n", "t", reword, status=1)
    assert "InputQ is not the project's prompt" in add("n", "t", lambda prompt: "You are an expert.\n" + prompt)
    assert lab.sql("SELECT DISTINCT model, cot_source FROM logits WHERE other_prompt") == [("n", "t")]
    assert lab.sql("SELECT DISTINCT model, cot_source FROM metrics WHERE n_other_prompt > 0") == [("n", "t")]
    assert lab.sql("SELECT DISTINCT n_cells, n_cells_excluded, n_cells_other_prompt FROM anova WHERE n > 0") == [
        (3, 1, 1)
    ]

    reordered = "{premise} {hypothesis}\nA. contradiction\nB. neutral\nC. entailment"
    lab.set(datasets={"demo": {"prompt": reordered}})
    lab.build("logits")
    assert lab.sql("SELECT DISTINCT status, logits FROM logits") == [("other_options", [None] * 3)]


def test_planning_reads_no_imported_reasoning(lab, cli, tmp_path, monkeypatch):
    cli("import", write_lines(tmp_path / "t.jsonl", records()), "--source", "s", "--project", lab.folder)
    lab.set(cross_cot={"controls": ["redacted", "mismatched"]})
    monkeypatch.delattr(ImportFile, "read")
    assert "logits" in cli("status", "--project", lab.folder).out
    assert "reasoning" not in Imports(lab.project.layout).index.column_names


def test_traces_too_long_for_the_lowest_memory_limit_are_published_and_exported(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hlv_assets.store.sql.COPYING_LIMITS", ("20MB", "800MB"))
    monkeypatch.setattr("hlv_assets.store.builds.PIECE_BYTES", 15_000_000)
    rows = [records()[0] | {"uid": n, "ReasoningQ": os.urandom(50_000).hex()} for n in range(400)]
    cli("import", write_lines(tmp_path / "t.jsonl", rows), "--source", "s", "--project", tmp_path)
    groups = "SELECT count(DISTINCT row_group_id) AS n FROM pragma_storage_info('traces')"
    assert cli("sql", groups, "--format", "csv", "--project", tmp_path).out.split()[1:] == ["3"]
    for choice, field in ((("--table", "traces"), "reasoning"), (("--source", "s"), "ReasoningQ")):
        cli("export", *choice, "--output", tmp_path / "out.jsonl", "--project", tmp_path)
        exported = {int(row["uid"]): row[field] for row in read_lines(tmp_path / "out.jsonl")}
        assert exported == {row["uid"]: row["ReasoningQ"] for row in rows}
