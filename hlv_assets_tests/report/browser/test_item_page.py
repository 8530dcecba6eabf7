"""An item's page says what its bars show, and the reader keeps their place."""

import pytest

from hlv_assets_tests.report import stores

pytestmark = pytest.mark.slow

A, B = [0.8, 0.1, 0.1], [0.1, 0.8, 0.1]
LONG = "an option that goes on for a good many words " * 4


def awkward_items(folder):
    """In `u0`, only a second replicate flips. In `u1`, only the steps flip. In `u2`, `b` was read in one step."""
    con = stores.empty_store()
    stores.add_readings(con, ["a", "b"], n=40, steps=3, controls=["mismatched"])
    stores.add_responses(con, ["a", "zephyr"], n=2)
    stores.calibrate(stores.score(con))
    con.execute(f"""
        UPDATE item_metrics SET top_option = 1, probabilities = {A}, jsd = 0.3 WHERE uid IN ('u0', 'u1');
        INSERT INTO item_metrics SELECT * REPLACE (1 AS replicate) FROM item_metrics WHERE uid = 'u0';
        UPDATE item_metrics SET top_option = 2, probabilities = {B}
        WHERE model || cot_source = 'bb' AND step > 1 AND (replicate = 1 OR uid = 'u1');
        UPDATE item_metrics SET probabilities = [0.2, 0.6, 0.2]
        WHERE uid = 'u1' AND top_option = 2 AND probability_mode = 'tempered';
        INSERT INTO traces SELECT * REPLACE (1 AS replicate) FROM traces WHERE uid = 'u0';
        INSERT INTO prefixes SELECT * REPLACE (1 AS replicate) FROM prefixes WHERE uid = 'u0';
        DELETE FROM item_metrics WHERE uid = 'u2' AND model = 'b' AND step > 1;
        UPDATE traces SET reasoning = repeat('So it goes on. ', 3000) WHERE uid = 'u1';
        UPDATE traces SET reasoning = 'He sits. He is out. So A.' WHERE uid = 'u9';
        UPDATE traces SET reasoning = 'He sits. He is <b>in</b>. So A.', alteration = '<i>in</i>'
        WHERE uid = 'u9' AND cot_source = 'a:mismatched';
        UPDATE prefixes SET end_offset = 15000 * step WHERE uid = 'u1';
        UPDATE traces SET reasoning = reasoning || 'A Zebra.' WHERE uid = 'u7';
        UPDATE items SET options = ['{LONG}', '{LONG}', '{LONG}'] WHERE uid = 'u1';
        INSERT INTO sentence_effects BY NAME
        SELECT 'toy' AS dataset, 'u1' AS uid, 'b' AS model, 'b' AS cot_source, 0 AS replicate, i AS sentence,
            15000 * i AS end_offset, 10 AS n_joined, 0 AS tvd_shift, false AS flipped,
            {A} AS probabilities_before, {A} AS probabilities
        FROM range(1, 4) AS cuts(i);
        UPDATE responses SET confidence = 0.896, correct = false WHERE model = 'zephyr';
    """)
    folder.mkdir()
    (folder / "report.html").write_text(stores.page_of(con), encoding="utf-8")


@pytest.fixture
def tab(once, open_tab):
    return open_tab((once("awkward items", awkward_items) / "report.html").as_uri())


def chosen(tab, *names):
    return [tab.page.input_value(f"#choose-{name}") for name in names]


def ids(tab):
    return tab.texts(".listing td:first-child b")


def search(tab, words):
    tab.page.get_by_label("Search").fill(words)
    return tab.settled()


def test_an_item_opens_on_the_trace_that_flips_and_keeps_it_when_a_reader_is_ticked(tab):
    assert chosen(tab.show("items", item="u0", of="toy"), "trace", "replicate", "reader") == ["b", "1", "b"]
    tab.page.get_by_role("group", name="Readers").get_by_label("a", exact=True).check()
    assert chosen(tab.settled(), "trace", "replicate", "reader") == ["b", "1", "b"]


