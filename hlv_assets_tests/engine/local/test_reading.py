import itertools
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from hlv_assets.engine.local import LocalEngine, bundles, reader
from hlv_assets.engine.protocol import TOP_TOKENS, GenerateRequest, Reading, ReadRequest
from hlv_assets.errors import HlvError

from .tiny import (
    OPTIONS,
    VOCAB,
    Tokens,
    assert_plain_readings,
    build_model,
    distinct_tokens,
    generate,
    item_group,
    limit_memory,
    plain_logits,
    random_tokens,
    tiny_engine,
)

both_paths = pytest.mark.parametrize("name", ["llama", "bloom"])


@pytest.mark.parametrize("batch_tokens", [7, 1000])
def test_tokens_that_prompts_share_are_computed_once(batch_tokens):
    engine, requests = tiny_engine(batch_tokens=batch_tokens), item_group()
    list(engine.read([requests]))
    assert engine.tokens_computed == distinct_tokens(request.prompt for request in requests)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.lists(st.integers(0, 1), min_size=1, max_size=14), max_size=4), max_size=3),
    st.integers(2, 20),
    st.integers(1, 4),
    st.integers(0, 14),
    st.integers(0, 1),
)
def test_any_tree_of_prompts_gives_plain_logits(prompts, batch_tokens, batch_size, longest_branch, depth):
    engine = tiny_engine("olmo3", batch_tokens=batch_tokens, batch_size=batch_size)
    groups = [[followed(ReadRequest(each, [place, 9]), depth) for place, each in enumerate(group)] for group in prompts]
    with patch.multiple(bundles, LONGEST_BRANCH=longest_branch, MOST_PROMPTS=2):
        results = list(engine.read(groups))
    for requests, readings in zip(groups, results, strict=True):
        assert_plain_trees(engine.model, requests, readings)


def test_many_cuts_of_several_traces_cost_their_distinct_tokens_and_follow_ups_a_pass_for_each_depth():
    engine, requests = LocalEngine(build_model("llama"), Tokens()), item_group(lengths=(200, 120), steps=40)
    assert_plain_readings(engine.model, requests, next(engine.read([requests])))
    assert engine.tokens_computed == distinct_tokens(request.prompt for request in requests)
    passes = limit_memory(engine.model, tokens=1000)
    list(engine.read([[followed(request, 2) for request in item_group(lengths=(200,), steps=10)]]))
    assert len(passes) == 3


def test_short_groups_are_packed_up_to_the_token_budget():
    engine = LocalEngine(build_model("llama"), Tokens(), batch_tokens=40)
    passes = limit_memory(engine.model, tokens=40)
    list(engine.read([ReadRequest([index] * 10, OPTIONS)] for index in range(10)))
    assert passes == [40, 40, 20]


def test_groups_are_drawn_and_handed_over_between_the_start_of_a_pass_and_the_use_of_its_logits(monkeypatch):
    engine, events, score = LocalEngine(build_model("llama"), Tokens(), batch_tokens=10), [], reader.readings
    engine.model.register_forward_hook(lambda *_: events.append("pass"))
    monkeypatch.setattr(reader, "readings", lambda *args: events.append("fetch") or score(*args))
    for _ in engine.read(events.append("draw") or [ReadRequest([index] * 10, OPTIONS)] for index in range(3)):
        events.append("store")
    assert " ".join(events) == "draw pass draw fetch pass store draw fetch pass store fetch store"


@both_paths
def test_groups_are_drawn_lazily(name):
    readings = tiny_engine(name, batch_tokens=100).read(item_group(seed) for seed in itertools.count())
    assert len(next(readings)) == len(item_group())


@both_paths
def test_a_prompt_beyond_the_context_is_flagged_and_the_rest_are_read(name):
    engine = tiny_engine(name, chat=Tokens(context_length=20))
    fits, too_long = (ReadRequest(random_tokens(length, 0), OPTIONS) for length in (20, 21))
    first, second, third = engine.read([[too_long], [too_long, fits], []])
    assert first == second[:1] == [Reading([None] * 3, None, "too_long")]
    assert_plain_readings(engine.model, [fits], second[1:])
    assert third == []


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [([], [1], "no tokens"), ([1, VOCAB], [1], f"id {VOCAB} is outside"), ([1], [-1], "id -1 is outside")],
)
def test_impossible_tokens_are_refused(prompt, options, message):
    with pytest.raises(HlvError, match=message):
        list(tiny_engine().read([[ReadRequest(prompt, options)]]))


def test_logits_that_overflow_are_an_error_and_never_a_result():
    engine = LocalEngine(build_model("llama"), Tokens())
    engine.model.model.norm.weight.data[0] = torch.inf
    with pytest.raises(HlvError, match="not finite"):
        list(engine.read([item_group()]))
    with pytest.raises(HlvError, match="not finite"):
        generate(engine, [GenerateRequest([1, 2], 1)])


def test_out_of_memory_halves_the_batch_and_the_logits_stay_right(caplog):
    engine = LocalEngine(build_model("llama"), Tokens(), batch_tokens=64)
    passes = limit_memory(engine.model, tokens=20)
    groups = [item_group(seed) for seed in range(2)]
    results = list(engine.read(groups))
    assert passes[:4] == [64, 32, 16, 16]
    assert "Out of memory" in caplog.text
    for requests, readings in zip(groups, results, strict=True):
        assert_plain_readings(build_model("llama"), requests, readings)


