"""A real llama.cpp server against plain transformers."""

from dataclasses import replace

import pytest

from benchmarks.llama_cpp import llama_server, missing
from hlv_assets.engine.model import open_model
from hlv_assets.engine.protocol import ChatRequest, GenerateRequest, ReadRequest, Sampling
from hlv_assets.engine.server import ServerEngine, llama_cpp
from hlv_assets.engine.server.session import Session
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets_tests.engine.families import small_chat
from hlv_assets_tests.engine.server.stand_ins import ask
from hlv_assets_tests.studies.cross_cot.test_words import SCALE, read, totals

pytestmark = [pytest.mark.slow, pytest.mark.skipif(missing() is not None, reason=str(missing()))]

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 256
CUE = "The answer is:"
ITEM = "A dog runs. Is an animal moving?\nA. Yes\nB. Maybe\nC. No"
PREFIXES = ["", "A dog is an", "A dog is an animal, and running", "A dog is an animal, and running is moving."]


@pytest.fixture(scope="module")
def model():
    with llama_server(SMOLLM, slots=2, context=CONTEXT, threads=1) as url:
        yield open_model(ModelSpec(SMOLLM, server=ServerSpec("llama.cpp", url, retries=0)))


@pytest.fixture(scope="module")
def plain():
    """The log-probabilities after each of the last tokens of a prompt."""
    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)

    @torch.inference_mode()
    def logprobs(tokens, last=1):
        return network(torch.tensor([tokens]), logits_to_keep=last).logits[0].log_softmax(-1)

    return logprobs


@pytest.fixture
def tokens_read(monkeypatch):
    """How many prompt tokens the server says it computed, per request."""
    counts, call = [], llama_cpp.Client.call

    def counting(client, path, body, parse):
        return call(client, path, body, lambda reply: counts.append(reply["timings"]["prompt_n"]) or parse(reply))

    monkeypatch.setattr(llama_cpp.Client, "call", counting)
    return counts


@pytest.mark.parametrize("protocol", ["standard", "cot-hlv"])
def test_option_probabilities_match_transformers(model, plain, protocol):
    import torch

    options = model.chat.option_ids("ABC", CUE, protocol)
    prompts = model.chat.injected(ITEM, PREFIXES, CUE, protocol)
    (readings,) = model.engine.read([[ReadRequest(prompt, options) for prompt in prompts]])
    for prompt, reading in zip(prompts, readings, strict=True):
        served, expected = torch.tensor(reading.logits), plain(prompt)[0, options]
        assert (reading.status, reading.raw, reading.logsumexp) == ("ok", False, 0.0)
        assert (served.softmax(-1) - expected.softmax(-1)).abs().max() < 0.01
        assert (served - expected).abs().max() < 0.05
        top = torch.tensor([value for _, value in reading.top])
        assert (top - plain(prompt)[0].topk(10).values).abs().max() < 0.05


def test_options_as_words_match_the_local_engine(model):
    local = open_model(ModelSpec(SMOLLM, dtype="float32"))
    theirs, ours = (totals(read(each, SCALE, f"Thank you! Is this {', '.join(SCALE)}?")) for each in (model, local))
    assert theirs / theirs.sum() == pytest.approx(ours / ours.sum(), abs=0.01)


def test_the_entropy_is_a_close_lower_bound_where_the_model_is_sure(model, plain):
    prompt = model.chat.reasoning_prompt("What is the capital of France?") + model.chat.encode_text("The capital of")
    (read,) = ask(model.engine, GenerateRequest(prompt, 1, read=()))
    exact = -float((plain(prompt)[0].exp() * plain(prompt)[0]).sum())
    assert max(exact - 0.1, 0) < read.entropy < exact + 0.01


def test_groups_side_by_side_keep_their_caches(model, tokens_read):
    options = model.chat.option_ids("A", CUE, "standard")
    groups = [model.chat.injected(f"{n}. {ITEM}", PREFIXES, CUE, "standard") for n in range(3)]
    list(model.engine.read([ReadRequest(prompt, options) for prompt in group] for group in groups))
    distinct = sum(len({tuple(p[: n + 1]) for p in group for n in range(len(p))}) for group in groups)
    assert 0 < sum(tokens_read) <= distinct


def test_a_programs_probes_branch_from_its_trace(model, tokens_read):
    prompt, closing = model.chat.reasoning_prompt("Why is the sky blue?"), model.chat.closing(CUE)

    def program():
        (trace,) = yield [GenerateRequest(prompt, 12)]
        yield [GenerateRequest([*prompt, *trace.tokens[:n], *closing], 1) for n in (0, 4, 8)]

    list(model.engine.run([program()]))
    assert tokens_read[1:] == [len(closing)] * 3


