"""`hlv doctor`, and each of its verdicts both ways."""

import math
import re
import shutil
from types import SimpleNamespace

import pyarrow as pa
import pytest

from hlv_assets.cli.doctor import Estimate, estimate
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import ChatReply, Generation
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.execution.trials import Examination, Trial, model_facts
from hlv_assets.planning.status import Line
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot.logits.option_mass import DRIFTING_CELLS, diagnose_readings
from hlv_assets.studies.cross_cot.traces.diagnosis import diagnose_traces
from hlv_assets.work.model_work import Batch
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Diagnosis
from hlv_assets_tests.engine.families import QWEN, small_chat
from hlv_assets_tests.engine.local.tiny import build_model
from hlv_assets_tests.engine.server.stand_ins import chat_completion, in_turn
from hlv_assets_tests.projects import CALIBRATION, write_lines
from hlv_assets_tests.studies.calibration.scripted import run_each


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
        r"reading: +[\d,]+ tokens/s; at least .* for the 9 readings",
        r"answering: +[\d,]+ tokens/s; at least .* for the 2 traces",
    ):
        assert re.search(f"^{line}", found["b"], re.MULTILINE), (line, found["b"])
    assert re.findall(r"^(\w[\w ]*):", found["api"], re.MULTILINE) == ["device", "thinks", "writing"]
    assert re.search(r"not counted: a\..*at least.*lower bound.*understates", found["The remaining plan"], re.DOTALL)
    assert not lab.shards() and not (lab.folder / "results.duckdb").exists()


