"""Which single cases a page holds, and what it holds of each."""

import numpy as np
import pytest

from hlv_assets.report import page
from hlv_assets.report.documents import packed_catalogue
from hlv_assets.studies.calibration.report.responses import Responses
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.cross_cot.report.items import Items
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets_tests.report.contents import Contents
from hlv_assets_tests.report.stores import add_responses, empty_store, page_of, set_settings

RANDOM = "drawn at random"


def items(con):
    return Items(CrossCotResults(con, "linear"))


def first_item(con):
    catalogue = items(con)
    return catalogue.entries[0]["uid"], next(catalogue.details(catalogue.entries[:1]))["traces"]


def test_the_first_items_are_the_most_telling_for_each_reason_in_turn(store):
    split = "SELECT uid FROM items WHERE list_max(label_dist) < 0.6 ORDER BY list_max(label_dist) LIMIT 1"
    ((sure,),) = store.sql(split).fetchall()
    flips, helps, hurts = [f"u{n}" for n in range(4) if f"u{n}" != sure][:3]
    store.execute("UPDATE item_metrics SET probabilities = [0.34, 0.33, 0.33], top_option = 1, jsd = 0.5")
    planted = {sure: "probabilities = [1, 0, 0]", flips: "top_option = 2", helps: "jsd = 0.1", hurts: "jsd = 0.9"}
    for uid, change in planted.items():
        store.execute(f"UPDATE item_metrics SET {change} WHERE uid = ? AND step = 3", [uid])
    store.execute("UPDATE item_metrics SET top_option = 3 WHERE cot_source LIKE '%:%' AND step = 3")
    reasons = ["sure where the labels are split", "reasoning flips the answer", "reasoning helps", "reasoning hurts"]
    entries = items(store).entries
    assert [(entry["uid"], entry["reason"]) for entry in entries[:4]] == list(zip(planted, reasons, strict=True))
    assert [entry["reason"] for entry in entries[4:]] == [RANDOM] * 76


def test_datasets_take_turns_and_the_random_items_follow_the_seed(store):
    for table in ("items", "item_metrics"):
        store.execute(f"INSERT INTO {table} SELECT * REPLACE ('other' AS dataset) FROM {table}")
    entries = items(store).entries
    assert [entry["dataset"] for entry in entries[:4]] == ["other", "snli"] * 2
    set_settings(store, "bootstrap", {"seed": 1})
    drawn = [[entry["uid"] for entry in each if entry["reason"] == RANDOM] for each in (entries, items(store).entries)]
    assert drawn[0] != drawn[1]


@pytest.mark.parametrize(
    ("mode", "masses"), [("linear", lambda x: x - x.min()), ("softmax", np.exp), ("proportional", lambda x: x)]
)
def test_an_item_has_its_distributions_in_every_mode(both_studies, mode, masses):
    uid, traces = first_item(both_studies)
    query = "SELECT logits FROM logits WHERE uid = ? AND model = 'b' AND cot_source = 'a' AND step = 2"
    expected = masses(np.array(both_studies.execute(query, [uid]).fetchall()[0][0]))
    assert traces[0]["readers"][1]["modes"][mode][2] == pytest.approx(expected / expected.sum(), abs=1e-3)


def test_a_reading_with_no_score_has_no_distribution(store):
    store.execute("UPDATE item_metrics SET probabilities = NULL WHERE step = 1")
    assert first_item(store)[1][0]["readers"][0]["modes"]["softmax"][1] is None


def lengthen(con, table, characters, condition="true"):
    """Texts that do not compress to less than half."""
    noise = f"list_transform(range({characters // 32}), lambda n: md5(concat(rowid, ' ', n)))"
    con.execute(f"UPDATE {table} SET reasoning = array_to_string({noise}, '') WHERE {condition}")


def test_a_file_keeps_to_its_size_by_leaving_out_whole_cases(store, monkeypatch):
    monkeypatch.setattr(page, "MOST_BYTES", 3_000_000)
    lengthen(store, "traces", 16_000)
    lengthen(store, "responses", 8_000)
    html = page_of(store)
    assert 2_500_000 < len(html.encode()) <= 3_000_000
    documents = Contents(html).documents
    for name in ("c0", "c1"):
        assert 0 < len(documents[name]["entries"]) < documents[name]["total"]
    assert {len(trace["reasoning"]) for trace in documents["c0-0"]["traces"]} == {16_000}


def test_one_huge_item_does_not_keep_the_others_out(store):
    lengthen(store, "traces", 200_000, f"uid = '{items(store).entries[0]['uid']}'")
    kept = packed_catalogue("c", items(store), 300_000)
    assert "c-0" not in kept and len(kept) > 40


def test_confidently_wrong_responses_come_first_and_the_models_take_turns():
    con = empty_store()
    add_responses(con, ["a", "b"])
    catalogue = Responses(CalibrationResults(con))
    wrong = [sum(not right and p >= 0.9 for _, _, p, right, _ in entry["responses"]) for entry in catalogue.entries]
    assert [n > 0 for n in wrong] == sorted((n > 0 for n in wrong), reverse=True)
    assert 0 < sum(wrong) == catalogue.context([])["confidently_wrong"] < len(wrong)
    assert [entry["model"] for entry in catalogue.entries[:4]] == ["a", "b"] * 2
