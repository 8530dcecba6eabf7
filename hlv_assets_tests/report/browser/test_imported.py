"""The page for predictions and responses from elsewhere."""

import pytest

from hlv_assets_tests.cli.test_score import ITEMS, SHARES, SMOOTH, records
from hlv_assets_tests.projects import write_lines
from hlv_assets_tests.studies.calibration.test_imports import simulated

pytestmark = pytest.mark.slow


def test_predictors_are_ranked_in_a_figure_and_their_items_open(open_tab, cli, tmp_path):
    flat = records("probs", 0.1 * SHARES + 0.3)
    for name, rows in {"items": ITEMS, "flat": flat, "sharp": records("probs", SMOOTH)}.items():
        write_lines(tmp_path / f"{name}.jsonl", rows)
    cli("score", *(tmp_path / f"{name}.jsonl" for name in ("items", "flat", "sharp")), "--report", tmp_path / "r.html")
    page = (tab := open_tab((tmp_path / "r.html").as_uri())).show("scores", topic="ranking").page
    dots = [page.locator(f"#view [aria-label^='{name}: 0.']").bounding_box() for name in ("sharp", "flat")]
    assert dots[0]["x"] < dots[1]["x"] and dots[0]["y"] < dots[1]["y"]
    assert "trace" not in page.locator("#view").inner_text().partition("Download")[0]
    tab.show("items", of="items", item="i0")
    assert page.locator(".readings .bar").count() == 2


def test_budgets_that_have_only_names_are_drawn_in_their_order(open_tab, cli, tmp_path):
    write_lines(tmp_path / "r.jsonl", list(simulated("m", 0.4, {"high": 0.4, "low": 0, "medium": 0.2})))
    cli("import", "--responses", tmp_path / "r.jsonl", "--project", tmp_path)
    cli("report", "--project", tmp_path)
    page = (tab := open_tab((tmp_path / "report.html").as_uri())).show("calibration").page
    names = ("low", "medium", "high")
    places = [page.locator("#view svg").get_by_text(name, exact=True).bounding_box()["x"] for name in names]
    assert places == sorted(places)
    tab.show("responses", question="imported/0", by="m", seed=0, budget="low", budgets="imported")
    assert [text.split()[1] for text in page.locator(".passage h4").all_inner_texts()] == list(names)
