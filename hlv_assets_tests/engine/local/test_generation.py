import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.pages import PAGE_SLOTS, PagedCache, Pool
from hlv_assets.engine.protocol import GenerateRequest, Generation, Sampling
from hlv_assets.errors import HlvError

from .tiny import (
    DEVICES,
    Tokens,
    ask,
    build_model,
    generate,
    limit_memory,
    plain_greedy,
    plain_logits,
    random_tokens,
    tiny_engine,
    tiny_model,
)

both_paths = pytest.mark.parametrize("name", ["llama", "bloom"])
SAMPLING = Sampling(temperature=0.9, top_k=100, top_p=0.95, repetition_penalty=1.2)
PROMPT = random_tokens(12, 0)


def sampled(count, new=20):
    return [GenerateRequest(random_tokens(5 + 3 * seed, seed), new, SAMPLING, seed) for seed in range(count)]


@pytest.fixture
def passes(monkeypatch):
    """The spans of every packed pass, with the slots that all programs hold."""
    seen, logits = [], PackedModel.logits

    def record(self, spans, **options):
        cache = spans[0].kept_in or spans[0].cache
        seen.append((spans, isinstance(cache, PagedCache) and cache.pools.by_window[None].used * PAGE_SLOTS))
        return logits(self, spans, **options)

    monkeypatch.setattr(PackedModel, "logits", record)
    return seen


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("limits", [{}, {"batch_size": 2}, {"batch_tokens": 3}])
def test_a_sampled_trace_does_not_depend_on_its_batch(limits, device):
    requests = sampled(4)
    alone = [generate(tiny_engine(), [request])[0] for request in requests]
    engine = tiny_engine("llama", device, **limits)
    assert generate(engine, requests[::-1])[::-1] == alone
    assert list(engine.run([ask(*requests)])) == [alone]


@both_paths
def test_a_trace_in_segments_or_resumed_equals_the_trace_at_once(name):
    request = GenerateRequest(PROMPT, 18, SAMPLING, seed=2**63 + 5)

    def in_segments():
        trace = []
        for _ in range(3):
            segment = replace(request, prompt=PROMPT + trace, max_new_tokens=6)
            trace += (yield [segment])[0].tokens
            yield [GenerateRequest([*PROMPT, *trace, 1, 2], 3, SAMPLING, seed) for seed in range(2)]
        return trace

    (whole,) = generate(tiny_engine(name), [request])
    assert list(tiny_engine(name).run([in_segments()])) == [whole.tokens]
    resumed = replace(request, prompt=PROMPT + whole.tokens[:7], max_new_tokens=11)
    assert generate(tiny_engine(name), [resumed])[0].tokens == whole.tokens[7:]


@both_paths
def test_five_seeds_give_five_samples_from_one_prefill(name):
    engine = tiny_engine(name)
    (samples,) = engine.run([ask(*(GenerateRequest(PROMPT, 4, SAMPLING, seed) for seed in range(5)))])
    assert len({tuple(sample.tokens) for sample in samples}) == 5
    assert engine.tokens_computed <= len(PROMPT) + 5 * 3
    assert samples[2] == generate(engine, [GenerateRequest(PROMPT, 4, SAMPLING, 2)])[0]


def test_probes_and_follow_ups_compute_only_their_new_tokens():
    engine = tiny_engine()
    costs = []

    def program():
        (trace,) = yield [GenerateRequest(PROMPT, 30)]
        costs.append(engine.tokens_computed)
        probe = [*PROMPT, *trace.tokens[:10], 1, 2, 3]
        answers = yield [GenerateRequest(probe, 2, seed=seed) for seed in range(6)]
        costs.append(engine.tokens_computed)
        yield [GenerateRequest([*probe, *answers[0].tokens, 4, 5], 1)]
        costs.append(engine.tokens_computed)
        again = yield [GenerateRequest(probe, 1)]
        costs.append(engine.tokens_computed)
        assert again[0].tokens == answers[0].tokens[:1]

    list(engine.run([program()]))
    assert costs == list(itertools.accumulate([len(PROMPT) + 29, 3 + 1, 1 + 2, 1]))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 30), st.integers(0, 2)), max_size=3), max_size=3),
    st.integers(2, 20),
    st.integers(1, 4),
)
def test_any_tree_of_requests_equals_uncached_generation(rounds, batch_tokens, batch_size):
    engine = tiny_engine("olmo3", batch_tokens=batch_tokens, batch_size=batch_size)

    def program():
        known = [PROMPT]
        for branches in rounds:
            prompts = [known[which % len(known)][:cut] + [7] * cue for which, cut, cue in branches]
            generations = yield [GenerateRequest(prompt, 3) for prompt in prompts]
            for prompt, generation in zip(prompts, generations, strict=True):
                assert generation.tokens == plain_greedy(engine.model, prompt, 3)
                known.append(prompt + generation.tokens)
        return "done"

    assert list(engine.run([program(), program()])) == ["done", "done"]


