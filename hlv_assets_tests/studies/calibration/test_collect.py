import math
import pickle

import pyarrow as pa
import pytest
from pydantic import ValidationError

from hlv_assets.engine.model import HostedModel
from hlv_assets.engine.protocol import ChatReply, Generation
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.store.layout import Layout
from hlv_assets.studies.calibration.probes.collect import attempts, max_tokens
from hlv_assets.studies.calibration.probes.probe import PROBE_SCHEMA
from hlv_assets.studies.calibration.probes.responses import grade_probes
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.listed import ProjectConfig
from hlv_assets.work.partitions import Partition
from hlv_assets_tests.studies.calibration.scripted import asked, collect, erratic, run_each, scripted, settings, study


def responses(model, config=None):
    return study(model, config or settings(), asked(1))["responses"].to_pylist()


def always(text):
    return lambda reasoning, seed: text


def test_one_trace_serves_every_budget():
    rows = responses(scripted())
    assert [row["reasoning"] for row in rows] == ["", "abcdefghijab", "abcdefghij" * 3]
    assert [(row["reasoning_tokens"], row["reached_budget"]) for row in rows] == [(0, True), (12, True), (30, False)]
    assert {(row["answer"], row["confidence"], row["correct"], row["tempted"]) for row in rows} == {
        ("5", 0.8, True, False)
    }


def test_checkpoints_after_the_end_share_one_probe():
    model = scripted(trace=lambda reasoning, seed: "x" * (10 - len(reasoning)))
    rows = study(model, settings(), asked(1))["checkpoints"].to_pylist()
    assert [row["checkpoint"] for row in rows] == [0, 8, 12, 16, 24, 32, 40]
    assert [row["trace_ended"] for row in rows] == [False, False] + [True] * 5
    assert sum(request.logprobs for request in model.engine.requests) == 3


def test_a_marker_split_between_segments_ends_the_trace():
    model = scripted(trace=lambda reasoning, seed: "abcde</think>never reasoning"[len(reasoning) :])
    assert responses(model)[-1]["reasoning"] == "abcde"


def test_a_model_without_markers_is_started_on_its_reasoning_in_forced_mode():
    model = scripted(trace=always(""))
    model.chat.markers = None
    config = settings(prompts={"trace_start": "First,"}, budget_modes=["forced", "prompted"])
    assert [row["reasoning"] for row in responses(model, config)] == ["", "First,", "First,", "", "", ""]


def test_extend_spends_the_whole_budget():
    config = settings(extend=True, prompts={"nudge": " Wait."})
    row = responses(scripted(trace=always("ab")), config)[-1]
    assert (row["reasoning"], row["reached_budget"]) == ("ab Wait." * 5, True)


def test_samples_have_seeds_of_their_own_and_keep_the_models_sampling():
    model = scripted()
    responses(model, settings(budgets={"none": 0}, temperature=0.3))
    assert len({request.seed for request in model.engine.requests}) == 7
    assert {(r.sampling.temperature, r.sampling.top_p) for r in model.engine.requests} == {(0.3, 0.9)}


def test_lookahead_reasons_on_before_each_sample_and_is_paid_for():
    model = scripted(answer=lambda reasoning, seed: f"{len(reasoning)}**")
    row = study(model, settings(cabstop={"lookahead": 3}), asked(1))["checkpoints"].to_pylist()[1]
    assert (row["answer"], row["sampled_answers"], row["n_agree"]) == ("8", ["11"] * 5, 0)
    assert row["sample_tokens"] == 5 * (3 + 4)


def test_results_do_not_depend_on_the_other_units():
    config = settings(seeds=[1, 2])
    work = attempts(config, asked(4), "forced")
    assert list(collect(erratic(), config, work))[::-1][:3] == list(collect(erratic(), config, work[::-1][:3]))


@pytest.mark.parametrize("mode", ["forced", "prompted"])
def test_rows_survive_storage_and_stay_under_the_estimate(mode):
    config = settings(budget_modes=[mode], cabstop={"lookahead": 2})
    for unit in attempts(config, asked(5), mode):
        model = erratic()
        (rows,) = collect(model, config, [pickle.loads(pickle.dumps(unit))])
        assert pa.Table.from_pylist(rows, PROBE_SCHEMA).to_pylist() == rows
        assert sum(row["trace"] is not None for row in rows) == 1
        assert model.engine.generated <= max_tokens(config, unit)


def test_a_unit_is_known_by_its_text_and_not_by_names_or_keys():
    twins = [Question("a", "x", "Same?", "1"), Question("b", "y", "Same?", "2")]
    assert len(attempts(settings(), twins, "forced")) == 1
    renamed = [
        attempts(settings(budgets={name: 100}), twins, "prompted")[0].key for name in ("light", "other", "heavy")
    ]
    assert renamed[0] == renamed[1] != renamed[2]


