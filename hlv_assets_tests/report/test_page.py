import re
from collections import Counter
from html.parser import HTMLParser

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.store.sql import connect, literal
from hlv_assets.studies.cross_cot.report.results import CHAOSNLI_CREDIT, ONE_HOT, CrossCotResults
from hlv_assets_tests.projects import TABLES
from hlv_assets_tests.report.stores import (
    add_readings,
    add_responses,
    calibrate,
    empty_store,
    page_of,
    score,
    sections,
    set_settings,
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1
        self.attributes += attrs

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data + " "


@pytest.fixture(scope="module")
def html(both_studies):
    return page_of(both_studies)


def test_the_page_holds_every_figure(html):
    cross_cot = [
        "grid",
        "steps",
        "tempering",
        "anova",
        "controls",
        "confidence",
        "entropy_gap",
        "overconfidence_gap",
        "lock_in_step",
    ]
    calibration = ["budgets", "reliability", "mistakes", "stopping"]
    expected = [f"{kind}-snli" for kind in cross_cot] + [f"{kind}-forced" for kind in calibration]
    assert re.findall(r'<figure id="figure-(.*?)"', html) == expected
    assert not re.search(r"\b(nan|NaN|None|inf)\b", Page(html).text)


def test_ids_are_unique_and_every_link_stays_on_the_page(html):
    attributes = Page(html).attributes
    ids = [value for name, value in attributes if name == "id"]
    links = {value for name, value in attributes if name in ("href", "xlink:href", "src")}
    links |= set(re.findall(r"url\((.*?)\)", html))
    assert len(ids) == len(set(ids))
    assert links - {f"#{name}" for name in ids} == {"data:,"}


def test_shuffled_parquet_views_and_another_style_give_the_same_page(html, both_studies, tmp_path):
    import matplotlib

    con = connect()
    for name in TABLES:
        path = literal(str(tmp_path / f"{name}.parquet"))
        both_studies.execute(f"COPY (FROM {name} ORDER BY random()) TO {path}")
        con.execute(f"CREATE VIEW {name} AS FROM {path}")
    with matplotlib.rc_context({"font.size": 30, "axes.grid": True}):
        assert page_of(con) == html
        assert matplotlib.rcParams["font.size"] == 30


def test_an_empty_store_says_what_to_do():
    page = Page(page_of(empty_store()))
    assert "no results to report yet" in page.text
    assert page.tags["svg"] == page.tags["script"] == 0


def test_an_unknown_mode_is_refused_with_the_near_one():
    with pytest.raises(HlvError, match="Did you mean 'softmax'"):
        page_of(empty_store(), "softmx")


def test_a_mode_without_scores_warns_and_draws_no_scores(store):
    store.execute(
        "UPDATE metrics SET n = 0, n_excluded = 80; DELETE FROM control_effects; DELETE FROM step_calibration"
    )
    store.execute("UPDATE anova SET contribution_pct = NULL, sum_sq = NULL, reason = 'no cell has a score'")
    store.execute("DELETE FROM calibration; DELETE FROM responses; DELETE FROM reliability; DELETE FROM stopping")
    page = Page(page_of(store, "proportional"))
    assert "needs raw logits that are all positive" in page.text
    assert page.tags["svg"] == 0


def test_one_item_imported_logits_and_no_valid_response_still_give_a_page():
    con = empty_store()
    add_readings(con, ["a", "b"], n=1, steps=2)
    con.execute("DELETE FROM logits WHERE cot_source = 'b' AND step = 2; DELETE FROM traces; DELETE FROM prefixes")
    con.execute("UPDATE logits SET logits = NULL, status = 'too_long' WHERE model = 'b' AND step = 1")
    con.execute("UPDATE items SET prompt = NULL, options = NULL, label_counts = NULL")
    add_responses(con, ["a", "b"], n=1)
    con.execute("UPDATE responses SET budget_mode = 'prompted', reached_budget = NULL WHERE model = 'b'")
    for table in ("responses", "checkpoints"):
        con.execute(f"UPDATE {table} SET valid = false, confidence = NULL, invalid_reason = 'refusal'")
    text = Page(page_of(calibrate(score(con)))).text
    assert "too small to tell for b, on 0 questions with prompted budgets" in text
    assert "fewer steps are stretched" in text
    assert not re.search(r"\b(nan|NaN|None|inf|NA)\b", text)


def test_markup_in_names_and_traces_stays_text(awkward_page):
    page = Page(awkward_page)
    assert page.tags["script"] == 2
    assert page.tags["img"] == page.tags["b"] == page.tags["i"] == 0
    assert r">Reader: $\bad{$ &amp; _x</text>" in awkward_page


def test_model_labelled_items_are_never_called_human(awkward_page, html):
    text = Page(awkward_page).text.replace("A Human Label Variation Perspective", "")
    assert "model-labelled" in text
    assert "human" not in text.lower()
    assert "model-labelled" not in html
    assert "human distribution" in html


def test_two_options_are_called_one_hot_in_linear_mode_only(awkward, awkward_page, html):
    assert ONE_HOT in awkward_page
    assert "one-hot" not in html
    (section, _) = sections(awkward, "softmax")
    assert not any(ONE_HOT in part.note for part in section.elements)


def test_chaosnli_is_credited_where_it_is_used(html, awkward_page):
    assert CHAOSNLI_CREDIT in html
    assert "ChaosNLI" not in awkward_page


@pytest.mark.parametrize(
    ("name", "config", "credited"),
    [
        ("snli", {"format": "table", "path": "mine.csv"}, False),
        ("mine", {"format": "chaosnli", "path": "mine.jsonl"}, True),
        ("mine", {"format": None, "path": "data/chaosNLI_snli.jsonl"}, True),
        ("mine", {"format": None, "path": "mine.csv"}, False),
    ],
)
def test_chaosnli_is_known_by_the_settings(name, config, credited):
    con = empty_store()
    con.execute("INSERT INTO items (dataset, label_origin) VALUES (?, 'human')", [name])
    set_settings(con, "datasets", {name: config})
    assert CrossCotResults(con, "linear").datasets[0].chaosnli is credited
