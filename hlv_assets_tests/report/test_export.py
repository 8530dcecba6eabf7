import csv
import re
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pandas as pd
import pytest

from hlv_assets.errors import HlvError
from hlv_assets.extensions import Extensions
from hlv_assets.planning.graph import ASSETS
from hlv_assets.report.elements import Table, element_name
from hlv_assets.report.export import export_report
from hlv_assets.report.figures import for_paper, render
from hlv_assets.report.latex import ROWS_PER_PAGE, escape, to_latex
from hlv_assets.report.library import can_draw
from hlv_assets.studies.cross_cot.metrics import METRICS
from hlv_assets.studies.cross_cot.report.results import MODEL_LABELLED
from hlv_assets_tests.report.stores import chapters, empty_store, sections

PLOTTED = ("metrics", "anova", "step_calibration", "calibration", "stopping")


@pytest.fixture(scope="module")
def exported(awkward, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "new"
    return folder, export_report(awkward, chapters(awkward), folder)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_every_part_is_written_in_both_formats_under_a_safe_name(exported):
    folder, paths = exported
    stems = {kind: {path.stem for path in paths if path.suffix == f".{kind}"} for kind in ("svg", "pdf", "csv", "tex")}
    assert stems["svg"] == stems["pdf"] >= {"budgets-forced", "stopping-forced"}
    assert stems["csv"] == stems["tex"] >= {"budgets-forced", "models"}
    assert sorted(paths) == sorted(path for path in folder.parent.rglob("*") if path.is_file())
    assert all(re.fullmatch(r"[a-z][a-z0-9_-]*\.[a-z]{3}", path.name) for path in paths)
    assert all(path.read_bytes().startswith(b"%PDF") for path in paths if path.suffix == ".pdf")
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in paths if path.suffix == ".svg")


def test_names_that_look_alike_get_different_files():
    assert len({element_name("grid", name).lower() for name in ("a b", "a_b", "A_b", "a/b", "x" * 50, "x" * 51)}) == 6


def test_every_file_on_model_labelled_items_says_so(exported):
    paths = [path for path in exported[1] if "forced" not in path.name and "-" in path.name and path.suffix != ".pdf"]
    assert len(paths) > 10
    for path in paths:
        text = path.read_text(encoding="utf-8")
        assert "model-labelled" in text, path.name
        assert "human" not in text.lower(), path.name
    assert MODEL_LABELLED in " ".join(ElementTree.parse(next(exported[0].glob("steps-*.svg"))).getroot().itertext())


def test_csv_holds_the_unrounded_values_and_no_formula(awkward, exported):
    rows = read_csv(next(exported[0].glob("grid-*.csv")))
    cells, yardsticks = rows[:-4], {row["model"]: row["cot_source"] for row in rows[-4:]}
    query = "SELECT jsd, jsd_lo, jsd_hi FROM metrics WHERE step = 2 AND probability_mode = 'linear'"
    expected = awkward.sql(f"{query} ORDER BY model, cot_source").fetchall()
    assert [(float(row["jsd"]), float(row["jsd_lo"]), float(row["jsd_hi"])) for row in cells] == expected
    assert yardsticks == dict.fromkeys(["uniform guess", "mean distribution", "split halves", "noise floor"], "")
    assert cells[-1]["model"].startswith("'=")


def test_wrong_and_confident_counts_follow_the_configured_threshold(store):
    store.execute("""UPDATE settings SET value = '{"overconfidence_threshold": 0.6}'""")
    parts = [part for section in sections(store) for part in section.elements]
    (table,) = (part for part in parts if isinstance(part, Table) and part.name == "mistakes-forced")
    rows = store.sql(
        "SELECT correct, confidence FROM responses JOIN questions USING (question_id) WHERE NOT is_control"
    )
    assert table.rows["wrong_and_confident"].sum() == sum(not right and p >= 0.6 for right, p in rows.fetchall())


def test_latex_escapes_every_special_character():
    assert escape("\\x{$}_&%#\n\n[~^<") == (
        r"\textbackslash{}x\{\$\}\_\&\%\# {[}\textasciitilde{}\textasciicircum{}\textless{}"
    )


