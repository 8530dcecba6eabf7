import pytest

from hlv_assets.engine.model import open_model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.cabstop import cabstop
from hlv_assets.studies.calibration.decision import is_overconfident
from hlv_assets.studies.calibration.questions import Question
from hlv_assets.studies.calibration.stopping import stopping_tables
from hlv_assets_tests.studies.calibration.scripted import BOOTSTRAP, asked, erratic, scripted, settings, study, views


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
        del live["reasoning"]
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


def test_a_baseline_that_cannot_spend_as_much_is_flagged(worked):
    (row,) = [row for row in worked["stopping_comparison"] if row["configured"] and row["baseline"] == "fixed_budget"]
    assert (row["equal_tokens"], row["mean_tokens"], row["baseline_tokens"], row["accuracy_gain"]) == (False, 58, 35, 1)


def test_a_baseline_is_mixed_to_equal_tokens():
    model = scripted(trace=lambda r, seed: "x" * 99, answer=lambda r, seed: "5**" if len(r) == 32 else "7**")
    found = replayed(model, settings(budgets={"all": 32}, cabstop={"delta": -0.5}), asked(3))
    (row,) = [row for row in found["stopping_comparison"] if row["configured"] and row["baseline"] == "fixed_budget"]
    # CABStop costs 8 + 22 tokens, which is 3/8 of the way from the budget 24 (27 tokens) to the budget 32 (35).
    assert (row["equal_tokens"], row["baseline_tokens"], row["baseline_accuracy"]) == (True, 30, 3 / 8)
    assert row["accuracy_gain_lo"] == row["accuracy_gain"] == -3 / 8


def test_no_rule_beats_the_oracle():
    rows = replayed(erratic(), settings(), asked(40))["stopping"]
    assert max(rows, key=lambda row: row["accuracy"])["accuracy"] == rows[-1]["accuracy"]
    assert rows[-1]["rule"] == "oracle"


def test_with_cabstop_off_only_the_budgets_are_probed():
    config = settings(cabstop={"enabled": False})
    assert study(scripted(), config, asked(1))["checkpoints"]["checkpoint"].to_pylist() == [0, 12, 40]
    assert not any(replayed(scripted(), config, asked(1)).values())
