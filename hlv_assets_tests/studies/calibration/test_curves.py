import random
import statistics
from fractions import Fraction
from functools import cache

import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from hlv_assets.stats.ece import smooth_ece
from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.curves.drift import drift_tables
from hlv_assets.studies.calibration.curves.lock_in import lock_in_tables
from hlv_assets.studies.calibration.curves.recalibration import recalibration_tables
from hlv_assets.studies.calibration.curves.selective import selective_tables
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.calibration.stopping.replay import stopping_tables
from hlv_assets_tests.studies.calibration.scripted import BOOTSTRAP, asked, erratic, planted, settings, study, views

ANALYSES = [calibration_tables, drift_tables, lock_in_tables, stopping_tables, recalibration_tables, selective_tables]


def rows_of(pairs, prefix="q", **columns):
    return [{"question_id": f"{prefix}{i}", "confidence": p, "correct": y} | columns for i, (p, y) in enumerate(pairs)]


def stated(rows, name="calibration", **changes):
    found = calibration_tables(planted(rows), settings(**changes), BOOTSTRAP)[name].to_pylist()
    return [row for row in found if row["signal"] == "stated"]


def plain_ece(pairs, n_bins):
    gaps = [0] * n_bins
    for confidence, correct in pairs:
        gaps[min(int(Fraction(str(confidence)) * n_bins), n_bins - 1)] += confidence - correct
    return sum(map(abs, gaps)) / len(pairs)


@examples(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 100).map(lambda n: n / 100), st.booleans()), min_size=1), st.integers(1, 20))
def test_figures_equal_their_plain_definitions_and_ece_is_at_least_the_gap(pairs, n_bins):
    (point,) = stated(rows_of(pairs), ece_bins=n_bins)
    wins = [(p > q) + (p == q) / 2 for p, right in pairs if right for q, other in pairs if not other]
    assert point["ece"] == pytest.approx(plain_ece(pairs, n_bins))
    assert point["ece"] >= abs(point["overconfidence_gap"])
    assert point["overconfidence_gap"] == pytest.approx(statistics.fmean(p - y for p, y in pairs))
    assert point["brier"] == pytest.approx(statistics.fmean((p - y) ** 2 for p, y in pairs))
    assert point["auroc"] == (pytest.approx(statistics.fmean(wins)) if wins else None)
    assert point["wrong_and_confident"] == sum(p >= 0.9 and not y for p, y in pairs)


def test_confidence_one_is_in_the_last_bin():
    assert stated(rows_of([(0.95, True), (1.0, False)]))[0]["ece"] == pytest.approx(0.475)


def test_an_edge_opens_its_bin():
    bins = stated(rows_of([(0.3, True), (0.6, True), (0.7, True)]), "reliability")
    assert [(row["bin"], row["bin_start"], row["n"]) for row in bins] == [(3, 0.3, 1), (6, 0.6, 1), (7, 0.7, 1)]


def test_accuracy_is_shown_over_valid_and_over_all_responses():
    (point,) = stated(rows_of([(0.8, True)] * 6 + [(None, False)] * 3 + [(None, True)]))
    assert [point[name] for name in ("n_valid", "n_total", "accuracy", "accuracy_all")] == [6, 10, 1.0, 0.6]


def test_no_valid_response_gives_null():
    (point,) = stated(rows_of([(None, False)] * 2))
    assert (point["n_valid"], point["ece"], point["ece_lo"], point["accuracy"]) == (0, None, None, None)


def test_one_question_has_no_interval():
    (point,) = stated(rows_of([(0.7, False)]))
    assert (point["ece"], point["ece_lo"], point["accuracy_hi"], point["ece_std"]) == (0.7, None, None, None)


def test_seeds_are_averaged_with_the_sample_deviation():
    rows = rows_of([(0.2, False)], seed=1) + rows_of([(0.6, False)] * 3, seed=2) + rows_of([(None, False)], seed=3)
    (point,) = stated(rows)
    assert (point["ece"], point["ece_std"]) == pytest.approx((0.4, statistics.stdev([0.2, 0.6])))
    assert [row["n_valid"] for row in stated(rows, "calibration_by_seed")] == [1, 3, 0]


def test_the_noise_floor_and_smooth_ece_are_means_over_the_seeds_with_a_valid_response():
    first, second = [(0.5, True), (0.5, True), (None, False)], [(0.2, True), (1.0, False)]
    rows = rows_of(first, seed=1) + rows_of(second, seed=2) + rows_of([(None, False)], seed=3)
    floors, smooth = [0.25, 2 * 0.2 * 0.8 / 2], [0.5, smooth_ece([0.2, 1], [1, 0])]
    assert [row["ece_floor"] for row in stated(rows, "calibration_by_seed")] == pytest.approx([*floors, None])
    (point,) = stated(rows)
    assert (point["ece_floor"], point["smooth_ece"]) == pytest.approx((sum(floors) / 2, sum(smooth) / 2))


