"""The calibration study's sentences, warnings and elements. `benchmarks/validity` measures how often they err."""

import pytest

from hlv_assets.studies.calibration.curves.recalibration import recalibration_tables
from hlv_assets.studies.calibration.curves.selective import selective_tables
from hlv_assets.studies.calibration.report.claims import claims
from hlv_assets.studies.calibration.report.findings import calibration_findings
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.study import STUDY
from hlv_assets_tests.report.stores import BOOTSTRAP, CALIBRATION, add_responses, calibrate, draft_of, empty_store, fill

DRIFT, GAP, ACCURACY, ECE, RIVAL = "drift", "overconfident", "best fixed budget", "better calibrated", "another"


@pytest.fixture(scope="module")
def calibrated():
    con = empty_store()
    add_responses(con, ["a"])
    return calibrate(con)


@pytest.fixture
def con(calibrated):
    yield from draft_of(calibrated)


def finding(con, words):
    (found,) = (each for each in calibration_findings(CalibrationResults(con)) if words in each.heading)
    return " ".join(found.lines)


def cautions(con):
    return [line for each in STUDY.chapter_of(CalibrationResults(con)).cautions for line in each.lines]


def set_gain(con, figure, value, baseline="fixed_budget"):
    ends = f"{figure} = {value}, {figure}_lo = {value} - 0.1, {figure}_hi = {value} + 0.1"
    con.execute(f"UPDATE stopping_comparison SET {ends} WHERE baseline = '{baseline}'")


def test_overconfidence_is_found_and_turns_with_the_gap(con):
    assert finding(con, GAP).startswith("Confidence exceeds accuracy for a (+0.")
    con.execute(
        "UPDATE calibration SET overconfidence_gap = -0.05, overconfidence_gap_lo = -0.1, overconfidence_gap_hi = 0"
    )
    assert finding(con, GAP).startswith("There is no clear gap for a")
    con.execute("UPDATE calibration SET overconfidence_gap = -0.08, overconfidence_gap_hi = -0.06")
    assert finding(con, GAP).startswith("Confidence is below accuracy for a (−0.080")


def test_a_gap_is_stated_only_if_it_holds_whichever_way_the_unsure_verdicts_fall(con):
    assert not any("responses." in line for line in cautions(con))
    con.execute("UPDATE responses SET unsure = correct")  # Were these wrong after all, the gap would only grow.
    assert finding(con, GAP).startswith("Confidence exceeds accuracy for a")
    con.execute("UPDATE responses SET unsure = NOT correct")
    assert finding(con, GAP).startswith("A judge is needed to tell for a")
    assert any(line.endswith("responses.") for line in cautions(con))
    assert {claim.sign for claim in claims(CalibrationResults(con)) if "largest" in claim.topic} == {0}


def test_a_gain_by_stopping_is_stated_only_if_unsure_verdicts_cannot_undo_it(con):
    set_gain(con, "accuracy_gain", 0.3)
    set_gain(con, "accuracy_gain", -0.3, "agreement")
    set_gain(con, "ece_gain", 0.3)
    con.execute("UPDATE stopping_choice SET verdict = 'holds', max_accuracy_loss = 0.3, accuracy_loss_hi = 0")
    con.execute("UPDATE checkpoints SET answer = checkpoint, unsure = question_id = 'q1'")
    assert not any("judge" in finding(con, words) for words in (ACCURACY, ECE, RIVAL, "cheapest"))
    con.execute("UPDATE checkpoints SET unsure = true")
    assert all("A judge is needed to tell" in finding(con, words) for words in (ACCURACY, ECE, RIVAL, "cheapest"))


def test_a_small_sample_supports_no_claim_however_large_the_effect(con):
    set_gain(con, "accuracy_gain", 0.5)
    set_gain(con, "accuracy_gain", -0.5, "agreement")
    set_gain(con, "ece_gain", 0.5)
    con.execute("UPDATE drift SET n_questions = 29, verdict = 'u_shaped', p_value = 0.001")
    con.execute("UPDATE stopping_comparison SET n_questions = 29, ece_n_questions = 29")
    con.execute("DELETE FROM questions WHERE question_id[2:]::INT >= 29")
    for words in (DRIFT, GAP, ACCURACY, ECE, RIVAL):
        assert finding(con, words).startswith("The sample is too small to tell for a")


def test_invalid_responses_do_not_count_towards_the_sample(con):
    con.execute("UPDATE responses SET valid = false WHERE question_id NOT IN ('q0', 'q1')")
    assert finding(con, GAP).startswith("The sample is too small to tell for a")


def test_drift_says_how_many_responses_it_rests_on_and_allows_for_the_number_of_curves(con):
    con.execute("UPDATE drift SET verdict = 'u_shaped', p_value = 0.04, n_common = 70")
    assert finding(con, DRIFT).startswith("ECE is U-shaped for a (")
    assert "on 70 of 84 responses valid throughout" in finding(con, DRIFT)
    con.execute("INSERT INTO drift SELECT * REPLACE ('b' AS model, 0.01 AS p_value) FROM drift")
    assert finding(con, DRIFT).startswith("With this many curves looked at, the shape of ECE may be chance for a (")
    assert "ECE is U-shaped for b (" in finding(con, DRIFT)


