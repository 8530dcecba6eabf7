"""A model of the project as the judge where the rules are unsure."""

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import views
from hlv_assets.planning.prune import obsolete
from hlv_assets.planning.status import status
from hlv_assets.planning.tasks import Scope
from hlv_assets.studies.calibration.answers.grading import is_open
from hlv_assets.studies.calibration.judge.report import report
from hlv_assets.studies.calibration.judge.work import Case, read_verdict
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets_tests.engine.server.stand_ins import chat_completion, error
from hlv_assets_tests.projects import CALIBRATION, Lab, write_lines

# The right answer, the model's, and the judge's reply.
ROWS = {
    "Where is the gall bladder?": ("beneath the liver", "under the liver", "Yes."),
    "Who wrote it?": ("Paris", "Paris Hilton", "No, that is someone else."),
    "Which city?": ("Oslo", "Oslo Fjord", "Hard to tell."),
    "What is 2 + 3?": ("5", "5", "No."),
    "Which country?": ("Peru", "Peru", "No."),
    "What is 2 + 4?": ("6", "Take 2. Then 6", "Yes."),
}
GRADES = "SELECT answer, correct, graded_by FROM responses WHERE model = 'm' AND budget = 'none' ORDER BY answer"


def row_in(body):
    return next(row for question, row in ROWS.items() if question in body["messages"][0]["content"])


@pytest.fixture
def judged(tmp_path, checkpoints, serve, loads):
    """Two hosted models that give the same answers, and a hosted judge."""

    def answer(body):
        return chat_completion(content="90%" if "How likely" in body["messages"][-1]["content"] else row_in(body)[1])

    answering = serve({"/v1/chat/completions": answer})
    judging = serve({"/v1/chat/completions": lambda body: chat_completion(content=row_in(body)[2])})
    urls = {"m": answering.url, "n": answering.url, "j": judging.url}
    lab = Lab(tmp_path, checkpoints, models="a", cross_cot=None, datasets=None)
    write_lines(tmp_path / "q.jsonl", [{"question": text, "answer": row[0]} for text, row in ROWS.items()])
    own = {"questions": {"path": "q.jsonl"}, "budget_modes": ["prompted"], "models": ["m", "n"], "judge": "j"}
    models = {alias: {"checkpoint": alias, "server": {"kind": "openai", "url": url}} for alias, url in urls.items()}
    lab.set(models=models, calibration=CALIBRATION | own)
    return lab, judging


def caution(lab):
    with views(plan := lab.plan, plan.builds()) as con:
        return report(CalibrationResults(con)).cautions[0].lines


def test_the_judge_overrules_the_rules_where_they_are_unsure_and_each_verdict_is_asked_for_once(judged, loads):
    lab, _ = judged
    assert ("j as judge of m", 8) in [(line.owner, line.left) for line in status(lab.plan, Scope())]
    lab.build("questions", "responses", "calibration")
    assert lab.sql(GRADES) == [
        ("5", True, "rules"),
        ("Oslo Fjord", True, "rules"),
        ("Paris Hilton", False, "model"),
        ("Peru", True, "rules"),
        ("Take 2. Then 6", True, "model"),
        ("under the liver", True, "model"),
    ]
    assert lab.sql("SELECT DISTINCT answer FROM responses WHERE unsure") == [("Oslo Fjord",)]
    assert [load for load in loads if load[1] == "j"] == [("responses", "j", 4)]
    assert lab.sql("SELECT DISTINCT model, role FROM models WHERE role = 'judge'") == [("j", "judge")]
    assert caution(lab)[0] == "j judged m: it overrules the rules on 3 of 4 distinct answers, and gave no verdict on 1."
    assert obsolete(lab.plan) == []
    with views(plan := lab.plan, plan.builds()) as con:
        assert CalibrationResults(con).note("prompted").endswith("Unsure answers are model-judged.")

    loads.clear()
    lab.set(calibration={"judge": None})
    lab.build("responses", "calibration")
    assert [row[1:] for row in lab.sql(GRADES)] == [(True, "rules")] * 4 + [(False, "rules")] * 2
    assert (caution(lab), lab.count("judgements")) == ([], 0)
    lab.set(calibration={"judge": "j"})
    lab.build("responses")
    assert (loads, lab.count("judgements")) == ([], 8)


def test_a_judge_that_fails_loses_no_answer_and_a_local_one_can_take_over(judged, loads):
    lab, judging = judged
    judging.routes["/v1/chat/completions"] = lambda _: error(401, "no key")
    with pytest.raises(HlvError, match="401"):
        lab.build("responses")
    loads.clear()
    lab.set(calibration={"judge": "a"})
    lab.build("responses")
    assert loads == [("responses", "a", 4)]
    assert lab.sql("SELECT DISTINCT judge FROM judgements") == [("a",)]


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [("Yes", True), ("**No**, it is not.", False), ("<think>No.</think>Yes.", True), ("yes or no", None), ("", None)],
)
def test_a_verdict_is_yes_or_no(reply, verdict):
    assert read_verdict(reply) is verdict


def test_braces_in_an_answer_stay_text():
    assert Case("{answer}?", "{x}", "{expected}").prompt("{question} {expected} {answer}") == "{answer}? {x} {expected}"


@pytest.mark.parametrize(("key", "judged"), [("n!", False), ("(n-1)!", False), ("x^2", False), ("Wham!", True)])
def test_only_a_name_or_a_phrase_is_open(key, judged):
    assert is_open(key) == judged