def test_the_gpu_check_says_of_each_model_whether_it_ran_and_names_no_path(lab, cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    lab.set(
        models={
            "a": lab.model("a", gpus=0),
            "api": {"checkpoint": "big", "server": {"kind": "openai", "url": "http://a"}},
        }
    )
    printed = cli("doctor", "--gpu", "--project", lab.folder, status=1)
    found = sections(printed)
    assert re.search(r"fast path: +equals plain passes.*reading: +[\d,]+ tokens/s", found["a"], re.DOTALL)
    assert "shows no GPU" in found["b"] and "a server runs it" in found["api"]
    assert printed.out.endswith("```\nFailed: b. For a bug report, paste the block above.\n")
    assert not re.search(r"\s/", printed.out)
    assert "Failed" not in cli("doctor", "--gpu", "--models", "api", "--project", lab.folder).out


def test_it_passes_with_the_chosen_model_and_counts_only_what_is_left(built, cli):
    shards = built.shards()
    built.set(datasets={"demo": {"limit": 5}})
    found = sections(cli("doctor", "--models", "b", "--items", 1, "--project", built.folder))
    assert list(found) == ["b", "The remaining plan"]
    assert re.search(r"writing: .*; about .* for the 2 traces", found["b"])
    assert not re.search("lower bound|Failed", found["The remaining plan"])
    assert built.shards() == shards


def test_it_times_every_kind_of_work_even_that_of_a_judge_listed_before_the_model_that_answers(lab, cli):
    write_lines(lab.folder / "open.jsonl", [{"question": "Who wrote Emma?", "answer": "Jane Austen"}])
    calibration = CALIBRATION | {
        "questions": {"path": "open.jsonl"},
        "models": ["b"],
        "judge": "a",
        "signals": "p_true",
    }
    more = {"estimators": ["sampled"], "sentences": {}, "readers": ["b"], "sources": ["b"]}
    rolled_out = {"cross_cot": {"rollouts": {"samples": 2, "uids": [lab.plan.study("items").items[-1].uid]}}}
    lab.set(cross_cot=more, calibration=calibration, variants={"rolled_out": rolled_out})
    printed = cli("doctor", "--items", 1, "--max-new-tokens", 6, "--project", lab.folder)
    timed = r"^([\w ]+): +[\d,]+ tokens/s; .* that are left"
    assert {alias: re.findall(timed, sections(printed)[alias], re.MULTILINE) for alias in "ab"} == {
        "a": ["judging"],
        "b": ["writing", "reading", "replying", "reading sentences", "answering", "reading signals", "rolling out"],
    }
    assert "Not counted" not in printed.out and not lab.shards()
    assert "start from: responses (a as judge of b)" in cli("doctor", "--models", "a", "--project", lab.folder).out


def test_a_model_that_reads_locally_is_tried_in_each_role_as_it_runs_there(built, tmp_path):
    shutil.copytree(built.folder / "store/shards/traces", tmp_path / "trial/traces")
    server = {"kind": "vllm", "launch": {}, "read_locally": True}
    built.set(models={"b": built.model("b", server=server)}, calibration=CALIBRATION)
    untried = Examination(built.project, "b", 1, 100, tmp_path / "trial").untried()
    is_served = {works[0].kind.name: bool(works[0].model.config.server) for works, _ in untried}
    assert is_served == {"traces": True, "logits": False, "probes": True}


def computed(lab, asset, partition, model):
    """A partition's kind of work, its first unit, and the rows that a scripted model gives that."""
    (work,) = lab.plan.work(asset, partition)
    units = list(work.units.values())[:1]
    return work.kind, units, [row for done in Batch(work.kind, units, model).compute() for row in done.rows]


def thinks(lab, model, cut):
    return diagnose_traces(computed(lab, "traces", Partition(source="a"), model)[2], model.chat, cut)


def writer(text, finish, markers=True):
    chat = small_chat(QWEN, template="think" if markers else "plain")
    reply = Generation(chat._encode(text), finish)
    return Model(None, chat, SimpleNamespace(run=lambda programs: run_each(programs, lambda _: reply)))


def hosted(reply):
    return HostedModel(ModelSpec("big"), SimpleNamespace(run=lambda programs: run_each(programs, reply)))


@pytest.mark.parametrize(
    ("written", "cut", "verdict", "warning", "capped"),
    [
        (("so it is</think>B", "stop"), True, "yes, in 1 of 1 traces, for a median of 3 words", None, False),
        (("so</think>", "marker"), True, "yes", None, False),
        (("</think>B", "stop"), True, "no", "closes its reasoning at once", False),
        (("B", "stop"), True, "no", "without closing", False),
        (("so", "length"), True, "unknown", None, True),
        (("so", "length"), False, "unknown", "cross_cot.max_new_tokens", False),
        (("", "too_long"), True, "unknown", "do not fit", False),
        (("so B", "stop", False), True, "no: it has no markers", None, False),
        (("<think>so</think>B", "stop", False), True, "yes, but", "Set `markers`", False),
    ],
)
def test_whether_it_thinks(lab, written, cut, verdict, warning, capped):
    trial = thinks(lab, writer(*written), cut)
    assert (trial.facts["thinks"].startswith(verdict), trial.capped) == (True, capped)
    assert [warning in each for each in trial.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(("reasoning", "verdict"), [("so", "yes"), ("", "the API shows no reasoning")])
def test_whether_a_hosted_model_shows_its_reasoning(lab, reasoning, verdict):
    assert thinks(lab, hosted(lambda _: ChatReply(reasoning, "B", "stop", 2)), True).facts["thinks"].startswith(verdict)


@pytest.mark.parametrize(
    ("masses", "verdict", "warnings"),
    [
        ((0.99, 0.95), "0.99 at the first step, 0.95 at the last", []),
        ((0.99, 0.57), "0.57 at the last", ["drifts across steps. The first tokens that gained most are '*'. "]),
        ((0.05, 0.04), "0.04 at the last", ["is low. The likeliest other tokens are ':', '*'. "]),
        ((0.99, None), "unknown", ["1 readings have no logits: too_long"]),
    ],
)
def test_the_option_mass(masses, verdict, warnings):
    chat = small_chat(QWEN)
    read = {"option_token_ids": chat.encode_text("A"), "top_tokens": ["A", ":", "*"], "logsumexp": 0.0}
    rows = [
        read
        | {"key": key, "step": step, "status": "ok" if mass else "too_long", "logits": [mass and math.log(mass)]}
        | {"top_probabilities": [0.5 - 0.2 * step, 0.4, 0.2 * step]}
        for step, (key, mass) in enumerate(zip(("item", "trace"), masses, strict=True))
    ]
    trial = diagnose_readings({"item": "item", "trace": "item"}, rows, chat)
    assert verdict in trial.facts["option mass"]
    assert all(phrase in each for phrase, each in zip(warnings, trial.warnings, strict=True))


@pytest.mark.parametrize(
    ("before", "after", "named"), [(0.004, 0.006, ["*"]), (0.006, 0.0149, ["*"]), (0.006, 0.02, ["*", ":"])]
)
def test_the_doctor_and_the_report_name_the_same_tokens_of_a_drift(before, after, named):
    chat, cell = small_chat(QWEN), dict.fromkeys(("model", "cot_source", "dataset"), "x")
    read = {"option_token_ids": chat.encode_text("A"), "top_tokens": ["A", ":", "*"], "logsumexp": 0.0, "status": "ok"}
    rows = [
        read
        | cell
        | {"key": key, "step": step, "option_mass": top[0], "logits": [math.log(top[0])], "top_probabilities": top}
        for key, step, top in (("item", 0, [0.9, before, 0.0]), ("trace", 1, [0.5, after, 0.4]))
    ]
    (warning,) = diagnose_readings({"item": "item", "trace": "item"}, rows, chat).warnings
    assert f"gained most are {', '.join(map(repr, named))}. " in warning
    ((tokens,),) = connect().register("logits", pa.Table.from_pylist(rows)).sql(DRIFTING_CELLS)["tokens"].fetchall()
    assert [token.split('"')[1] for token in tokens] == named


@pytest.mark.parametrize(("stated", "finish", "valid"), [("90%", "stop", "1 of 1"), ("who knows", "length", "0 of 1")])
def test_valid_answers(lab, stated, finish, valid):
    lab.set(calibration=CALIBRATION | {"budget_modes": ["prompted"], "budgets": {"light": 8}})
    config = lab.project.config.calibration

    def reply(request):
        asked = request.messages[-1][1]
        if asked == config.prompts.confidence_request:
            return ChatReply("", stated, "stop", 1)
        return ChatReply("", "42", "stop" if asked.endswith(config.prompts.answer_request) else finish, 1)

    kind, units, rows = computed(lab, "responses", Partition("a"), model := hosted(reply))
    trial = kind.diagnose(units, rows, model, True)
    faulty = finish == "length"
    assert (trial.facts["valid answers"], bool(trial.warnings), trial.capped) == (valid, faulty, faulty)


def test_the_slow_path_comes_with_its_reason():
    chat = small_chat()
    engine = LocalEngine(build_model("llama"), chat)
    model = Model(ModelSpec("lab/small"), chat, engine)
    assert model_facts(model)["fast path"] == "yes"
    engine.fallback_reason = "it has recurrent layers"
    assert model_facts(model)["fast path"] == "no: it has recurrent layers"


def test_the_time_follows_from_stored_work_or_else_from_the_trials_units():
    trial = Trial("writing", "traces", units=4, tokens=1000, seconds=10.0, diagnosis=Diagnosis())
    assert estimate(Line("traces", "a", 0, 100, "", 3_000_000, at_most=True), trial, True) == Estimate(250, True)
    assert estimate(Line("traces", "a", 5, 100, "", 60_000), trial, True) == Estimate(600, False)
