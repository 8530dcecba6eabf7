import numpy as np
import pandas as pd

from hlv_assets.report.evidence import directions
from hlv_assets.stats.resampling import interval, weights
from hlv_assets_tests.report.stores import BOOTSTRAP, add_readings, chapters, empty_store, score


def finding(con, words):
    (found,) = (f for chapter in chapters(con) for f in chapter.findings if words in f.heading)
    return " ".join(found.lines)


def test_planted_effects_are_found(both_studies):
    assert "Accuracy rises in 4 of 4 cells" in finding(both_studies, "closer to the labels")
    assert "the source matters more" in finding(both_studies, "matters more")
    assert "another item's trace, 80 items. Accuracy falls in" in finding(both_studies, "follow")
    assert "Entropy falls in" in finding(both_studies, "sure where")
    assert finding(both_studies, "overconfident").startswith("Confidence exceeds accuracy for a (+0.")


def test_a_finding_quotes_the_median_cell_and_its_interval(both_studies):
    value, low, high = both_studies.sql("""
        SELECT delta_accuracy, delta_accuracy_lo, delta_accuracy_hi FROM metrics
        WHERE step = 3 AND probability_mode = 'linear' AND cot_source IN ('a', 'b')
        ORDER BY delta_accuracy, model, cot_source LIMIT 1 OFFSET 1
    """).fetchall()[0]
    assert f"the median cell has {value:+.3f} [{low:+.3f}, {high:+.3f}]" in finding(
        both_studies, "closer to the labels"
    )


def test_noise_is_not_called_an_effect():
    con = empty_store()
    add_readings(con, ["a", "b"], n=60, steps=1, effect=0)
    score(con)
    assert "Accuracy shows no clear change in any of 4 cells" in finding(con, "closer to the labels")
    assert "matters more" not in finding(con, "matters more")


def test_a_small_sample_supports_no_claim_however_large_the_effect(store):
    store.execute("UPDATE metrics SET delta_n = 29; UPDATE anova SET n = 29; UPDATE control_effects SET n = 29")
    store.execute("UPDATE step_calibration SET n = 29; UPDATE drift SET n_questions = 29, verdict = 'u_shaped'")
    store.execute("DELETE FROM questions WHERE question_id[2:]::INT >= 29")
    for words in ("closer", "matters more", "follow", "sure where", "drift", "overconfident", "CABStop"):
        text = finding(store, words)
        assert "too small to tell" in text
        assert not any(claim in text for claim in ("rises", "falls", "matters more", "U-shaped", "exceeds", "accurate"))


def test_invalid_responses_do_not_count_towards_the_sample(store):
    store.execute("UPDATE responses SET valid = false WHERE question_id NOT IN ('q0', 'q1')")
    assert finding(store, "overconfident").startswith("The sample is too small to tell for a")


def test_a_gain_at_unequal_cost_is_not_claimed(store):
    store.execute("UPDATE stopping_comparison SET accuracy_gain = 0.5, accuracy_gain_lo = 0.4, accuracy_gain_hi = 0.6")
    assert finding(store, "CABStop").startswith("CABStop is more accurate for a (+0.500 [+0.400, +0.600]), on 42 q")
    store.execute("UPDATE stopping_comparison SET equal_tokens = false")
    assert "nothing is claimed" in finding(store, "CABStop")


def test_one_model_gets_the_reason_why_there_is_no_anova():
    con = empty_store()
    add_readings(con, ["a"], steps=1)
    assert "There is no ANOVA: model has a single level" in finding(score(con), "matters more")
    assert "Accuracy rises: +0." in finding(con, "closer to the labels")


def test_a_grid_of_49_null_cells_rarely_yields_a_claim():
    rng, n, trials = np.random.default_rng(0), 100, 200
    draws, claimed, naive = weights(n, BOOTSTRAP) / n, 0, 0
    for _ in range(trials):
        changes = rng.choice([-1, 0, 1], (n, 49), p=[0.1, 0.8, 0.1])
        low, high = interval(draws @ changes)
        cells = pd.DataFrame({"x": changes.mean(axis=0), "x_lo": low, "x_hi": high, "n": n})
        claimed += directions(cells, "x", "n", len(cells)).any()
        naive += ((low > 0) | (high < 0)).any()
    assert claimed <= 0.06 * trials < 0.5 * trials < naive
