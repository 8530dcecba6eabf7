"""Grading of imported responses: their rows of `responses`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.answers.agreement import SharedKeys, read_answer
from hlv_assets.studies.calibration.answers.grading import grade, is_refusal, read_like
from hlv_assets.studies.calibration.budgets import IMPORTED
from hlv_assets.studies.calibration.probes.responses import Revision, as_graded
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.calibration.sql import TABLES

_UNKNOWN = dict.fromkeys(column.name for column in TABLES["responses"].columns)


def grade_imported(responses: Iterable[tuple[Question, Row]], revisions: Sequence[Revision]) -> dict[str, list[Row]]:
    """One model's rows by table. A file's own verdict stands, and only the others are graded or judged."""
    found: dict[str, list[Row]] = {"responses": [], "checkpoints": []}
    shared: dict[str, SharedKeys] = defaultdict(SharedKeys)
    for question, given in responses:
        key = {"model": given["model"], "budget_mode": IMPORTED, "seed": given["seed"]}
        key["question_id"], answer = question.question_id, as_graded((given["answer"] or "").strip(), question)
        row = _UNKNOWN | given | key | {"answer": (given["answer"] or "").strip() or None, "graded_by": "import"}
        if given["correct"] is None:
            row |= grade(question.keys, answer)._asdict() | {"graded_by": "rules"}
            reading = row["reading"] = read_like(answer, question.expected_answer) if row["found_by"] else None
            for revise in revisions:
                for table, more in revise(question, [row]):
                    found.setdefault(table, []).append(key | more)
        else:
            reading = read_answer(answer, question.question)
        if given["correct"] is None and not row["found_by"]:
            row |= {"confidence": None, "invalid_reason": "refusal" if is_refusal(answer) else "no_answer"}
        elif given["confidence"] is None:
            row["invalid_reason"] = "no_confidence"
        row["answer_key"] = shared[question.question_id].of(reading) if reading else None
        found["responses"].append(row | {"valid": row["invalid_reason"] is None})
    return found
