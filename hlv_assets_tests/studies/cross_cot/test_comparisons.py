"""Imported predictors beside a project's readers, and the table `comparisons`."""

import numpy as np
import pytest

import hlv_assets
from hlv_assets_tests.cli.test_score import IDS, ITEMS, SHARES, SMOOTH, records
from hlv_assets_tests.projects import Lab, write_lines

FINAL = "FROM item_metrics WHERE probability_mode = 'softmax' AND (step = 2 OR cot_source = 'none')"
JSD = "FROM comparisons WHERE metric = 'jsd' AND probability_mode = 'softmax'"


@pytest.fixture
def with_predictors(once, built, cli):
    def fill(folder):
        lab = Lab.copy_of(built.folder, folder, built.checkpoints)
        uids = [uid for (uid,) in lab.sql("SELECT uid FROM items")]
        for name in "vwxyz":  # More of them than the grid has cells.
            write_lines(folder / f"{name}.jsonl", records("counts", [[ord(name) % 3, 1, 0]] * 3, uids))
        printed = cli("import", *sorted(folder.glob("?.jsonl")), "--project", folder)
        assert "Imported 3 predictions of v on demo." in printed.out and "leaves out" not in printed.err
        assert lab.sql("FROM anova ORDER BY ALL") == built.sql("FROM anova ORDER BY ALL")

    return Lab.copy_of(once("with_predictors", fill), built.folder.with_name("copy"), built.checkpoints)


def test_models_sources_and_predictors_are_compared_by_their_means_after_the_whole_trace(with_predictors):
    lab = with_predictors
    for factor, n_pairs in (("model", 21), ("cot_source", 1)):
        means = dict(lab.sql(f"SELECT {factor}, avg(jsd) {FINAL} GROUP BY ALL"))
        pairs = lab.sql(f"SELECT name_a, name_b, difference, n, better {JSD} AND factor = '{factor}'")
        assert len(pairs) == n_pairs
        assert [row[2:] for row in pairs] == [(pytest.approx(means[a] - means[b]), 3, None) for a, b, *_ in pairs]


def test_predictors_are_in_the_report_and_raise_no_warning_of_missing_cells(with_predictors, cli):
    cli("report", "--project", with_predictors.folder, "--export", with_predictors.folder / "out")
    page = (with_predictors.folder / "report.html").read_text()
    assert "Which model is closest to the labels?" in page and "Whose reasoning brings" in page
    assert "Missing cells" not in page and "Incomplete ANOVA" not in page
    assert {"ranking-demo.svg", "ranking-demo.csv", "pairs-demo.csv"} <= {
        p.name for p in (with_predictors.folder / "out").rglob("*")
    }
    cli("import", "--undo", "w.jsonl", "--project", with_predictors.folder)
    assert with_predictors.sql(f"SELECT count(*) {JSD}") == [(2,)]


def test_two_readers_are_compared_on_the_sources_that_both_have_read(built, cli):
    uids = [uid for (uid,) in built.sql("SELECT uid FROM items")]
    cell = {"dataset": "demo", "logits": [[0, 0, 0], [1, 0, 0], [2, 0, 0]]}
    rows = [
        cell | {"uid": uid, "model": model, "cot_source": source}
        for model, source in ("xs", "xt", "ys", "zu")
        for uid in uids
    ]
    write_lines(
        built.folder / "cells.jsonl", [r | {"logits": [[0, 9, 0]] * 3} if r["cot_source"] == "t" else r for r in rows]
    )
    cli("import", built.folder / "cells.jsonl", "--project", built.folder)
    assert built.sql(f"SELECT difference {JSD} AND (name_a, name_b) = ('x', 'y')") == [(0,)]
    sources = built.sql(f"SELECT name_a, name_b {JSD} AND factor = 'cot_source' ORDER BY ALL")
    assert sources == [("a", "b"), ("s", "t")]  # No other two have a reader in common.


def test_a_new_project_gets_what_hlv_score_gives_and_exports_it_unchanged(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"items": ITEMS, "smooth": records("probs", SMOOTH), "zeros": records("probs", SHARES)}.items():
        write_lines(tmp_path / f"{name}.jsonl", rows)
    assert "predictions need a dataset" in cli("import", "smooth.jsonl", "--project", ".", status=1).err
    assert not (tmp_path / "hlv.yaml").exists()
    cli("import", "smooth.jsonl", "zeros.jsonl", "--dataset", "items.jsonl", "--project", ".")
    cli("export", "--source", "none", "--model", "zeros", "--output", "out.jsonl", "--project", ".")
    cli("import", "out.jsonl", "--model", "again", "--project", ".")
    expected = hlv_assets.score(
        "items.jsonl", {"again": "zeros.jsonl", "smooth": "smooth.jsonl", "zeros": "zeros.jsonl"}
    )
    with hlv_assets.open_results(tmp_path) as results:
        metrics = results.sql("FROM metrics ORDER BY model").set_index("probability_mode")
        temperature = results.sql("SELECT temperature FROM temperatures WHERE model = 'zeros'").iloc[0, 0]
    figures = ["n", *expected.columns[2:-1:3]]
    np.testing.assert_allclose(metrics.loc["softmax", figures].astype(float), expected[figures].astype(float))
    assert metrics.loc["linear", "n"].tolist() == [0, len(IDS), 0]
    assert 0.5 < temperature < 3  # Fitted to log(p + 0.01). The logarithm of 0 would take it to the limit.
    assert "had been imported before" in cli("import", "zeros.jsonl", "--project", ".").out
    assert "--replace" in cli("import", "zeros=smooth.jsonl", "--project", ".", status=1).err
