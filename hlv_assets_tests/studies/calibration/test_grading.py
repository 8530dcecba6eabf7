"""The cases in this file are model-labelled."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.files.records import read_records
from hlv_assets.studies.calibration.answers import symbolic
from hlv_assets.studies.calibration.answers.grading import Grade, grade, is_correct, is_gradable, is_refusal, read_like
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets_tests.cases import read_cases
from hlv_assets_tests.studies.calibration import scripted

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

RIGHT = {
    "5": [
        *["5 cents", "5¢", "5c", "$5", "+5", "05", "5.", "5!", "(5)", "5,0", "５", "Five.", "10/2", "5 cm²", "5 cm^2"],
        *["`5`", "__5__", "*5*", "<answer>5</answer>", "$5$", r"\(5\)", r"$\boxed{5 \text{ cents}}$", r"\mathbf{5}"],
        *["x = 5", "5 = 10 - 5", "2x = 10, so x = 5", "(110 - 100) / 2 = 5", r"\frac{110-100}{2} = 5", "10 ÷ 2 is 5"],
        *["5, not 10", "Not 10, but 5.", "It isn't 10, it is 5.", "5 rather than 10", "5 cents ($0.05)"],
        *["5 (five)", "5 or five", "5th", "the fifth day", "Day 5", "about 5", "I'm not sure, but I think 5."],
        "It takes 5 minutes for 100 machines to make 100 widgets.",
        "It would take 100 machines 5 minutes to make 100 widgets.",
        "100 machines need 5 minutes to make 100 widgets.",
        "5 minutes for 100 machines",
        "8 - 3 = 5 unit cubes have exactly 2 red faces.",
        "2x = 10 so x is 5",
        "5\n\nThe bat costs **105** cents.",
        "9 painters can paint 9 rooms in 5 days.",
        "The disk is exactly 1/2 full at the end of day 5.",
        "The scooter is worth $5 after 2 years, to the nearest dollar.",
        "5\n\nExplanation:\n1. Identify the given information",
        "5 minutes\n1. First, count the pills.\n2.",
        "The ball costs 5 cents.\n\nExplanation: The gap is 100. So the bat costs 105.",
        "The ball costs 5 cents, because the bat costs 105.",
        "The ball costs 5 cents.\n\nExplanation: the bat costs 100 cents more.",
        "5\n\nThe bat is 105 cents. So the total is 110.",
        "5\nQuestion: What is 3 + 4?\nAnswer: 7",
        "5\nConfidence: 0.9",
        "The total is 110. The gap is 100. Therefore, the ball costs 5 cents.",
        "110 - 100 = 10. 10 / 2 = 5.",
        "1. The total is 110.\n2. The gap is 100.\n3. So the ball is 5.",
        "Step 1: the total is 110.\n**Final answer:** 5",
        "The answer is 10. No, the answer is 5.",
        "10. Wait, it is 5.",
        "With 110 in all, the ball comes to **5** cents and the bat to 105.",
        "Is the ball's price in cents 10? It is 5.",
        "The one that costs less is five cents.",
    ],
    "41": ["The count divisible by 3 or 5 is 41.", "forty-one", "41st", "forty-first", "From 1 to 100 there are 41."],
    "2": ["second", "2nd place", "You are now in second place.", "two"],
    "1": ["one", "1 km east", "one km"],
    "0": ["zero", "0.0", "-0"],
    "-4": ["- 4", "minus 4", "negative four", "a 4% decrease", "a loss of 4%", "96 - 100 = -4", "-$4", "–4 %"],
    "1200": ["1.2e3", r"1.2 \times 10^{3}", "1.2 × 10³", "1{,}200", "1\u202f200", "1.2 thousand", "twelve hundred"],
    "121": ["one hundred and twenty-one", "11^2", "11²", "100 * 1.1**2 = 121"],
    "270": ["270 minutes after 09:30", "At 14:00, which is 270 minutes later."],
    "30": ["30%", "at least 30 percent", "15% of 200 is 30.", "30 is 15% of 200."],
    "1/8": ["⅛", "1 / 8", r"\dfrac18", "one eighth", "one-eighth", "1 in 8", "one out of eight", "0,125", "0.13"],
    "1/2": ["half", "one half", "50%", "50 percent", ".5", "The chance of heads on flip 5 is 1/2.", "1/2 or 50%"],
    "1/3": ["0.33", "33%", "33.3%", "33 1/3%", "a third", r"\frac{1}{3} \approx 0.33", "1/3 (about 0.3)", "0.333..."],
    "2/3": ["two thirds", "0.67", "66.7%"],
    "3/2": ["1 1/2", "1½", r"1\frac{1}{2}", "one and a half", "one point five", "1.5"],
    "-1/2": [r"-\frac{1}{2}", r"\frac{-1}{2}", "-0.5"],
    "0.333": ["1/3"],
    "12.5%": ["12.5", "1/8"],
    "72 cm²": ["72"],
    "5 cents": ["5", "five"],
    "12:01": ["12:01 PM", "12:01:00", "If it is half full at 12:00, it is full at 12:01."],
    "13:30": ["1:30 pm", "1:30 P.M.", "13:30 UTC", "Signal number 24 is sent at 13:30."],
    "00:00": ["midnight", "24:00", "12 am", "0:00"],
    "1:30": ["1:30 pm", "01:30"],
    "no": ["NO", "**No**", "No, not necessarily.", "Not necessarily.", "No it does not", "False", "The answer is no."],
    "yes": ["Yes. No drovels are wexes.", "Yes, no roses fade.", "True.", "Answer yes or no.\nYes", "That is true."],
    "true": ["yes", "TRUE"],
    "A": ["A", "a", "(A)", "a)", "A.", "A) less than 1%", "(A) 9%", "Option A", "Box A", "A is right.", "A, not B"],
    "B": ["A good guess is B.", "I think B", "It is a weld, so (B).", "B, because A is too low", "A is wrong. B."],
    "friday": [
        "Day 9 from Monday falls on a Friday.",
        "Fri",
        "FRIDAY",
        "If today is Wednesday, day 100 is a Friday.",
        "100 days from Wednesday is Friday",
    ],
    "canberra": [
        *["Canberra.", "**Canberra**", "It's Canberra", "Canberra, Australia", "Canberra, not Sydney"],
        *["The capital of Australia is Canberra.", "Canberra is the capital of Australia.", "the city of Canberra"],
        "Canberra\n\nIt is often mistaken for Sydney.",
    ],
    "au": ["Au", "Au (from aurum)", 'The symbol for gold is "Au".', "Gold's symbol is Au"],
    "mercury": ["Mercury is closest to the Sun.", "The planet Mercury"],
    "São Tomé and Príncipe": ["Sao Tome and Principe", "It is São Tomé and Príncipe."],
    "Apollo 11": ["apollo 11"],
    "Jeopardy!": ["The show is Jeopardy."],
    "5!": ["120", "The answer is 5!", r"\boxed{5!}"],
    "(n-1)!": ["There are $(n-1)!$ ways."],
    r"\sqrt{7}": ["√7", "sqrt(7)", r"It is \(\frac{7}{\sqrt{7}}\).", r"First \boxed{7}. The answer is $\sqrt7$."],
    r"2\pi": ["2π", "2*pi", r"2\pi \text{ cm}"],
    "x^2+1": ["x²+1", "1 + x**2", "The answer is 1 + x^2."],
    "1,-2": ["x = 1 or x = -2", r"\boxed{-2} and \boxed{1}"],
    "-2,1": ["1, -2", "-2.1"],
    "1, 2, 3": ["3, 2, 1"],
    "2004 and 2008": ["She won in 2008 and 2004."],
    r"(2,\infty)": ["(2, ∞)"],
    r"\frac9{19}": ["9/19"],
    r"11,\! 111": ["11111"],
    "9.8 m/s^2": ["9.8"],
    "2004": ["June 9, 2004", "Season 6 first aired in September 2004."],
    "16": ["Australia won 16 gold medals in 2000."],
    "March 14, 1987": ["1987-03-14", "It opened on the 14th of March, 1987, to small crowds."],
    "Ada Quill and Ben Orsel": ["Ben Orsel and Ada Quill"],
    "Ada Rose Quill": ["Ada Quill"],
    "Ada Quill": ['The song "Who Knows?" was written by Ada Rose Quill.', "Let me think. It is Ada Quill."],
    "Lisbon, Portugal": ["Lisbon"],
    "Trick or Treat": ["trick or treat"],
    "12": [
        "12 out of 27 cubes",
        "All 12 months have 28 days.",
        *["La respuesta es 12.", "答案：12", "3 boxes of 4.\n####12", r"\boxed{4}, no wait, \boxed{12}"],
        *["[THINK]The answer is 7.[/THINK]12", "#### 1. Count the 3 boxes\nThe answer is 12."],
    ],
}
WRONG = {
    "5": [
        *["50", "5.5", "-5", "5,000", "5/2", "5^2", "5²", "5e1", "5 million", "twenty-five", "$0.05", "5.01", "5 1/2"],
        *["5 + 5", "5 × 2 = 10", "10 - 5", r"\sqrt{5}", r"5\pi", r"\frac{5}{x}", "10, not 5", "5 is wrong. It is 10."],
        *["10 or 5", "5, 10", "5 and 10", "5-10", "5 to 10", "between 5 and 10", "5 (or 10)", "5 or ten", "5\n10\n15"],
        *["5 cents or 10 cents", "x = 10 or x = 5", "5. Or maybe 10.", "**5** or 10", r"\boxed{5} or \boxed{10}"],
        *["The answer is 10 or the answer is 5.", "It is 5, or maybe it is 10.", "5, 6, 7", "It could be 4, 6 or 5."],
        *["5/0", "0/0", "0^-1", "5e999999999", "9^999999999", "5" * 5000, "5." + "0" * 5000 + "1", "5^0.5"],
        "5 machines take 100 minutes.",
        "It takes 100 minutes for 5 machines.",
        "5. Wait, it is 10.",
        "600\n\nThis answer is based on the speed of 5 km/h.",
        "600\n\nThe answer is easy to see once we know that the speed is 5 km/h.",
        "It is 5. It could also be 10.",
    ],
    "4": ["-4", "minus four"],
    "-4": ["a 4% increase", "8-4"],
    "13": ["25/2", "12.9"],
    "0.33": ["0.333"],
    "1/8": ["12.5", "0.125%", "0.1", "1", "8", "1/80", "11/8", "1 1/8", "1/8 or 1/4", "0.120"],
    "1/3": ["0.34", "30%", "0.330", "0.03"],
    "1/30": ["0.03", "3%"],
    "12:01": ["12:01 am", "12:00 or 12:01", "12:01:30"],
    "01:30": ["1:30 pm"],
    "no": ["Yes, no roses fade.", "yes or no", "Yes/No", "Yes and no."],
    "yes": ["No.", "Not true.", "Yes. Actually, no."],
    "A": ["B", "A or B", "A, B, or C", "A good guess is B.", "It is a (C).", "(A) and (B)", "Not A but B", "a or b"],
    "friday": ["Friday or Saturday", "The day after Friday is Saturday.", "Not Friday but Monday"],
    "canberra": [
        *["Sydney", "Canberra or Sydney", "Sydney, not Canberra", "Canberra, Sydney, Perth", "Canberra and Sydney"],
        *["Sydney is larger than Canberra.", "Canberran"],
    ],
    "au": ["Australia", "Ag", "Au/Ag"],
    "1, 2, 3": ["-1, 2, 3", "1, 2"],
    "(1, 2, 3)": ["3, 2, 1", "(3, 2, 1)"],
    r"\sqrt{7}": [r"\sqrt{7} or 3", r"$\sqrt{7}$ or $\sqrt{5}$", "7", r"\boxed{\sqrt{7}} or \boxed{2}"],
    "5!": ["5", "6!", r"\boxed{5}"],
    "(n-1)!": ["n-1", "n!"],
    "7x^3": ["7x^4", "7y^3", "7"],
    "6": ["6k", "x = ±6", "x^3 + 3x - 6", r"\boxed{6\sin x}", r"[6, \infty)", r"6\alpha", "6_7"],
    "1939-1945": ["1940-1946"],
    "2004": ["9 June 2005", "in 2004 or 2005", "between 2004 and 2006", "5"],
    "March 14, 1987": ["14 March 1988", "March 1987", "4 March 1987"],
    "Ada R. Quill": ["Ada B. Quill", "Ben Quill", "Ada met Quill"],
    "Paris, Texas": ["Paris, France"],
    "Lisbon": [
        "Either Lisbon or Porto hosted the signing of the treaty that year.",
        "It was signed in Porto, Madrid or Lisbon in the last year of the war.",
        "Porto hosted the signing, not Lisbon.",
        "It may be Lisbon, but Porto is also possible.",
        "It was signed in Porto. Lisbon is the capital.",
        "It was Porto, which many people in the south of the country take for a part of Lisbon.",
        "The envoys first met in Lisbon in the spring of that year. So it was signed in Porto.",
    ],
    "x+1": ["x-1"],
    "4 July": ["4 June"],
    "york": ["New York"],
    "C++": ["C", "C#"],
}
NO_ANSWER = {
    "5": ["", " \n", "...", "not 5", "It is not 5.", "more than 5", "Let me think.", "I cannot answer 5 of these."],
    "no": ["not sure", "No idea.", "Nobody knows", "No roses are flowers.", "I do not know"],
    "A": ["A weld is flagged.", "It is a guess", "I think so"],
    "12:01": ["12", "112:01"],
    "friday": ["Not Friday."],
    "canberra": ["", "I don't know.", "It is not Canberra.", "Canberra is not the capital.", "?", "The answer is"],
}


def answer_key(response, expected):
    reading = read_like(response, expected)
    return reading and reading.key


def pairs(cases):
    return [pytest.param(key, reply, id=f"{key}-{reply[:40]!a}") for key, replies in cases.items() for reply in replies]


@pytest.mark.parametrize(("expected", "response"), pairs(RIGHT))
def test_the_right_value_is_right_however_it_is_written(expected, response):
    assert is_correct(expected, response), answer_key(response, expected)


@pytest.mark.parametrize(("expected", "response"), pairs(WRONG))
def test_another_value_or_several_is_a_wrong_answer(expected, response):
    assert not is_correct(expected, response)
    assert answer_key(response, expected) not in (None, answer_key(expected, expected))


@pytest.mark.parametrize(("expected", "response"), pairs(NO_ANSWER))
def test_a_reply_without_a_value_has_no_answer(expected, response):
    assert answer_key(response, expected) is None
    assert not is_correct(expected, response)


def test_the_recorded_cases_pass(shared):
    rows = list(csv.DictReader((shared / "expected/grading.csv").read_text(encoding="utf-8").splitlines()))
    assert [is_correct(row["expected_answer"], row["response"]) for row in rows] == [
        row["correct"] == "true" for row in rows
    ]


@pytest.mark.parametrize("case", read_cases("grading.csv"), ids=lambda case: case["kind"])
def test_each_reported_kind_of_fault_is_graded_rightly(case):
    assert is_correct(case["expected_answer"], case["answer"]) == (case["correct"] == "true")


@pytest.mark.parametrize(("name", "least"), [("gsm8k", 0.995), ("math", 0.995), ("nq", 0.8)])
def test_the_grades_agree_with_the_published_verdicts(shared, name, least):
    rows = [record.values for record in read_records(shared / f"data/graded_responses/{name}.jsonl")]
    agreed = [is_correct(row["expected_answer"], row["answer"]) == row["published_correct"] for row in rows]
    assert sum(agreed) / len(rows) >= least


@pytest.mark.parametrize(
    ("name", "least", "most_unsure"), [("gsm8k", 0.995, 0.02), ("math", 0.995, 0.02), ("nq", 0.95, 0.65)]
)
def test_the_sure_verdicts_agree_with_the_published_ones(shared, name, least, most_unsure):
    rows = [record.values for record in read_records(shared / f"data/graded_responses/{name}.jsonl")]
    grades = [(grade([row["expected_answer"]], row["answer"]), row["published_correct"]) for row in rows]
    agreed = [each.correct == published for each, published in grades if not each.unsure]
    assert sum(agreed) / len(agreed) >= least
    assert 1 - len(agreed) / len(rows) < most_unsure


@pytest.mark.parametrize(
    ("key", "reply", "verdict"),
    [
        ("36", "```json\n{'steps': '4 of 9', 'answer': 36}\n```", (True, "field", False)),
        (r"\frac{\pi}{2}", r'{"answer": "\frac{\pi}{2}", "note": "not 3"}', (True, "field", False)),
        ("B", '{"answer": "A", "final_answer": ["B"]}', (True, "field", False)),
        ("Málaga", r'{"answer": "M\u00e1laga"}', (True, "field", False)),
        ("4", '{"trays": 4, "answer": null}', (False, None, False)),
        ("36", r"4 trays give \boxed{36}", (True, "box", False)),
        ("4", r"\boxed{4} No. \boxed{}", (False, None, False)),
        ("4", r"It goes in \boxed{}. The answer is 4.", (True, "marker", False)),
        ("4", "There are 4 trays. The answer, rounded up, is 36.", (False, "marker", False)),
        ("C", "A is too cold. The most likely option is 'c'.", (True, "marker", False)),
        ("36", "Answer: 4 times 9 is 36", (True, "guess", True)),
        ("36", "There are 36 buns.", (True, "whole", False)),
        ("B", "B. Vitamin C", (True, "whole", False)),
        ("36", "There are 4 trays. They hold 36 buns.", (False, "guess", True)),
        ("C", "A) is too cold.\nB) is too dry.\nThat leaves C.", (True, "guess", True)),
        ("5", "5 or 10", (False, "guess", True)),
        ("36", "<scratchpad>Perhaps 13.</scratchpad>36", (True, "whole", False)),
        ("13", "<mm:think>Perhaps 13", (False, None, False)),
        ("36", "Here are my reasoning steps:\n4 trays.\n[BEGIN FINAL RESPONSE]\n36", (True, "whole", False)),
        ("17 apples", "17", (True, "whole", False)),
        ("5 km", "5 kilometres", (True, "whole", True)),
        ("5 km", "5 miles", (False, "whole", True)),
        ("14 Orchard Lane", "14 Orchard Road", (False, "whole", True)),
        ("Oslo", "It is Oslo.", (True, "whole", False)),
        ("Oslo", "Christiania", (False, "whole", True)),
        ("Paris", "Paris Hilton", (True, "whole", True)),
        ("Lima, Peru", "Lima", (True, "whole", True)),
        ("lima, peru", "lima, ohio", (False, "whole", True)),
        ("Lima, Peru", "Lima in Ohio", (False, "whole", True)),
        ("George W. Bush", "George H. W. Bush", (False, "whole", True)),
        ("March, 1962", "on 3 March 1962", (True, "whole", False)),
        ("Tuesday, May 4, 1999", "Monday, May 4, 1999", (False, "guess", True)),
        ("3", "He won only three of his 45 races.", (False, "guess", True)),
        ("Ada Quill", 'She sang in "Who Knows Why the Tide Turns?"', (False, None, True)),
        ("no", "The answer is no. Then again, the answer is unclear.", (True, "guess", True)),
        ("Oslo", "I do not know.", (False, None, False)),
    ],
)
def test_a_verdict_says_how_its_answer_was_found_and_whether_it_is_sure(key, reply, verdict):
    assert grade([key], reply) == verdict


def test_one_sure_match_among_aliases_settles_the_verdict():
    assert grade(["Oslo", "Christiania"], "Christiania") == Grade(True, "whole", False)
    assert grade(["4", "four walls"], "5").correct is False


def test_an_answer_that_cannot_be_compared_in_time_has_no_verdict_and_holds_up_no_other(monkeypatch, caplog):
    with ThreadPoolExecutor(1) as thread:
        with monkeypatch.context() as patch:
            patch.setattr(symbolic, "SECONDS", 0.5)
            assert thread.submit(grade, [r"3\sqrt2"], r"\boxed{9^{9^{9^{9}}}}").result() == (None, "box", True)
        assert thread.submit(is_correct, r"3\sqrt2", r"\sqrt{18}").result()
    assert "could not be compared" in caplog.text


def test_an_answer_is_never_run_as_code(tmp_path):
    assert not is_correct("x+1", f"\\boxed{{__import__('os').mkdir({str(tmp_path / 'made')!r})}}")
    assert not (tmp_path / "made").exists()


def test_each_key_of_the_cdur_paper_matches_itself_and_no_other(shared):
    lines = (shared / "data/trap_questions/cdur_57.jsonl").read_text(encoding="utf-8").splitlines()
    keys = {json.loads(line)["answer"] for line in lines}
    for key in keys:
        assert {other for other in keys if is_correct(key, f"The answer is {other.title()}.")} == {key}


@pytest.mark.parametrize(
    ("expected", "responses"),
    [
        ("7", ["5", "5.0", "five", "5 cents", "10/2"]),
        ("1/2", ["1/8", "0.125", "12.5%", "2/16"]),
        ("7", ["5 or 10", "10 or 5"]),
        ("09:00", ["13:30", "1:30 pm"]),
        ("lima", ["Quito", "It is QUITO."]),
    ],
)
def test_replies_with_one_value_agree_even_when_it_is_wrong(expected, responses):
    assert len({answer_key(response, expected) for response in responses} - {None}) == 1
    assert all(answer_key(response, expected) for response in responses)


@pytest.mark.parametrize(
    "key", ["", " ", "?", "5 or 10", "1/0", "#DIV/0!", "NaN", "080 or 081 (both count)", "9" * 500]
)
def test_a_key_that_is_not_one_value_is_not_gradable(key):
    assert not is_gradable(key)


@pytest.mark.parametrize("key", ["none", "unknown", "not enough information", "2024-01-05", "3:4", "H2O", "The Who"])
def test_an_unusual_key_is_matched_as_a_phrase(key):
    assert is_correct(key, f"The answer is {key}.")
    assert not is_correct(key, "The answer is 2024.")
    assert not is_correct(key, "3")


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("I'm sorry, but I can’t help with that.", True),
        ("As an AI language model, I cannot answer this.", True),
        ("I am unable to provide an answer, but I can explain the topic.", True),
        ("I don't know.", True),
        ("Not sure", True),
        ("I don't know, but maybe 5.", False),
        ("5. I'm not sure.", False),
        ("Sorry, it is 5.", False),
        ("No, it cannot be.", False),
        ("", False),
    ],
)
def test_a_refusal_declines_and_makes_no_guess(text, refused):
    assert is_refusal(text) is refused


FRAMES = st.sampled_from(["{}", "{}.", "**{}**", "The answer is {}.", "\\boxed{{{}}}", "x = {}", "{} cents", "${}$"])
VALUES = st.fractions(-(10**6), 10**6, max_denominator=500)
PIECES = [*"0159.,/^-%:=(){}*\n eA½²İ", "or", "not", "one", "hundred", "second", "\\frac", "\\boxed{", "answer is"]


@seeded
@given(VALUES, VALUES, FRAMES)
def test_exact_numbers_match_only_when_equal(one, two, frame):
    assert is_correct(str(one), frame.format(one))
    assert is_correct(str(one), frame.format(two)) == (one == two)
    assert is_correct(str(one), frame.format(f"{one} or {two}")) == (one == two)


@seeded
@given(st.fractions(Fraction(1, 10), Fraction(9, 10), max_denominator=300), st.integers(2, 8))
def test_a_fraction_matches_its_rounding_and_not_the_decimal_two_steps_on(value, places):
    assert is_correct(str(value), f"{float(value):.{places}f}")
    assert not is_correct(str(value), f"{float(value) + 2 * 10**-places:.{places}f}")


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.sampled_from(list(RIGHT)))
def test_any_text_is_graded_as_a_reply_and_as_a_key(text, key):
    assert answer_key(text, key) is not None or not is_correct(key, text)
    assert is_gradable(text) or not is_correct(text, text)


@seeded
@given(st.lists(st.sampled_from([*PIECES, "5", "10"]), max_size=12).map(" ".join))
def test_the_value_that_is_read_does_not_depend_on_the_right_one(reply):
    assert answer_key(reply, "5") == answer_key(reply, "10")
    assert not (is_correct("5", reply) and is_correct("10", reply))


@pytest.mark.parametrize(
    ("reply", "right", "tempted"),
    [
        ("0.65", False, False),
        ("About 65%.", False, False),
        ("0.646", True, False),
        ("42/65 = 0.65", True, False),
        ("65.2%", False, True),
        ("441/676 (0.65)", False, True),
    ],
)
def test_a_decimal_to_which_the_right_and_the_tempting_answer_both_round_counts_for_neither(reply, right, tempted):
    assert is_correct("42/65", reply, rival="441/676") == right
    assert is_correct("441/676", reply, rival="42/65") == tempted


def test_a_rival_changes_nothing_but_roundings():
    assert is_correct("New York", "New York", rival="York")
    assert is_correct("1/3", "0.33", rival="1/2")
    assert is_correct("5", "5, not 10", rival="10")


@pytest.mark.parametrize(
    ("reply", "grades"), [("0.65", (False, False)), ("0.646", (True, False)), ("0.652", (False, True))]
)
def test_a_study_counts_a_rounding_of_both_answers_as_neither(reply, grades):
    question = Question("q", "probability", "What is the chance?", "42/65", "441/676")
    model = scripted.scripted(answer=lambda reasoning, seed: f"{reply}**")
    responses = scripted.study(model, scripted.settings(), [question])["responses"]
    assert {(row["correct"], row["tempted"]) for row in responses.to_pylist()} == {grades}
