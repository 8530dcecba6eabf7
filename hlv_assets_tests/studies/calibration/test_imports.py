"""`hlv import --responses`, and the comparison of models."""

import numpy as np
import pandas as pd
import pytest

import hlv_assets
from hlv_assets_tests.engine.server.stand_ins import chat_completion
from hlv_assets_tests.files.test_outputs import LM_SUMS, LOGS
from hlv_assets_tests.projects import Lab, write_lines

ROW = {"question": "What is 2 + 3?", "expected_answer": 5, "answer": "It is 5.", "confidence": 0.9}


def simulated(model, skill, gaps, n=120):
    """Responses whose confidence is too high by each budget's gap."""
    random = np.random.default_rng(0)
    for budget, gap in gaps.items():
        for question, chance in enumerate(skill + random.uniform(-0.1, 0.1, n)):
            answer = {"correct": bool(random.random() < chance), "confidence": f"{100 * (chance + gap):.0f}%"}
            yield {"model": model, "budget": budget, "question_id": question} | answer


@pytest.fixture
def bring(tmp_path, cli):
    """Imports records into the project in `tmp_path`, and returns what was printed."""

    def run(rows, *flags, name="mine.jsonl", status=0):
        write_lines(tmp_path / name, list(rows))
        printed = cli("import", "--responses", tmp_path / name, *flags, "--project", tmp_path, status=status)
        return printed.err if status else printed.out

    return run


@pytest.fixture
def sql(tmp_path):
    def run(query):
        with hlv_assets.open_results(tmp_path) as results:
            rows = results.sql(query).astype(object)
        return list(rows.where(rows.notna(), None).itertuples(index=False, name=None))

    return run


def test_they_get_the_curves_the_drift_the_recalibration_the_comparison_and_the_report(bring, sql, cli, tmp_path):
    rows = [*simulated("org/weak", 0.4, {"high": 0.45, "low": 0, "medium": 0.2})]
    rows += simulated("strong", 0.8, {"low": 0, "high": 0})
    assert "Imported 360 responses of weak to the set imported." in bring(rows)
    own = pd.DataFrame(rows).query("model == 'org/weak' and budget == 'high'")
    stated = own["confidence"].str.rstrip("%").astype(float) / 100
    figures = sql("SELECT accuracy, brier FROM calibration WHERE model = 'weak' AND budget = 'high'")
    assert figures == [pytest.approx((own["correct"].mean(), ((stated - own["correct"]) ** 2).mean()))]
    # In the order of the file or of the alphabet, its ECE would be U-shaped.
    assert sql("SELECT model, verdict FROM drift ORDER BY ALL") == [("strong", "inconclusive"), ("weak", "rising")]
    assert sql("SELECT count(DISTINCT method) FROM recalibration") == [(4,)]
    compared = "SELECT budget_a, is_largest, better FROM calibration_comparisons WHERE metric = 'ece' ORDER BY 2"
    assert sql(compared) == [("low", False, None), ("high", True, "strong")]
    cli("report", "--project", tmp_path, "--export", tmp_path / "out")
    page = (tmp_path / "report.html").read_text()
    assert "ECE rises over all or part of the budgets for weak" in page and "the best first: strong" in page
    assert sql("SELECT DISTINCT question_set FROM questions") == [("imported",)]


def test_answers_are_graded_unless_the_file_has_a_verdict(bring, sql):
    changes = [{}, {"answer": "6"}, {"answer": ""}, {"confidence": "none"}, {"answer": "6", "correct": "yes"}]
    bring(ROW | change | {"seed": seed} for seed, change in enumerate(changes))
    assert sql("SELECT correct, confidence, invalid_reason, graded_by FROM responses ORDER BY seed") == [
        (True, 0.9, None, "rules"),
        (False, 0.9, None, "rules"),
        (False, None, "no_answer", "rules"),
        (True, None, "no_confidence", "rules"),
        (True, 0.9, None, "import"),
    ]
    assert sql("SELECT DISTINCT model, budget_mode, budget, signal FROM calibration") == [
        ("mine", "imported", "default", "stated")
    ]
    assert sql("FROM drift") == []