@pytest.mark.parametrize(
    ("words", "figure", "value", "claim"),
    [
        (ACCURACY, "accuracy_gain", 0.2, "CABStop is more accurate for a (+0.200 [+0.100, +0.300] against budget"),
        (ACCURACY, "accuracy_gain", -0.2, "CABStop is beaten on accuracy for a (−0.200"),
        (ACCURACY, "accuracy_gain", -0.05, "There is no clear difference for a"),
        (ECE, "ece_gain", 0.2, "CABStop is better calibrated for a (+0.200"),
        (ECE, "ece_gain", -0.2, "CABStop is worse calibrated for a (−0.200"),
        (ECE, "ece_gain", 0.05, "There is no clear difference for a"),
    ],
)
def test_a_claim_on_cabstop_follows_its_interval(con, words, figure, value, claim):
    set_gain(con, figure, value)
    assert finding(con, words).startswith(claim)
    con.execute("UPDATE stopping_comparison SET verdict = 'cheaper', ece_verdict = 'cheaper'")
    assert "nothing is claimed" in finding(con, words)


def test_what_beats_cabstop_is_named_with_its_cost(con):
    set_gain(con, "accuracy_gain", -0.5, "oracle")
    assert finding(con, RIVAL).startswith("No other rule is clearly more accurate for a")
    set_gain(con, "accuracy_gain", -0.3, "agreement")
    con.execute("UPDATE stopping_comparison SET baseline_mix = '2', baseline_tokens = 40, mean_tokens = 100")
    assert finding(con, RIVAL).startswith("Another rule beats CABStop for a (−0.300")
    assert "against answer agreement 2, at 40 tokens to CABStop's 100" in finding(con, RIVAL)
    assert "against budget 2, at 40 tokens to CABStop's 100" in finding(con, ACCURACY)


def test_a_model_that_nearly_always_states_one_confidence_gets_a_warning(con):
    con.execute("UPDATE responses SET confidence = 0.125 WHERE question_id[2:]::INT >= 5")
    assert cautions(con) == []
    con.execute("UPDATE responses SET confidence = 0.125 WHERE question_id = 'q4'")
    assert cautions(con) == ["a, forced budgets: 304 of 336 valid responses to the trap questions state 0.125."]


def test_the_traces_that_reach_a_budget_are_counted(con):
    con.execute("UPDATE calibration SET share_reaching_budget = 0.25 WHERE budget = 'heavy'")
    assert cautions(con) == ["a, forced budgets: 21 of 84 traces reach heavy."]


def test_every_table_of_ece_has_its_noise_floor(con):
    con.execute("DELETE FROM recalibration; DELETE FROM selective_accuracy")
    fill(con, recalibration_tables(con, CALIBRATION, BOOTSTRAP) | selective_tables(con, CALIBRATION, BOOTSTRAP))
    elements = [each for section in STUDY.chapter_of(CalibrationResults(con)).sections for each in section.elements]
    tables = {each.name.removesuffix("-forced"): each.headings for each in elements if hasattr(each, "headings")}
    with_ece = {name for name, headings in tables.items() if "ece" in headings}
    assert with_ece == {"budgets", "easy", "recalibration", "stopping", "cabstop_ece"}
    assert all("ece_floor" in tables[name] for name in with_ece)
    assert "n_kept" in tables["coverage"]


def table(con, name):
    sections = STUDY.chapter_of(CalibrationResults(con)).sections
    columns, rows = next(each for section in sections for each in section.elements if each.name == name).records()
    return [dict(zip(columns, row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    ("gain", "code", "words"), [(-0.11, "unclear", "no clear difference"), (-0.3, "beaten", "is beaten")]
)
def test_a_table_gives_the_verdict_of_its_finding(con, gain, code, words):
    con.execute("INSERT INTO stopping_comparison SELECT * REPLACE ('b' AS model) FROM stopping_comparison")
    con.execute("UPDATE stopping_comparison SET verdict = 'beaten'")  # As each row's own interval has it.
    set_gain(con, "accuracy_gain", gain)
    assert words in finding(con, ACCURACY)
    assert {row["verdict"] for row in table(con, "cabstop-forced") if row["baseline"] == "fixed_budget"} == {code}


@pytest.mark.parametrize(("p", "code", "words"), [(0.04, "may_be_chance", "may be chance"), (0.01, "rising", "rises")])
def test_the_table_of_drift_gives_the_verdict_of_its_finding(con, p, code, words):
    con.execute("INSERT INTO drift SELECT * REPLACE ('b' AS model) FROM drift")
    con.execute(f"UPDATE drift SET verdict = 'rising', p_value = {p}")
    assert words in finding(con, DRIFT)
    assert {row["verdict"] for row in table(con, "drift-forced")} == {code}


@pytest.mark.parametrize(("gain", "words"), [(-0.58, "CABStop loses accuracy"), (0, "There is no clear difference")])
def test_what_cabstop_costs_in_accuracy_is_said_although_it_is_cheaper(con, gain, words):
    con.execute(
        f"UPDATE stopping_comparison SET verdict = 'cheaper', baseline_accuracy = 0.94, accuracy = 0.94 + {gain}"
    )
    set_gain(con, "accuracy_gain", gain, "full_trace")
    chapter = STUDY.chapter_of(CalibrationResults(con))
    assert finding(con, "against the full trace").startswith(f"{words} for a (from 0.940 to {0.94 + gain:.3f}")
    assert chapter.answers[0].lines[-1][0].words == words
    assert any(each.alert for each in chapter.findings) == bool(gain)
    assert "equal_tokens" not in table(con, "cabstop-forced")[0]
