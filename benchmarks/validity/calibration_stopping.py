"""The sentences on the stopping rules, on checkpoints whose truth is known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.validity.calibration_data import Point, Reports, Sample
from benchmarks.validity.rates import Kind, Rate, covers
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.report.findings import (
    accuracy_sentences,
    ece_sentences,
    loss_sentences,
    rival_sentences,
)
from hlv_assets.studies.calibration.stopping.replay import stopping_tables
from hlv_assets.studies.calibration.stopping.rules import RULES, StoppingRule

_MORE, _LESS = "CABStop is more accurate", "CABStop is beaten on accuracy"
_BETTER, _WORSE = "CABStop is better calibrated", "CABStop is worse calibrated"
_RIVAL = "Another rule beats CABStop"
_GAINS, _LOSES = "CABStop gains accuracy", "CABStop loses accuracy"
_INTERVAL = 10

_CABSTOP, _FIXED, _, _AGREEMENT, *_ = RULES
_RULES = [
    _CABSTOP,
    _FIXED,
    replace(_AGREEMENT, parameters=lambda _: [1, 2]),
    *(r for r in RULES if r.name == "full_trace"),
]


def _stopped(sample: Sample, checks: Sequence[dict[str, Any]], stops: Any, rules: Sequence[StoppingRule]) -> Reports:
    """Replay `rules` on the answers at each check. CABStop fires at the check `stops`, and its probes are dear."""
    costs = {"answer_tokens": 1, "confidence_tokens": 1, "sample_tokens": 20, "trace_ended": False}
    frames = []
    for index, answers in enumerate(checks):
        at, key = _INTERVAL * (index + 1), answers["correct"].astype(str)
        probe = {"checkpoint": at, "reasoning_tokens": at, "n_agree": np.where(stops == index, 0, 5)}
        frames.append(sample.rows(**answers, **probe, **costs, answer=key, answer_key=key))
    rule = {"check_interval": _INTERVAL, "delta_sweep": []}
    config = CalibrationConfig.model_validate({"budgets": {"all": _INTERVAL * len(checks)}, "cabstop": rule})
    return sample.analysed([partial(stopping_tables, rules=rules)], config, checkpoints=pd.concat(frames))


def stopping_with_no_effect(runs: int) -> Iterator[Rate]:
    data = "6 equally good budgets, 2 models, 30 questions"
    sample = Sample(data, runs, 2, 30)
    checks = [sample.answers(Point(gap=0.3)) for _ in range(6)]
    reports = _stopped(sample, checks, sample.rng.integers(6, size=sample.shape), _RULES)
    yield Rate.of(
        Kind.FALSE_CLAIM, "CABStop is more or less accurate", data, reports.say(accuracy_sentences, _MORE, _LESS)
    )
    yield Rate.of(Kind.FALSE_CLAIM, _RIVAL, data, reports.say(rival_sentences, _RIVAL))
    claimed = reports.say(loss_sentences, _GAINS, _LOSES)
    yield Rate.of(Kind.FALSE_CLAIM, "CABStop gains or loses against the full trace", data, claimed)
    rows = reports.frame("FROM stopping_comparison WHERE baseline = 'fixed_budget'")
    yield Rate.of(Kind.CAUTIOUS, "`stopping_comparison.accuracy_gain`", data, covers(rows, "accuracy_gain", 0))

    data = "4 equally good budgets, the hardest 15% invalid at one, 120 questions"
    sample = Sample(data, runs, 1, 120)
    checks = [sample.skewed_answers(invalid=index == 0) for index in range(4)]
    reports = _stopped(sample, checks, sample.rng.integers(1, 4, size=sample.shape), _RULES[:2])
    yield Rate.of(
        Kind.FALSE_CLAIM, "CABStop is more or less accurate", data, reports.say(accuracy_sentences, _MORE, _LESS)
    )
    claimed = reports.say(ece_sentences, _BETTER, _WORSE)
    yield Rate.of(Kind.FALSE_CLAIM, "CABStop is better or worse calibrated", data, claimed)
    rows = reports.frame("FROM stopping_comparison")
    yield Rate.of(Kind.CAUTIOUS, "`stopping_comparison.ece_gain`", data, covers(rows, "ece_gain", 0))


def stopping_with_effects(runs: int) -> Iterator[Rate]:
    good, poor = Point(accuracy=0.75, gap=0.1), Point(accuracy=0.4, gap=0.45)

    data = "it finds the best of 3 checks: a gain of 0.23, 120 questions"
    sample = Sample(data, runs, 1, 120)
    stops, checks = sample.rng.integers(3, size=sample.shape), []
    for index in range(3):
        there, elsewhere = sample.answers(good), sample.answers(poor)
        checks.append({name: np.where(stops == index, there[name], elsewhere[name]) for name in there})
    reports = _stopped(sample, checks, stops, _RULES[:2])
    yield Rate.of(Kind.FOUND, _MORE, data, reports.say(accuracy_sentences, _MORE))
    yield Rate.of(Kind.FOUND, _BETTER, data, reports.say(ece_sentences, _BETTER))

    data = "the cheapest of 3 budgets is better by 0.35, 80 questions"
    sample = Sample(data, runs, 1, 80)
    checks = [sample.answers(point) for point in (good, poor, poor)]
    reports = _stopped(sample, checks, 1, _RULES)
    yield Rate.of(Kind.FOUND, _LESS, data, reports.say(accuracy_sentences, _LESS))
    yield Rate.of(Kind.FOUND, _WORSE, data, reports.say(ece_sentences, _WORSE))
    yield Rate.of(Kind.FOUND, _RIVAL, data, reports.say(rival_sentences, _RIVAL))

    data = "it stops before the last check, which is better by 0.35, 80 questions"
    sample = Sample(data, runs, 1, 80)
    reports = _stopped(sample, [sample.answers(point) for point in (poor, poor, good)], 0, [_CABSTOP, _RULES[-1]])
    yield Rate.of(Kind.FOUND, _LOSES, data, reports.say(loss_sentences, _LOSES))


def _true_risk(threshold: pd.Series) -> pd.Series:
    """The share of `risk_control`'s traces that a threshold stops at a wrong answer. No threshold stops none."""
    return ((1 - threshold) ** 2 / 2 * (1 + threshold)).fillna(0)