@pytest.mark.parametrize("failing_pass", range(1, 6))
def test_a_pass_that_fails_part_way_spoils_no_cached_token(failing_pass):
    engine = LocalEngine(build_model("llama"), Tokens(), batch_tokens=25)
    count = itertools.count()

    def fail_once(_module, _inputs):
        if next(count) == failing_pass:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    engine.model.model.layers[1].register_forward_pre_hook(fail_once)
    groups = [item_group(seed) for seed in range(2)]
    for requests, readings in zip(groups, list(engine.read(groups)), strict=True):
        assert_plain_readings(engine.model, requests, readings)


def test_a_halved_batch_grows_back():
    engine = LocalEngine(build_model("llama"), Tokens(), batch_tokens=8)
    passes = limit_memory(engine.model, tokens=4)
    list(engine.read([[ReadRequest(random_tokens(500, 0), OPTIONS)]]))
    assert [index for index, size in enumerate(passes) if size == 8] == [0, 33, 98]


def test_memory_too_small_for_one_token_is_a_clear_error():
    engine = LocalEngine(build_model("llama"), Tokens())
    limit_memory(engine.model, tokens=0)
    with pytest.raises(HlvError, match="more GPUs"):
        list(engine.read([item_group()]))


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not result.is_mkldnn:
            self.size = max(self.size, result.untyped_storage().nbytes())
        return result


@pytest.mark.parametrize("name", ["llama", "gpt_oss"])
def test_memory_is_linear_in_the_length_of_a_trace_and_not_in_the_number_of_sources(name):
    def largest(*lengths):
        engine = tiny_engine(name, batch_tokens=256)
        with LargestTensor() as seen:
            list(engine.read([item_group(lengths=lengths, steps=2)]))
        return seen.size

    short = largest(500)
    assert largest(2000) <= 4.2 * short
    assert largest(500, 500, 500) <= 1.1 * short


def test_the_last_feed_forward_block_runs_only_where_logits_are_read():
    engine, requests, rows = LocalEngine(build_model("llama"), Tokens()), item_group(lengths=(40,)), []
    engine.model.model.layers[-1].mlp.up_proj.register_forward_pre_hook(
        lambda _, inputs: rows.append(inputs[0].shape[1])
    )
    list(engine.read([requests]))
    assert rows == [len(requests)]


def followed(request, depth=2):
    """The same request, followed up by its two likeliest next tokens, and so on."""

    def follow(reading):
        return [followed(ReadRequest([*request.prompt, token], OPTIONS), depth - 1) for token, _ in reading.top[:2]]

    return replace(request, follow=follow) if depth else request


def assert_plain_trees(model, requests, readings):
    assert_plain_readings(model, requests, readings)
    for request, reading in zip(requests, readings, strict=True):
        plain, top = plain_logits(model, request.prompt).log_softmax(-1), dict(reading.top)
        # Two tokens that tie may come in either order.
        assert list(top.values()) == pytest.approx(plain.topk(TOP_TOKENS).values.tolist(), abs=1e-4)
        assert list(top.values()) == pytest.approx(plain[list(top)].tolist(), abs=1e-4)
        assert_plain_trees(model, request.follow(reading) if request.follow else [], reading.followed)


@pytest.mark.parametrize(
    ("name", "limits"),
    [("olmo3", {}), ("olmo3", {"batch_tokens": 7}), ("llama", {"cache_tokens": 60, "batch_size": 2}), ("bloom", {})],
)
def test_follow_ups_and_top_tokens_equal_plain_passes(name, limits):
    engine = tiny_engine(name, **limits)
    groups = [[followed(request, depth) for request in item_group(depth, steps=2)] for depth in (2, 0, 1)]
    for requests, readings in zip(groups, engine.read(groups), strict=True):
        assert_plain_trees(engine.model, requests, readings)


def test_a_follow_up_costs_one_token_and_groups_share_their_passes():
    engine = LocalEngine(build_model("llama"), Tokens())
    passes = limit_memory(engine.model, tokens=1000)
    groups = [[followed(request, 1) for request in item_group(seed, lengths=(40,))] for seed in range(8)]
    list(engine.read(groups))
    assert engine.tokens_computed == sum(distinct_tokens(each.prompt for each in group) + 2 * 5 for group in groups)
    assert len(passes) <= 6


def test_one_long_trace_does_not_slow_the_groups_after_it():
    def passes_for(groups):
        engine = LocalEngine(build_model("llama", max_position_embeddings=2048), Tokens(), cache_tokens=1500)
        passes = limit_memory(engine.model, tokens=10_000)
        list(engine.read([[followed(request, 1) for request in group] for group in groups]))
        return len(passes)

    long, short = [item_group(99, lengths=(1000,))], [item_group(seed, lengths=(40,)) for seed in range(48)]
    assert passes_for(long + short) <= passes_for(long) + 1.2 * passes_for(short)


def test_out_of_memory_among_follow_ups_spoils_no_reading():
    engine = LocalEngine(build_model("llama"), Tokens())
    limit_memory(engine.model, tokens=30)
    groups = [[followed(request, 1) for request in item_group(seed, steps=2)] for seed in range(4)]
    for requests, readings in zip(groups, list(engine.read(groups)), strict=True):
        assert_plain_trees(build_model("llama"), requests, readings)
