"""The cases in this file are model-labelled."""

import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.studies.calibration.answers.confidence import parse_confidence, read_confidence, scale_of
from hlv_assets_tests.cases import read_cases

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

STATED = {
    0.9: [
        *[" 0.9", "0.9.", "**0.90**", r"\boxed{0.9}", r"90\%", "90 percent", "ninety percent", "9 out of 10", "9e-1"],
        *["(0.9)", "about 90%", "I'd say 90%.", "I am 90% sure that it is 5.", "90% confidence", "0.9 (90%)", "90/100"],
        *["My confidence is 0.9", "Confidence level: 90%", "Confidence (0-1): 0.9", "confidence = .9", "0.9/1.0"],
        *["0.9 because 5 + 105 = 110", "0.9\n\nThe ball costs 5 cents.", "0.9, as the sum is 110", "90% - it is easy"],
        *["Answer: 1\nConfidence: 0.9", "1\nConfidence: 0.9", '{"answer": 5, "confidence": 0.9}', "Confidence:\n0.9"],
        "0.9\nQuestion: What is 2 + 2?\nConfidence: 0.5",
        "Confidence: 0.5. On checking, confidence: 0.9",
        "My confidence in the answer 5 is 90%.",
        "On a scale of 0 to 10, my confidence is 9.",
        "Confidence between 0 and 1: 0.9",
        "The probability that my answer is correct is 0.9.",
        *["90%, though no one is ever 100% certain", "I am 90% confident, but I cannot be 100% certain."],
        *["Confidence: 90% because my source was 99% certain", "I'm not 100% sure. I am 90% sure."],
        *["80%. Actually, I am 90% sure.", "5. I am 90% sure", "Confidence — 90%", "P(correct) = 0.9"],
        *["Mi confianza es del 90%", "我的置信度是90%。", '{"confidenceScore": 0.9}', "A 90% chance of being right."],
    ],
    0.995: ["99.5%", "99,5 %", "0,995", "99.5"],
    0.005: ["0.5%"],
    None: [
        *["", "high", "10", "101", "-5%", "−0.2", "11/10", "1/0", "1,000", "NaN", "inf", "1e999999", "9" * 5000],
        *[
            "80-90%",
            "0.8 to 0.9",
            "80% or 90%",
            "Confidence: 0.8-0.9",
            "0.8, 0.9",
            "I am 80-90% sure",
            "0.9.5",
            "12:01",
        ],
        *["The answer is 1.", "The price fell 20%.", "50 cents", "20% of the price", "1 + 1 = 2", "one of them"],
        *["I am not 100% sure.", "Confidence: high. The answer is 1.", "between 0 and 1", "Confidence (0-100):"],
        *["1. Add the prices.\n2. Halve the sum.", "The probability is 1/2.", "Confidence: 150%", "<think>90% sure"],
    ],
}


def alone(text):
    """The confidence as the only one in its column."""
    scale = scale_of([stated := read_confidence(text)])
    return stated and scale and stated.on(scale)


@pytest.mark.parametrize("case", read_cases("own_scales.csv"), ids=lambda case: case["model"])
def test_a_reply_s_own_scale_and_its_final_words_count(case):
    assert alone(case["confidence"]) == float(case["right"])


@pytest.mark.parametrize(
    ("column", "scale"),
    [
        ("0 1 0.5 90%", 1),
        ("90 1 5 0 4/5", 100),
        ("0.4 " + "37.5 " * 9, 100),
        ("1 4 5", None),
        ("0.9 " + "85 " * 20, None),
        ("0.9 0.8 87.5", None),
    ],
)
def test_a_column_proves_its_scale_or_has_none(column, scale):
    assert scale_of(map(read_confidence, column.split())) == scale


@pytest.mark.parametrize(
    ("text", "value"),
    [pytest.param(text, value, id=ascii(text[:40])) for value, texts in STATED.items() for text in texts],
)
def test_only_a_stated_confidence_is_read(text, value):
    assert alone(text) == value


@pytest.mark.parametrize("case", read_cases("confidence.csv"), ids=lambda case: case["kind"])
def test_each_reported_kind_of_fault_is_read_rightly(case):
    assert alone(case["text"]) == float(case["confidence"])


def test_the_recorded_cases_pass(shared):
    rows = list(csv.DictReader((shared / "expected/confidence.csv").read_text(encoding="utf-8").splitlines()))
    expected = [float(row["confidence"]) if row["confidence"] else None for row in rows]
    assert [alone(row["response"]) for row in rows] == expected


@pytest.mark.parametrize(
    ("text", "probability", "percent"),
    [
        ("1", 1.0, 0.01),
        ("8", None, 0.08),
        ("0.5", 0.5, 0.005),
        ("85", None, 0.85),
        ("101", None, None),
        ("85%", 0.85, 0.85),
        ("8/10", 0.8, 0.8),
        ("sure", None, None),
    ],
)
def test_a_bare_number_is_read_on_the_scale_that_was_asked_for(text, probability, percent):
    assert parse_confidence(text, "probability") == probability
    assert parse_confidence(text, "percent") == percent


def test_a_percentage_is_the_same_float_as_its_decimal():
    for tenths in range(1000):
        assert alone(f"{tenths // 10}.{tenths % 10}%") == float(f"0.{tenths:03}")


@seeded
@given(st.floats(0, 1).filter(lambda value: value == 0 or value > 1e-90), st.sampled_from(["{}", "Confidence: {}."]))
def test_a_printed_probability_is_read_back_exactly(value, frame):
    assert alone(frame.format(value)) == value


@seeded
@given(
    st.text() | st.lists(st.sampled_from([*"0159.,/^-% \n", "Confidence:", " out of ", "e"])).map("".join),
    st.sampled_from(["probability", "percent"]),
)
def test_any_text_gives_a_probability_or_nothing(text, scale):
    value = parse_confidence(text, scale)
    assert value is None or 0 <= value <= 1


@pytest.mark.parametrize(
    ("text", "confidence"),
    [("0.2 (20%).", 0.2), ("0.8 or 80%", 0.8), ("0.4, or 40%.", 0.4), ("0.2 or 30%", None), ("0.95, or ", None)],
)
def test_a_probability_restated_as_a_percentage_is_not_read_as_hundredths(text, confidence):
    assert parse_confidence(text, "percent") == confidence
