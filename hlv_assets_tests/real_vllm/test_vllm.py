"""A real vLLM on the CPU, which `make vllm` builds: by its URL, as a chat API, and launched."""

import os
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
import pytest

from hlv_assets.engine.model import open_model
from hlv_assets.engine.protocol import ChatRequest, GenerateRequest, Generation, ReadRequest, Sampling
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets_tests.engine.server.stand_ins import ask
from hlv_assets_tests.execution.test_launch import running
from hlv_assets_tests.projects import CALIBRATION, ROOT, SMOL_135M, Lab, background, free_port, wait_until
from hlv_assets_tests.studies.cross_cot.test_words import SCALE, read, totals

VLLM = Path(os.environ.get("VLLM", ROOT / ".tools/vllm/vllm"))
CONTEXT = 512
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not VLLM.exists(), reason=f"there is no vLLM at {VLLM}")]


def is_healthy(url, process):
    assert process.poll() is None, process.output()
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    port = free_port()
    flags = f"--host 127.0.0.1 --port {port} --dtype float32 --max-model-len {CONTEXT}".split()
    with background([VLLM, "serve", SMOL_135M, *flags], tmp_path_factory.mktemp("vllm")) as process:
        wait_until(lambda: is_healthy(f"http://127.0.0.1:{port}", process), "vLLM is ready", 900)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def served(url):
    return open_model(ModelSpec(SMOL_135M, server=ServerSpec("vllm", f"{url}/v1/", retries=0)))


@pytest.fixture(scope="module")
def local():
    return open_model(ModelSpec(SMOL_135M, dtype="float32"))


def test_readings_equal_our_engines_also_far_from_the_top(served, local):
    prompts = local.chat.injected("Is a dog an animal?\nA. Yes\nB. No", ["", "A dog is"], "The answer is:", "standard")
    group = [ReadRequest(prompt, [330, 389, 40000]) for prompt in prompts]
    for theirs, ours in zip(next(served.engine.read([group])), next(local.engine.read([group])), strict=True):
        assert theirs.logits == pytest.approx([logit - ours.logsumexp for logit in ours.logits], abs=1e-3)
        assert dict(theirs.top) == pytest.approx(dict(ours.top), abs=1e-3)


def test_options_as_words_equal_our_engines(served, local):
    theirs, ours = (totals(read(each, SCALE, f"Thank you! Is this {', '.join(SCALE)}?")) for each in (served, local))
    assert theirs == pytest.approx(ours, abs=1e-4)


def test_a_generation_ends_as_ours_does_at_the_turn_a_stop_string_or_the_cap(served, local):
    whole = GenerateRequest(local.chat.reasoning_prompt("What is the capital of France?"), 30, logprobs=True)
    requests = [
        whole,
        replace(whole, stop=("of",)),
        replace(whole, stop=(*"1234", "of")),
        replace(whole, max_new_tokens=2),
    ]
    theirs, ours = ask(served.engine, *requests), ask(local.engine, *requests)
    assert [each.finish_reason for each in theirs] == ["stop", "marker", "marker", "length"]
    for one, other in zip(theirs, ours, strict=True):
        assert one.tokens == other.tokens
        assert one.logprobs == pytest.approx(other.logprobs, abs=1e-3)


def test_a_trace_of_several_segments_is_the_same_trace_and_goes_on_from_its_draft(served, local, monkeypatch):
    monkeypatch.setattr("hlv_assets.engine.server.engine.SEGMENT_TOKENS", 5)
    greedy = GenerateRequest(local.chat.reasoning_prompt("Tell a long story."), 12)
    assert ask(served.engine, greedy) == ask(local.engine, greedy)
    sampled = replace(greedy, sampling=Sampling(), seed=7, draft=[])
    (whole,) = ask(served.engine, sampled)
    assert sampled.draft == whole.tokens != ask(local.engine, greedy)[0].tokens
    assert ask(served.engine, replace(sampled, draft=whole.tokens[:5])) == [whole]


def test_the_context_limits_new_tokens_and_flags_long_prompts(served):
    short, none = ask(served.engine, *(GenerateRequest([100] * (CONTEXT - room), 100) for room in (3, 0)))
    assert (len(short.tokens), short.finish_reason, none) == (3, "length", Generation([], "too_long"))
    unaware = replace(served.engine, dialect=replace(served.engine.dialect, context=None))
    assert next(unaware.read([[ReadRequest([100] * (CONTEXT + 1), [1])]]))[0].status == "too_long"


def test_the_chat_endpoint_takes_a_cap_above_its_context(url):
    engine = open_model(ModelSpec(SMOL_135M, server=ServerSpec("openai", url, retries=0))).engine
    prompts = ["What is the capital of France? " * 3, "dog " * CONTEXT]
    fits, too_long = ask(engine, *(ChatRequest([("user", each)], 32768, temperature=0) for each in prompts))
    assert "Paris" in fits.content
    assert (fits.finish_reason, too_long.finish_reason) == ("stop", "too_long")


def test_both_studies_run_by_url_and_through_the_chat_endpoint(url, tmp_path, checkpoints, loads):
    lab = Lab(tmp_path, checkpoints, models=())
    models = {"served": {"kind": "vllm", "url": url}, "api": {"kind": "openai", "url": url, "label": "chat"}}
    lab.set(models={alias: {"checkpoint": SMOL_135M, "server": server} for alias, server in models.items()})
    lab.set(datasets={"demo": {"limit": 2}}, calibration=CALIBRATION | {"budget_modes": ["forced", "prompted"]})
    lab.set(cross_cot={"max_new_tokens": 8})
    lab.build()
    assert lab.sql("SELECT cot_source, count(*) FROM logits WHERE status = 'ok' GROUP BY ALL ORDER BY ALL") == [
        ("api", 6),
        ("served", 6),
    ]
    assert lab.sql("SELECT model, budget_mode, count(*) FROM responses GROUP BY ALL ORDER BY ALL") == [
        ("api", "prompted", 4),
        ("served", "forced", 4),
        ("served", "prompted", 4),
    ]


def test_a_launched_server_goes_with_a_killed_run_whose_work_is_resumed_and_read_locally(tmp_path, checkpoints):
    lab = Lab(tmp_path, checkpoints, models=())
    launch = {"command": str(VLLM), "args": "--dtype float32"}
    server = {"kind": "vllm", "launch": launch, "read_locally": True, "concurrency": 1}
    lab.set(models={"smol": {"checkpoint": SMOL_135M, "dtype": "float32", "context_length": CONTEXT, "server": server}})
    lab.set(datasets={"demo": {"limit": 8}}, calibration=CALIBRATION)
    with lab.start("run", HLV_SAVE_SECONDS="0.1") as run:
        wait_until(lambda: lab.shards() or run.poll() is not None, "some work is saved", 900, 0.05)
        servers = [each.pid for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(tmp_path)]
        assert servers, run.output()
        run.kill()
        wait_until(lambda: not running(servers), "the server is gone")
    saved = lab.shards()
    assert 0 < len(lab.saved_units()) < 8
    lab.hlv("run")
    assert saved < lab.shards()
    assert len(lab.saved_units()) == len(set(lab.saved_units()))
    assert [lab.count(rows) for rows in ("traces", "logits WHERE status = 'ok'", "responses")] == [8, 24, 4]
    backends = dict(lab.sql("SELECT role, backend FROM models"))
    assert (backends["source"], backends["reader"]) == ("vllm", "local")
