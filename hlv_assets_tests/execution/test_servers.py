"""Served models in a project, against loopback stand-ins."""

import json
import math
from collections import Counter

import pytest

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.planning.failures import last_failure
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.models.identity import add_pins
from hlv_assets_tests.engine.server.stand_ins import FakeVllm, Status, chat_completion, error, in_turn
from hlv_assets_tests.projects import CALIBRATION, CROSS_COT


def test_a_hosted_api_writes_traces_and_answers_prompts_but_takes_no_other_role(lab, loads, serve, cli):
    def reply(body):
        asks_confidence = "How likely" in body["messages"][-1]["content"]
        return chat_completion(content="80%") if asks_confidence else chat_completion(content="7", reasoning="I think.")

    server = {"kind": "openai", "url": serve({"/v1/chat/completions": reply}).url}
    lab.set(models={"b": {"checkpoint": "big", "server": server}})
    lab.set(calibration=CALIBRATION | {"budget_modes": ["forced", "prompted"]})
    assert "b is a hosted chat API" in cli("run", "--dry-run", "--project", lab.folder).err
    lab.build(*lab.WORK)
    assert lab.sql("SELECT DISTINCT reasoning, answer FROM traces WHERE cot_source = 'b'") == [("I think.", "7")]
    assert lab.sql("SELECT DISTINCT model FROM logits") == [("a",)]
    assert lab.sql("SELECT DISTINCT budget_mode, confidence FROM responses WHERE model = 'b'") == [("prompted", 0.8)]


def test_an_option_that_vllm_leaves_out_is_unknown_and_counted(lab, loads, serve):
    chat = ChatFormat.load(ModelSpec(str(lab.checkpoints["b"])))
    a, b, _ = chat.option_ids("ABC", CROSS_COT["cue"], "standard")
    vllm = FakeVllm(chat.encode_text("so B"), {a: -1.0, b: -2.0}, context=2048)
    server = {"kind": "vllm", "url": serve(vllm.routes()).url, "model": vllm.name}
    lab.set(models={"b": {"checkpoint": str(lab.checkpoints["b"]), "server": server}})
    lab.build()
    readings = lab.sql("SELECT DISTINCT logits, status FROM logits WHERE model = 'b'")
    assert readings == [([-1, -2, None], "unknown_option")]
    assert lab.sql("SELECT DISTINCT n, n_excluded FROM metrics WHERE model = 'b'") == [(0, 3)]


def test_a_server_error_is_an_error_and_no_response(lab, loads, serve):
    url = serve({"/v1/chat/completions": lambda _: error(500, "down")}).url
    lab.set(models={"b": {"checkpoint": "big", "server": {"kind": "openai", "url": url, "retries": 0}}})
    lab.set(calibration=CALIBRATION | {"budget_modes": ["prompted"]})
    with pytest.raises(HlvError, match="HTTP 500"):
        lab.build("responses")
    assert lab.sql("SELECT DISTINCT model FROM responses") == [("a",)]
    assert "HTTP 500" in last_failure(lab.project, "responses", "b").reason


def hosted(lab, serve, reply, **settings):
    """Make `b` the only model: a hosted one that writes 12 traces."""
    server = serve({"/v1/chat/completions": reply})
    model = {"checkpoint": "big", "server": {"kind": "openai", "url": server.url, "concurrency": 1, **settings}}
    lab.set(models={"a": None, "b": model}, datasets={"demo": {"limit": 12}})
    return server


def test_one_name_on_two_servers_is_refused_until_a_label_tells_them_apart(lab, loads, serve):
    hosted(lab, serve, lambda _: chat_completion(content="A", reasoning="From F16."))
    lab.build("traces")
    other = {"kind": "openai", "url": serve({"/v1/chat/completions": lambda _: chat_completion(content="Q4")}).url}
    lab.set(models={"a": {"checkpoint": "big", "server": other}})
    with pytest.raises(HlvError, match=r"same model on two servers.*models\.a\.server\.label"):
        lab.build("traces")
    lab.set(models={"a": {"checkpoint": "big", "server": other | {"label": "Q4"}}})
    lab.build("traces")
    assert lab.sql("SELECT DISTINCT cot_source, reasoning FROM traces ORDER BY ALL") == [
        ("a", "Q4"),
        ("b", "From F16."),
    ]
    assert loads == [("traces", "b", 12), ("traces", "a", 12)]


def test_a_hosted_models_work_does_not_rest_on_the_commit_of_a_local_namesake(lab, loads, serve):
    hosted(lab, serve, lambda _: chat_completion(content="A"))
    lab.build("traces")
    add_pins(lab.project.layout, {"big": {"revision": "abc"}})
    (shards,) = ShardSet.all(lab.folder / "store/shards")
    shards.move_all(ShardSet(lab.folder / "store/shards", "traces", {**shards.settings, "revision": "abc"}))
    (lab.folder / "store/upgrades.json").unlink()
    lab.build("traces")
    assert loads == [("traces", "b", 12)]


def test_half_an_emoji_costs_nothing_and_is_named(lab, loads, serve, caplog):
    good = chat_completion(content="A", reasoning="Fine.")
    hosted(lab, serve, in_turn(*[good] * 5, chat_completion(content="A", reasoning="So \ud83d"), *[good] * 6))
    lab.build("traces")
    ((uid,),) = lab.sql("SELECT uid FROM traces WHERE reasoning = 'So \N{REPLACEMENT CHARACTER}'")
    assert lab.count("traces") == 12
    assert f"item {uid} of demo: the reply holds half a character" in caplog.text


