import re
from urllib.parse import parse_qsl

import pytest

from hlv_assets.store.sql import connect, literal
from hlv_assets.studies.cross_cot.report.results import CHAOSNLI_CREDIT, ONE_HOT, CrossCotResults
from hlv_assets_tests.projects import TABLES
from hlv_assets_tests.report.contents import Contents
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


@pytest.fixture(scope="module")
def html(both_studies):
    return page_of(both_studies)


def test_the_page_holds_every_figure_and_the_scores_in_every_mode(html):
    page = Contents(html)
    scores = ["steps", "grid", "anova", "controls"]
    others = ["tempering", "confidence", "entropy_gap", "overconfidence_gap", "lock_in_step"]
    calibration = ["budgets", "reliability", "mistakes", "stopping"]
    expected = [f"{kind}-snli" for kind in scores * 4 + others] + [f"{kind}-forced" for kind in calibration]
    assert [chart["name"] for chart in page.charts] == expected
    assert not re.search(r"\b(nan|NaN|None|inf)\b", page.text)


def test_tables_use_the_page_s_words_and_no_p_is_zero(html):
    page = Contents(html)
    tables = [table for table in page.tables if table["name"] != "models"]
    words = {text for table in tables for row in table["rows"] for text in (*row["cells"], *table["headings"])}
    assert {word for word in words if "_" in word} == {"base_rate", "conditional_prob"}  # The user's categories.
    (anova,) = page.topic("anova")["tables"]
    p_values = {row["cells"][anova["headings"].index("p over items")] for row in anova["rows"]}
    assert "<0.0001" in p_values and "0.0000" not in p_values
    assert "cot_source" in anova["csv"]


def test_ids_are_unique_and_every_link_leads_to_a_part_of_the_page(html):
    page = Contents(html)
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    links = {value for name, value in page.attributes if name in ("href", "src")} - {"data:,"}
    assert all(link.startswith("#view=") for link in links)
    evidence = [dict(parse_qsl(link[1:])) for link in links if "topic=" in link]
    assert len(evidence) > 10
    for choices in evidence:
        groups = [group for chart in page.topic(choices.pop("topic"), **choices)["charts"] for group in chart["groups"]]
        metrics = {group["metric"] for group in groups} - {None}
        assert not metrics or choices.get("metric") in {None, *metrics}


def test_shuffled_parquet_views_give_the_same_page(html, both_studies, tmp_path):
    con = connect()
    for name in TABLES:
        path = literal(str(tmp_path / f"{name}.parquet"))
        both_studies.execute(f"COPY (FROM {name} ORDER BY random()) TO {path}")
        con.execute(f"CREATE VIEW {name} AS FROM {path}")
    assert Contents(page_of(con)).documents == Contents(html).documents
    assert page_of(both_studies) == html


def test_an_empty_store_says_what_to_do(html):
    page = Contents(page_of(empty_store()))
    assert "no results to report yet" in page.text and not page.documents
    assert "no results to report yet" not in Contents(html).text


def test_a_mode_without_scores_warns_and_draws_no_scores(store):
    store.execute(
        "UPDATE metrics SET n = 0, n_excluded = 80; DELETE FROM control_effects; DELETE FROM step_calibration"
    )
    store.execute("UPDATE anova SET contribution_pct = NULL, sum_sq = NULL, reason = 'no cell has a score'")
    store.execute("DELETE FROM calibration; DELETE FROM responses; DELETE FROM reliability; DELETE FROM stopping")
    page = Contents(page_of(store, "proportional"))
    assert "needs raw logits that are all positive" in page.text
    assert page.charts == []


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
    text = Contents(page_of(calibrate(score(con)))).text
    assert "too small to tell for b, on 0 questions with prompted budgets" in text
    assert "fewer steps are stretched" in text
    assert not re.search(r"\b(nan|NaN|None|inf|NA)\b", text)


def test_markup_in_names_and_traces_stays_text(awkward_page):
    page = Contents(awkward_page)
    assert "alert(" not in "".join(page.scripts)
    assert page.tags["img"] == page.tags["i"] == 0
    assert "<b>数" not in awkward_page
    assert "=</script><script>alert(1)</script>" in page.text


def test_model_labelled_items_are_never_called_human(awkward_page, html):
    text = Contents(awkward_page).text.replace("A Human Label Variation Perspective", "")
    assert "model-labelled" in text
    assert "human" not in text.lower()
    assert "model-labelled" not in Contents(html).text
    assert "human distribution" in Contents(html).text


def test_two_options_are_called_one_hot_in_linear_mode_only(awkward, awkward_page, html):
    assert ONE_HOT in Contents(awkward_page).text
    assert "one-hot" not in Contents(html).text
    assert not any(ONE_HOT in part.note for section in sections(awkward, "softmax") for part in section.elements)


def test_chaosnli_is_credited_where_it_is_used(html, awkward_page):
    assert CHAOSNLI_CREDIT in Contents(html).text
    assert "ChaosNLI" not in Contents(awkward_page).text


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
