"""Question files in the shapes of well-known benchmarks. The rows are invented, and their keys model-labelled."""

import csv
import datetime
import json
from collections import Counter

import pandas as pd
import pytest
from openpyxl import Workbook

from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.answers.forms import listed_choices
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
    "mmlu": (ASKED | {"subject": "biology", "choices": ANIMALS, "answer": "C"}, MAMMAL, "C"),
    "agieval": (ASKED | {"passage": None, "options": ANIMALS, "label": ["C"], "answer": None}, MAMMAL, "C"),
    "bbh": ({"input": "Q?\n(A) x\n(B) y", "target": "(B)"}, "Q?\n(A) x\n(B) y", "(B)"),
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


def test_choices_are_shuffled_where_only_a_few_right_ones_do_not_come_first(load):
    rows = [{"input": f"Q{n}?", "target_scores": {"x": int(n > 1), "y": int(n < 2), "z": 0}} for n in range(60)]
    assert right_texts(questions := load(rows)) == [["y"]] * 2 + [["x"]] * 58
    assert max(Counter(each.expected_answer for each in questions).values()) < 30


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


def test_fields_can_be_mapped(load, caplog):
    row = {"n": 3, "passage": "A shed.", "item": {"ask": "Which?"}, "x": "pot", "y": "pan", "gold": 2, "kind": "Tools"}
    mapped = {"id": "n", "choices": ["x", "y"], "answer": "gold", "answer_is": "index_from_1", "category": "kind"}
    (question,) = load([row], question=["passage", "item.ask"], **mapped)
    assert question.question == "A shed.\nWhich?\nA. pot\nB. pan\nAnswer with the letter."
    assert (question.question_id, question.expected_answer, question.category, caplog.text) == ("3", "B", "tools", "")


def reported(name, **more):
    return load_questions(QuestionsConfig(path=name, **more), CASES / "questions")


def right_texts(questions):
    return [[listed_choices(each.question).get(key, key) for key in each.keys] for each in questions]


@pytest.mark.parametrize(
    ("name", "settings", "right"),
    [
        ("nested_choices.jsonl", {}, [["oven"], ["roof"]]),
        ("nested_choices.jsonl", {"question": "question.stem"}, [["oven"], ["roof"]]),
        ("nested_choices.jsonl", {"question": "question.stem", "choices": "question.choices"}, [["oven"], ["roof"]]),
        ("twin_choices.jsonl", {}, [["7", "7"]]),
        ("from_one.csv", {"answer_is": "index_from_1"}, [["tin"], ["oak"], ["wool"]]),
        ("wrapped_questions.json", {}, [["8"], ["6"]]),
        ("wrapped_questions.json", {"question": "input"}, [["8"], ["6"]]),
        ("scored_choices.json", {"choices": "mc1_targets"}, [["Rock"]]),
        ("scored_choices.json", {}, [["Rock"]]),
        ("key_in_list.jsonl", {"answer": "label"}, [["tin"]]),
        ("real_na_choice.jsonl", {}, [["N/A"]]),
        ("unused_passage.jsonl", {}, [["the lighthouse"], ["the market"]]),
    ],
)
def test_a_reported_file_s_keys_name_the_right_choices(name, settings, right):
    assert right_texts(reported(name, **settings)) == right


def test_both_of_two_equal_choices_count():
    assert grades(reported("twin_choices.jsonl")[0], "A", "C", "7", "B") == [True, True, True, False]


@pytest.mark.parametrize("settings", [{}, {"seed": 3}, {"shuffle": False}])
def test_a_choice_that_points_at_those_above_it_comes_last(settings):
    questions = reported("positional_choices.csv", **settings)
    assert right_texts(questions) == [["All of the above"], ["None of the above"]]
    assert [each.expected_answer for each in questions] == ["D", "D"]


def test_a_shuffle_moves_no_choice_past_one_that_points_at_it(load):
    lists = (["p", "q", "Both of the above", "r"], ["p", "q", "r", "Both A and B"])
    rows = [{"question": f"Q{n}?", "choices": lists[n % 2], "answer": "B"} for n in range(20)]
    found = {"".join(text[0] for text in listed_choices(each.question).values()) for each in load(rows, shuffle=True)}
    assert found == {"pqBr", "qpBr", "pqrB"}


def test_the_file_proves_where_its_indices_start_or_is_refused(load):
    for keys in ((0, 2), (1, 3, 4)):
        rows = [{"question": f"Q{key}?", "choices": ANIMALS, "answer": key} for key in keys]
        assert right_texts(load(rows))[:2] == [["trout"], ["otter"]]
    with pytest.raises(HlvError, match=r"from_one.csv:2: .* as index or as index_from_1.*`answer_is`"):
        reported("from_one.csv")