def test_beside_a_response_the_answer_is_the_key(bring, sql):
    bring(
        [{"problem": "What is 2 + 3?", "answer": "2 + 3 = 5\n#### 5", "response": "4", "confidence": 8}],
        "--confidence-scale",
        "10",
    )
    assert sql(
        "SELECT expected_answer, answer, correct, confidence FROM responses JOIN questions USING (question_id)"
    ) == [("5", "4", False, 0.8)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"question": "?", "correct": True, "sureness": 1}], "mine.jsonl:1: no field 'confidence'"),
        ([ROW | {"confidence": "high"}], "no record has a number"),
        ([ROW | {"confidence": 7}], "--confidence-scale"),
        ([{"correct": True, "confidence": 1}], "no field 'question'"),
        ([{"question": "?", "answer": "5", "confidence": 1}], "has no verdict in `correct`"),
        ([ROW | {"correct": 0.5}], "field 'correct': 0.5 is no verdict"),
        ([ROW, ROW], "mine.jsonl:2: mine also answers this question at"),
        ([ROW | {"budget": "quick"}, ROW | {"budget": "slow"}], "(quick, slow) do not show their order"),
        ([ROW | {"budget": "low"}, ROW | {"budget": 512}], "do not show their order"),
        ([ROW | {"model": "GPT"}, ROW | {"model": "gpt"}], "Spell it one way"),
        ([ROW | {"seed": -1}], "field 'seed' is negative"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_no_project(bring, tmp_path, rows, message):
    assert message in bring(rows, status=1)
    assert not (tmp_path / "hlv.yaml").exists() and not list(tmp_path.glob("store/imports/*"))


def test_two_harnesses_meet_on_the_questions_texts_and_not_on_their_numbers(tmp_path, cli, sql):
    for name, path in (("inspect", LOGS / "sums.eval"), ("lm", LM_SUMS)):
        assert "no confidences" in cli("import", "--responses", f"{name}={path}", "--project", tmp_path).err
    assert sql("SELECT question_id, question FROM questions ORDER BY ALL")[::3] == [
        ("sums/1", "What is 7 plus 5?"),
        ("sums/4", "What is half of 50?"),
    ]
    assert sql("SELECT metric, n, score_a, score_b FROM calibration_comparisons") == [("accuracy_all", 4, 0.375, 0)]
    cli("report", "--project", tmp_path)


def test_an_id_never_joins_two_texts_and_a_text_never_joins_two_ids_of_one_file(bring, sql):
    bring([ROW | {"id": 1}, ROW | {"id": 2}])
    bring(
        [ROW | {"id": 2}, ROW | {"id": 1, "question": "What is 1 + 4?"}, ROW | {"id": 3}],
        "--dataset",
        "imported",
        name="other.jsonl",
    )
    assert sql("SELECT count(*) FROM questions") == [(4,)]
    assert sql("SELECT DISTINCT n FROM calibration_comparisons") == [(1,)]


def test_they_are_replaced_undone_archived_and_merged_as_other_imports_are(bring, sql, cli, tmp_path):
    bring([ROW])
    assert "had been imported before" in bring([ROW])
    assert "--replace" in bring([ROW | {"answer": "6"}], status=1)
    cli("export", "--archive", tmp_path / "right.zip", "--project", tmp_path)
    bring([ROW | {"answer": "6"}], "--replace")
    assert sql("SELECT correct FROM responses") == [(False,)]
    for command in (("merge", tmp_path / "right.zip"), ("report",)):
        cli(*command, "--project", tmp_path / "copy")
    assert (
        cli("sql", "SELECT correct FROM responses", "--format=csv", "--project", tmp_path / "copy")
        .out.split()[1]
        .lower()
        == "true"
    )
    assert (
        "1 imported response(s) of mine differ" in cli("merge", tmp_path, "--project", tmp_path / "copy", status=1).err
    )
    assert cli("import", "--list", "--project", tmp_path).out.count("mine.jsonl") == 2
    cli("import", "--undo", "--project", tmp_path)
    assert sql("SELECT correct FROM responses") == [(True,)]
    cli("import", "--undo", "--project", tmp_path)
    assert sql("FROM responses") == []
    cli("trash", "--restore", "--project", tmp_path)
    assert sql("SELECT correct FROM responses") == [(True,)]


def test_they_join_the_projects_own_questions_and_no_model_is_asked_anything(finished, cli, loads):
    asked = finished.sql("SELECT question, expected_answer FROM questions")
    rows = [ROW, *({"question": text, "expected_answer": key, "answer": key, "confidence": 1} for text, key in asked)]
    write_lines(finished.folder / "theirs.jsonl", rows)
    before = finished.sql("FROM calibration ORDER BY ALL")
    refused = cli("import", "--responses", f"a={finished.folder}/theirs.jsonl", "--project", finished.folder, status=1)
    assert "'a' is a model in hlv.yaml" in refused.err
    cli("import", "--responses", finished.folder / "theirs.jsonl", "--project", finished.folder)
    finished.run()
    assert loads == [] and "Everything is up to date" in cli("status", "--project", finished.folder).out
    assert finished.sql("FROM calibration WHERE model = 'a' ORDER BY ALL") == before
    assert finished.count("questions") == len(rows)
    columns = "budget_mode, name_a, budget_a, name_b, budget_b, score_b"
    compared = finished.sql(f"SELECT {columns} FROM calibration_comparisons WHERE metric = 'accuracy_all'")
    assert compared == [("forced", "a", "light", "theirs", "default", 1)]


def test_the_judge_settles_their_unsure_answers(tmp_path, checkpoints, serve, loads, bring, sql):
    judge = serve({"/v1/chat/completions": lambda _: chat_completion(content="Yes.")})
    lab = Lab(tmp_path, checkpoints, models=(), cross_cot=None, datasets=None)
    lab.set(
        models={"j": {"checkpoint": "j", "server": {"kind": "openai", "url": judge.url}}}, calibration={"judge": "j"}
    )
    unsure = ROW | {"question": "Where is it?", "expected_answer": "beneath the liver", "answer": "under the liver"}
    bring([unsure, unsure | {"seed": 1, "answer": "by the liver", "correct": False}])
    lab.build("questions", "responses")
    assert sql("SELECT correct, unsure, graded_by FROM responses ORDER BY seed") == [
        (True, False, "model"),
        (False, False, "import"),
    ]
    assert loads == [("responses", "j", 1)]
