"""Reading, choosing and comparing figures, and the way to them from the findings."""

import csv
import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from hlv_assets_tests.projects import HLV
from hlv_assets_tests.report.browser.tab import VALUES

pytestmark = pytest.mark.slow


def curves(tab):
    return [value for value in tab.values() if ", step " in value]


def test_every_step_says_its_value_and_interval_on_hover_and_on_focus(tab):
    expected = tab.scores("jsd", "softmax")
    assert curves(tab.show("scores", dataset="mine", probability_mode="softmax")) == expected
    reader, source = tab.models[:2]
    tab.show("scores", dataset="mine", probability_mode="softmax", model=reader, source=source)
    expected = tab.scores("jsd", "softmax", model=reader, cot_source=source)
    tab.page.locator(f"{VALUES}[aria-label*='step 1:']").hover(force=True)
    assert tab.texts("#tip") == [expected[1]]
    tab.page.mouse.move(0, 0)
    assert tab.texts("#tip") == [""]
    tab.page.locator(".chart").focus()
    for key, place in (("End", -1), ("ArrowLeft", -2), ("ArrowUp", 0), ("ArrowRight", 1)):
        tab.page.keyboard.press(key)
        assert tab.texts("#tip") == [expected[place]]


def test_the_choosers_set_the_dataset_the_mode_the_metric_and_the_models(tab):
    assert curves(tab.show("scores")) == tab.scores("jsd", "linear", "demo")
    tab.choose("Dataset", "mine").choose("Probability mode", "tempered").choose("Metric", "tvd")
    assert curves(tab) == tab.scores("tvd", "tempered")
    reader = tab.models[1]
    tab.page.get_by_role("group", name="Readers").get_by_label(reader, exact=True).check()
    assert curves(tab.settled()) == tab.scores("tvd", "tempered", model=reader)
    assert set(tab.texts(".table td:first-child")) == {reader}
    tab.follow("Scores after the whole trace")
    assert [value.split(" reading ")[0] for value in tab.values()] == [reader] * len(tab.models)


def test_a_variant_has_its_own_figures_findings_and_items(open_tab, real):
    tab = open_tab((real[0] / "report.html").as_uri(), real[1])
    tab.show("scores", dataset="mine").choose("Variant", "three_steps")
    assert curves(tab) == tab.scores("jsd", "linear", table="variants.metrics", variant="three_steps")
    tab.follow("Findings", "#menu")
    assert tab.attributes("main section:not([hidden])", "data-variant") == ["three_steps"]
    tab.follow("Items", "#menu").page.locator(".listing a").first.click()
    assert tab.settled().texts(".trace h4") == [f"Step {step}" for step in range(4)]
    tab.show("compare", **{"a.variant": "base", "b.variant": "three_steps"})
    assert "The shorter curve is stretched" in " ".join(tab.texts(".chart tspan"))


def test_any_two_curves_share_one_panel(tab):
    first, last = tab.models[0], tab.models[-1]
    tab.show("compare", dataset="mine").choose("Source", f"{first}’s CoT", ".side >> nth=1")
    tab.choose("Probability mode", "softmax", ".side >> nth=1").choose("Reader", f"Reader: {last}", ".side >> nth=1")
    expected = tab.scores("jsd", "linear", model=first, cot_source=first)
    expected += tab.scores("jsd", "softmax", model=last, cot_source=first)
    assert [value.split(", step ")[1] for value in curves(tab)] == [value.split(", step ")[1] for value in expected]
    assert {value.split(", step ")[0] for value in curves(tab)} == {
        f"A: linear, Reader: {first}",
        f"B: softmax, Reader: {last}",
    }
    assert tab.page.locator(".chart .mark-line path").count() == 2
    for kind in tab.attributes("#choose-curves option", "value"):
        assert {value[0] for value in tab.choose("Curves of", kind).values()} >= {"A", "B"}, kind


def test_findings_lead_to_their_evidence_and_explain_each_term_once(tab):
    tab.show("findings").page.locator("details").evaluate_all("(all) => all.forEach((each) => (each.open = true))")
    parts = tab.page.locator("section:not([hidden]) .explained")
    findings = tab.page.locator("section:not([hidden]) .statement")
    assert all(each.locator(".evidence").count() for each in findings.all())
    terms = tab.texts("section:not([hidden]) dt")
    assert len(terms) == len(set(terms))
    for term in ("ECE", "CABStop", "Softmax", "Linear", "Tempered", "Spearman"):
        first = next(each for each in parts.all() if term.lower() in each.inner_text().lower().replace("piece", ""))
        assert term in first.locator("dt").all_text_contents()
    findings.filter(has_text="rank the options").get_by_role("link", name="Scores by step (mine)").click()
    assert curves(tab.settled()) == tab.scores("spearman", "softmax")
    assert "Softmax" in tab.texts("dt") and "Linear" not in tab.texts("dt")


def test_figures_and_tables_download_under_names_that_tell_their_mode(tab):
    tab.show("scores", topic="grid", dataset="mine", probability_mode="softmax")
    files = {}
    for kind in ("SVG", "PNG", "CSV", "LaTeX"):
        with tab.page.expect_download() as download:
            tab.page.get_by_role("button", name=f"as {kind}").click()
        files[download.value.suggested_filename] = download.value.path()
    name = "softmax-base" if tab.page.locator("#choose-variant").count() else "softmax"
    assert list(files) == [
        f"grid-mine-{end}" for end in (f"jsd-{name}.svg", f"jsd-{name}.png", f"{name}.csv", f"{name}.tex")
    ]
    svg, png, table, tex = files.values()
    assert "softmax probabilities" in " ".join(ElementTree.parse(svg).getroot().itertext())
    assert png.read_bytes().startswith(b"\x89PNG") and r"\begin{tabular}" in tex.read_text()
    scores = [float(row["jsd"]) for row in csv.DictReader(table.read_text().splitlines()) if row["cot_source"]]
    query = "SELECT jsd FROM metrics WHERE dataset = 'mine' AND probability_mode = 'softmax' AND progress = 1"
    assert scores == tab.column(f"{query} ORDER BY model, cot_source")


def test_under_a_low_limit_on_virtual_memory_the_first_report_has_all_but_its_figures(real, open_tab, tmp_path):
    folder = shutil.copytree(real[0], tmp_path / "project", ignore=shutil.ignore_patterns("report.html"))
    command = ["bash", "-c", 'ulimit -v 16000000; exec "$@"', "-", *HLV, "report", "--project", folder]
    subprocess.run(command, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}, check=True)
    tab = open_tab((folder / "report.html").as_uri()).show("scores")
    assert "ulimit -v" in tab.texts("figure .notice")[0]
    assert tab.texts(".table td") and tab.texts(".statement")