@pytest.mark.parametrize(
    ("user", "start", "stop", "reason"),
    [
        ("What is the capital of France?", "The capital of France is", (), "stop"),
        ("Count to ten.", "1, 2,", ("4, 5",), "marker"),
        ("Repeat: 日本語🙂🙂🙂", "日本語🙂🙂🙂 日本語🙂🙂🙂 日本", (), "length"),
    ],
    ids=["turn ends", "stop string", "split characters"],
)
def test_greedy_tokens_and_their_logprobs_match_transformers(model, plain, user, start, stop, reason):
    prompt = model.chat.reasoning_prompt(user) + model.chat.encode_text(start)
    (generation,) = ask(model.engine, GenerateRequest(prompt, 9, stop=stop, logprobs=True))
    best = plain([*prompt, *generation.tokens], len(generation.tokens) + 1).max(-1)
    assert (generation.finish_reason, generation.tokens) == (reason, best.indices[:-1].tolist())
    assert generation.logprobs == pytest.approx(best.values[:-1].tolist(), abs=0.05)
    assert (best.indices[-1].item() in model.chat.eos_ids) == (reason == "stop")
    assert model.chat.decode(generation.tokens).endswith(stop or "")


def test_a_special_token_inside_a_stop_string_is_matched(model):
    prompt = model.chat.reasoning_prompt("Hello")[:-4]  # Up to where the assistant's turn is about to open.
    (generation,) = ask(model.engine, GenerateRequest(prompt, 9, stop=("<|im_start|>ass",)))
    assert (model.chat.decode(generation.tokens), generation.finish_reason) == ("<|im_start|>ass", "marker")


def test_samples_follow_their_seeds_and_logprobs_ignore_the_temperature(model, plain):
    prompt = model.chat.reasoning_prompt("Write a story.")
    requests = [GenerateRequest(prompt, 4, Sampling(1.5, top_k=40), seed, logprobs=True) for seed in (1, 2, 3, 1)]
    samples = ask(model.engine, *requests)
    assert samples[0].tokens == samples[3].tokens
    assert len({tuple(sample.tokens) for sample in samples}) == 3
    assert samples[0].logprobs[0] == pytest.approx(plain(prompt)[0, samples[0].tokens[0]].item(), abs=0.05)


def test_a_repetition_penalty_covers_the_whole_prompt(model):
    prompt = model.chat.encode_text("Paris Paris." + " 1" * 40 + "\nThe capital of France is")
    free, penalized = ask(
        model.engine, *(GenerateRequest(prompt, 1, Sampling(0, repetition_penalty=p)) for p in (1, 5))
    )
    assert model.chat.decode(free.tokens) == " Paris" != model.chat.decode(penalized.tokens)


def test_tokens_are_counted_while_a_reply_is_under_way(model, monkeypatch):
    monkeypatch.setattr(llama_cpp, "WATCH_SECONDS", 0.001)
    counts, request = [], GenerateRequest(model.chat.encode_text("1, 2, 3, 4,"), 24)
    with Session(model.spec.server) as session:
        session.start(model.engine.dialect.complete(session.client, request, 1, counts.append)).result()
    assert set(counts) & set(range(1, 24))


def test_the_servers_own_overflow_becomes_too_long(model):
    unaware = replace(model.engine, dialect=replace(model.engine.dialect, context=10 * CONTEXT))
    for engine in (model.engine, unaware):
        assert next(engine.read([[ReadRequest([50] * CONTEXT, [330])]]))[0].status == "too_long"
        assert ask(engine, GenerateRequest([50] * CONTEXT, 5))[0].finish_reason == "too_long"


def test_another_model_is_refused(model):
    with pytest.raises(HlvError, match="not 'lab/small'"):
        ServerEngine.connect(ModelSpec("lab/small"), model.spec.server, small_chat())
    with pytest.raises(HlvError, match="vocabulary"):
        ServerEngine.connect(ModelSpec("lab/small"), replace(model.spec.server, model=SMOLLM), small_chat())
    swapped = replace(model.engine, dialect=replace(model.engine.dialect, model="earlier"))
    with pytest.raises(HlvError, match="changed from 'earlier'"):
        ask(swapped, GenerateRequest([50], 1))


def test_its_chat_endpoint_serves_as_a_hosted_api(model):
    hosted = open_model(replace(model.spec, server=replace(model.spec.server, kind="openai")))
    (reply,) = ask(hosted.engine, ChatRequest([("user", "What is the capital of France?")], 8, 0.0, logprobs=True))
    assert "Paris" in reply.content
    assert "".join(token for token, _ in reply.logprobs) == reply.content
