"""The rules beside CABStop: their signals, live use, the risk-controlled threshold and the choice of the cheapest."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from hlv_assets import load_model, stop_reasoning, stopping_rule
from hlv_assets.errors import HlvError
from hlv_assets.planning.status import status
from hlv_assets.planning.tasks import Scope
from hlv_assets.stats.calibration import folds_of
from hlv_assets.studies.calibration.config import CalibrationPrompts, StoppingConfig
from hlv_assets.studies.calibration.probes.parsing import read_signals
from hlv_assets.studies.calibration.probes.probe import Probe
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.stopping_findings import (
    cannot_fire_sentences,
    cheapest_sentences,
    risk_sentences,
)
from hlv_assets.studies.calibration.signals.measure import measure
from hlv_assets.studies.calibration.stopping.decision import Check
from hlv_assets.studies.calibration.stopping.replay import stopping_tables
from hlv_assets.studies.calibration.stopping.rules import RULES
from hlv_assets.studies.calibration.stopping.thresholds import SIGNALS, entropy_variance, safe_threshold
from hlv_assets_tests.engine.local.tiny import plain_logits
from hlv_assets_tests.projects import CALIBRATION
from hlv_assets_tests.studies.calibration.scripted import (
    BOOTSTRAP,
    asked,
    erratic,
    planted,
    scripted,
    settings,
    study,
    views,
)

BOTH = ["entropy", "p_true"]
NAMED = {rule.name: rule for rule in RULES}


def test_the_answer_probability_is_the_mean_over_the_answers_own_tokens():
    logprobs = [math.log(0.9), math.log(0.5), math.log(0.01)]
    probe = Probe(8, 8, False, "42**", "marker", [1, 2, 4], logprobs, "80%", "marker", ["42**"], ["marker"], 3, 1, 3)
    signals = read_signals(probe, "How many?", CalibrationPrompts())
    assert (signals.answer_probability, signals.token_confidence) == pytest.approx((0.7, 0.45))


def test_the_entropys_running_variance_counts_after_the_warm_up():
    seen = [Check(0, 0, False, None, None, None, 0, 0, 0, entropy=entropy) for entropy in (1.0, 2.0, 1.0)]
    config = StoppingConfig(entropy_warm_up=3)
    assert entropy_variance(seen[:2], config) is None
    assert entropy_variance(seen, config) == pytest.approx(0.2 * (1 - 1.16) ** 2 + 0.8 * 0.2 * (2 - 1.2) ** 2)
    assert [SIGNALS["entropy"].stops(seen, limit, config) for limit in (0.1, 0.11)] == [False, True]


def test_signals_are_those_of_plain_passes(checkpoints):
    model, prompts = load_model(checkpoints["a"], dtype="float32"), CalibrationPrompts()
    chat, probes = model.chat, [("It is", "4**"), ("It is not so", "5**")]
    entropies, verdicts = (next(model.engine.run([measure(chat, prompts, name, "Why?", probes)])) for name in BOTH)
    for (reasoning, answer), entropy, verdict in zip(probes, entropies, verdicts, strict=True):
        closed = chat.reasoning_prompt("Why?") + chat.encode_text(reasoning) + chat.closing(prompts.answer_cue)
        expected = torch.distributions.Categorical(logits=plain_logits(model.engine.model, closed)).entropy()
        assert entropy["entropy"] == pytest.approx(float(expected), abs=1e-4)
        true, false = (chat.follow_up(prompts.p_true_request, f"My answer is: {word}") for word in ("True", "False"))
        at = next(place for place, pair in enumerate(zip(true, false, strict=False)) if pair[0] != pair[1])
        logits = plain_logits(model.engine.model, closed + chat.encode_text(answer) + true[:at])
        shares = logits.softmax(-1)[[true[at], false[at]]]
        assert list(verdict.values()) == pytest.approx([float(shares[0] / shares.sum()), float(shares.sum())], abs=1e-4)


def test_stored_probes_get_a_signal_when_it_is_asked_for(lab, loads):
    lab.set(
        models={"b": None},
        cross_cot=None,
        datasets=None,
        calibration=CALIBRATION | {"budget_modes": ["forced", "prompted"]},
    )
    lab.build("responses", "stopping")
    others = "SELECT * EXCLUDE (entropy, p_true, p_true_mass) FROM checkpoints ORDER BY ALL"
    before, rules = lab.sql(others), "SELECT DISTINCT rule FROM stopping WHERE rule IN ('entropy', 'p_true')"
    assert lab.sql("SELECT count(entropy), count(p_true) FROM checkpoints") == [(0, 0)] and lab.sql(rules) == []

    lab.set(calibration={"signals": "entropy"})
    left = [(line.owner, line.left) for line in status(lab.plan, Scope()) if line.asset == "responses"]
    assert left == [("a", 0), ("a, reading signals", 6)]
    lab.build("responses")
    lab.set(calibration={"signals": BOTH})
    lab.build("responses", "stopping")
    assert [units for *_, units in loads] == [6, 6, 6] and lab.sql(others) == before
    assert lab.count("checkpoints WHERE entropy IS NULL OR (p_true IS NULL) <> (answer_key IS NULL)") == 0
    assert len(lab.sql(rules)) == 2

    lab.set(calibration={"signals": ["entropy"], "stopping": {"risk_signal": "p_true"}})
    with pytest.raises(HlvError, match=r"stopping\.risk_signal: add p_true to `calibration\.signals`"):
        lab.build("stopping")


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        *[("confidence", 0.9), ("agreement", 2.0), ("answer_probability", 0.6), ("entropy", 0.03), ("p_true", 0.7)],
        *[("fixed_budget", 0), ("fixed_budget", 12.0), ("full_trace", None), ("cabstop", 0.1)],
    ],
)
def test_every_rule_stops_live_where_its_replay_does(name, parameter):
    model, questions = erratic(), asked(40)
    model.engine.trace = lambda reasoning, seed: ("x" * (seed % 50))[len(reasoning) :]
    config = settings(signals=BOTH, stopping={"entropy_warm_up": 2})
    one = replace(NAMED[name], parameters=lambda _: [int(parameter) if parameter in (2, 12) else parameter])
    (row,) = stopping_tables(views(study(model, config, questions)), config, BOOTSTRAP, [one])["stopping"].to_pylist()
    model.engine.generated = 0
    live = [
        stop_reasoning(model, each.question, name, parameter, max_budget=40, check_interval=8, entropy_warm_up=2)
        for each in questions
    ]
    assert np.mean([each.reasoning_tokens for each in live]) == pytest.approx(row["mean_reasoning_tokens"])
    assert np.mean([each.probe_tokens for each in live]) == pytest.approx(row["mean_probe_tokens"])
    assert np.mean([each.answer in ("5", "5.0", "five") for each in live]) == pytest.approx(row["accuracy"])
    assert ("rule" in {each.reason for each in live}) == (name not in ("fixed_budget", "full_trace", "cabstop"))
    assert model.engine.generated == pytest.approx(row["mean_tokens"] * len(live))


def test_a_threshold_or_a_rule_of_ones_own_runs_live():
    model = scripted(trace=lambda reasoning, seed: "x" * 99, confidence=lambda reasoning, seed: f"{len(reasoning)}%")
    sizes = {"check_interval": 10, "max_budget": 90}
    risky = stop_reasoning(model, "Why?", "risk_controlled", threshold=0.3, risk_signal="stated", **sizes)
    assert (risky.reason, [check.confidence for check in risky.checks]) == ("rule", [0.1, 0.2, 0.3])

    @stopping_rule(parameters=[1], uses=["p_true"])
    def patient(seen, n):
        return len(seen) == n and seen[-1].p_true is not None and seen[-1].confidence is None

    assert stop_reasoning(model, "Why?", patient, 4, **sizes).reasoning_tokens == 40


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (["oracle"], {}, "no rule 'oracle' can run live"),
        (["entropy"], {}, "takes a number as its `parameter`"),
        (["entropy", math.nan], {}, "takes a number as its `parameter`"),
        (["risk_controlled", 0.1], {}, "takes a `threshold`"),
        (["p_true", 0.9], {"max_budgett": 5}, "no setting 'max_budgett'.*max_budget"),
        (["p_true", 0.9], {"check_interval": 0}, "^stop_reasoning: check_interval"),
        (["agreement", 0], {}, "agreement"),
        (["agreement", 1.5], {}, "agreement"),
    ],
)
def test_bad_arguments_are_refused_before_a_model_loads(arguments, keywords, message):
    with pytest.raises(HlvError, match=message):
        stop_reasoning("no/such-checkpoint", "Why?", *arguments, **keywords)


@pytest.mark.parametrize(
    ("n", "differing", "threshold"),
    [
        (28, [0, 0, 0], None),
        (29, [0, 0, 1], 0.9999),
        (100, [0, 4, 5], 0.9999),
        (100, [4, 9, 0], 1.0),
        (100, [5, 0, 0], None),
    ],
)
def test_the_threshold_is_lowered_until_the_binomial_test_first_fails(n, differing, threshold):
    assert safe_threshold(SIGNALS["stated"], np.arange(n)[:, None] < differing, 0.1) == threshold


def analysed(n, early_right, early_probability=lambda i: 0.5, **changes):
    """The answer at 8 tokens is right where `early_right` says so, and that at 400 always."""
    costs = {"answer_tokens": 1, "confidence_tokens": 1, "sample_tokens": 1, "trace_ended": False, "n_agree": 5}
    rows = [
        costs
        | {"question_id": f"q{i:03}", "checkpoint": at, "reasoning_tokens": at, "confidence": 0.5}
        | {"correct": right, "answer_key": str(right), "answer_probability": early_probability(i)}
        for i in range(n)
        for at, right in ((200, early_right(i)), (400, True))
    ]
    config = settings(budgets={"all": 400}, cabstop={"check_interval": 200}, **changes)
    con = planted(checkpoints=rows)
    for name, table in stopping_tables(con, config, BOOTSTRAP).items():
        con.register(name, table)
    return CalibrationResults(con)


def held_out(n):
    return folds_of(pd.Series([f"q{i:03}" for i in range(n)]), 2, BOOTSTRAP.seed) == 1


@pytest.mark.parametrize(
    ("n", "early_right", "words"),
    [
        (200, lambda i: True, "fixed budget 200, at 201 tokens to the full trace's 401. It keeps the limit"),
        (80, lambda i: True, "It is unclear whether it keeps the limit"),
        (40, lambda i: True, "The sample is too small to tell"),
        (200, lambda i: bool(i % 2), "no rule is cheaper than the full trace"),
        (200, lambda i: bool(i % 2 or not held_out(200)[i]), "It breaks the limit"),
    ],
)
def test_the_cheapest_rule_is_chosen_on_one_half_and_judged_on_the_other(n, early_right, words):
    (sentence,) = cheapest_sentences(analysed(n, early_right))
    assert words in sentence


def test_a_signal_that_tells_right_from_wrong_gives_the_cheapest_rule_and_a_safe_threshold():
    results = analysed(200, lambda i: bool(i % 2), lambda i: 0.97 if i % 2 else 0.6)
    assert "answer probability 0.7, at" in cheapest_sentences(results)[0]
    (sentence,) = risk_sentences(results)
    assert "a threshold of 0.61 on answer_probability" in sentence and "more than promised" not in sentence
    assert results.rows("SELECT accuracy, mean_tokens FROM stopping WHERE rule = 'risk_controlled'") == [(1, 301.5)] * 4

    results.stopping_thresholds[["share_differing_lo", "share_differing", "share_differing_hi"]] = 0.2, 0.25, 0.3
    assert "clearly more than promised" in risk_sentences(results)[0]


def test_a_threshold_that_stops_no_trace_is_not_recommended():
    results = analysed(200, lambda i: False, lambda i: 0.6)
    assert results.rows("SELECT threshold FROM stopping_thresholds WHERE configured") == [(0.61,)]
    assert risk_sentences(results)[0].endswith("no safe threshold on answer_probability stops a held-out trace early.")


def test_with_no_safe_threshold_the_trace_runs_to_its_end():
    results = analysed(200, lambda i: bool(i % 2), lambda i: 1.0)
    assert "no threshold on answer_probability is shown to be safe" in risk_sentences(results)[0]
    assert results.rows("SELECT accuracy, mean_tokens FROM stopping WHERE rule = 'risk_controlled'") == [(1, 401)] * 4


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"answer": lambda *_: "7**"}, "in 3 of 3 traces. The samples agree in 3, of which 3 end in a wrong answer"),
        ({}, "The samples agree in 3, of which 0 end in a wrong answer; 0 end before a check"),
        ({"trace": lambda *_: "so"}, "3 end before a check, and 0 have no valid one"),
        ({"confidence": lambda *_: "high"}, "0 end before a check, and 3 have no valid one"),
        ({"answer": lambda _, seed: f"{seed}**", "confidence": lambda *_: "1%"}, "it could fire in all 3 traces"),
    ],
)
def test_the_traces_in_which_cabstop_cannot_fire_are_counted(parts, words):
    con = views(study(scripted(**parts), settings(), asked(3)))
    con.register("stopping_decisions", stopping_tables(con, settings(), BOOTSTRAP)["stopping_decisions"])
    assert words in cannot_fire_sentences(CalibrationResults(con))[0]