def test_a_file_in_another_encoding_is_refused_until_that_is_named():
    with pytest.raises(HlvError, match=r"gbk.csv:2: .*`encoding`"):
        reported("gbk.csv")
    assert "ΔT ≥ 5 °C" in reported("gbk.csv", encoding="gbk")[0].question
    with pytest.raises(ValueError, match="no encoding that Python knows"):
        reported("gbk.csv", encoding="ansi-ish")


def test_running_text_is_shown_or_asked_about_unless_it_gives_the_answer_away(load):
    assert reported("unused_passage.jsonl")[0].question.startswith("Ines left the ferry at Orsay")
    row = {"question": "Who left?", "answer": "Ines", "worked_solution": "It says that Ines left."}
    assert load([row])[0].question == "Who left?"
    row["doc"] = {"lines": ["Ines left the ferry.", "Then it rained."]}
    with pytest.raises(HlvError, match=r"`question: \[doc.lines, question\]` to show it, or `question: \[question\]`"):
        load([row])
    assert load([row], question=["doc.lines", "question"])[0].question.endswith("Then it rained.\nWho left?")
    assert load([row], question="question")[0].question == "Who left?"


def test_an_instruction_beside_the_records_is_part_of_each_question(tmp_path):
    task = {"task_prefix": "Pick the metal.", "examples": [{"input": "Which?", "target_scores": {"oak": 0, "tin": 1}}]}
    (tmp_path / "task.json").write_text(json.dumps(task))
    (question,) = load_questions(QuestionsConfig(path="task.json"), tmp_path)
    assert (question.question.startswith("Pick the metal.\nWhich?\nA. oak"), question.keys) == (True, ("B",))


def test_a_letter_or_a_digit_may_be_the_answer_itself(load):
    rows = [{"question": f"The symbol of {name}?", "answer": name[0].upper()} for name in ("boron", "carbon")]
    assert len(load(rows, answer_is="text")) == 2
    assert len(load([*rows, {"question": "The symbol of gold?", "answer": "Au"}])) == 3
    assert len(load([{"question": f"{n} + 1?", "answer": n + 1} for n in range(3)])) == 3


def test_a_workbook_s_percentages_are_read_as_it_shows_them(load, tmp_path):
    book = Workbook()
    for row in (("question", "answer"), ("How much is left?", 0.5), ("And now?", 1.5), ("Half of 1?", 0.5)):
        book.active.append(row)
    book.active["B2"].number_format = book.active["B3"].number_format = "0%"
    book.active["B4"].number_format = '0.0"%"'
    book.save(tmp_path / "q.xlsx")
    half, more, plain = load([], "q.xlsx")
    assert (grades(half, "50%", "0.5%"), grades(more, "150%"), plain.keys) == ([True, False], [True], ("0.5",))
    pd.DataFrame([{"question": "What percentage is left?", "answer": 0.5}]).to_excel(tmp_path / "q.ods")
    with pytest.raises(HlvError, match=r"may be shown as 50%"):
        load([], "q.ods")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ASKED | {"choices": ANIMALS, "answer": 5}], r":1: the answer '5' is no \w+ of one of the 4 choices"),
        ([ASKED | {"choices": ["1", "0"], "answer": 1}], "in more than one way"),
        ([ASKED | {"choices": ANIMALS, "answer": ["A", "C"]}], "'A and C' is no letter"),
        ([ASKED | {"endings": ANIMALS, "answer": 2}], r"as in `choices: \[endings\]`"),
        ([ASKED | {"opa": "newt", "opb": "otter", "answer": "b"}], r"as in `choices: \[opa, opb\]`"),
        ([{"question": f"Q{key}?", "answer": key} for key in "CD"], "seems to name a choice"),
        ([SHAPES["mmlu"][0], {"question": "Q?", "answer": "B"}], ":2: .* seems to name a choice"),
        ([ASKED | {"answer": key} for key in ("otter", "newt")], "another answer at .*q.jsonl:2"),
        ([ASKED | {"target_scores": {"x": 0, "y": 0}}], "single out no choice"),
        ([ASKED | {"choices": ["otter", "", "newt"], "answer": 0}], "none empty"),
        ([ASKED | {"answer": "Add them up.\nThen halve the sum."}], "cannot be graded"),
        ([ASKED | {"answer": []}], "holds no answer"),
        ([{"query": "Q?", "answer": 1}], "Name the question's field"),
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
    assert "1 bad question(s) are left out. The first is at" in caplog.text


def test_what_a_spreadsheet_made_of_a_key_is_not_taken_in_silence(load, caplog):
    with pytest.raises(HlvError, match=r"q.xlsx:Sheet1:2: .* became a date"):
        load([{"question": "A quarter of a half?", "answer": datetime.date(2026, 1, 8)}], "q.xlsx")
    load([{"question": "A quarter of a half?", "answer": "1/8/2026"}], "q.csv")
    assert "a fraction that became one" in caplog.text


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
