import json
from itertools import product

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.answers.agreement import read_answer
from hlv_assets.studies.calibration.answers.forms import kind_asked
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.generate import generate
from hlv_assets.studies.calibration.questions.load import load_questions
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.calibration.stopping.live import cabstop
from hlv_assets_tests.studies.calibration.scripted import scripted, settings, study

LETTER = "Which is closest: (A) 9%, (B) 50%? Answer with the letter."
FRACTION = "Will it rain? Answer with a fraction."
NUMBER = "What does it cost? Answer with a whole number."
NAME = "What is the capital of Peru? Answer with its name."
OPEN = "Well?"
GROUPS = [
    (LETTER, [["A", "(A) 9%", "a", "Option A"], ["B", "(B) 9%"]]),
    (FRACTION, [["1/8", "12.5%", "0.125", "1 in 8"], ["0.333", "1/3", "33.3%"], ["0.3"], ["12.5"]]),
    (NUMBER, [["5", "5.0", "five", "5 cents", "No, 5", "5 on Monday"], ["15"], ["5 or 15", "15 or 5"]]),
    ("What is the net change? Give only the number.", [["-4", "a 4% decrease"], ["4"]]),
    ("When? Answer as HH:MM.", [["13:30", "1:30 pm"], ["01:30"]]),
    (NAME, [["Lima", "It is Lima", "Lima, Peru"], ["Quito"], ["Apollo 11"], ["Windows 11"], ["None", "none."]]),
    (
        OPEN,
        [[r"\sqrt{8}", "2√2", r"$2\sqrt2$"], [r"-\sqrt{8}"], ["7x^3"], ["7x^4"], ["7", "x = 7"], ["[1,5)"], ["(1,5]"]],
    ),
    (OPEN, [["A", "(A) 9%"], ["1/8", "12.5%"], ["Lima", "It is Lima"], ["0.333", "1/3"], ["No.", "no"], ["12:01"]]),
]


@pytest.mark.parametrize(("question", "groups"), GROUPS)
def test_answers_agree_if_and_only_if_they_have_one_value(question, groups):
    answers = [(index, answer) for index, group in enumerate(groups) for answer in group]
    for (i, one), (j, other) in product(answers, answers):
        assert read_answer(one, question).agrees(read_answer(other, question)) == (i == j), (one, other)


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("How many legs has a cat?", "number"),
        ("What is 15% of 80?", "number"),
        ("What is the probability of heads?", "fraction"),
        ("How many primes are there? Answer in words.", None),
        ("How many legs has a cat? (A) 2 (B) 4", None),
        ("How many? Answer with a number or 'none'.", None),
        ("I asked how many came. Who came first?", None),
        ("Give Ann a number of sweets. Is she glad? Answer yes or no. Give no reasons.", "verdict"),
    ],
)
def test_the_question_tells_the_kind(question, kind):
    assert kind_asked(question) == kind


def test_every_generated_question_names_the_form_of_its_answers():
    for each in generate(20, 0):
        right, tempting = (read_answer(text, each.question) for text in (each.expected_answer, each.tempting_answer))
        assert not right.agrees(tempting), each
        assert read_answer("hard to tell", each.question) is None, each


def test_every_question_of_the_cdur_paper_names_the_form_of_its_answer(shared):
    for line in (shared / "data/trap_questions/cdur_57.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        assert kind_asked(row["question"]), row
        assert read_answer(row["answer"], row["question"]).value, row


@pytest.mark.parametrize(
    ("question", "answer"),
    [(NUMBER, "the following:"), (NUMBER, "yes"), (LETTER, "9%"), (NAME, "as follows:"), (OPEN, "the following:")],
)
def test_a_reply_with_no_value_of_the_kind_asked_for_is_invalid(question, answer):
    model = scripted(answer=lambda reasoning, seed: f"{answer}**")
    row = study(model, settings(), [Question("q", "x", question, "A" if question == LETTER else "5")])[
        "responses"
    ].to_pylist()[0]
    assert (row["invalid_reason"], row["confidence"], row["consistency_confidence"]) == ("no_answer", None, None)


def spellings():
    return scripted(trace=lambda r, seed: "x" * 99, answer=lambda r, seed: ("0.333**", "1/3**", "33.3%**")[seed % 3])


def test_spellings_of_one_value_share_a_key_across_checkpoints_and_seeds():
    found = study(spellings(), settings(seeds=[1, 2]), [Question("q", "x", FRACTION, "1/2")])["checkpoints"].to_pydict()
    assert (len(set(found["answer"])), len(set(found["answer_key"])), set(found["n_agree"])) == (3, 1, {5})


def test_spellings_of_one_value_do_not_fire_cabstop():
    assert cabstop(spellings(), FRACTION, check_interval=8, max_budget=40).reason == "max_budget"


def test_a_key_that_its_own_question_would_make_invalid_is_refused(tmp_path):
    (tmp_path / "q.csv").write_text("id,question,answer\np,How many primes are there?,endless\n")
    with pytest.raises(HlvError, match=r":2: the question seems to ask for a number"):
        load_questions(QuestionsConfig(path="q.csv"), tmp_path)
