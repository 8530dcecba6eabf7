import pytest

from hlv_assets.engine.model import open_model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.stats.ece import ece_floor
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.calibration.stopping.decision import is_overconfident
from hlv_assets.studies.calibration.stopping.live import cabstop
from hlv_assets.studies.calibration.stopping.replay import stopping_tables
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


def replayed(model, config, questions):
    found = stopping_tables(views(study(model, config, questions)), config, BOOTSTRAP)
    return {name: rows.to_pylist() for name, rows in found.items()}


def assert_live_equals_replay(model, config, questions):
    decisions = replayed(model, config, questions)["stopping_decisions"]
    assert len(decisions) == len(questions) * len(config.seeds)
    rule = config.cabstop.model_dump(exclude={"enabled", "delta_sweep"}) | {"max_budget": config.checks[-1]}
    texts = {question.question_id: question.question for question in questions}
    for row in decisions:
        live = vars(cabstop(model, texts[row["question_id"]], seed=row["seed"], extend=config.extend, **rule)).copy()
        del live["reasoning"], live["checks"]
        assert live == {name: row[name] for name in live}
    return {row["reason"] for row in decisions}


def test_the_comparison_is_exact():
    assert not is_overconfident(0.9, 4, 5, 0.1)
    assert not is_overconfident(0.8, 7, 10, 0.1)
    assert not is_overconfident(2 / 3, 2, 3, 0.0)
    assert is_overconfident(0.901, 4, 5, 0.1)


@pytest.mark.parametrize("rule", [{}, {"lookahead": 4, "delta": 0.3}, {"max_budget": 21}, {"max_budget": 45}])
def test_live_and_replayed_decisions_are_the_same(rule):
    reasons = assert_live_equals_replay(erratic(), settings(seeds=[1, 2], cabstop=rule), asked(60))
    assert reasons == {"overconfident", "trace_ended", "max_budget"}


def test_live_and_replayed_decisions_are_the_same_where_the_question_names_a_form():
    model = erratic()
    model.engine.answer = lambda reasoning, seed: ("1/3**", "0.333**", "33%**", "1/2**", "unclear**")[seed % 5]
    questions = [Question(f"q{i}", "x", f"Chance {i}? Answer with a fraction.", "1/3") for i in range(40)]
    assert "overconfident" in assert_live_equals_replay(model, settings(), questions)


def test_live_and_replayed_decisions_are_the_same_with_extend():
    assert assert_live_equals_replay(erratic(), settings(extend=True), asked(30)) == {"overconfident", "max_budget"}


@pytest.mark.slow
def test_live_and_replayed_decisions_are_the_same_on_a_real_model():
    model = open_model(ModelSpec("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32"))
    texts = ["A tank doubles each day and is full on day 10. When is it half full?", "What is 15% of 80?"]
    config = settings(budgets={"none": 0, "some": 24}, cabstop={"self_consistency_k": 2, "delta": 0.6})
    assert assert_live_equals_replay(model, config, [Question(text, "x", text, "9") for text in texts])


def test_live_cabstop_really_stops_generating():
    model = scripted(trace=lambda reasoning, seed: "x" * 999, answer=lambda reasoning, seed: f"{seed}**")
    decision = cabstop(model, "Why?", check_interval=10)
    assert (decision.reason, decision.reasoning, decision.agreement) == ("overconfident", "x" * 10, 0)
    assert model.engine.generated == 10 + decision.probe_tokens


@pytest.mark.parametrize(("question", "bad"), [("Why?", {"check_interval": 0}), ("Why?", {"delta": 2}), (" ", {})])
def test_bad_arguments_are_refused_before_a_model_loads(question, bad):
    with pytest.raises(HlvError, match=next(iter(bad), "empty")):
        cabstop("no/such-checkpoint", question, **bad)


def test_a_bad_argument_is_explained_like_a_bad_setting():
    with pytest.raises(HlvError, match=r"^cabstop: prompts\.question: must contain \{question\}"):
        cabstop("no/such-checkpoint", "Why?", prompts={"question": "No slot."})


@pytest.fixture(scope="module")
def worked():
    """Checks at 8, 16, 24 and 32. The answers there are 7, 5, 5 and 7, each costing 3 tokens, and a confidence 3."""
    model = scripted(
        trace=lambda reasoning, seed: "x" * 99,
        answer=lambda reasoning, seed: "5**" if len(reasoning) in (16, 24) else "7**",
        confidence=lambda reasoning, seed: "95%" if len(reasoning) == 16 else "50%",
    )
    return replayed(model, settings(budgets={"none": 0, "all": 32}, cabstop={"delta": -0.1}), asked(3))


@pytest.mark.parametrize(
    ("rule", "parameter", "accuracy", "tokens"),
    [
        ("cabstop", -0.1, 1, 16 + 2 * 21),
        ("cabstop", 0.1, 0, 32 + 4 * 21),
        ("fixed_budget", 0, 0, 3),
        ("fixed_budget", 24, 1, 24 + 3),
        ("confidence", 0.95, 1, 16 + 2 * 6),
        ("confidence", 0.99, 0, 32 + 4 * 6),
        ("agreement", 2, 1, 24 + 3 * 3),
        ("full_trace", None, 0, 32 + 3),
        ("oracle", None, 1, 16 + 3),
    ],
)
def test_each_rule_pays_for_the_probes_that_it_needs(worked, rule, parameter, accuracy, tokens):
    (row,) = [row for row in worked["stopping"] if (row["rule"], row["parameter"]) == (rule, parameter)]
    assert (row["accuracy"], row["mean_tokens"], row["configured"]) == (accuracy, tokens, parameter == -0.1)


