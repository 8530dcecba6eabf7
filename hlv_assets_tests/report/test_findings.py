import numpy as np
import pandas as pd
import pytest

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.report.elements import kind_of
from hlv_assets.stats.evidence import detectable, directions, sample_for
from hlv_assets.stats.resampling import interval, weights
from hlv_assets.studies.cross_cot.report.findings import cross_cot_findings
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.sensitivity import SHARE_FLIPPED, detectable_changes
from hlv_assets.studies.cross_cot.study import STUDY
from hlv_assets_tests.report.stores import BOOTSTRAP, add_readings, chapters, empty_store, score, sections


def finding(con, words):
    (found,) = (each for each in cross_cot_findings(CrossCotResults(con, "linear")) if words in each.heading)
    return " ".join(found.lines)


def test_planted_effects_are_found(both_studies):
    assert "Accuracy rises in 4 of 4 cells" in finding(both_studies, "closer to the labels")
    assert "the source matters more" in finding(both_studies, "matters more")
    assert "80 items. The control changed 158 of 160 traces. Accuracy falls in" in finding(both_studies, "follow")
    assert "Entropy falls in" in finding(both_studies, "sure where")
    assert "(tempered) is better than that guess's in" in finding(both_studies, "How close")


def test_planted_effects_on_the_ranking_are_found(both_studies):
    assert "Spearman rises in 4 of 4 cells" in finding(both_studies, "rank the options")
    assert "the source matters more" in finding(both_studies, "are ranked")


def test_a_worse_ranking_and_one_that_follows_the_reader_are_called_so(store):
    store.execute("UPDATE metrics SET delta_spearman = -0.5, delta_spearman_lo = -0.6, delta_spearman_hi = -0.4")
    store.execute("""UPDATE anova SET factor = if(factor = 'model', 'cot_source', 'model')
        WHERE metric = 'spearman' AND factor <> 'residual'""")
    assert "Spearman falls in 4 of 4 cells" in finding(store, "rank the options")
    assert "the reader matters more" in finding(store, "are ranked")


def test_the_table_of_changes_names_the_cells_that_the_findings_count(store):
    store.execute("""
        UPDATE metrics SET delta_jsd = 0, delta_jsd_lo = -0.1, delta_jsd_hi = 0.1;
        UPDATE metrics SET delta_jsd = 0.11, delta_jsd_lo = 0.01, delta_jsd_hi = 0.21 WHERE model = 'a';
        UPDATE metrics SET delta_jsd = -0.5, delta_jsd_lo = -0.6, delta_jsd_hi = -0.4 WHERE model || cot_source = 'ab';
        UPDATE metrics SET delta_n = 29 WHERE model || cot_source = 'bb'
    """)
    softmax, linear = (
        next(each for section in sections(store, mode) for each in section.elements if each.name == "changes-snli")
        for mode in ("softmax", "linear")
    )
    both = "Accuracy rises, Spearman rises"
    assert list(softmax.rows["clear"]) == [both, "Accuracy rises, JS distance falls, Spearman rises", both, "none"]
    assert "JS distance (softmax) falls in 1 of 4" in finding(store, "closer")
    assert "clear" not in linear.headings


def test_every_finding_names_evidence_that_its_chapter_has(both_studies):
    for chapter in chapters(both_studies):
        kinds = {kind_of(element) for section in chapter.sections for element in section.elements}
        assert [each.heading for each in chapter.findings if each.lines and not kinds & set(each.evidence)] == []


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
    assert finding(con, "matters more").count("noise can explain both") == 2
    assert "Spearman shows no clear change in any of 4 cells" in finding(con, "rank the options")
    assert "noise can explain both" in finding(con, "are ranked")


def test_a_small_sample_supports_no_claim_however_large_the_effect(store):
    store.execute("UPDATE metrics SET delta_n = 29; UPDATE anova SET n = 29; UPDATE control_effects SET n = 29")
    store.execute("UPDATE step_calibration SET n = 29; UPDATE metrics SET n = 29")
    for words in ("closer", "How close", "matters more", "follow", "sure where", "rank the options", "are ranked"):
        text = finding(store, words)
        assert "too small to tell" in text
        assert not any(claim in text for claim in ("rises", "falls", "matters more", "effect", "better", "surer"))


