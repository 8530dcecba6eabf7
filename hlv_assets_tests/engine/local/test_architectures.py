import logging

import pytest
import torch

from hlv_assets.engine.local import LocalEngine, attention, kernels, support
from hlv_assets.engine.protocol import GenerateRequest, ReadRequest
from hlv_assets.errors import HlvError

from .tiny import (
    ARCHITECTURES,
    DEVICES,
    PACKED,
    PLAIN,
    VOCAB,
    Tokens,
    ask,
    assert_plain_readings,
    build_model,
    generate,
    item_group,
    plain_greedy,
    plain_logits,
    random_tokens,
    tiny_engine,
    tiny_model,
)

every_device = pytest.mark.parametrize("device", DEVICES)
every_architecture = pytest.mark.parametrize("name", ARCHITECTURES)


@every_device
@every_architecture
def test_readings_equal_plain_passes_far_past_the_sliding_window(name, device):
    engine = tiny_engine(name, device, batch_tokens=200)
    groups = [item_group(0), item_group(1, lengths=(300,), steps=2)]
    for requests, readings in zip(groups, engine.read(groups), strict=True):
        assert_plain_readings(engine.model, requests, readings)


@every_device
@every_architecture
def test_cached_greedy_generation_equals_uncached(name, device):
    engine = tiny_engine(name, device, batch_size=2)
    requests = [GenerateRequest(random_tokens(length, length), new) for length, new in [(3, 14), (28, 9), (11, 4)]]
    for request, generation in zip(requests, generate(engine, requests), strict=True):
        assert generation.tokens == plain_greedy(engine.model, request.prompt, request.max_new_tokens)


@every_device
@every_architecture
def test_probes_that_branch_from_a_trace_equal_uncached_generation(name, device):
    engine = tiny_engine(name, device)
    prompt = random_tokens(20, 0)

    def program():
        (trace,) = yield [GenerateRequest(prompt, 16)]
        probes = [GenerateRequest([*prompt, *trace.tokens[:cut], 1, 2], 4) for cut in (0, 5, 5, 16)]
        return probes, (yield probes)

    ((probes, answers),) = engine.run([program()])
    assert [answer.tokens for answer in answers] == [plain_greedy(engine.model, probe.prompt, 4) for probe in probes]


@every_device
@pytest.mark.parametrize("name", ["olmo3", "gpt_oss"])
def test_long_branches_of_one_program_see_nothing_of_each_other(name, device):
    engine = tiny_engine(name, device)
    trunk = random_tokens(600, 0)
    requests = [GenerateRequest(prompt, 2) for prompt in (trunk, trunk[:300] + trunk[:200], trunk[5:150])]
    (answers,) = engine.run([ask(*requests)])
    assert [answer.tokens for answer in answers] == [plain_greedy(engine.model, each.prompt, 2) for each in requests]


@every_device
@every_architecture
def test_bfloat16_is_as_close_to_float32_as_a_plain_pass_is(name, device):
    # With every expert in use, no rounding can change a token's route.
    model = build_model(name, device, torch.bfloat16, num_experts_per_tok=4)
    engine = LocalEngine(model, Tokens())
    assert (engine.fallback_reason is None) == (name in PACKED)
    requests = [ReadRequest(request.prompt, range(VOCAB)) for request in item_group()]
    fast = torch.tensor([reading.logits for reading in next(engine.read([requests]))])
    plain = torch.stack([plain_logits(model, request.prompt) for request in requests]).cpu()
    answers = generate(engine, [GenerateRequest(request.prompt, 1, logprobs=True) for request in requests])
    model.float()
    exact = torch.stack([plain_logits(model, request.prompt) for request in requests]).cpu()
    assert (fast - exact).abs().median() < 2 * (plain - exact).abs().median()
    assert (fast != fast.bfloat16()).float().mean() > 0.9, "the logits were rounded to bfloat16"
    chosen = exact.log_softmax(-1).gather(1, torch.tensor([answer.tokens for answer in answers]))
    error = (torch.tensor([answer.logprobs for answer in answers]) - chosen).abs()
    # A plain pass is off by 0.005 to 0.02 nats on average.
    assert error.mean() < 2 * (plain.log_softmax(-1) - exact.log_softmax(-1)).abs().mean()


@pytest.mark.parametrize("name", PACKED)
def test_decoding_with_the_products_of_a_gpu_equals_uncached_generation(name, monkeypatch):
    monkeypatch.setattr(attention, "suits_row_sums", lambda *_: False)
    engine, requests = tiny_engine(name), [GenerateRequest(random_tokens(length, length), 9) for length in (3, 60, 130)]
    assert engine.fallback_reason is None
    for request, generation in zip(requests, generate(engine, requests), strict=True):
        assert generation.tokens == plain_greedy(engine.model, request.prompt, request.max_new_tokens)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("is_mkl_slow", [True, False])
