import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.answers.grading import is_correct
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.load import load_questions
from hlv_assets.studies.calibration.questions.question import Question

HEADER = "id,question,answer,tempting_answer\n"


@pytest.fixture
def load(tmp_path):
    def load(text, name="own.csv", encoding="utf-8", **settings):
        (tmp_path / name).write_text(text, encoding=encoding)
        return load_questions(QuestionsConfig(path=name, **settings), tmp_path)

    return load


def test_the_default_is_ten_generated_questions_per_category(tmp_path):
    assert len(load_questions(QuestionsConfig(), tmp_path)) == 220


def test_a_file_replaces_the_generated_questions(load):
    assert load(HEADER + "q1,Half of 8?,4,2\n") == [Question("q1", "other", "Half of 8?", "4", "2")]


def test_a_file_comes_first_when_both_sets_are_asked_for(load):
    questions = load(HEADER + "q1,Half of 8?,4,\n", per_category=2, categories=["easy"])
    assert [each.question_id for each in questions] == ["q1", "easy-0001", "easy-0002"]


def test_a_spreadsheet_export_reads_like_the_clean_file(load):
    text = "My questions\r\nQuestion ID;Category;Question;Expected Answer\r\n7;Easy;Half of 1?;0,5\r\n"
    (question,) = load(text, encoding="utf-16")
    assert (question.question_id, question.category) == ("7", "easy")
    assert is_correct(question.expected_answer, "1/2")


def test_a_file_with_decimal_commas_keeps_its_values(load):
    questions = load("id;question;answer\na;Half of 1?;0,5\nb;5 over 4?;1,250\n")
    assert [is_correct(each.expected_answer, "5/4") for each in questions] == [False, True]


@pytest.mark.parametrize(("answer", "reply"), [("0", "zero"), ("false", "No."), ("1e-7", "0.0000001"), ("2.0", "2")])
def test_json_numbers_and_booleans_are_answers(load, answer, reply):
    (question,) = load(f'{{"id": 0, "question": "Well?", "answer": {answer}}}\n', "own.jsonl")
    assert is_correct(question.expected_answer, reply)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q1,Half of 6?,3,", r"id 'q1' is taken by the question at .*own.csv:2"),
        ("easy-0001,Half of 6?,3,", "taken by a generated question"),
        ("q2,Half of 8?,4,", r"repeats the question at .*own.csv:2"),
        ("q2,Half of 6?, ,", "'answer' is empty"),
        ("q2,,3,", "'question' is empty"),
        (",Half of 6?,3,", "'id' is empty"),
        ("q2,Half of 6?,3 or 4,", "cannot be graded"),
        ("q2,A quarter of a half?,08-Jan,", "became a date"),
        ("q2,Half of 6?,3,3.0", "is the right one"),
    ],
)
def test_a_bad_row_is_refused_with_file_and_line(load, row, message):
    with pytest.raises(HlvError, match=rf"own\.csv:3: .*{message}"):
        load(f"{HEADER}q1,Half of 8?,4,\n{row}\n", per_category=1)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(HlvError, match=r"nowhere\.jsonl"):
        load_questions(QuestionsConfig(path="nowhere.jsonl"), tmp_path)


def test_the_questions_of_the_cdur_paper_load(shared):
    questions = load_questions(QuestionsConfig(path="data/trap_questions/cdur_57.jsonl"), shared)
    assert (len(questions), sum(each.category == "easy" for each in questions)) == (57, 10)


@pytest.mark.parametrize(
    "settings",
    [{"per_category": 0}, {"categories": []}, {"categories": ["easy"] * 2}, {"path": "q.csv", "categories": ["easy"]}],
)
def test_settings_that_would_mislead_are_refused(settings):
    with pytest.raises(ValidationError):
        QuestionsConfig(**settings)


MANUAL = Path(__file__).resolve().parents[4] / "docs/reference/questions.md"


def test_the_file_in_the_manual_loads(load):
    text = re.search(r"```csv\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    assert [each.expected_answer for each in load(text)] == ["5", "Lima"]


def test_the_grading_examples_in_the_manual_hold():
    section = (
        (MANUAL.parents[1] / "methods/grading.md").read_text(encoding="utf-8").split("## The rules")[1].split("\n##")[0]
    )
    rows = [line.split("|")[1:4] for line in section.splitlines() if line.startswith("| `")]
    assert rows
    for row in rows:
        (key,), right, wrong = (re.findall("`(.*?)`", cell) for cell in row)
        assert [reply for reply in right + wrong if is_correct(key, reply)] == right
