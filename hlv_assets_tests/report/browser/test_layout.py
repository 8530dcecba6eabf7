"""Nothing is cut off or overlaps, and all works by keyboard."""

import pytest

from hlv_assets_tests.report import stores
from hlv_assets_tests.report.browser.projects import ALIASES, MARKUP

pytestmark = pytest.mark.slow

# Boxes include the font's line spacing, so they may overlap a little without the letters touching. The box of a leaning
# label says nothing of that.
FAULTS = """() => {
    const width = document.documentElement.clientWidth;
    const parts = [...document.querySelectorAll("body *:not(.scroll *, svg *, option, #skip)")];
    const wide = parts.filter((part) => part.getBoundingClientRect().right > width + 1);
    const overlap = (a, b) => Math.min(
        Math.min(a.right, b.right) - Math.max(a.left, b.left), Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
    const inFigures = [...document.querySelectorAll("figure svg")].flatMap((svg) => {
        const frame = svg.getBoundingClientRect();
        const shown = [...svg.querySelectorAll("text:not([opacity='0'])")].filter((text) => text.textContent);
        const texts = shown.map((text) =>
            [text.textContent, text.getBoundingClientRect(), /rotate\\(310/.test(text.getAttribute("transform"))]);
        const outside = (a) => Math.max(
            frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom);
        const shrunk = frame.width < svg.getAttribute("width") ? ["a figure is smaller than on paper"] : [];
        return shrunk.concat(texts.flatMap(([name, box, leans], i) => [
            ...(outside(box) > 3 ? [`${name} is cut off`] : []),
            ...texts.slice(0, i).filter(([, other, too]) => !(leans && too) && overlap(box, other) > 3)
                .map(([other]) => `${name} touches ${other}`),
        ]));
    });
    return [...wide.map((part) => `${part.tagName} is too wide`), ...inFigures].map((fault) => fault + location.hash);
}"""


def faults_of_every_view(tab):
    faults = []
    for view in tab.show("findings").attributes("#menu a", "data-view"):
        for topic in tab.show(view, dataset="mine").attributes(".tabs a", "id") or [""]:
            faults += tab.show(view, dataset="mine", topic=topic.removeprefix("topic-")).page.evaluate(FAULTS)
            assert not tab.texts("[role=alert]") and tab.page.locator("main img, main i, main script").count() == 0
        for case in tab.page.locator(".listing a").all()[:1]:
            case.click()
            faults += tab.settled().page.evaluate(FAULTS)
    return faults


def opened(open_tab, html, folder):
    (folder / "report.html").write_text(html, encoding="utf-8")
    return open_tab((folder / "report.html").as_uri())


@pytest.mark.parametrize("width", [390, 900])
def test_nothing_is_cut_off_and_the_menu_stays_in_reach(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 700})
    assert faults_of_every_view(tab) == []
    tab.show("findings").page.evaluate("scrollTo(0, 1000)")
    if width < 700:
        tab.page.get_by_role("button", name="Menu", exact=True).click()
    box = tab.page.locator("#menu").bounding_box()
    assert 0 <= box["y"] < box["y"] + box["height"] <= 700 < tab.page.evaluate("scrollY")
    assert tab.follow("Items", "#menu").texts("#heading") == ["Items"]


def test_the_check_sees_a_collision_and_a_wide_part(open_tab, tmp_path):
    html = '<figure><svg><text y="20">one</text><text x="5" y="22">two</text></svg></figure><p style="width: 200vw">'
    tab = opened(open_tab, html, tmp_path)
    tab.page.goto(tab.url)
    assert tab.page.evaluate(FAULTS) == ["P is too wide", "two touches one"]


def test_markup_in_names_stays_text_in_every_view(open_tab, awkward_page, tmp_path):
    tab = opened(open_tab, awkward_page, tmp_path)
    assert faults_of_every_view(tab) == []
    assert any(
        value.startswith("Reader: =</script><script>alert(1)</script>, ") for value in tab.show("scores").values()
    )
    tab.show("items").page.locator(".listing a").first.click()
    assert "".join(tab.settled().texts(".sentence")) == "<!--<script>😀 x</script><img src=x onerror=alert(2)> $1 &amp;"
    assert tab.texts(".trace .text")[1].startswith("<!--<script>😀 ") and "human" not in tab.texts("main")[0].lower()


def one_model(con):
    stores.add_readings(con, ["smollm2-135m-instruct"], "anli", options=2, controls=["mismatched"])
    stores.add_responses(con, ["smollm2-135m-instruct"], n=1)


def imported_logits_in_half_the_cells(con):
    stores.add_readings(con, [*ALIASES[:2], MARKUP], steps=2)
    con.execute("DELETE FROM logits WHERE model < cot_source; DELETE FROM traces; DELETE FROM prefixes")
    con.execute("UPDATE logits SET logits = NULL, status = 'too_long' WHERE model = 'qwen' AND step > 0 AND uid < 'u2'")
    con.execute("UPDATE items SET prompt = NULL, options = NULL, label_counts = NULL")


@pytest.mark.last
@pytest.mark.parametrize("fill", [one_model, imported_logits_in_half_the_cells])
def test_sparse_results_have_whole_views(open_tab, fill, tmp_path):
    fill(con := stores.empty_store())
    assert faults_of_every_view(opened(open_tab, stores.page_of(stores.calibrate(stores.score(con))), tmp_path)) == []


def test_the_keyboard_leads_from_a_finding_to_its_figure_and_on_to_a_trace(tab):
    def reach(selector, key="Tab"):
        for _ in range(80):
            tab.page.keyboard.press(key)
            if tab.page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"the keyboard does not reach {selector}")

    def press(key):
        tab.page.keyboard.press(key)
        return tab.settled()

    tab.show("findings")
    reach("details:has(a[href*='topic=steps']) > summary")
    press("Enter")
    reach(".evidence")
    assert press("Enter").texts("#heading") == ["Scores"]
    reach("#choose-metric")
    assert "metric=js_divergence" in press("ArrowDown").page.url
    assert "metric=tvd" in press("ArrowDown").page.url  # The chooser has kept the focus.
    reach("[type=checkbox]")
    assert "model=" in press("Space").page.url
    reach(".chart")
    assert ", step " in press("End").texts("#tip")[0]
    reach("#menu [data-view=items]", "Shift+Tab")
    press("Enter")
    reach(".listing a")
    press("Enter")
    reach(".trace")
    assert " at step 0: A " in tab.texts("#tip")[0]
    tips = [press("ArrowRight").texts("#tip")[0] for _ in tab.models]
    assert any(" has an effect of " in tip for tip in tips)
