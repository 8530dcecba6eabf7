"""The answers come first, and a table shows what it is about."""

import pytest

pytestmark = pytest.mark.slow


def test_the_first_screen_has_each_studys_verdicts_and_figure(tab):
    tab.page.set_viewport_size({"width": 1280, "height": 800})
    answers = tab.show("findings").page.locator(".answer:visible")
    assert answers.locator("> h3").all_text_contents() == [
        "Which matters more, the reader or the source of the CoT?",
        "Does calibration drift with the reasoning budget?",
    ]
    for answer in answers.all():
        assert answer.locator("li > b:first-child").count() == 3
        box = answer.locator("svg").bounding_box()
        assert answer.locator("[aria-roledescription=value]").count() and box["y"] + box["height"] <= 800
    finding = tab.page.locator("details.statement:visible", has_text="Which matters more")
    assert not finding.locator("li").first.is_visible()
    finding.locator("summary").click()
    assert finding.locator("li").first.is_visible()


def test_a_table_leads_with_the_plotted_metric_counts_its_rows_and_keeps_their_names_in_view(synthetic, open_tab):
    tab = open_tab((synthetic[0] / "report.html").as_uri(), synthetic[1])
    tab.show("scores", topic="steps", dataset="mine", metric="kl", probability_mode="softmax")
    chosen = tab.page.locator("#choose-metric option:checked").text_content()
    assert chosen.startswith(tab.texts(".table th")[4]) and "KL" in chosen
    tab.page.get_by_text("Dataset mine, probability mode softmax. 539 rows, which scroll.").wait_for()

    tab.page.set_viewport_size({"width": 1000, "height": 800})
    frame = tab.show("stopping", topic="cabstop").page.locator(".scroll")
    tab.page.locator(".kept").first.wait_for()
    assert frame.evaluate("(frame) => (frame.scrollLeft = 9999, frame.scrollLeft)") > 100
    for name in ("Model", "Baseline", "Verdict"):
        assert (
            frame.get_by_role("columnheader", name=name, exact=True).bounding_box()["x"]
            >= frame.bounding_box()["x"] - 1
        )