def test_a_finished_row_is_refilled_at_once(passes):
    engine = tiny_engine(batch_size=2)
    passes.clear()
    results = engine.run(ask(GenerateRequest(PROMPT, new)) for new in (12, 4, 4, 4))
    assert [len(generation.tokens) for (generation,) in results] == [4, 4, 12, 4]
    assert [len(spans) for spans, _ in passes] == [2] * 12


@both_paths
def test_programs_are_drawn_lazily(name):
    results = tiny_engine(name, batch_size=2).run(ask(GenerateRequest(PROMPT, 2)) for _ in itertools.count())
    assert len(next(results)[0].tokens) == 2


def test_a_large_cap_reserves_no_memory(passes):
    end = plain_greedy(tiny_model("llama", "cpu"), PROMPT, 3)[-1]
    engine = tiny_engine(chat=Tokens(eos_ids=frozenset({end})), cache_tokens=1000)
    passes.clear()
    generate(engine, [GenerateRequest(PROMPT, 32768)] * 8)
    assert len(passes[0][0]) == 8


def test_caches_stay_within_their_budget_and_evicted_traces_are_unchanged(passes):
    requests = sampled(3, new=90)
    roomy, tight = tiny_engine(), tiny_engine(cache_tokens=300)
    expected = generate(roomy, requests)
    passes.clear()
    assert generate(tight, requests) == expected
    assert max(slots for _, slots in passes) <= 300
    assert tight.tokens_computed > roomy.tokens_computed


def test_the_cache_is_not_copied_at_each_token(monkeypatch):
    engine, blocks, keys_and_values = tiny_engine(), {}, Pool.keys_and_values

    def record(self, layer, like):
        halves = keys_and_values(self, layer, like)
        blocks[id(self.layers[layer])] = self.layers[layer]
        return halves

    monkeypatch.setattr(Pool, "keys_and_values", record)
    generate(engine, sampled(12, new=80))
    assert len(blocks) <= 2 * engine.model.config.num_hidden_layers


def test_out_of_memory_halves_the_batch_and_the_traces_are_unchanged():
    requests = sampled(6, new=10)
    engine = LocalEngine(build_model("llama"), Tokens())
    sizes = limit_memory(engine.model, tokens=4)
    assert generate(engine, requests) == generate(tiny_engine(), requests)
    assert sizes[1] <= sizes[0] // 2


def test_memory_too_small_for_one_token_is_a_clear_error():
    engine = LocalEngine(build_model("llama"), Tokens())
    limit_memory(engine.model, tokens=0)
    with pytest.raises(HlvError, match="more GPUs"):
        generate(engine, sampled(3))


@both_paths
def test_each_way_to_finish(name):
    request = GenerateRequest(PROMPT, 8, SAMPLING)
    tokens = generate(tiny_engine(name), [request])[0].tokens
    assert tokens[3] not in tokens[:3]

    def run(chat=None, **changes):
        return generate(tiny_engine(name, chat=chat), [replace(request, **changes)])[0]

    assert run(Tokens(eos_ids=frozenset({tokens[3]}))) == Generation(tokens[:3], "stop")
    assert run(stop=("never", f"{tokens[2]}><{tokens[3]}")) == Generation(tokens[:4], "marker")
    assert run(stop=(f"<{PROMPT[-1]}><",)) == Generation(tokens, "length")
    assert run(max_new_tokens=0) == Generation([], "length")
    assert run(Tokens(context_length=len(PROMPT) + 2)) == Generation(tokens[:2], "length")
    assert run(Tokens(context_length=len(PROMPT))) == Generation([], "length")
    assert run(Tokens(context_length=len(PROMPT) - 1)) == Generation([], "too_long")


@both_paths
def test_logprobs_are_those_of_the_untempered_model(name):
    engine = tiny_engine(name)
    (generation,) = generate(engine, [GenerateRequest(PROMPT, 4, SAMPLING, logprobs=True)])
    tokens = generation.tokens
    expected = [float(plain_logits(engine.model, PROMPT + tokens[:n]).log_softmax(-1)[tokens[n]]) for n in range(4)]
    assert generation.logprobs == pytest.approx(expected, abs=1e-4)


@both_paths
def test_a_program_may_ask_for_nothing(name):
    def finished():
        return "stored"
        yield

    assert list(tiny_engine(name).run([finished(), ask()])) == ["stored", []]
