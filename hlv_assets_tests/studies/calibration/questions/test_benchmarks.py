"""Question files in the shapes of well-known benchmarks. The rows are invented, and their keys model-labelled."""

import csv
import datetime
import json
from collections import Counter

import pandas as pd
import pytest

from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.load import load_questions
from hlv_assets_tests.cases import CASES
from hlv_assets_tests.projects import write_lines
from hlv_assets_tests.studies.calibration.scripted import scripted, settings, study

ANIMALS = ["trout", "heron", "otter", "newt"]
MAMMAL = "Which is a mammal?\nA. trout\nB. heron\nC. otter\nD. newt\nAnswer with the letter."
ASKED = {"question": "Which is a mammal?"}
OSLO = {"Value": "Oslo", "Aliases": ["Oslo", "Christiania"], "NormalizedValue": "oslo"}
SHAPES = {
    "gsm8k": ({"question": "Q?", "answer": "2*600 = <<2*600=1200>>1200\n#### 1,200"}, "Q?", "1,200"),
    "math": ({"problem": "Q?", "solution": r"So $\boxed{\frac{\sqrt{x^{2}}}{2}}$."}, "Q?", r"\frac{\sqrt{x^{2}}}{2}"),
    "math500": ({"problem": "Q?", "solution": "Plain.", "answer": "[1, 5]", "unique_id": "a/1.json"}, "Q?", "[1, 5]"),
    "mmlu": (ASKED | {"subject": "biology", "choices": ANIMALS, "answer": 2}, MAMMAL, "C"),
    "mmlu_pro": (
        ASKED | {"question_id": 7, "options": [*ANIMALS, "N/A"], "answer": "C", "answer_index": 2},
        MAMMAL,
        "C",
    ),
    "arc": (ASKED | {"choices": {"text": ANIMALS, "label": list("1234")}, "answerKey": "3"}, MAMMAL, "C"),
    "lettered": (
        ASKED | {"options": [f"{a}){b}" for a, b in zip("ABCD", ANIMALS, strict=True)], "correct": "c"},
        MAMMAL,
        "C",
    ),
    "columns": (ASKED | dict(zip("ABCD", ANIMALS, strict=True)) | {"answer": "Otter"}, MAMMAL, "C"),
    "listed": ({"question": "(A) 9, (B) 5?", "options": ["9", "5"], "answer": "B"}, "(A) 9, (B) 5?", "B"),
    "svamp": ({"ID": "c-1", "Body": "Some pots.", "Question": "Q?", "Answer": 8.0}, "Some pots.\nQ?", "8"),
    "aime": ({"ID": "2024-I-1", "Problem": "Q?", "Solution": r"\boxed{033}", "Answer": 33}, "Q?", "33"),
    "triviaqa": ({"QuestionId": "t", "Question": "Q?", "Answer": OSLO}, "Q?", "Oslo"),
    "simpleqa": ({"metadata": {"topic": "Art"}, "problem": "Q?", "answer": "Ada R. Quill"}, "Q?", "Ada R. Quill"),
}


@pytest.fixture
def load(tmp_path):
    def load(rows, name="q.jsonl", **more):
        if name.endswith(".jsonl"):
            write_lines(tmp_path / name, rows)
        elif rows:
            save = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name.split(".")[1]]
            getattr(pd.DataFrame(rows), save)(tmp_path / name)
        return load_questions(QuestionsConfig(path=name, **more), tmp_path)

    return load


def case(name, **more):
    return load_questions(QuestionsConfig(path=f"questions/{name}.jsonl", **more), CASES)


def grades(question, *replies):
    """Through the study, as a model's answers are graded."""
    found = (study(scripted(answer=lambda *_, r=reply: f"{r}**"), settings(), [question]) for reply in replies)
    return [tables["responses"]["correct"][0].as_py() for tables in found]


