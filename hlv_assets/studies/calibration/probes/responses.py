"""Grading of the stored probes: the tables `responses` and `checkpoints`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from itertools import product
from typing import Protocol, runtime_checkable

from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.answers.agreement import SharedKeys, read_answer
from hlv_assets.studies.calibration.answers.forms import as_letter, listed_choices
from hlv_assets.studies.calibration.answers.grading import Grade, grade, is_correct
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.probes.collect import attempt_for
from hlv_assets.studies.calibration.probes.parsing import read_signals
from hlv_assets.studies.calibration.probes.probe import Probe
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.work.partitions import Partition

_PROBE_FIELDS = [field.name for field in fields(Probe)]
_UNREAD: Row = dict.fromkeys(("entropy", "p_true", "p_true_mass"))

Revision = Callable[[Question, list[Row]], Iterable[tuple[str, Row]]]
"""Changes one trace's graded probes in place. It may give rows for other tables, each with the table's name."""


@runtime_checkable
class RevisesProbes(Protocol):
    """A kind of model work that starts from the stored probes, and has a say in `responses`."""

    def revision(self, partition: Partition) -> Revision: ...


def grade_probes(
    model: str,
    config: CalibrationConfig,
    questions: Sequence[Question],
    stored_rows: Iterable[Row],
    revisions: Sequence[Revision] = (),
) -> dict[str, list[Row]]:
    """One model's rows by table, from its stored probes. A trace that is missing gives no rows."""
    found, probes = defaultdict[str, list[Row]](list), defaultdict[str, list[Row]](list)
    for row in stored_rows:
        probes[row["key"]].append(row)
    responses, checkpoints = found["responses"], found["checkpoints"]
    every_checkpoint = config.checkpoints
    shared: dict[tuple[str, str], SharedKeys] = defaultdict(SharedKeys)
    for mode, question, seed in product(config.budget_modes, questions, sorted(config.seeds)):
        key = {"model": model, "budget_mode": mode, "seed": seed, "question_id": question.question_id}
        graded: dict[str, list[Row]] = {}
        for budget, size in config.budgets.items():
            unit = attempt_for(config, mode, question, seed, budget).key
            if not (stored := probes.get(unit)):
                continue
            if unit not in graded:
                graded[unit] = _graded(stored, question, config, shared[mode, question.question_id])
                for revise in revisions:
                    for table, more in revise(question, graded[unit]):
                        found[table].append(key | more)
                if mode == "forced":
                    checkpoints += [key | _at(graded[unit], at) | {"checkpoint": at} for at in every_checkpoint]
            row = _at(graded[unit], size)
            reached = not row["trace_ended"] or (row["reasoning_tokens"] or 0) >= size
            responses.append(key | row | {"budget": budget, "budget_tokens": size, "reached_budget": reached})
            responses[-1]["reasoning"] = graded[unit][-1]["trace"][: row["end_offset"]]
    return found


def _form_text(question: Question) -> str:
    """A benchmark's question may seem to ask for a form that its key does not have. The form is then left open."""
    return question.question if read_answer(question.expected_answer, question.question) else ""


def as_graded(answer: str, question: Question) -> str:
    """A choice's own text counts as its letter."""
    has_choices = question.expected_answer.strip("()") in listed_choices(question.question)
    return as_letter(answer, question.question) if has_choices else answer


def _graded(stored: list[Row], question: Question, config: CalibrationConfig, keys: SharedKeys) -> list[Row]:
    """A unit's probes in order, with their signals and grades."""
    text = _form_text(question)
    rows = []
    for row in sorted(stored, key=lambda row: row["checkpoint"]):
        signals = read_signals(Probe(*(row[name] for name in _PROBE_FIELDS)), text, config.prompts)
        answer, tempting = as_graded(signals.answer, question), question.tempting_answer
        verdict = grade(question.keys, answer, tempting) if signals.reading else Grade(False)
        is_tempted = tempting and bool(signals.reading) and is_correct(tempting, answer, question.expected_answer)
        grades = verdict._asdict() | {
            "answer_key": keys.of(signals.reading) if signals.reading else None,
            "valid": signals.invalid_reason is None,
            "tempted": is_tempted if tempting else None,
            "graded_by": "rules",
        }
        rows.append(_UNREAD | row | vars(signals) | grades)
    return rows


def _at(probes: list[Row], checkpoint: int) -> Row:
    """The probe at a checkpoint, or the last one if the trace had ended before."""
    return next((probe for probe in probes if probe["checkpoint"] >= checkpoint), probes[-1])
