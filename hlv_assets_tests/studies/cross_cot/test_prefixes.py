import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.studies.cross_cot.text.prefixes import cuts, prefixes
from hlv_assets_tests.projects import read_lines


def test_the_released_prefixes_are_reproduced(shared):
    traces = {row["uid"]: row["ReasoningQ"] for row in read_lines(shared / "expected/cots.jsonl")}
    for row in read_lines(shared / "expected/chunks_by_method.jsonl"):
        assert prefixes(traces[row["uid"]], row["num_chunks"], row["method"], "cot-hlv") == row["chunks"]


@pytest.mark.parametrize(
    ("method", "expected"),
    [("token", "One.\n\nTwo"), ("sentence", "One.\n\nTwo three!"), ("char", "One.\n\nTwo t")],
)
def test_standard_prefixes_keep_newlines(method, expected):
    trace = "One.\n\nTwo three! Four?"
    assert prefixes(trace, 2, method, "standard") == ["", expected, trace]


def test_halves_round_to_even():
    assert [cut.n_units for cut in cuts("a b c d e", 10, "token")] == [0, 0, 1, 2, 2, 2, 3, 4, 4, 4, 5]


@settings(derandomize=True)
@given(st.text(" \n.!aé😀"), st.integers(1, 12), st.sampled_from(["token", "sentence", "char"]))
def test_prefixes_grow_from_nothing_to_the_whole_trace(trace, steps, method):
    texts = prefixes(trace, steps, method, "standard")
    assert (len(texts), texts[0], texts[-1]) == (steps + 1, "", trace.rstrip())
    assert all(texts[step + 1].startswith(texts[step]) for step in range(steps))


def test_words_end_at_every_kind_of_space():
    trace = "a".join(map(chr, range(0x11000)))
    ends = [word.end() for word in re.finditer(r"\S+", trace)]
    assert [cut.end_offset for cut in cuts(trace, len(ends), "whitespace")] == [0, *ends]


@pytest.mark.parametrize(
    "words",
    [
        ["门", "开", "着。", "选", "A。"],
        ["So", " 门", " is", "开", "GPU", "だ"],
        ["ที่", "นี่"],
        ["é", " naïve", " 한국어"],
    ],
)
def test_each_character_of_a_script_without_spaces_is_a_word_except_in_the_released_code(words):
    trace = "".join(words)
    assert prefixes(trace, len(words), "token", "standard") == ["".join(words[:n]) for n in range(len(words) + 1)]
    assert len(set(prefixes(trace, len(words), "token", "cot-hlv"))) == 1 + len(trace.split())