def test_a_share_on_which_all_questions_agree_still_has_an_interval():
    rows = [row for seed in (1, 2) for row in rows_of([(0.9, True)] * 20, seed=seed)]
    (point,), (of_bin,) = stated(rows), stated(rows, "reliability")
    assert point["accuracy_lo"] == of_bin["accuracy_lo"] == pytest.approx(0.025 ** (1 / 20))
    assert (point["accuracy_hi"], point["wrong_and_confident_hi"]) == pytest.approx((1, 20 * (1 - 0.025 ** (1 / 20))))


def test_a_run_of_right_answers_is_no_proof_of_underconfidence():
    (few,), (many,) = (stated(rows_of([(0.95, True)] * n)) for n in (30, 300))
    assert few["overconfidence_gap_hi"] > 0 > many["overconfidence_gap_hi"]
    assert few["ece_lo"] == 0 < many["ece_lo"]


def test_seeds_that_repeat_each_other_do_not_narrow_a_share():
    once = rows_of([(0.9, True), (0.9, False)] * 20)
    (alone,), (repeated,) = stated(once), stated([row | {"seed": seed} for seed in (1, 2, 3) for row in once])
    assert repeated["accuracy_lo"] == pytest.approx(alone["accuracy_lo"], abs=0.01)
    assert alone["accuracy_lo"] == pytest.approx(0.35, abs=0.02)


@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_interval_holds_its_estimate(analysis):
    config = settings(seeds=[1, 2])
    for table in analysis(views(study(erratic(), config, asked(12))), config, BOOTSTRAP).values():
        rows = table.to_pandas()
        for name in (column.removesuffix("_lo") for column in rows if column.endswith("_lo")):
            known = rows.dropna(subset=f"{name}_lo")
            assert known[name].between(known[f"{name}_lo"], known[f"{name}_hi"]).all(), name


def test_easy_controls_are_reported_apart():
    rows = rows_of([(0.9, False)] * 2) + rows_of([(0.9, True)] * 3, "easy")
    points = stated(rows) + stated(rows, "control_calibration")
    assert [(point["n_total"], point["accuracy"]) for point in points] == [(2, 0), (3, 1)]


def test_each_signal_has_its_own_validity():
    rows = rows_of([(None, True)], token_confidence=0.25, consistency_confidence=0.6)
    points = calibration_tables(planted(rows), settings(), BOOTSTRAP)["calibration"].to_pylist()
    assert {row["signal"]: row["ece"] for row in points} == {"stated": None, "token": 0.75, "consistency": 0.4}


@cache
def erratic_study(n_traps, n_easy=0, budget_modes=("forced",)):
    config = settings(seeds=[1, 2], budget_modes=list(budget_modes))
    easy = [Question(f"e{i}", "easy", f"Easy {i}?", "5") for i in range(n_easy)]
    return study(erratic(), config, asked(n_traps) + easy), config


@pytest.mark.parametrize("analysis", ANALYSES)
def test_row_order_changes_nothing(analysis):
    found, config = erratic_study(14, budget_modes=("forced", "prompted"))
    shuffled = {name: rows.take(random.Random(0).sample(range(len(rows)), len(rows))) for name, rows in found.items()}
    expected = analysis(views(found), config, BOOTSTRAP)
    assert any(expected.values())
    assert analysis(views(shuffled), config, BOOTSTRAP) == expected


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("n_traps", [0, 12])
def test_easy_controls_change_no_figure_of_the_traps(analysis, n_traps):
    studies = (erratic_study(n_traps, n_easy) for n_easy in (0, 3))
    alone, mixed = (analysis(views(found), config, BOOTSTRAP) for found, config in studies)
    for name in alone.keys() - {"control_calibration", "stopping_decisions"}:
        assert mixed[name] == alone[name]
        assert bool(alone[name]) == bool(n_traps)


@pytest.mark.parametrize("analysis", ANALYSES)
def test_a_mode_that_a_model_lacks_changes_nothing(analysis):
    both, prompted = (settings(budget_modes=modes) for modes in (["forced", "prompted"], ["prompted"]))
    found = study(erratic(), prompted, asked(12))
    assert analysis(views(found), both, BOOTSTRAP) == analysis(views(found), prompted, BOOTSTRAP)


def test_missing_units_are_left_out_of_the_counts():
    config = settings(seeds=[1, 2])
    found = study(erratic(), config, asked(12))
    kept = (pc.field("seed") == 1) | (pc.field("question_id") == "q0")
    con = views(found | {name: found[name].filter(kept) for name in ("responses", "checkpoints")})
    assert set(calibration_tables(con, config, BOOTSTRAP)["calibration"]["n_total"].to_pylist()) == {13}
    assert set(stopping_tables(con, config, BOOTSTRAP)["stopping"]["n_total"].to_pylist()) == {13}


@pytest.mark.parametrize("analysis", ANALYSES)
def test_empty_inputs_give_empty_tables(analysis):
    assert {len(rows) for rows in analysis(planted(), settings(), BOOTSTRAP).values()} == {0}
