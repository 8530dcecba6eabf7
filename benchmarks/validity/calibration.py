"""The calibration study's sentences and intervals, on responses whose truth is known."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchmarks.validity.calibration_data import Point, Reports, Sample
from benchmarks.validity.calibration_stopping import risk_control, stopping_with_effects, stopping_with_no_effect
from benchmarks.validity.rates import Kind, Rate, Scenario, covers
from hlv_assets.stats.recalibration import Method
from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.curves.drift import drift_tables
from hlv_assets.studies.calibration.curves.lock_in import lock_in_tables
from hlv_assets.studies.calibration.curves.recalibration import FOLDS, METHODS, recalibration_tables
from hlv_assets.studies.calibration.curves.selective import selective_tables
from hlv_assets.studies.calibration.report.findings import drift_sentences, gap_sentences

CONFIG = CalibrationConfig.model_validate({})

_SHAPES = {
    "ECE is U-shaped": [0.35, 0.05, 0.35],
    "ECE has a hump": [0.05, 0.35, 0.05],
    "ECE has both a dip and a hump": [0.35, 0.05, 0.35, 0.05],
    "ECE rises": [0.1, 0.3],
    "ECE falls": [0.3, 0.1],
}
_OVER, _UNDER = "Confidence exceeds accuracy", "Confidence is below accuracy"


def _drift(name: str, runs: int, models: int, n: int, points: Sequence[Point]) -> Reports:
    sample = Sample(name, runs, models, n)
    return sample.analysed([drift_tables], CONFIG, responses=sample.responses(points))


def drift_with_no_effect(runs: int) -> Iterator[Rate]:
    flat = Point(gap=0.3)
    cases = {
        "3 equally overconfident budgets, 3 models, 30 questions": (3, 30, [flat] * 3),
        "calibrated, with a U in the noise floor, 60 questions": (1, 60, [Point(spread=s) for s in (0.5, 0, 0.5)]),
    }
    for data, case in cases.items():
        yield Rate.of(
            Kind.FALSE_CLAIM, "Any shape of ECE", data, _drift(data, runs, *case).say(drift_sentences, *_SHAPES)
        )

    data = "the hardest 15% invalid at one of 4 budgets, 210 questions"
    sample = Sample(data, runs, 1, 210)
    responses = sample.responses(sample.skewed_answers(invalid=budget == 1) for budget in range(4))
    reports = sample.analysed([drift_tables], CONFIG, responses=responses)
    yield Rate.of(Kind.FALSE_CLAIM, "Any shape of ECE", data, reports.say(drift_sentences, *_SHAPES))
    rows = reports.frame("FROM drift WHERE signal = 'stated'")
    yield Rate.of(Kind.CAUTIOUS, "`drift.ece_change`", data, covers(rows, "ece_change", 0))


def drift_with_effects(runs: int) -> Iterator[Rate]:
    for shape, gaps in _SHAPES.items():
        reports = _drift(shape, runs, 1, 210, [Point(gap=gap) for gap in gaps])
        data = f"ECE {', '.join(map(str, gaps))}, 210 questions"
        yield Rate.of(Kind.FOUND, shape, data, reports.say(drift_sentences, shape))


def overconfidence(runs: int) -> Iterator[Rate]:
    data = "calibrated at 0.9, 2 models, 30 questions"
    sample = Sample(data, runs, 2, 30)
    null = sample.analysed([calibration_tables], CONFIG, responses=sample.responses([Point(accuracy=0.9, spread=0.1)]))
    yield Rate.of(Kind.FALSE_CLAIM, "Over- or underconfidence", data, null.say(gap_sentences, _OVER, _UNDER))
    rows = null.frame("FROM calibration WHERE signal = 'stated'")
    for figure, truth in {"accuracy": 0.9, "overconfidence_gap": 0}.items():
        yield Rate.of(Kind.COVERED, f"`calibration.{figure}`", data, covers(rows, figure, truth))
    held = [covers(rows, "ece", 0)]

    for claim, gap in {_OVER: 0.12, _UNDER: -0.12}.items():
        sample = Sample(claim, runs, 1, 210)
        planted = sample.analysed([calibration_tables], CONFIG, responses=sample.responses([Point(gap=gap)]))
        yield Rate.of(Kind.FOUND, claim, f"a gap of {gap}, 210 questions", planted.say(gap_sentences, claim))
        held.append(covers(planted.frame("FROM calibration WHERE signal = 'stated'"), "ece", abs(gap)))
    yield Rate.of(Kind.CAUTIOUS, "`calibration.ece`", "an ECE of 0 or 0.12, 30 or 210 questions", pd.concat(held))
    bins = planted.frame("FROM reliability WHERE signal = 'stated'")
    covered = covers(bins, "accuracy", bins["mean_confidence"] - gap)[bins["accuracy_lo"].notna()]
    yield Rate.of(Kind.COVERED, "`reliability.accuracy`", "all bins of 210 questions", covered)


def _on_new_questions(method: Method, point: Point, n: int) -> dict[str, float]:
    """The mean Brier score and ECE of maps fitted on `n` questions, each scored on the whole population."""
    sample = Sample("new questions", 1000, 1, n)
    answers = sample.answers(point)
    confidence, correct = (answers[name].reshape(sample.runs, -1).astype(float) for name in ("confidence", "correct"))
    levels, counts = np.unique(confidence, return_counts=True)
    shares, chance = counts / counts.sum(), levels - point.gap
    briers, eces = [], []
    for fitted_on in zip(confidence, correct, strict=True):
        mapped = method(*fitted_on, levels)
        bins = np.minimum(mapped * CONFIG.ece_bins, CONFIG.ece_bins - 1).astype(int)
        briers.append(shares @ ((mapped - chance) ** 2 + chance * (1 - chance)))
        eces.append(np.abs(np.bincount(bins, shares * (mapped - chance))).sum())
    return {"brier": float(np.mean(briers)), "ece": float(np.mean(eces))}


def _recalibrated(data: str, runs: int, n: int, point: Point) -> Reports:
    sample = Sample(data, runs, 1, n)
    return sample.analysed([recalibration_tables], CONFIG, responses=sample.responses([point]))


def _fitted_maps(data: str, reports: Reports, n: int, point: Point) -> Iterator[Rate]:
    for name, method in METHODS.items():
        rows = reports.frame(f"FROM recalibration WHERE method = '{name}'")
        for figure, truth in _on_new_questions(method, point, n - n // FOLDS).items():
            yield Rate.of(Kind.CAUTIOUS, f"`recalibration.{figure}`, `{name}`", data, covers(rows, figure, truth))


def recalibration(runs: int) -> Iterator[Rate]:
    data, n, point = (
        "accuracy 0.1, at a bin's edge, and a gap of 0.5, 42 questions",
        42,
        Point(0.1, gap=0.5, spread=0.1),
    )
    yield from _fitted_maps(data, _recalibrated(data, runs, n, point), n, point)

    data, n, point = "a gap of 0.1, 30 questions", 30, Point(gap=0.1, spread=0.4)
    reports = _recalibrated(data, runs, n, point)
    yield from _fitted_maps(data, reports, n, point)
    # The chance of being right is triangular on 0.5 ± spread, and its variance follows.
    truth = 0.25 - point.spread**2 / 6 + point.gap**2
    rows = reports.frame("FROM recalibration WHERE method = 'none'")
    yield Rate.of(Kind.COVERED, "`recalibration.brier`, `none`", data, covers(rows, "brier", truth))


def other_intervals(runs: int) -> Iterator[Rate]:
    data, spread = "a gap of 0.1, 100 questions", 0.4
    sample = Sample(data, runs, 1, 100)
    responses = sample.responses([Point(gap=0.1, spread=spread)])
    reports = sample.analysed([selective_tables], CONFIG, responses=responses)
    # The chance of being right is triangular on 0.5 ± spread, and the mean of its upper half follows.
    rows = reports.frame("FROM selective_accuracy WHERE coverage = 0.5")
    yield Rate.of(Kind.COVERED, "`selective_accuracy.accuracy`", data, covers(rows, "accuracy", 0.5 + spread / 3))

    data = "2 budgets, 42 questions"
    sample = Sample(data, runs, 1, 42)
    responses = sample.responses([Point(spread=0)] * 2)
    responses["answer_key"] = responses["correct"].astype(str)
    checkpoints = responses.assign(checkpoint=responses["budget_tokens"])
    reports = sample.analysed([lock_in_tables], CONFIG, responses=responses, checkpoints=checkpoints)
    # Two responses share their luck a quarter of the time. Otherwise a wrong answer turns right half the time.
    rows = reports.frame("FROM lock_in WHERE signature = 'correction_rate'")
    yield Rate.of(Kind.COVERED, "`lock_in.value`", data, covers(rows, "value", 3 / 8))


SCENARIOS: list[Scenario] = [
    drift_with_no_effect,
    drift_with_effects,
    overconfidence,
    recalibration,
    other_intervals,
    stopping_with_no_effect,
    stopping_with_effects,
    risk_control,
]
