"""`hlv doctor`, and each of its verdicts both ways."""

import math
import re
from types import SimpleNamespace

import pytest

from hlv_assets.cli.doctor import Estimate, estimate, roles_of, untimed
from hlv_assets.cli.trials import backend_facts
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import ChatReply, Generation, Reading
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.planning.status import Line
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.questions import load_questions
from hlv_assets.studies.calibration.trial import try_answering
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.trial import try_reading, try_writing
from hlv_assets.studies.trial import Trial
from hlv_assets_tests.engine.families import QWEN, small_chat
from hlv_assets_tests.engine.local.tiny import build_model
from hlv_assets_tests.engine.server.stand_ins import chat_completion, in_turn
from hlv_assets_tests.projects import CALIBRATION
from hlv_assets_tests.studies.calibration.scripted import run_each

ITEMS = [Item("d", "u", "Which one?", ("x", "y"), (0.5, 0.5))]
CONFIG = CrossCotConfig(max_new_tokens=100, num_chunks=1, cue="The Answer is:")


def sections(printed):
    return dict(part.partition("\n")[::2] for part in printed.out.strip().split("\n\n"))


def test_it_tries_every_model_stores_nothing_and_fails_if_one_does(lab, cli, serve):
    server = serve({"/v1/chat/completions": in_turn(chat_completion("stop", content="B", reasoning="so it is"))})
    hosted = {"checkpoint": "big", "server": {"kind": "openai", "url": server.url}}
    lab.set(models={"a": {"checkpoint": "./absent"}, "api": hosted}, calibration=CALIBRATION)
    found = sections(cli("doctor", "--items", 1, "--max-new-tokens", 6, "--project", lab.folder, status=1))
    assert found["a"].startswith("failed: models.a.checkpoint")
    for line in (
        r"device: +cpu in float32",
        r"fast path: +yes",
        r"markers: +none",
        r"option mass: +0\.\d\d at the first step, 0\.\d\d at the last",
        r"valid answers: +0 of 2",
        r"writing: +[\d,]+ tokens/s; at least .* for the 3 traces that are left",
        r"reading: +[\d,]+ tokens/s; at least .* for the 9 traces",
        r"answering: +[\d,]+ tokens/s; at least .* for the 2 traces",
    ):
        assert re.search(f"^{line}", found["b"], re.MULTILINE), (line, found["b"])
    assert re.findall(r"^(\w[\w ]*):", found["api"], re.MULTILINE) == ["device", "thinks", "writing"]
    assert re.search(r"not counted: a\..*at least.*lower bound.*understates", found["The remaining plan"], re.DOTALL)
    assert not lab.shards() and not (lab.folder / "results.duckdb").exists()


def test_it_passes_with_the_chosen_model_and_counts_only_what_is_left(built, cli):
    shards = built.shards()
    built.set(datasets={"demo": {"limit": 5}})
    found = sections(cli("doctor", "--models", "b", "--items", 1, "--project", built.folder))
    assert list(found) == ["b", "The remaining plan"]
    assert re.search(r"writing: .*; about .* for the 2 traces", found["b"])
    assert not re.search("lower bound|Failed", found["The remaining plan"])
    assert built.shards() == shards


def test_a_model_that_reads_locally_is_opened_once_for_each_role(lab):
    server = {"kind": "vllm", "launch": {}, "read_locally": True}
    lab.set(models={"b": lab.model("b", server=server)}, calibration=CALIBRATION)
    roles = {alias: [(bool(i.config.server), assets) for i, assets in roles_of(lab.plan, alias)] for alias in "ab"}
    assert roles["a"] == [(False, ["traces", "responses", "logits"])]
    assert roles["b"] == [(True, ["traces", "responses"]), (False, ["logits"])]


def writer(text, finish, markers=True):
    chat = small_chat(QWEN, template="think" if markers else "plain")
    reply = Generation(chat._encode(text), finish)
    return Model(None, chat, SimpleNamespace(run=lambda programs: run_each(programs, lambda _: reply)))


def hosted(reply):
    return HostedModel(ModelSpec("big"), SimpleNamespace(run=lambda programs: run_each(programs, reply)))


