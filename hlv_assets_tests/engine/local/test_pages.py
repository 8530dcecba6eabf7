import itertools

import pytest
import torch

from benchmarks.operations import decode_step_operations
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.local.pages import PAGE_SLOTS, Pool
from hlv_assets.engine.protocol import GenerateRequest, Sampling

from .tiny import DEVICES, PACKED, Tokens, ask, build_model, generate, random_tokens, tiny_engine

SAMPLING = Sampling(temperature=1.0)


def traces(*sizes):
    return [
        GenerateRequest(random_tokens(prompt, seed), new, SAMPLING, seed, logprobs=True)
        for seed, (prompt, new) in enumerate(sizes)
    ]


@torch.inference_mode()
def assert_plain_logprobs(model, request, generation):
    tokens = torch.tensor([[*request.prompt, *generation.tokens]], device=model.device)
    logprobs = model(tokens, use_cache=False).logits[0, len(request.prompt) - 1 : -1].float().log_softmax(-1)
    expected = logprobs.gather(1, tokens[0, len(request.prompt) :, None])[:, 0]
    assert len(generation.tokens) == request.max_new_tokens
    assert generation.logprobs == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", PACKED)
def test_paged_traces_have_the_plain_logits_while_rows_finish_and_are_refilled(name, device):
    engine = tiny_engine(name, device, batch_size=6)
    requests = traces((3, 24), (9, 7), (14, 18), (12, 22), (120, 16), (60, 12), (20, 14), (200, 9))
    for request, generation in zip(requests, generate(engine, requests), strict=True):
        assert_plain_logprobs(engine.model, request, generation)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["llama", "olmo3", "gpt_oss"])
def test_a_trace_goes_on_unchanged_after_short_and_long_probes(name, device):
    engine = tiny_engine(name, device)

    def program(seed):
        tokens, done = random_tokens(10 + 70 * seed, seed), []
        for cue in (2, 80 if seed == 0 else 3, 1):
            segment = GenerateRequest(tokens, 6 + seed, SAMPLING, seed, logprobs=True)
            (trace,) = yield [segment]
            tokens = [*tokens, *trace.tokens]
            probe = tokens + random_tokens(cue, "cue")
            probes = [GenerateRequest(probe, 3, SAMPLING, sample, logprobs=True) for sample in range(2)]
            done += [(segment, trace), *zip(probes, (yield probes), strict=True)]
        return done

    for done in engine.run(map(program, range(4))):
        for request, generation in done:
            assert_plain_logprobs(engine.model, request, generation)


@pytest.mark.parametrize("row_sums", [True, False], ids=["as on a CPU", "as on a GPU"])
@pytest.mark.parametrize("name", ["qwen3_moe", "gpt_oss"])
def test_a_decode_step_of_64_sequences_of_any_lengths_issues_about_the_operations_of_one(name, row_sums, monkeypatch):
    if not row_sums:
        monkeypatch.setattr("hlv_assets.engine.local.attention.suits_row_sums", lambda *_: False)
    # With every expert in use, one token calls as many of them as 64 do.
    engine = LocalEngine(
        build_model(name, num_experts_per_tok=4, max_position_embeddings=131072), Tokens(), batch_tokens=2**16
    )
    one = decode_step_operations(engine, [4200])
    assert decode_step_operations(engine, [4800 - 11 * index for index in range(60)] + [900, 300, 40, 5]) <= 1.2 * one


@pytest.fixture
def pages_held(monkeypatch):
    """At each pass, the pages in use in each pool: the sliding layers' and then the others'."""
    held, arrange = [], Pool.arrange

    def record(self, wanted):
        arrange(self, wanted)
        held.append(self.used)

    monkeypatch.setattr(Pool, "arrange", record)
    return held


@pytest.mark.parametrize("name", ["olmo3", "gpt_oss"])
def test_sliding_layers_keep_only_their_window(name, pages_held):
    engine, requests = tiny_engine(name, batch_tokens=128), traces((630, 80))
    (generation,) = generate(engine, requests)
    assert_plain_logprobs(engine.model, requests[0], generation)
    assert pages_held[-1] == 12
    assert max(pages_held[-160::2]) <= 4
    assert pages_held[-2] <= 3


def test_a_program_that_branches_behind_the_window_is_computed_again_once():
    engine = tiny_engine("olmo3")

    def program():
        tokens = random_tokens(300, 0)
        for cut in (100, 20, 150):
            (trace,) = yield [GenerateRequest(tokens, 4)]
            tokens = [*tokens, *trace.tokens]
            probe = GenerateRequest([*tokens[:cut], 1, 2], 3, logprobs=True)
            assert_plain_logprobs(engine.model, probe, *(yield [probe]))

    list(engine.run([program()]))
    assert 500 < engine.tokens_computed < 2 * 320


def test_finished_programs_leave_no_gap_and_give_their_memory_back(monkeypatch):
    sizes, keys_and_values = [], Pool.keys_and_values

    def record(self, layer, like):
        halves = keys_and_values(self, layer, like)
        sizes.append(self.layers[layer].shape[1])
        return halves

    engine, requests = tiny_engine(), traces(*[(190, 3)] * 12, (10, 8))
    monkeypatch.setattr(Pool, "keys_and_values", record)
    assert_plain_logprobs(engine.model, requests[-1], generate(engine, requests)[-1])
    assert max(sizes) > 2 * sizes[-1]


@pytest.mark.parametrize("failing", range(6))
def test_out_of_memory_while_the_pool_is_resized_leaves_the_traces_unchanged(failing, monkeypatch):
    requests = traces(*[(PAGE_SLOTS - 2, 4)] * 14, (PAGE_SLOTS - 3, 9))
    engine, new_empty, calls = tiny_engine(), torch.Tensor.new_empty, itertools.count()

    def fail_once(tensor, *shape):
        if tensor.ndim == 5 and len(shape) == 5 and next(calls) == failing:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return new_empty(tensor, *shape).fill_(torch.nan)

    monkeypatch.setattr(torch.Tensor, "new_empty", fail_once)
    for request, generation in zip(requests, generate(engine, requests), strict=True):
        assert_plain_logprobs(engine.model, request, generation)
    assert next(calls) > failing


@pytest.mark.parametrize("name", ["llama", "gpt_oss"])
@pytest.mark.parametrize("limits", [{}, {"batch_size": 2}, {"batch_tokens": 252}])
def test_a_start_that_items_share_is_computed_once(name, limits):
    engine, system = tiny_engine(name, **limits), random_tokens(250, "system")
    requests = [GenerateRequest([*system, *[item] * 5], 4, SAMPLING, item, logprobs=True) for item in range(5)]
    for request, generation in zip(requests, generate(engine, requests), strict=True):
        assert_plain_logprobs(engine.model, request, generation)
    assert engine.tokens_computed == 250 + 5 * (5 + 3)


def test_a_shared_start_ends_where_a_program_branches_or_reads():
    engine, system = tiny_engine("olmo3"), random_tokens(90, "system")
    rounds = [[system], [system, system[:40]], [[*system, 1], [*system[:70], 2]], [system[:10]], [system]]

    def program(prompts):
        requests = [GenerateRequest(prompt, 3, logprobs=True) for prompt in prompts]
        return requests, (yield from ask(*requests))

    for requests, generations in engine.run(map(program, rounds)):
        for request, generation in zip(requests, generations, strict=True):
            assert_plain_logprobs(engine.model, request, generation)