def test_no_claim_rests_on_linear_probabilities(store):
    store.execute("""
        UPDATE metrics SET delta_jsd = 0, delta_jsd_lo = -0.1, delta_jsd_hi = 0.1 WHERE probability_mode <> 'linear';
        UPDATE metrics SET delta_jsd = -0.5, delta_jsd_lo = -0.6, delta_jsd_hi = -0.4 WHERE probability_mode = 'linear';
        UPDATE anova SET p_value = if(probability_mode = 'linear', 0, 0.5), p_value_larger = 0
    """)
    assert "falls" not in finding(store, "closer")
    assert "JS distance (linear) changes by −0.500" in finding(store, "closer")
    assert "matters more" not in finding(store, "matters more")
    assert "For JS distance (linear), the reader has" in finding(store, "matters more")


@pytest.mark.parametrize(
    ("reader", "source", "larger", "verdict"),
    [
        (0.5, 0.02, 0.02, "noise can explain both"),
        (0.001, 0.5, 0.2, "the reader has an effect, but neither share is clearly larger"),
        (0.001, 0.001, 0.2, "both have an effect, but neither share is clearly larger"),
        (0.001, 0.5, 0.001, "the reader matters more"),
    ],
)
def test_a_verdict_on_the_shares_allows_for_its_comparisons(store, reader, source, larger, verdict):
    change = "UPDATE anova SET p_value = if(factor = 'model', ?, ?), p_value_larger = ?"
    store.execute(change, [reader, source, larger])
    assert finding(store, "matters more").count(verdict) == 2


def test_a_control_that_changed_no_trace_supports_no_claim(store):
    store.execute("UPDATE control_effects SET n_changed = 0")
    assert finding(store, "follow").endswith("The control changed 0 of 160 traces, so it tests nothing.")


def test_a_reader_with_one_letter_is_named_under_every_figure_and_table_and_in_no_finding(store):
    def texts():
        (chapter, _) = chapters(store)
        assert not any("one letter" in line for each in chapter.findings for line in each.lines)
        return [element.note for element in chapter.sections[0].elements]

    assert not any("one letter" in text for text in texts())
    store.execute("UPDATE metrics SET one_letter = true, commonest_letter = 'C' WHERE model = 'b'")
    assert all("one letter from b (C)" in text for text in texts())


def test_the_change_that_status_calls_detectable_is_found_four_times_in_five():
    rng, n, spread = np.random.default_rng(0), 400, np.sqrt(SHARE_FLIPPED)
    change = detectable(n, spread, 12)
    chances = [(SHARE_FLIPPED - change) / 2, 1 - SHARE_FLIPPED, (SHARE_FLIPPED + change) / 2]
    changes = rng.choice([-1, 0, 1], (n, 1000), p=chances)
    low, high = interval(weights(n, BootstrapConfig()) @ changes / n)
    cells = pd.DataFrame({"x": changes.mean(axis=0), "x_lo": low, "x_hi": high, "n": n})
    assert directions(cells, "x", "n", 12).mean() == pytest.approx(0.8, abs=0.05)
    assert sample_for(change * 1.0001, spread, 12) == n
    assert f"{n} items: a cell's change of {change:.2f} in accuracy" in next(detectable_changes({"d": n}, 4))
    assert "claims nothing" in next(detectable_changes({"d": 29}, 4))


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


def test_cells_that_a_finding_does_not_count_are_named(store):
    assert "leaves out" not in finding(store, "How close")
    store.execute("UPDATE metrics SET n_excluded = 1 WHERE model = 'b'")
    assert "leaves out 2 of 4 cells, where some items have no score: b reading a and b reading b." in finding(
        store, "How close"
    )


def verdicts(con):
    (answer,) = STUDY.chapter_of(CrossCotResults(con, "linear")).answers
    return [verdict.words for line in answer.lines for verdict in line]


def test_the_answer_has_the_findings_verdict_for_each_metric(store):
    assert verdicts(store) == ["The source matters more"] * 3
    store.execute("""UPDATE anova SET factor = if(factor = 'model', 'cot_source', 'model')
        WHERE metric = 'spearman' AND factor <> 'residual'; UPDATE anova SET p_value = 0.5 WHERE metric = 'jsd'""")
    assert verdicts(store) == ["The source matters more", "Noise can explain both", "The reader matters more"]
    store.execute("UPDATE anova SET n = 29")
    assert verdicts(store) == ["Too few items to tell"] * 3
    store.execute("UPDATE anova SET contribution_pct = NULL, reason = 'all scores are equal' WHERE metric = 'jsd'")
    assert verdicts(store)[1] == "All scores are equal"


@pytest.mark.parametrize(("effect", "verdict"), [(1, "Closer"), (0, "No clear change"), (-1, "Further")])
def test_without_an_anova_the_answer_is_what_reasoning_does(effect, verdict):
    con = empty_store()
    add_readings(con, ["a"], n=100, steps=1, effect=effect)
    assert verdicts(score(con))[::2] == [verdict] * 2