@pytest.mark.parametrize("bad", [chat_completion(None, content=None), error(409, "busy"), Status(200, "<html>")])
def test_one_bad_reply_costs_that_unit_alone_which_is_named_and_asked_again(lab, loads, serve, bad):
    good = chat_completion(content="A", reasoning="Fine.")
    server = hosted(lab, serve, in_turn(good, bad, *[good] * 11), retries=0)
    with pytest.raises(HlvError, match=r"no result for item demo-\d+ of demo\. ") as failure:
        lab.build("traces")
    stored = [uid for (uid,) in lab.sql("SELECT uid FROM traces")]
    assert len(stored) == 11
    assert not any(uid in str(failure.value) for uid in stored)
    lab.build("traces")
    assert (lab.count("traces"), len(server.bodies), last_failure(lab.project, "traces", "b")) == (12, 13, None)


def test_an_item_that_the_provider_refuses_is_recorded_and_enters_no_score(lab, loads, serve):
    prompts = []

    def reply(body):
        prompts.append(body["messages"][0]["content"])
        return error(403, "flagged") if prompts[-1] == prompts[0] else chat_completion(content="A", reasoning="Fine.")

    server = {"kind": "openai", "url": serve({"/v1/chat/completions": reply}).url, "concurrency": 1}
    lab.set(models={"b": {"checkpoint": "big", "server": server}})
    lab.build()
    ((uid,),) = lab.sql("SELECT uid FROM traces WHERE finish_reason = 'refused'")
    assert lab.count(f"logits WHERE cot_source = 'b' AND uid = '{uid}'") == 0
    assert lab.sql("SELECT DISTINCT cot_source, n FROM metrics WHERE probability_mode = 'softmax' ORDER BY ALL") == [
        ("a", 3),
        ("b", 2),
    ]
    asked = len(prompts)
    lab.build()
    assert len(prompts) == asked


@pytest.mark.parametrize(
    ("kind", "sampling", "is_refused"),
    [("vllm", "temperature", True), ("sglang", "repetition_penalty", True), ("vllm", "repetition_penalty", False)],
)
def test_a_setting_that_a_server_would_refuse_is_refused_before_it_starts(lab, loads, kind, sampling, is_refused):
    server = {"kind": kind, "launch": {"command": "absent"}}
    lab.set(models={"a": lab.model("a", dtype="auto", sampling={sampling: 2.5}, server=server), "b": None})
    with pytest.raises(HlvError, match=f"`{sampling}` of at most 2" if is_refused else "no program 'absent'"):
        lab.build("traces")


def test_a_reply_with_no_content_and_no_finish_reason_is_retried(lab, loads, serve):
    hosted(lab, serve, in_turn(chat_completion(None, content=None), *[chat_completion(content="Fine.")] * 12))
    lab.build("traces")
    assert lab.count("traces WHERE reasoning = 'Fine.'") == 12


def test_a_server_that_fails_every_request_is_given_up(lab, loads, serve):
    server = hosted(lab, serve, lambda _: error(500, "down"), retries=0)
    lab.set(cross_cot={"replicates": 10})
    with pytest.raises(HlvError, match="16 requests in a row failed"):
        lab.build("traces")
    assert len(server.bodies) == 16


def test_nan_log_probabilities_are_retried_and_never_stored(lab, loads, serve):
    chat = ChatFormat.load(ModelSpec(str(lab.checkpoints["b"])))
    a, b, c = chat.option_ids("ABC", CROSS_COT["cue"], "standard")
    vllm = FakeVllm(chat.encode_text("so B"), {a: -1.0, b: math.nan, c: -3.0}, context=2048)
    stand_in = serve(vllm.routes())
    server = {"kind": "vllm", "url": stand_in.url, "model": vllm.name, "retries": 1}
    lab.set(models={"a": None, "b": {"checkpoint": str(lab.checkpoints["b"]), "server": server}})
    lab.set(cross_cot={"reading": "first_token"})
    lab.build("traces")
    stand_in.bodies.clear()
    with pytest.raises(HlvError, match=r"no result for step 0 of item .*Gave up after 1 retries"):
        lab.build("logits")
    assert set(Counter(map(json.dumps, stand_in.bodies)).values()) == {2}
    assert lab.count("logits") == 0
    vllm.logprobs[b] = -2.0
    lab.build("logits")
    assert lab.sql("SELECT logits, count(*) FROM logits GROUP BY ALL") == [([-1, -2, -3], 9)]


def test_extra_body_decides_results_and_traces_record_the_sampling_that_was_sent(lab, loads, serve):
    hosted(lab, serve, lambda _: chat_completion(content="A"))
    lab.settings["models"]["b"]["sampling"] = {"temperature": 0.6, "top_p": 0.9}
    lab.set(datasets={"demo": {"limit": 1}})
    lab.build("traces")
    lab.settings["models"]["b"]["server"]["extra_body"] = {"temperature": 1, "top_p": None, "user": "me"}
    lab.set()
    lab.build("traces")
    assert [json.loads(sampling) for (sampling,) in lab.sql("SELECT sampling FROM traces")] == [{"temperature": 1}]


@pytest.mark.slow
def test_a_key_reaches_the_server_and_no_log_or_file(lab, serve):
    server = hosted(lab, serve, lambda _: chat_completion(content="7"), api_key_env="TEST_KEY")
    lab.set(cross_cot=None, calibration=CALIBRATION | {"budget_modes": ["prompted"]})
    log = lab.hlv("run", "--log-level", "debug", TEST_KEY="a-secret-key").stderr
    assert server.authorization == "Bearer a-secret-key"
    assert "a-secret-key" not in log
    assert not [path for path in lab.folder.rglob("*") if path.is_file() and b"a-secret-key" in path.read_bytes()]