@pytest.mark.parametrize("name", ["llama", "olmo3"])
def test_readings_equal_plain_passes_with_the_attention_of_either_kind_of_processor(name, is_mkl_slow, monkeypatch):
    calls, product = [], attention.cpu_product
    monkeypatch.setattr(attention, "is_mkl_slow", lambda: is_mkl_slow)
    monkeypatch.setattr(attention, "HEAD_SCORES", range(10**9))
    monkeypatch.setattr(attention, "cpu_product", lambda *matrices: calls.append(1) or product(*matrices))
    engine, requests = tiny_engine(name, batch_tokens=200), item_group(1, lengths=(300, 40), steps=2)
    assert engine.fallback_reason is None
    assert_plain_readings(engine.model, requests, next(engine.read([requests])))
    assert bool(calls) == is_mkl_slow


def test_weights_with_no_room_for_a_second_copy_give_plain_logits(monkeypatch):
    monkeypatch.setattr(kernels, "COPY_SHARE", 0)
    monkeypatch.setattr(kernels, "_laid_out", lambda _: pytest.fail("a weight was copied"))
    engine, requests = tiny_engine("qwen2"), item_group()
    assert engine.fallback_reason is None
    assert_plain_readings(engine.model, requests, next(engine.read([requests])))


def test_the_second_copy_of_the_weights_is_made_on_first_use(monkeypatch):
    copied, laid_out = [], kernels._laid_out
    monkeypatch.setattr(kernels, "_laid_out", lambda linear: copied.append(linear) or laid_out(linear))
    engine = tiny_engine()
    assert copied == []
    next(engine.read([[ReadRequest(random_tokens(200, 0), [1])]]))
    assert len(copied) == 1 + 3 * 7
    generate(engine, [GenerateRequest([1, 2, 3], 2)])
    assert len(copied) == 1 + 3 * 7


def test_a_trial_pass_that_fails_on_a_gpu_is_an_error_and_elsewhere_takes_the_slower_path(monkeypatch):
    def fail(*_):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(support, "_check_logits", fail)
    assert "no kernel image" in tiny_engine().fallback_reason
    monkeypatch.setattr(type(tiny_model("llama", "cpu")), "device", torch.device("cuda"))
    with pytest.raises(HlvError, match="failed on the GPU: no kernel image"):
        tiny_engine()


@every_architecture
def test_the_log_says_when_the_slower_path_is_taken(name, caplog):
    with caplog.at_level(logging.WARNING):
        engine = tiny_engine(name)
    assert ("slower path" in caplog.text) == (name in PLAIN) == (engine.fallback_reason is not None)


def test_a_model_that_mixes_tokens_outside_attention_fails_the_trial_pass():
    model = build_model("llama")
    model.model.layers[0].mlp.register_forward_hook(lambda _module, _inputs, output: output.cumsum(1))
    engine, requests = LocalEngine(model, Tokens()), item_group()
    assert "trial pass was off" in engine.fallback_reason
    assert_plain_readings(model, requests, next(engine.read([requests])))


def test_a_window_that_attention_is_not_told_of_takes_the_slower_path():
    engine = LocalEngine(build_model("llama", sliding_window=512), Tokens())
    assert "configuration" in engine.fallback_reason


def test_an_unknown_attention_argument_takes_the_slower_path():
    model = build_model("llama")
    model.model.layers[1].self_attn.register_forward_pre_hook(
        lambda _module, args, kwargs: (args, kwargs | {"position_bias": 1.0}), with_kwargs=True
    )
    assert "position_bias" in LocalEngine(model, Tokens()).fallback_reason


def test_a_dynamic_rotary_embedding_does_not_remember_a_longer_prompt():
    rope = {"rope_type": "dynamic", "rope_theta": 10000.0, "factor": 4.0}
    models = [build_model("llama", rope_parameters=dict(rope), max_position_embeddings=16) for _ in range(2)]
    long, short = ([ReadRequest(random_tokens(length, 0), [1, 2])] for length in (90, 30))
    _, readings = LocalEngine(models[0], Tokens()).read([long, short])
    assert_plain_readings(models[1], short, readings)


def test_the_model_keeps_its_own_attention():
    next(tiny_engine().read([item_group()]))
    assert tiny_model("llama", "cpu").config._attn_implementation == "eager"