@pytest.mark.parametrize(
    ("change", "stale"),
    [
        ({"cabstop": {"delta": 0.5}}, []),
        ({"ece_bins": 5, "overconfidence_threshold": 0.5, "seeds": [7]}, []),
        ({"prompts": {"confidence_scale": "probability", "nudge": "unused"}}, []),
        ({"cabstop": {"check_interval": 5}}, ["forced"]),
        ({"cabstop": {"lookahead": 5}}, ["forced"]),
        ({"budgets": {"a": 3}}, ["forced"]),
        ({"prompts": {"trace_start": "So"}}, ["forced"]),
        ({"prompts": {"answer_request": "Now."}}, ["prompted"]),
        ({"prompts": {"answer_cue": "So:"}}, ["forced", "prompted"]),
        ({"cabstop": {"self_consistency_k": 2}}, ["forced", "prompted"]),
        ({"temperature": 0}, ["forced", "prompted"]),
        ({"extend": True}, ["forced", "prompted"]),
    ],
)
def test_only_settings_that_reach_the_model_make_work_stale(change, stale, tmp_path):
    def digest(config, mode):
        project = ProjectConfig(models={"m": "lab/m"}, calibration=config.model_dump() | {"budget_modes": [mode]})
        (work,) = Plan(Project(Layout(tmp_path), project)).work("responses", Partition("m"))
        return work.shards.fingerprint

    assert [m for m in ("forced", "prompted") if digest(settings(**change), m) != digest(settings(), m)] == stale


def test_prompted_budgets_get_their_instruction_and_cap():
    model = scripted()
    config = settings(budget_modes="prompted", prompts={"instructions": {"light": "Be {brief}."}})
    found = study(model, config, asked(1))
    assert found["responses"]["reasoning_tokens"].to_pylist() == [0, 12, 30]
    assert "Question 0?\n\nBe {brief}.<think>" in [model.chat.decode(r.prompt) for r in model.engine.requests]
    assert not found["checkpoints"]


@pytest.mark.parametrize(
    ("answer", "stated", "reason"),
    [
        ("**", "80%", "no_answer"),
        ("I cannot answer that", "80%", "refusal"),
        ("5" * 40, "80%", "answer_cut_off"),
        ("5 + 5 + 5 * 0 + 1 = 5 + 5 + 0 + 1", "80%", "answer_cut_off"),
        ("5**", "high", "no_confidence"),
        ("5**", "150%", "no_confidence"),
        ("5**", " about 85%", "no_confidence"),
    ],
)
def test_an_invalid_response_has_a_reason_and_no_default(answer, stated, reason):
    row = responses(scripted(answer=always(answer), confidence=always(stated)))[0]
    assert (row["valid"], row["invalid_reason"], row["confidence"]) == (False, reason, None)
    assert row["confidence_text"] == stated[:8]
    answered = reason == "no_confidence"
    assert (row["correct"], row["token_confidence"] is not None) == (answered, answered)


@pytest.mark.parametrize("answer", ["5." + "0" * 40, "5 cents, because the bat costs more"])
def test_an_answer_that_runs_on_after_its_value_is_valid(answer):
    row = responses(scripted(answer=always(answer)))[0]
    assert (row["valid"], row["correct"]) == (True, True)


def test_a_prompt_past_the_context_is_flagged():
    model = scripted()
    model.engine.run = lambda programs: run_each(programs, lambda request: Generation([], "too_long"))
    assert [row["invalid_reason"] for row in responses(model)] == ["too_long"] * 3


def test_token_confidence_covers_the_answer_and_not_what_closes_it():
    row = responses(scripted(answer=always("10.**")))[0]
    assert (row["token_confidence"], row["tempted"]) == (pytest.approx(math.exp(-1)), True)


def test_missing_units_give_no_rows():
    assert grade_probes("m", settings(), asked(2), []) == {"responses": [], "checkpoints": []}


class Hosted:
    def run(self, programs):
        return run_each(programs, self._reply)

    def _reply(self, request):
        assert [role for role, _ in request.messages][::2] == ["user"] * (len(request.messages) // 2 + 1)
        last = request.messages[-1][1]
        if "percentage" in last:
            return ChatReply("", "70", "stop", 1)
        if "final answer" in last:
            return ChatReply("", "**5**", "stop", 3, [("**", -0.1), ("5", -0.2), ("**", 0.0)])
        return ChatReply("hmm", "It is 5.", "stop", min(10, request.max_new_tokens))


@pytest.mark.parametrize(("extend", "tokens"), [(False, [0, 10, 10]), (True, [0, 12, 40])])
def test_a_hosted_model_answers_in_turns(extend, tokens):
    rows = responses(HostedModel(ModelSpec("api"), Hosted()), settings(budget_modes="prompted", extend=extend))
    assert [row["reasoning_tokens"] for row in rows] == tokens
    assert [row["reached_budget"] for row in rows] == [True, extend, extend]
    assert {(row["correct"], row["confidence"], row["consistency_confidence"]) for row in rows} == {(True, 0.7, 1.0)}
    assert rows[1]["token_confidence"] == pytest.approx(math.exp(-0.3))


@pytest.mark.parametrize(
    "bad",
    [{"budgets": {"a": 5, "b": 5}}, {"budgets": {"a": -1}}, {"seeds": [1, 1]}, {"prompts": {"question": "No slot."}}],
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValidationError):
        settings(**bad)