@pytest.mark.parametrize(
    ("written", "cap", "verdict", "warning", "capped"),
    [
        (("so it is</think>B", "stop"), 50, "yes, in 1 of 1 traces, for a median of 3 words", None, False),
        (("so</think>", "marker"), 50, "yes", None, False),
        (("</think>B", "stop"), 50, "no", "closes its reasoning at once", False),
        (("B", "stop"), 50, "no", "without closing", False),
        (("so", "length"), 50, "unknown", None, True),
        (("so", "length"), 100, "unknown", "cross_cot.max_new_tokens", False),
        (("", "too_long"), 50, "unknown", "do not fit", False),
        (("so B", "stop", False), 50, "no: it has no markers", None, False),
        (("<think>so</think>B", "stop", False), 50, "yes, but", "Set `markers`", False),
    ],
)
def test_whether_it_thinks(written, cap, verdict, warning, capped):
    trial, _ = try_writing(writer(*written), CONFIG, ITEMS, cap)
    assert (trial.findings["thinks"].startswith(verdict), trial.capped) == (True, capped)
    assert [warning in each for each in trial.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(("reasoning", "verdict"), [("so", "yes"), ("", "the API shows no reasoning")])
def test_whether_a_hosted_model_shows_its_reasoning(reasoning, verdict):
    trial, _ = try_writing(hosted(lambda _: ChatReply(reasoning, "B", "stop", 2)), CONFIG, ITEMS, 50)
    assert trial.findings["thinks"].startswith(verdict)


@pytest.mark.parametrize(
    ("masses", "verdict", "warnings"),
    [
        ((0.99, 0.95), "0.99 at the first step, 0.95 at the last", []),
        ((0.99, 0.57), "0.57 at the last", ["drifts across steps. The likeliest other tokens are '*'"]),
        ((0.05, 0.04), "0.04 at the last", ["is low"]),
        ((0.99, None), "unknown", ["1 readings have no logits: too_long"]),
    ],
)
def test_the_option_mass(masses, verdict, warnings):
    model = writer("so</think>B", "stop")
    top = [(model.chat.option_ids("A", CONFIG.cue, "standard")[0], -1), (model.chat.encode_text("*")[0], -2)]
    readings = [
        Reading([math.log(mass / 2)] * 2, 0.0, top=top) if mass else Reading([None] * 2, None, "too_long")
        for mass in masses
    ]
    model.engine.read = lambda groups: (readings for _ in groups)
    first_token = CONFIG.model_copy(update={"reading": "first_token"})
    trial = try_reading(model, first_token, try_writing(model, CONFIG, ITEMS, 50)[1], capped=False)
    assert verdict in trial.findings["option mass"]
    assert all(phrase in each for phrase, each in zip(warnings, trial.warnings, strict=True))


@pytest.mark.parametrize(("stated", "finish", "valid"), [("90%", "stop", "2 of 2"), ("who knows", "length", "0 of 2")])
def test_valid_answers(tmp_path, stated, finish, valid):
    config = CalibrationConfig.model_validate(CALIBRATION)

    def reply(request):
        asked = request.messages[-1][1]
        if asked == config.prompts.confidence_request:
            return ChatReply("", stated, "stop", 1)
        return ChatReply("", "42", "stop" if asked.endswith(config.prompts.answer_request) else finish, 1)

    trial = try_answering(hosted(reply), config, ["prompted"], load_questions(config.questions, tmp_path)[:1], 4)
    faulty = finish == "length"
    assert (trial.findings["valid answers"], bool(trial.warnings), trial.capped) == (valid, faulty, faulty)


def test_the_slow_path_comes_with_its_reason():
    chat = small_chat()
    engine = LocalEngine(build_model("llama"), chat)
    model = Model(ModelSpec("lab/small"), chat, engine)
    assert backend_facts(model)["fast path"] == "yes"
    engine.fallback_reason = "it has recurrent layers"
    assert backend_facts(model)["fast path"] == "no: it has recurrent layers"


def test_work_that_no_trial_stands_for_is_named():
    timed = [Line("traces", "a", 0, 5, "", 100), Line("rollouts", "b", 5, 0, ""), Line("anova", "", 0, 1, "")]
    others = [Line("rollouts", "a", 0, 5, "", 900), Line("responses", "b as judge of a", 0, 5, "", 50)]
    assert untimed(timed, ["a", "b"]) == []
    assert untimed(timed + others, ["a", "b"]) == ["rollouts (a)", "responses (b as judge of a)"]


def test_the_time_follows_from_stored_work_or_else_from_the_trials_units():
    trial = Trial("traces", units=4, tokens=1000, seconds=10.0, capped=True, findings={}, warnings=[])
    assert estimate(Line("traces", "a", 0, 100, "", 3_000_000, at_most=True), trial) == Estimate(250, True)
    assert estimate(Line("traces", "a", 5, 100, "", 60_000), trial) == Estimate(600, False)
