import json

import numpy as np
import pytest

from hlv_assets.studies.cross_cot.analysis.scores import item_metrics
from hlv_assets.studies.cross_cot.report.item_view import MAX_BYTES, MAX_ITEMS, MAX_STEP_CHARACTERS, item_view
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets_tests.report.stores import add_readings, empty_store, fill, set_settings


def shown(con, mode="linear"):
    return [json.loads(text) for text in item_view(CrossCotResults(con, mode)).items]


def test_the_sample_is_seeded_and_even_over_datasets(store):
    add_readings(store, ["a"], "other", n=40, steps=1)
    first = [(item["dataset"], item["uid"]) for item in shown(store)]
    assert [dataset for dataset, _ in first] == ["other"] * (MAX_ITEMS // 2) + ["snli"] * (MAX_ITEMS // 2)
    set_settings(store, "bootstrap", {"seed": 1})
    assert [(item["dataset"], item["uid"]) for item in shown(store)] != first


@pytest.mark.parametrize(
    ("mode", "masses"), [("linear", lambda x: x - x.min()), ("softmax", np.exp), ("proportional", lambda x: x)]
)
def test_distributions_follow_the_probability_mode(both_studies, mode, masses):
    item = shown(both_studies, mode)[0]
    query = "SELECT logits FROM logits WHERE uid = ? AND model = 'b' AND cot_source = 'a' AND step = 2"
    expected = masses(np.array(both_studies.execute(query, [item["uid"]]).fetchall()[0][0]))
    assert item["sources"][0]["readers"][1]["steps"]["2"] == pytest.approx(expected / expected.sum(), abs=1e-4)


def test_a_reading_with_no_score_has_no_distribution(store):
    store.execute("UPDATE item_metrics SET probabilities = NULL WHERE step = 1")
    assert shown(store, "softmax")[0]["sources"][0]["readers"][0]["steps"]["1"] is None


def test_the_steps_add_up_to_the_prefixes_as_sql_cuts_them(awkward):
    texts = [text for (text,) in shown(awkward)[0]["sources"][0]["texts"]]
    query = """SELECT DISTINCT step, left(reasoning, end_offset)
        FROM traces JOIN prefixes USING (dataset, uid, cot_source) ORDER BY step"""
    assert [(step, "".join(texts[: step + 1])) for step in range(3)] == awkward.sql(query).fetchall()


def test_long_traces_that_escape_badly_stay_within_the_byte_budget():
    con = empty_store()
    add_readings(con, ["a", "b"], n=MAX_ITEMS, controls=["mismatched", "redacted"])
    con.execute("UPDATE traces SET reasoning = repeat('<', 130000); UPDATE prefixes SET end_offset = 13000 * step")
    fill(con, item_metrics(con, "standard", modes=["linear"]))
    items = item_view(CrossCotResults(con, "linear")).items
    assert 0 < len(items) < MAX_ITEMS
    assert sum(map(len, items)) <= MAX_BYTES
    start, left_out, end = json.loads(items[0])["sources"][0]["texts"][1]
    assert (len(start + end), left_out) == (MAX_STEP_CHARACTERS, 13000 - MAX_STEP_CHARACTERS)