@pytest.mark.parametrize("name", ["q.jsonl", "q.csv", "q.xlsx", "q.parquet"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_loads_from_each_kind_of_file(load, caplog, shape, name):
    row, text, key = SHAPES[shape]
    (question,) = load([row], name)
    assert (question.question, question.expected_answer, caplog.text) == (text, key, "")
    assert question.aliases == (("Christiania",) if shape == "triviaqa" else ())
    assert question.category == {"mmlu": "biology", "simpleqa": "art"}.get(shape, "other")


@pytest.mark.parametrize(
    ("name", "keys", "part"),
    [
        ("worked_solution", ["19", "9"], "How many are left?"),
        ("choices_index", ["C", "A"], "A. trout\nB. heron\nC. otter\nD. newt"),
        ("options_letter", ["C"], "A. 8\nB. 9\nC. 11\nD. 15"),
        ("body_and_question", ["8"], "equal stacks.\nHow many"),
        ("initials", ["Ada R. Quill"], "Who founded"),
        ("no_ids", ["6", "56"], "hexagon"),
        ("problem_field", ["81"], "9 squared"),
    ],
)
def test_a_reported_file_loads_and_its_key_is_a_right_answer(name, keys, part):
    questions = case(name)
    assert [each.expected_answer for each in questions] == keys
    assert part in questions[0].question
    assert grades(questions[0], keys[0], "B" if keys[0] == "C" else "77") == [True, False]


def test_any_alias_is_right_and_a_slash_separates_them_only_when_set(caplog):
    assert grades(case("alias_list")[0], "Oslo", "Oslo, Norway", "Bergen") == [True, True, False]
    assert grades(case("alias_slash", alias_separator="/")[0], "Everest", "Sagarmatha", "K2") == [True, True, False]
    assert caplog.text == ""
    assert case("alias_slash", seed=1)[0].aliases == ()
    assert "set `alias_separator`" in caplog.text


def test_a_choice_s_own_text_counts_as_its_letter():
    assert grades(case("choices_index")[0], "Otter.", "C. otter", "newt", "otter or newt") == [True, True, False, False]


def test_choices_are_shuffled_where_the_right_one_always_comes_first(load):
    wrong = {f"Incorrect Answer {n}": f"wrong {n}" for n in (1, 2, 3)}
    gpqa = [{"Record ID": f"r{n}", "Question": f"Q{n}?", "Correct Answer": "right\n"} | wrong for n in range(200)]
    listed = [{"question": f"Q{n}?", "choices": ["right", *wrong.values()], "answer": 0} for n in range(200)]
    for rows in (gpqa, listed):
        questions = load(rows)
        assert all(f"\n{each.expected_answer}. right\n" in each.question for each in questions)
        assert all(30 < count < 70 for count in Counter(each.expected_answer for each in questions).values())
        assert load(rows[100:]) == questions[100:] != load(rows[100:], seed=1)
        assert {each.expected_answer for each in load(rows, shuffle=False)} == {"A"}


def test_mmlu_s_own_folder_has_no_headers_and_its_subjects_are_its_names(load, tmp_path):
    (tmp_path / "test").mkdir()
    for subject, row in (("zoology", ["Which is a mammal?", *ANIMALS, "C"]), ("sums", ["1 + 1?", 2, 3, 3, 4, "A", ""])):
        with (tmp_path / f"test/{subject}_test.csv").open("w", newline="") as file:
            csv.writer(file).writerow(row)
    sums, zoology = load([], "test")
    assert (zoology.category, zoology.question, sums.expected_answer) == ("zoology", MAMMAL, "A")


def test_a_limit_is_a_seeded_sample_that_a_larger_one_extends(load):
    rows = [{"question": f"What is {n} + 1?", "answer": n + 1} for n in range(50)]
    assert load(rows, limit=5) == load(rows[::-1], limit=9)[:5] != load(rows, limit=5, seed=1)
    assert len(load(rows, limit=5)) == 5


def test_fields_can_be_mapped_and_an_unused_part_of_the_question_is_named(load, caplog):
    row = {"n": 3, "passage": "A shed.", "item": {"ask": "Which?"}, "x": "pot", "y": "pan", "gold": 2, "kind": "Tools"}
    mapped = {"id": "n", "choices": ["x", "y"], "answer": "gold", "answer_is": "index_from_1", "category": "kind"}
    (question,) = load([row], question=["passage", "item.ask"], **mapped)
    assert question.question == "A shed.\nWhich?\nA. pot\nB. pan\nAnswer with the letter."
    assert (question.question_id, question.expected_answer, question.category, caplog.text) == ("3", "B", "tools", "")
    load([row], question="item.ask", **mapped)
    assert "q.jsonl:1: the field 'passage' looks like part of the question" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ASKED | {"choices": ANIMALS, "answer": 4}], r":1: the answer '4' is no \w+ of the 4 choices"),
        ([ASKED | {"choices": ["1", "0"], "answer": 1}], "indices or their texts"),
        ([{"question": f"Q{n}?", "choices": ANIMALS, "answer": 1 + n % 3} for n in range(20)], "may count from 1"),
        ([ASKED | {"choices": ["otter", "", "newt"], "answer": 0}], "none empty"),
        ([ASKED | {"answer": "Add them up.\nThen halve the sum."}], "cannot be graded"),
        ([ASKED | {"answer": []}], "holds no answer"),
        ([{"input": "Q?", "answer": 1}], "Name the question's field"),
        ([ASKED], "Name the answer's field"),
    ],
)
def test_a_key_in_doubt_is_refused(load, rows, message):
    with pytest.raises(HlvError, match=message):
        load(rows)


