import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlv_assets.studies.cross_cot.controls.built_in import as_dots, in_another_order
from hlv_assets.studies.cross_cot.text.prefixes import has_few_units, prefixes
from hlv_assets.studies.cross_cot.text.segments import cut_numbers, segment_ends, segments, sentence_cuts
from hlv_assets_tests.projects import read_lines, write_lines

CHINESE = "门开着。灯也亮着。家里有人。所以选甲。"
TEXTS = st.lists(st.sampled_from([*'ab1.!?。 \n\r*-"(😀\u2028\x00é', "Dr. ", "\n2. ", "So it is. "])).map("".join)


@pytest.mark.parametrize(
    "cut",
    [
        "门开着。|灯也亮着。|家里有人。",
        "Some pets, e.g. cats, purr. |Mr. Oak agrees.",
        "Steps:\n|1. Look\n|2. Think. |Then rest\n|  10. Stop",
        "**Seen**\n|- a hat\n|- a coat\n\n|### 2. Guess\n|* it rains",
        'She wrote "come home." |He came.',
        "**1. Read it.** |Then go.",
        "A. Entailment fits.\r\n|B. Neutral does not.",
        "So the answer is A. |It costs $3.50 in all.",
        "---\nWe get\n\\[\n|x = 1\n\\]\n---\n|Done 😀. |Yes.",
        "यह सही है। |هل هذا صحيح؟ |نعم.",
    ],
)
def test_stored_readings_rest_on_these_cuts(cut):
    assert segments(cut.replace("|", "")) == [part.strip() for part in cut.split("|")]


def test_the_cases_that_other_tools_get_wrong(shared):
    found = {row["uid"]: len(segments(row["ReasoningQ"])) for row in read_lines(shared / "cases/traces.jsonl")}
    assert found.items() >= {"cjk": 4, "abbr": 2, "numbered": 4, "bullets": 5, "quote": 2}.items()


def test_no_segment_of_a_real_trace_is_a_bare_list_mark(shared):
    for row in read_lines(shared / "data/reasoning_traces/r1_math.jsonl"):
        found = segments(row["reply"])
        assert len(found) > 0.7 * len(row["sentences"])
        assert not {"1.", "2.", "-", "\\[", "\\]"} & set(found[:-1])


@given(TEXTS)
def test_segments_lose_no_text(text):
    ends = segment_ends(text)
    assert ends == sorted(set(ends)) and all(segments(text))
    assert (ends[-1] if ends else 0) == len(text.rstrip())


def test_steps_grow_by_segments_under_both_protocols():
    assert prefixes(CHINESE, 2, "segment", "standard") == ["", CHINESE[:9], CHINESE]
    assert prefixes("Plan:\n1. Go\n\n2. Stop", 3, "segment", "cot-hlv")[2:] == ["Plan: 1. Go", "Plan: 1. Go 2. Stop"]


@pytest.mark.parametrize(
    ("text", "method", "few"),
    [(CHINESE, "token", False), (CHINESE, "sentence", True), (CHINESE, "segment", False), ("", "token", False)],
)
def test_a_trace_with_fewer_units_than_steps_is_warned_of(tmp_path, cli, text, method, few):
    assert has_few_units(prefixes(text, 4, method, "standard")) == few
    source = write_lines(tmp_path / "in.jsonl", [{"uid": "u", "HJD": [0.5, 0.5], "InputQ": "Q", "ReasoningQ": text}])
    out = tmp_path / "out.jsonl"
    printed = cli("chunk", "--input", source, "--output", out, "--num-chunks", 4, "--method", method)
    assert ("fewer units than the 4 steps" in printed.err) == few
    assert json.loads(out.read_text())["chunks"][-1] == text


@pytest.mark.parametrize(
    ("n", "chosen", "numbers"),
    [
        (3, 100, [0, 1, 2, 3]),
        (10, 3, [0, 3, 7, 10]),
        (10, [3, -2, 40, -40], [0, 3, 9, 10]),
        (0, 5, [0]),
        (4, 1, [0, 4]),
    ],
)
def test_cuts_always_hold_the_start_and_the_end(n, chosen, numbers):
    assert cut_numbers(n, chosen) == numbers


def test_a_cap_joins_neighbours():
    assert sentence_cuts(CHINESE, 2) == [(0, 0), (2, 9), (4, 19)]


def test_filler_has_a_placeholder_for_each_word():
    assert as_dots(" It is B.\n\nSo 门开") == "... ... ...\n\n... ... ..."
    assert not has_few_units(prefixes(as_dots("One. Two. Three."), 3, "segment", "standard"))


def test_shuffling_keeps_the_sentences_and_follows_its_seed():
    text = "Plan:\n1. Look\n2. Think\n\nIt rains. It is cold. So it is B."
    orders = {in_another_order(text, seed) for seed in range(20)}
    assert len(orders) > 15 and text not in orders
    assert all(len(each.split()) == len(text.split()) and part in each for each in orders for part in segments(text))
    assert in_another_order("It rains. It is cold.", 0) == "It is cold.\nIt rains."
    assert [in_another_order(same, 0) for same in ("", " Only one. ", "Yes. Yes.")] == ["", "Only one.", "Yes. Yes."]