def test_a_long_table_is_split_over_pages_and_loses_no_row():
    rows = pd.DataFrame({"x": [-0.5] * (ROWS_PER_PAGE + 1), "x_lo": -1.0, "x_hi": -0.0001})
    text = to_latex(Table("t", "Title", rows, {"x": "X"}))
    assert (text.count(r"\begin{table}"), text.count(r"\label")) == (2, 1)
    assert text.count(r"$-$0.500 {[}$-$1.000, 0.000{]} \\") == len(rows)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_table_and_figure_compiles_in_one_document_and_fits_its_page(exported, both_studies, tmp_path):
    """pdfLaTeX has no Chinese, so those tables are set with another name for their dataset."""
    export_report(both_studies, chapters(both_studies), tmp_path)
    for path in exported[1]:
        (tmp_path / f"awkward-{path.name}").write_bytes(
            path.read_text().replace("数", "é").encode() if path.suffix == ".tex" else path.read_bytes()
        )
    parts = [rf"\input{{{path.name}}}\clearpage" for path in tmp_path.glob("*.tex")]
    parts += [rf"\noindent\includegraphics{{{path.name}}}\clearpage" for path in tmp_path.glob("*.pdf")]
    preamble = (
        r"\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[textwidth=7.1in,textheight=9.2in]{geometry}"
    )
    (tmp_path / "paper.tex").write_text("\n".join([preamble, r"\begin{document}", *parts, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert len(parts) > 50
    assert re.findall(r"Overfull.*|Float too large.*", done.stdout) == []


def test_another_mode_goes_into_a_folder_of_its_own_and_the_same_mode_is_replaced(both_studies, tmp_path):
    cross_cot, _ = chapters(both_studies)
    few = [
        replace(each, elements=[e for e in each.elements if e.name == "changes-snli"]) for each in cross_cot.sections
    ]

    def export(mode=None):
        (folder,) = {
            path.parent for path in export_report(both_studies, [replace(cross_cot, sections=few)], tmp_path, mode)
        }
        return folder, read_csv(folder / "changes-snli.csv")[0]["probability_mode"]

    assert export() == (tmp_path, "linear")
    first = (tmp_path / "changes-snli.tex").read_text()
    assert export("softmax") == export("softmax") == (tmp_path / "softmax", "softmax")
    assert (tmp_path / "changes-snli.tex").read_text() == first
    assert export("linear") == (tmp_path, "linear")

    table = tmp_path / "changes-snli.csv"  # As a spreadsheet saves it again, beside a file that is no table.
    table.write_text(table.read_text().replace(",", ";"), encoding="utf-8-sig")
    (tmp_path / "changes-notes.csv").touch()
    assert export("tempered") == (tmp_path / "tempered", "tempered")


def test_a_limit_on_virtual_memory_gets_a_message_and_no_crash(both_studies, tmp_path, monkeypatch):
    assert can_draw()
    monkeypatch.setattr("resource.getrlimit", lambda _: (16 * 2**30, 16 * 2**30))
    with pytest.raises(HlvError, match="ulimit -v"):
        export_report(both_studies, chapters(both_studies), tmp_path)


def key_plot(con, asset):
    config = SimpleNamespace(probability_mode="linear", budget_modes=["forced"])
    chart = ASSETS[asset].plot(
        SimpleNamespace(config=config, metrics=METRICS, project=SimpleNamespace(extensions=Extensions)), con
    )
    return chart and render(for_paper(chart), ["png"])[0]


@pytest.mark.parametrize("asset", PLOTTED)
def test_a_key_plot_needs_only_its_own_table(both_studies, asset):
    con = empty_store()
    assert key_plot(con, asset) is None
    for name in ("items", asset):
        con.register("new_rows", both_studies.sql(f"FROM {name}").to_arrow_table())
        con.execute(f"INSERT INTO {name} FROM new_rows")
    png = key_plot(con, asset)
    assert png.startswith(b"\x89PNG")
    assert len(png) < 150_000


def test_a_single_cell_has_a_key_plot_but_a_control_has_none(store):
    store.execute("DELETE FROM metrics WHERE model <> 'a' OR cot_source <> 'b'")
    assert key_plot(store, "metrics").startswith(b"\x89PNG")
    store.execute("UPDATE metrics SET cot_source = 'b:mismatched'")
    assert key_plot(store, "metrics") is None
