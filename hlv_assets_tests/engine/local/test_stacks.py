import weakref

import pytest
import torch

from hlv_assets.engine.local import LocalEngine, attention, scheduler, stacks
from hlv_assets.engine.protocol import GenerateRequest, Sampling

from .tiny import DEVICES, PACKED, Tokens, build_model, generate, random_tokens, tiny_engine

SAMPLING = Sampling(temperature=1.0)


@pytest.fixture(autouse=True)
def frequent_stacking(monkeypatch):
    monkeypatch.setattr(scheduler, "RESTACK_PASSES", 5)


@pytest.fixture
def together(monkeypatch):
    """For each call that attends for a stack, its busy rows and all its rows."""
    calls, attend = [], attention._attend_together

    def record(layer, each, *arguments):
        calls.append((len(each.rows), each.stack.rows))
        return attend(layer, each, *arguments)

    monkeypatch.setattr(attention, "_attend_together", record)
    return calls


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
def test_stacked_traces_have_the_plain_logits_while_rows_finish_and_are_refilled(name, device, together):
    engine = tiny_engine(name, device, batch_size=6)
    requests = traces((3, 24), (9, 7), (14, 18), (12, 22), (90, 16), (80, 12), (20, 14), (200, 9))
    for request, generation in zip(requests, generate(engine, requests), strict=True):
        assert_plain_logprobs(engine.model, request, generation)
    assert {(4, 4), (3, 4), (2, 2)} <= set(together)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["llama", "olmo3", "gpt_oss"])
def test_a_stacked_trace_goes_on_unchanged_after_probes_that_branch_or_outgrow_the_stack(name, device, together):
    engine = tiny_engine(name, device)

    def program(seed):
        tokens, done = random_tokens(10 + seed, seed), []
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
    assert together


def test_a_trace_that_outlives_its_stack_does_not_keep_it_in_memory(monkeypatch):
    blocks, move = [], stacks._move

    def record(group, layer):
        block = move(group, layer)
        blocks.append((len(group), weakref.ref(block.untyped_storage())))
        return block

    def survivor():
        (request,) = traces((10, 8))
        (start,) = yield [request]
        yield [GenerateRequest([*request.prompt, *start.tokens], 12)]
        assert {rows for rows, _ in blocks} == {4, 1}
        return {rows for rows, block in blocks if block() is not None}

    def short(request):
        yield [request]

    monkeypatch.setattr(stacks, "_move", record)
    *_, held = tiny_engine().run([survivor(), *map(short, traces((10, 8), (11, 8), (12, 8)))])
    assert held == {1}


def test_out_of_memory_while_stacking_leaves_the_traces_unchanged(monkeypatch):
    requests, move, failures = traces((5, 20), (8, 20), (9, 20)), stacks._move, []
    expected = [generation.tokens for generation in generate(tiny_engine(), requests)]

    def fail_once(group, layer):
        if layer == 1 and not failures:
            failures.append(layer)
            raise torch.OutOfMemoryError("CUDA out of memory")
        return move(group, layer)

    monkeypatch.setattr(stacks, "_move", fail_once)
    engine = LocalEngine(build_model("llama"), Tokens())
    assert [generation.tokens for generation in generate(engine, requests)] == expected
    assert failures
