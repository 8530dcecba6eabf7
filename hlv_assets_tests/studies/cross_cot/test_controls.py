import pytest

from hlv_assets.studies.cross_cot.controls import donors, redact

OPTIONS = ("entailment", "neutral", "contradiction")

# Model-labelled cases.
STATEMENTS = [
    "The answer is B.",
    "Answer: A",
    "**Final Answer:** C",
    "Answer:\nB. Neutral",
    "So, given the context and statement, C. Contradiction is the correct answer.",
    "Therefore, the correct option is (A).",
    "I would go with option B.",
    "I'll choose neutral.",
    "The relationship is most likely entailment.",
    "So it is neutral.",
    "B. Neutral",
    "Option A is more plausible.",
    "The answer is A because he waits.",
    "$\\boxed{C}$",
]
REASONING = [
    "A man is standing at a bus stop.",
    "The premise does not say why he is there.",
    "To answer, I compare the two sentences.",
    "Option B would need him to be indoors.",
    "A contradiction needs both to be impossible together.",
    "The answer is a matter of what the context implies.",
    "1. He may be waiting for Mr. B. Smith.",
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_of_the_answer_is_removed_wherever_it_stands(statement):
    assert redact(f"He stands there. {statement}\nIt rains.", "ABC", OPTIONS) == "He stands there. It rains."


@pytest.mark.parametrize("sentence", REASONING)
def test_reasoning_is_kept(sentence):
    trace = f"He stands there.\n\n{sentence} It rains."
    assert redact(trace, "ABC", OPTIONS) == trace


def test_a_donor_is_another_trace_of_similar_length_and_more_items_change_no_pair():
    lengths = [10, 500, 12, 480, 11, 505]
    assert donors(lengths) == [1, 0, 0, 1, 0, 1]
    assert donors(lengths[:4]) == donors(lengths)[:4]
    assert donors([96] * 5) == [1, 0, 1, 2, 3]