def risk_control(runs: int) -> Iterator[Rate]:
    """At each of two checks, an answer's probability is uniform, and is its chance to be the final answer.

    A question's seeds are all alike, which is the worst case for a test over questions.
    """
    named = {rule.name: rule for rule in RULES}
    sweep = replace(named["answer_probability"], parameters=lambda _: [0.6, 0.7, 0.74, 0.8, 0.9])
    for n in (60, 300):
        data = f"a calibrated answer probability at 2 checks, {n} questions"
        sample, checks = Sample(data, runs, 1, n), []
        for is_last in (False, False, True):
            probability, luck = np.broadcast_to(sample.rng.random((2, runs, 1, n)), (2, *sample.shape))
            right = (luck < probability) | is_last
            checks.append({"answer_probability": probability, "correct": right, "confidence": 0.5, "valid": True})
        reports = _stopped(sample, checks, -1, [named["risk_controlled"], sweep, named["full_trace"]])
        rows = reports.frame("FROM stopping_thresholds WHERE configured")
        yield Rate.of(Kind.FALSE_CLAIM, "A threshold's risk is under 0.1", data, _true_risk(rows["threshold"]) > 0.1)
        yield Rate.of(Kind.FALSE_CLAIM, "Over 0.1 of the held-out stops differ", data, rows["share_differing"] > 0.1)
        yield Rate.of(Kind.FOUND, "A safe threshold", data, rows["threshold"].notna())
        rows = reports.frame("FROM stopping_choice")
        loss = _true_risk(rows["parameter"])
        claimed = (rows["verdict"] == "holds") & (loss > rows["max_accuracy_loss"])
        yield Rate.of(Kind.FALSE_CLAIM, "The cheapest rule keeps its limit", data, claimed)
        yield Rate.of(Kind.CAUTIOUS, "`stopping_choice.accuracy_loss`", data, covers(rows, "accuracy_loss", loss))
