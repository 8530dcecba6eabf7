"""Finding and reading single items and responses."""

import pytest

from hlv_assets_tests.report.browser.projects import MARKUP

pytestmark = pytest.mark.slow

ENDS = """
    SELECT
        uid, 1 - list_max(label_dist) AS disagreement,
        avg(round(list_max(last.probabilities), 3)) AS confidence,
        avg((last.top_option <> first.top_option)::INT) AS flips
    FROM item_metrics AS last
    JOIN item_metrics AS first USING (dataset, uid, model, cot_source, probability_mode) JOIN items USING (dataset, uid)
    WHERE dataset = 'mine' AND probability_mode = 'softmax' AND first.step = 0 AND last.progress = 1 AND model LIKE ?
    GROUP BY ALL
"""
READINGS = """
    SELECT probabilities FROM item_metrics
    WHERE dataset = 'mine' AND uid = ? AND model = ? AND cot_source = ? AND probability_mode = ? ORDER BY step
"""


def listed(tab):
    return [text.split()[-1] for text in tab.texts(".listing td:first-child b")]


def bars(tab):
    script = "(all) => all.map((bar) => [...bar.children].map((part) => parseFloat(part.style.width) / 100))"
    return tab.page.locator(".trace .chosen .bar").evaluate_all(script)


def test_items_are_searched_sorted_and_filtered(tab):
    tab.show("items", dataset="mine")
    assert "The most telling come first. In turn, they are" in tab.page.inner_text("#view")
    tab.page.get_by_label("Search").fill("THAT cat")
    assert listed(tab.settled())[0] == "u1" and len(found := listed(tab)) < 4
    tab.page.reload()
    assert listed(tab.settled()) == found
    for name, reader in (("disagreement", "%"), ("confidence", "%"), ("flips", tab.models[0])):
        values = dict(tab.rows(f"SELECT uid, round({name}, 6) FROM ({ENDS})", reader))
        tab.show("items", dataset="mine", model=reader).choose("Sort by", f"{name}.down")
        assert [values[uid] for uid in listed(tab)] == sorted(values.values(), reverse=True)[:25]
        middle = sorted(values.values())[len(values) // 2] + 0.001
        tab.page.get_by_label(f"{name.capitalize()} from").fill(f"{100 * middle:.4f}")
        assert set(listed(tab)) == {uid for uid, value in values.items() if value > middle}


def test_an_item_shows_its_whole_trace_as_text_and_softmax_bars(tab):
    for name in tab.models[:2]:
        tab.show("items", item="u3", of="mine", trace=name, reader=name)
        query = "SELECT reasoning FROM traces WHERE dataset = 'mine' AND uid = 'u3' AND cot_source = ?"
        assert ["".join(tab.texts(".sentence"))] == tab.column(query, name)
        for mode in ("softmax", "linear"):
            expected = tab.column(READINGS, "u3", name, name, mode)
            assert bars(tab) == [pytest.approx(shares, abs=1e-3) for shares in expected]
            tab.choose("Probability mode", "linear")
    assert MARKUP in tab.texts(".quoted")[0]
    assert tab.page.locator("main img, main i").count() == 0


def test_sentences_are_tinted_by_their_effect_and_flips_are_marked(tab):
    query = """
        SELECT uid, model, cot_source, count_if(flipped), arg_max(sentence, tvd_shift), max(tvd_shift)
        FROM sentence_effects
        WHERE dataset = 'mine' GROUP BY ALL ORDER BY count_if(flipped) DESC, uid, model, cot_source
    """
    most, *_, fewest = tab.rows(query)
    assert most[3] > fewest[3] == 0
    for uid, reader, source, n_flips, top, effect in (most, fewest):
        tab.show("items", item=uid, of="mine", trace=source, reader=reader)
        jumps = tab.texts(".flips button")
        assert len(tab.texts(".trace .flag")) == len(jumps)
        assert sum(text.startswith("Sentence") for text in jumps) == n_flips
        assert ("never flips" in tab.texts(".flips")[0]) == (not jumps)
        tints = [float(style.split(",")[-1].strip(" );")) for style in tab.attributes(".sentence[style]", "style")]
        tab.page.locator(".sentence[style]").nth(tints.index(max(tints))).hover()
        assert tab.texts("#tip")[0].startswith(f"Sentence {top} has an effect of {effect:.3f}")


@pytest.mark.parametrize("width", [390, 1280])
def test_the_humans_stay_in_view_along_the_trace(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 420})
    tab.show("items", item="u1", of="mine")
    tab.page.locator(".trace .passage").last.evaluate("(step) => step.scrollIntoView()")
    assert tab.page.evaluate("scrollY") > 300
    on_top = """(bar) => {
        const { x, y } = bar.getBoundingClientRect();
        return bar.contains(document.elementFromPoint(x + 5, y + 5));
    }"""
    assert tab.page.locator(".labels .bar").evaluate(on_top)
    (shares,) = tab.column("SELECT label_dist FROM items WHERE dataset = 'mine' AND uid = 'u1'")
    expected = ", ".join(f"{letter} {share:.0%}" for letter, share in zip("ABC", shares, strict=True))
    assert tab.attributes(".labels .bar", "aria-label") == [f"Humans: {expected}"]


