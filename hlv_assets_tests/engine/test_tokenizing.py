import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.engine import text
from hlv_assets.engine.tokenizing import encode_with_ending
from hlv_assets_tests.engine.families import CHATML, QWEN, small_tokenizer

ENDING = "\n</think>\n\nThe Answer is:"
PIECES = [
    "The",
    " Answer",
    " is",
    ":",
    " ",
    "   ",
    "\n",
    "\t",
    "so.",
    "'s",
    "'",
    "12",
    "3",
    "é",
    "e\u0301",
    "中文",
    "😀",
    "<think>",
    "</",
    "think>",
    "THE",
    ".\n",
]
REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B", "distilbert/distilgpt2"]
TOKENIZERS = ["bytes", "sentencepiece", *(pytest.param(name, marks=pytest.mark.slow) for name in REAL)]


@cache
def tokenizer_of(name):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name) if name in REAL else small_tokenizer(QWEN, CHATML, name != "bytes")


def whole(tokenizer, texts, ending):
    return [tokenizer.encode(each + ending, add_special_tokens=False) for each in texts]


@pytest.mark.parametrize("name", TOKENIZERS)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), min_size=15, max_size=50), st.sampled_from([ENDING, "\n\n", "s", ""]))
def test_a_cut_at_any_character_gives_the_tokens_of_the_whole_prompt(name, pieces, ending):
    traces = ["".join(pieces), "".join(pieces[:12] + pieces[::-3])]
    texts = [trace[:end] for trace in traces for end in range(len(trace) + 1)]
    assert encode_with_ending(tokenizer_of(name), texts, ending) == whole(tokenizer_of(name), texts, ending)


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_real_traces_get_the_same_tokens(name, shared):
    for line in (shared / "data/reasoning_traces/smollm3_chaosnli.jsonl").read_text().splitlines():
        trace = json.loads(line)["ReasoningQ"]
        texts = [trace[:end] for end in range(0, len(trace), 37)]
        assert encode_with_ending(tokenizer_of(name), texts, ENDING) == whole(tokenizer_of(name), texts, ENDING)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_the_prefixes_of_a_trace_cost_less_than_one_and_a_half_times_its_tokens(name, monkeypatch):
    tokenizer, counts = tokenizer_of(name), []
    call = type(tokenizer).__call__

    def counting(*args, **kwargs):
        batch = call(*args, **kwargs)
        counts.extend(map(len, batch["input_ids"]))
        return batch

    monkeypatch.setattr(type(tokenizer), "__call__", counting)
    prompts = encode_with_ending(tokenizer, [text.question(0) + each for each in text.prefixes(0, 700)], ENDING)
    assert len(prompts[-1]) < sum(counts) < 1.5 * len(prompts[-1])