def test_the_baseline_is_the_best_budget_under_the_cost_and_not_the_nearest(worked):
    (row,) = [row for row in worked["stopping_comparison"] if row["configured"] and row["baseline"] == "fixed_budget"]
    assert (row["equal_tokens"], row["mean_tokens"], row["accuracy_gain"]) == (False, 58, 0)
    assert (row["baseline_mix"], row["baseline_tokens"], row["verdict"]) == ("16", 19, "too_few_questions")


def test_a_baseline_is_the_best_mix_that_costs_as_much():
    model = scripted(trace=lambda r, seed: "x" * 99, answer=lambda r, seed: "5**" if len(r) == 32 else "7**")
    found = replayed(model, settings(budgets={"all": 32}, cabstop={"delta": -0.5}), asked(30))
    rows = {row["baseline"]: row for row in found["stopping_comparison"] if row["configured"]}
    row = rows["fixed_budget"]
    # CABStop costs 8 + 22 tokens, which is 19/24 of the way from the budget 8 (11 tokens) to the budget 32 (35).
    assert (row["equal_tokens"], row["verdict"]) == (True, "beaten")
    assert row["baseline_mix"] == "8 on 21% and 32 on 79% of traces"
    assert (row["baseline_tokens"], row["accuracy_gain"]) == pytest.approx((30, -19 / 24))
    assert row["accuracy_gain_lo"] < row["accuracy_gain"] < row["accuracy_gain_hi"]
    assert (rows["full_trace"]["verdict"], rows["full_trace"]["baseline_tokens"]) == ("cheaper", 35)


def against_fixed_budgets(correct, stop, valid=lambda check, question: True):
    """Three checks state 0.9 on 100 questions. CABStop stops at the check `stop(question)`, and costs the most."""
    rows = [
        {"question_id": f"q{question}", "checkpoint": 8 * (check + 1), "reasoning_tokens": 8 * (check + 1)}
        | {"correct": correct(check, question), "confidence": 0.9 if valid(check, question) else None}
        | {"n_agree": 0 if check == stop(question) else 5, "trace_ended": False}
        | {"answer_tokens": 1, "confidence_tokens": 1, "sample_tokens": 30}
        for question in range(100)
        for check in range(3)
    ]
    config = settings(budgets={"all": 24}, cabstop={"delta_sweep": []})
    found = stopping_tables(planted(checkpoints=rows), config, BOOTSTRAP)["stopping_comparison"].to_pylist()
    return next(row for row in found if row["baseline"] == "fixed_budget")


def test_cabstop_is_better_where_it_finds_the_right_check():
    row = against_fixed_budgets(lambda check, question: check == question % 3, lambda question: question % 3)
    assert (row["verdict"], row["ece_verdict"], row["n_questions"]) == ("better", "better", 100)
    assert (row["ece"], row["baseline_ece"], row["ece_gain"]) == pytest.approx((0.1, 0.56, 0.46))
    assert row["ece_floor"] == row["baseline_ece_floor"] == pytest.approx(ece_floor([100], [90]))


def test_cabstop_is_beaten_by_a_far_cheaper_budget():
    row = against_fixed_budgets(lambda check, question: check == 0 or question % 2 == 0, lambda _: 2)
    assert (row["verdict"], row["baseline_mix"], row["accuracy_gain"]) == ("beaten", "8", -0.5)
    assert (row["ece_verdict"], row["ece_baseline_mix"], row["ece_baseline_tokens"]) == ("beaten", "8", 9)


def test_four_questions_that_all_go_one_way_decide_nothing():
    row = against_fixed_budgets(lambda check, question: check == 0 or question >= 4, lambda _: 2)
    assert (row["verdict"], row["accuracy_gain"]) == ("unclear", pytest.approx(-0.04))


def test_a_budget_that_loses_its_hard_questions_is_not_better_calibrated():
    row = against_fixed_budgets(lambda _, q: q >= 40, lambda _: 2, valid=lambda check, q: check > 0 or q >= 35)
    assert (row["ece_verdict"], row["ece_gain"]) == ("unclear", pytest.approx(0))
    assert (row["ece_baseline_mix"], row["ece_n_valid"], row["n_total"]) == ("8", 65, 100)


def test_a_budget_with_hardly_any_valid_responses_is_no_baseline_for_ece():
    row = against_fixed_budgets(lambda check, _: check == 0, lambda _: 2, valid=lambda check, q: check > 0 or q < 5)
    assert (row["baseline_mix"], row["ece_baseline_mix"], row["ece_n_valid"]) == ("8", "16", 100)


def test_with_no_valid_response_ece_is_not_compared():
    row = against_fixed_budgets(lambda *_: True, lambda _: 2, valid=lambda *_: False)
    assert (row["ece_gain"], row["ece_n_valid"], row["ece_verdict"]) == (None, 0, "too_few_questions")


def test_no_rule_beats_the_oracle():
    rows = replayed(erratic(), settings(), asked(40))["stopping"]
    assert [row["accuracy"] for row in rows if row["rule"] == "oracle"] == [max(row["accuracy"] for row in rows)]


def test_with_cabstop_off_only_the_budgets_are_probed():
    config = settings(cabstop={"enabled": False})
    assert study(scripted(), config, asked(1))["checkpoints"]["checkpoint"].to_pylist() == [0, 12, 40]
    assert not any(replayed(scripted(), config, asked(1)).values())
