import pytest

from hlv_assets.studies.calibration.report import cautions as calibration
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.cross_cot.report import cautions as cross_cot
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets_tests.report.stores import chapters


def warnings_of(con):
    found = [*cross_cot.cautions(CrossCotResults(con, "linear")), *calibration.cautions(CalibrationResults(con))]
    return {each.heading: each.lines for each in found if each.lines}


def test_the_chapters_have_the_warnings_of_both_studies(store):
    store.execute("UPDATE traces SET truncated = true; UPDATE responses SET valid = false, invalid_reason = 'refusal'")
    shown = {each.heading for chapter in chapters(store) for each in chapter.cautions if each.lines}
    assert shown == {"Truncated traces", "Invalid responses"}


def test_a_clean_run_has_no_warnings(both_studies):
    assert warnings_of(both_studies) == {}


def test_a_cut_answer_and_a_small_drift_are_no_problems(store):
    store.execute("UPDATE traces SET finish_reason = 'length', answer = 'It i', truncated = false")
    store.execute("UPDATE logits SET option_mass = 0.5 - 0.03 * step")
    assert warnings_of(store) == {}


@pytest.mark.parametrize(
    ("change", "heading", "line"),
    [
        (
            "UPDATE metrics SET one_letter = true, commonest_letter = 'C', commonest_share = 0.975 "
            "WHERE model = 'b' AND cot_source IN ('a', 'b') AND step > 1",
            "Readers that give one letter",
            "snli: b gives C to 97% or more of 80 items, at steps 2 and 3, with a and b.",
        ),
        ("UPDATE sources SET redaction = 1 WHERE base_source = 'a'", "A redaction that leaks", "a:mismatched."),
        (
            "UPDATE traces SET truncated = true WHERE uid = 'u1' AND cot_source LIKE 'a%'",
            "Truncated traces",
            "a: 1 of 80 traces were cut off.",
        ),
        (
            "UPDATE traces SET finish_reason = 'too_long' WHERE uid = 'u1' AND cot_source = 'b'",
            "Traces that could not be written",
            "b: 1 of 80 prompts were too long or refused.",
        ),
        (
            "UPDATE logits SET option_mass = 0.001 WHERE model = 'b' AND uid = 'u0'",
            "Low option mass",
            "b: 16 of 1,280 readings.",
        ),
        (
            "UPDATE logits SET top_tokens = [':', ' Yes', chr(10)], top_probabilities = [0.5, 0.4, 0.01]; "
            "UPDATE logits SET option_mass = 0.3, top_tokens = [':', ' The', ' Yes', chr(10), 'x'], "
            "top_probabilities = [0.5, 0.2, 0.15, 0.06, 0.001] WHERE (model, cot_source, step) = ('b', 'a', 3)",
            "Option mass that drifts across steps",
            'b × a on snli: 50% at step 0, but 30% at step 3, where the first tokens that gained most are " The" '
            '(0% to 20%), "\\n" (1% to 6%).',
        ),
        (
            "UPDATE logits SET option_mass = 0.3, top_tokens = [':'], top_probabilities = [0.5] "
            "WHERE (model, cot_source, step) = ('b', 'a', 3)",
            "Option mass that drifts across steps",
            "b × a on snli: 50% at step 0, but 30% at step 3.",
        ),
        (
            "UPDATE logits SET option_mass = 0.3 WHERE (model, cot_source, step) = ('b', 'a', 0)",
            "Option mass that drifts across steps",
            "b × a on snli: 50% at step 1, but 30% at step 0.",
        ),
        (
            "UPDATE logits SET status = 'too_long' WHERE model = 'a' AND uid = 'u0'",
            "Unscorable readings",
            "a: 16 of 1,280 readings did not fit its context.",
        ),
        (
            "UPDATE logits SET status = 'unknown_option' WHERE model = 'a' AND uid = 'u0'",
            "Unscorable readings",
            "a: the server left an option out of 16 of 1,280 readings.",
        ),
        (
            "UPDATE logits SET other_prompt = true WHERE model = 'a' AND cot_source = 'b' AND uid = 'u0'",
            "Imports under another prompt",
            "a × b: 4 of 320 readings.",
        ),
        (
            "UPDATE traces SET other_prompt = true WHERE uid = 'u1' AND cot_source LIKE 'a%'",
            "Imports under another prompt",
            "a: 1 of 80 traces.",
        ),
        (
            "UPDATE metrics SET n_excluded = step WHERE model = 'a' AND cot_source = 'b'",
            "Unscorable readings",
            "snli: in 1 of 4 cells, up to 3 of the items have no linear score at some step.",
        ),
        (
            "DELETE FROM metrics WHERE model = 'a' AND cot_source = 'b'",
            "Missing cells",
            "snli: 1 of 4 cells have no score (a × b).",
        ),
        (
            """INSERT INTO settings VALUES ('cross_cot', '{"readers": ["a", "b", "c"]}')""",
            "Missing cells",
            "snli: 2 of 6 cells have no score (c × a and c × b).",
        ),
        (
            "UPDATE anova SET unbalanced = true, n = 78, n_excluded = 2",
            "Incomplete ANOVA",
            "snli: the grid is unbalanced and 2 of 80 items are left out.",
        ),
        (
            "UPDATE responses SET valid = false, invalid_reason = 'refusal' WHERE question_id = 'q0'",
            "Invalid responses",
            "a, forced budgets: 8 of 352 (refusal: 8).",
        ),
        (
            "UPDATE calibration SET share_reaching_budget = 0.1 WHERE budget IN ('none', 'heavy')",
            "Budgets that few traces reach",
            "a, forced budgets: 8 of 84 traces reach heavy.",
        ),
    ],
)
def test_each_problem_gets_its_own_counted_warning(store, change, heading, line):
    store.execute(change)
    assert warnings_of(store) == {heading: [line]}
