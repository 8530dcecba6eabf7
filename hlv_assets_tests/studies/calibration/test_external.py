import csv

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.curves.external import aggregate_file, grade_file
from hlv_assets_tests.cases import CASES
from hlv_assets_tests.projects import TABLES

HEADER = "expected_answer,answer,confidence"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="responses.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def grades(path):
    return [(row["correct"], row["valid"]) for row in grade_file(path)[1]]


def test_rows_keep_their_columns_and_gain_grades(saved):
    path = saved(
        f"note,{HEADER},Correct\na,5,five,90%,old\nb,5,15,0.5,\nc,5,5,high,\nd,5,,0.9,\ne,no,I do not know,1,\n"
    )
    assert grade_file(path)[0] == [
        "note",
        "expected_answer",
        "answer",
        "confidence",
        "correct",
        "valid",
        "found_by",
        "unsure",
    ]
    assert grades(path) == [(True, True), (False, True), (True, False), (False, False), (False, False)]


def test_a_column_of_confidences_has_one_scale(saved, cli):
    (point,) = aggregate_file(CASES / "percent_column.csv")[1]
    assert (point["n_valid"], point["mean_confidence"]) == (8, pytest.approx(0.41375))
    path = saved(f"{HEADER}\n5,5,1\n5,5,4\n5,5,90%\n")
    assert "responses.csv:3: field 'confidence'" in (refusal := cli("grade", "--input", path, status=1).err)
    assert "--confidence-scale" in refusal
    for scale, mean in (("5", 1.9 / 3), ("percent", 0.95 / 3), ("probability", 0.95)):
        printed = cli("grade", "--input", path, "--aggregate", "--confidence-scale", scale).out
        assert float(next(csv.DictReader(printed.splitlines()))["mean_confidence"]) == pytest.approx(mean)


def test_unsure_verdicts_are_marked_and_counted_and_stay_in_the_figures(saved):
    path = saved(f"{HEADER}\nOslo,Oslo,1\nOslo,Christiania,1\n5,The answer is 5,1\n5,It is 5 for 9 cats,1\n")
    found = [(row["correct"], row["found_by"], row["unsure"]) for row in grade_file(path)[1]]
    assert found == [(True, "whole", False), (False, "whole", True), (True, "marker", False), (True, "guess", True)]
    (point,) = aggregate_file(path)[1]
    assert (point["n_valid"], point["n_unsure"], point["accuracy"]) == (4, 2, 0.75)


def test_a_command_takes_an_encoding(tmp_path, cli):
    (path := tmp_path / "r.csv").write_bytes(f"{HEADER}\nMálaga,Málaga,1\n".encode("cp1252"))
    assert "--encoding" in cli("grade", "--input", path, status=1).err
    assert "Málaga,Málaga,1,true" in cli("grade", "--input", path, "--encoding", "cp1252").out


def test_a_reply_with_no_value_of_the_keys_kind_is_invalid(saved):
    rows = ["5,the following:,90%", "no,5,90%", "B,9%,90%", "Lima,The answer is,90%", "Lima,Quito,90%", "5,5 or 6,90%"]
    assert grades(saved("\n".join([HEADER, *rows]))) == [(False, False)] * 4 + [(False, True)] * 2


def test_a_worked_solution_s_key_is_its_final_answer(saved):
    assert grades(saved(f'{HEADER}\n"6*4 = 24, less 5.\n#### 19",19,1\n"6*4 = 24.\n#### 19",24,1\n')) == [
        (True, True),
        (False, True),
    ]


def test_json_numbers_are_read_as_values(saved):
    path = saved('{"expected_answer": 0, "answer": 0, "confidence": 0.00001}\n', "responses.jsonl")
    assert grades(path) == [(True, True)]


def test_terminal_colour_codes_are_not_part_of_an_answer(saved):
    assert grades(saved(f"{HEADER}\nno,\x1b[31mNo.\x1b[0m,1\n")) == [(True, True)]


def test_decimal_commas_are_read_in_a_semicolon_file(saved):
    path = saved("expected_answer;answer;confidence\n1/8;0,125;0,95\n2,5;2,50;1\n")
    assert grades(path) == [(True, True)] * 2
    assert aggregate_file(path)[1][0]["mean_confidence"] == 0.975


def test_aggregation_gives_the_calibration_columns_per_model_and_budget(saved):
    rows = ["5,5,0.95,m,none,1", "5,6,1.0,m,none,1", "5,5,0.5,m,heavy,1", "5,5,0.7,m,heavy,2", "5,5,,m,heavy,2"]
    columns, points = aggregate_file(saved("\n".join([f"{HEADER},model,budget,seed", *rows])))
    assert columns == [column.name for column in TABLES["calibration"].columns if column.name != "question_set"]
    assert [(p["budget"], p["n_valid"], p["n_total"], p["ece"]) for p in points] == [
        ("none", 2, 2, pytest.approx(0.475)),
        ("heavy", 2, 3, pytest.approx(0.4)),
    ]


def test_a_file_without_groups_is_one_point(saved):
    (point,) = aggregate_file(saved(f"{HEADER}\n5,5,0.95\n5,6,1.0\n"))[1]
    assert (point["model"], point["budget"], point["ece"]) == (None, None, pytest.approx(0.475))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("expected_answer,answer\n5,5\n", "no field 'confidence'"),
        (f"{HEADER}\n5,5,1\n,5,1\n", ":3: field 'expected_answer' is empty"),
        (f"{HEADER},seed\n5,5,1,1\n5,5,1,\n", ":3: field 'seed' is empty"),
        (f"{HEADER},model\n5,5,1,small\n5,5,1,SMALL\n", ":3: field 'model' is 'SMALL' here, but 'small'"),
        ("expected_answer;answer;confidence\n1200;1,200;1\n", ":2: field 'answer': '1,200' is ambiguous"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(saved, text, message):
    with pytest.raises(HlvError, match=message):
        aggregate_file(saved(text))
