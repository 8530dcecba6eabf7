"""Several sets of questions in one project."""

import pytest
from pydantic import ValidationError

from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.curves.drift import drift_tables
from hlv_assets.studies.calibration.report.claims import claims
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.sets import by_set
from hlv_assets.studies.calibration.study import STUDY
from hlv_assets_tests.cases import CASES
from hlv_assets_tests.projects import CALIBRATION
from hlv_assets_tests.report import stores


def test_each_set_has_the_figures_and_findings_that_it_would_have_alone():
    con, alone = stores.empty_store(), stores.empty_store()
    hard = "question_id IN (SELECT question_id FROM questions WHERE question_set = 'Hard.1')"
    for store in (con, alone):
        stores.add_responses(store, ["a"], n=120)
        store.execute("UPDATE questions SET question_set = if(question_id[2:]::INT < 60, 'traps', 'Hard.1')")
        store.execute(f"UPDATE responses SET confidence = if({hard}, 0.99, 0.05)")
    alone.execute(f"DELETE FROM responses WHERE NOT {hard}; DELETE FROM questions WHERE question_set = 'traps'")
    for store in (con, alone):
        for analysis in (calibration_tables, drift_tables):
            stores.fill(store, by_set(store, analysis, stores.CALIBRATION, stores.BOOTSTRAP))
    of_hard = "FROM calibration WHERE question_set = 'Hard.1' ORDER BY ALL"
    assert con.sql(of_hard).fetchall() == alone.sql(of_hard).fetchall() != []

    chapter = STUDY.chapter_of(CalibrationResults(con))
    gaps = {each.heading: each.lines[0] for each in chapter.findings if "overconfident" in each.heading}
    assert gaps["Are the models overconfident at the largest budget?"].startswith("Confidence is below accuracy")
    assert gaps["Hard.1: Are the models overconfident at the largest budget?"].startswith("Confidence exceeds")
    names = [element.name for section in chapter.sections for element in section.elements if hasattr(element, "draw")]
    assert len(set(names)) == len(names) > names.index("budgets-forced")
    signs = {c.contrast["dataset"]: c.sign for c in claims(CalibrationResults(con)) if c.contrast}
    assert signs == {"traps": -1, "Hard.1": 1}


def test_the_report_does_not_call_a_file_s_questions_traps():
    con = stores.empty_store()
    assert CalibrationResults(con).note("forced") == "Trap questions, forced budgets."
    stores.set_settings(con, "calibration", {"questions": {"path": "data/gsm8k.jsonl"}})
    assert CalibrationResults(con).note("forced") == "Questions of gsm8k.jsonl, forced budgets."


def test_the_traps_are_asked_beside_named_sets_only_if_they_are_set():
    named = {"question_sets": {"own": {"path": "q.csv"}}}
    assert [list(CalibrationConfig(**each).sets) for each in ({}, named, named | {"questions": None})] == [
        ["traps"],
        ["own"],
        ["traps", "own"],
    ]
    for name in ("traps", "a/b"):
        with pytest.raises(ValidationError):
            CalibrationConfig(question_sets={name: {}})


def test_a_new_set_costs_only_its_own_questions_and_leaves_the_others_figures(finished, loads):
    lab, of_traps = finished, "FROM calibration WHERE question_set = 'traps' ORDER BY ALL"
    before = lab.sql(of_traps)
    sets = {name: {"path": str(CASES / "questions/choices_index.jsonl")} for name in ("one", "same")}
    lab.set(calibration={"question_sets": sets}, variants={"coarse": {"calibration": {"ece_bins": 2}}})
    lab.build("questions", "responses", "calibration", "contrasts")
    assert loads == [("responses", "a", 2 * len(CALIBRATION["seeds"]))]
    assert lab.sql(of_traps) == before
    assert lab.sql("SELECT question_id FROM questions WHERE question_set = 'same'") == [("same/m1",), ("same/m2",)]
    counts = [("one", 2), ("same", 2), ("traps", 1)]
    assert lab.sql("SELECT DISTINCT question_set, n_questions FROM calibration ORDER BY 1") == counts
    assert {name for (name,) in lab.sql("SELECT dataset FROM contrasts WHERE study = 'calibration'")} == {
        "one",
        "same",
        "traps",
        "controls",
    }