def test_a_benchmark_s_repeats_and_on_request_its_bad_keys_are_left_out(load, caplog):
    rows = [{"question": "Q?", "answer": "1"}] * 2 + [{"question": "R?", "answer": "080 or 081"}]
    assert [each.question for each in load(rows, skip_bad=True)] == ["Q?"]
    assert "1 repeated question(s)" in caplog.text
    assert "q.jsonl:3: left out" in caplog.text


def test_what_a_spreadsheet_made_of_a_key_is_not_taken_in_silence(load, caplog):
    with pytest.raises(HlvError, match=r"q.xlsx:Sheet1:2: .* became a date"):
        load([{"question": "A quarter of a half?", "answer": datetime.date(2026, 1, 8)}], "q.xlsx")
    load([{"question": "What percentage is left?", "answer": 0.5}], "q.xlsx")
    assert "stores 50% as 0.5" in caplog.text
    load([{"question": "A quarter of a half?", "answer": "1/8/2026"}], "q.csv")
    assert "a fraction that became one" in caplog.text
    load([SHAPES["mmlu"][0], {"question": "Total", "answer": 2}], "q.csv")
    assert "q.csv:3: has no choices" in caplog.text


def test_a_list_keeps_its_order_where_the_question_asks_for_one(load):
    roots, ranked = load([{"question": text, "answer": "1, 2, 3"} for text in ("Find all roots.", "Sort 2, 3 and 1.")])
    assert (grades(roots, "3, 2, 1"), grades(ranked, "3, 2, 1", "1, 2, 3")) == ([True], [False, True])


def test_a_benchmark_s_key_of_another_form_than_its_question_seems_to_ask_for_is_graded(load):
    assert grades(load([{"problem": "How many are there?", "answer": "none"}])[0], "None", "5") == [True, False]


@pytest.mark.parametrize("name", ["gsm8k_test", "mmlu_stem", "svamp"])
def test_the_real_rows_load_with_their_keys(shared, name):
    path = shared / f"data/benchmarks/{name}.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row, question in zip(rows, load_questions(QuestionsConfig(path=path), shared), strict=True):
        if name == "mmlu_stem":
            assert f"\n{question.expected_answer}. {row['choices'][row['answer']].strip()}\n" in question.question
        elif name == "svamp":
            assert (float(question.expected_answer), row["Body"].strip() in question.question) == (row["Answer"], True)
        else:
            assert row["answer"].endswith(f"\n#### {question.expected_answer}")