def test_back_reload_and_a_copied_link_show_an_item_under_its_own_name(tab, open_tab):
    def shown(tab):
        return tab.settled().texts("#view h3")[0], tab.texts(".quoted")[0], bars(tab)

    tab.show("items", dataset="mine").page.locator(".listing a").first.click()
    first = shown(tab)
    second = shown(tab.follow("Next"))
    assert all(a != b for a, b in zip(first, second, strict=True))
    other = open_tab(tab.url)
    other.page.goto(tab.page.url)
    tab.page.reload()
    assert shown(tab) == shown(other) == second
    tab.page.go_back()
    assert shown(tab) == first
    tab.page.go_back()
    assert listed(tab.settled())[0] == first[0].split()[-1]


def test_a_figure_leads_to_its_items_and_a_top_sentence_to_its_trace(tab):
    tab.show("scores", dataset="mine", model=tab.models[0]).follow("The items behind these results")
    assert tab.page.get_by_label("Dataset").input_value() == "mine"
    assert tab.page.get_by_role("group", name="Readers").get_by_label(tab.models[0], exact=True).is_checked()
    reader, source, uid = tab.show("inside", topic="sentences", dataset="mine").texts(".table td")[:3]
    assert tab.follow(uid).texts("#view h3")[0] == f"mine: {uid}"
    assert [tab.page.input_value(f"#choose-{name}") for name in ("reader", "trace")] == [reader, source]


def test_an_address_that_names_nothing_says_so_or_falls_back(tab):
    assert "There is no such item" in tab.show("items", item=MARKUP, of="mine").page.inner_text("#view")
    assert tab.show(MARKUP).texts("#heading") == ["Findings"]
    assert tab.show("scores", topic="__proto__", metric=MARKUP, dataset="constructor", model="nobody").values()
    assert listed(tab.show("items", page=999, sort=MARKUP))


def test_a_confidently_wrong_answer_opens_with_its_reasoning_and_its_checkpoints(tab):
    threshold = "(SELECT (value ->> 'overconfidence_threshold')::DOUBLE FROM settings WHERE section = 'calibration')"
    (n,) = tab.column(f"SELECT count(*) FROM responses WHERE NOT correct AND confidence >= {threshold}")
    tab.show("responses")
    assert n > 0 and tab.texts("#found")[0].startswith(f"{n} response") and f"has all {n} " in tab.texts("#view p")[0]
    tab.page.locator(".listing a").first.click()
    key = tab.settled().page.evaluate(
        "['by', 'seed', 'question'].map((n) => new URLSearchParams(location.hash).get(n))"
    )
    own = "WHERE model = ? AND seed = ? AND question_id = ?"
    assert [tab.texts(".quoted")[0]] == tab.column("SELECT question FROM questions WHERE question_id = ?", key[2])
    assert "(wrong" in tab.texts(".response")[0]
    (reasoning,) = tab.column(f"SELECT arg_max(reasoning, budget_tokens) FROM responses {own}", *key)
    assert "".join(tab.texts(".reasoning:not(:has(.aside))")) == reasoning != ""
    probes = tab.rows(f"SELECT answer, confidence FROM checkpoints {own} ORDER BY checkpoint", *key)
    assert tab.texts(".table td:nth-child(2)") == [answer or "–" for answer, _ in probes]
    stated = [text for text in tab.texts(".table td:nth-child(4)") if text.endswith("%")]
    assert stated == [f"{100 * confidence:g}%" for _, confidence in probes if confidence is not None]
    assert tab.page.locator("main img, main i").count() == 0