def test_flips_and_tooltips_follow_the_bars(tab):
    tab.show("items", item="u1", of="toy")
    assert tab.texts(".flips button") == ["Step 2: A → B"]
    assert tab.attributes(".sentence", "data-tip")[1].startswith("Sentences 11–20 have an effect")
    assert "to A 20%, B 60%, C 20%" in tab.choose("Probability mode", "tempered").attributes(".sentence", "data-tip")[1]
    assert tab.choose("Tint by reader", "a").texts(".flips") == ["The top option of a never flips. That of b does."]


def test_logits_with_another_number_of_steps_stand_apart_from_the_text(tab):
    *steps, apart = tab.show("items", item="u2", of="toy", reader="b").page.locator(".trace .passage").all()
    assert [step.locator(".reading > span").all_text_contents() for step in steps] == [["a"]] * 4
    assert "read in 1 step, which are not those of this text" in apart.inner_text()
    assert apart.locator(".bar").count() == 2 and not tab.texts(".sentence[style]")


def test_a_control_is_explained_and_stays_with_its_item(tab):
    tab.show("items").page.locator(".listing a").first.click()
    assert "This is a control" in tab.settled().choose("Source", "a:mismatched").page.inner_text("#view")
    assert ":" not in chosen(tab.follow("Next"), "trace")[0]
    assert "This is a control" not in tab.page.inner_text("#view")


def test_a_controls_changes_are_marked_and_stay_text(tab):
    tab.show("items", item="u9", of="toy", trace="a:mismatched")
    marked = [[text.strip() for text in tab.texts(f".changes {tag}")] for tag in ("del", "ins")]
    assert marked == [["He is out."], ["He is <b>in</b>."]] and tab.texts(".notice q") == ["<i>in</i>"]
    tab.show("items", item="u9", of="toy", trace="b:mismatched")
    assert "the same as the original" in tab.page.inner_text("#view") and not tab.texts(".changes")


def test_a_link_with_an_unknown_name_says_so(tab):
    assert tab.show("items", item="u1", of="toy", trace="gone", reader="a").texts(".unknown") == [
        "Source “gone” is not here, so this shows b."
    ]
    assert len(tab.show("scores", dataset="snli", model="c", topic="none").texts(".unknown")) == 3
    assert not tab.show("scores", dataset="toy", metric="jsd").texts(".unknown")
    assert not tab.follow("Calibration", "#menu").texts(".unknown")


def test_the_list_is_where_it_was_after_back_and_after_its_link(tab):
    link = tab.show("items").page.locator(".listing a").nth(22)
    for go_back in (tab.page.go_back, lambda: tab.follow("← The list")) * 2:
        link.scroll_into_view_if_needed()
        before = tab.page.evaluate("scrollY")
        link.click()
        tab.settled()
        go_back()
        assert tab.settled().page.evaluate("scrollY") == before > 200


@pytest.mark.parametrize("width", [390, 1280])
def test_a_jump_shows_the_flips_bars_and_the_arrow_keys_go_on_from_there(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 800})
    tab.show("items", item="u1", of="toy")
    assert tab.page.locator(".options").evaluate("(legend) => legend.scrollHeight <= legend.clientHeight")
    tab.page.locator(".flips button").click()
    assert 0 < tab.page.locator("[data-tip^='b at step 2']").bounding_box()["y"] < 780
    tab.page.keyboard.press("ArrowRight")
    assert tab.texts("#tip")[0].startswith("a at step 2")


def test_search_finds_a_dataset_an_exact_id_a_model_and_a_word_of_a_trace(tab):
    found = ids(search(tab.show("items", sort="disagreement.down"), "toy u3"))
    assert (found[0], len(found)) == ("u3", 11)
    assert ids(search(tab, "zebra")) == ["u7"]
    search(tab.show("responses", outcome="all"), "zephyr")
    assert {text.split(",")[0] for text in tab.texts(".listing td:nth-child(2)")} == {"zephyr"}
    assert set(tab.texts(".listing td:last-child")) == {"89.6%"}
