"""Served models in a project, against loopback stand-ins."""

import pytest

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.planning.failures import last_failure
from hlv_assets_tests.engine.server.stand_ins import FakeVllm, chat_completion, error
from hlv_assets_tests.projects import CALIBRATION, CROSS_COT


def test_a_hosted_api_writes_traces_and_answers_prompts_but_takes_no_other_role(lab, loads, serve, cli):
    def reply(body):
        asks_confidence = "How likely" in body["messages"][-1]["content"]
        return chat_completion(content="80%") if asks_confidence else chat_completion(content="7", reasoning="I think.")

    server = {"kind": "openai", "url": serve({"/v1/chat/completions": reply}).url}
    lab.set(models={"b": {"checkpoint": "big", "server": server}})
    lab.set(calibration=CALIBRATION | {"budget_modes": ["forced", "prompted"]})
    assert "b is a hosted chat API" in cli("run", "--dry-run", "--project", lab.folder).err
    lab.build()
    assert lab.sql("SELECT DISTINCT reasoning, answer FROM traces WHERE cot_source = 'b'") == [("I think.", "7")]
    assert lab.sql("SELECT DISTINCT model FROM logits") == [("a",)]
    assert lab.sql("SELECT DISTINCT budget_mode, confidence FROM responses WHERE model = 'b'") == [("prompted", 0.8)]


def test_an_option_that_vllm_leaves_out_is_unknown_and_counted(lab, loads, serve):
    chat = ChatFormat.load(ModelSpec(str(lab.checkpoints["b"])))
    a, b, _ = chat.option_ids("ABC", CROSS_COT["cue"], "standard")
    vllm = FakeVllm(chat, chat.encode_text("so B"), {a: -1.0, b: -2.0}, context=2048)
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
