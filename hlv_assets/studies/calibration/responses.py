"""Grading of the stored probes: the tables `responses`, `checkpoints` and `judgements`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import product

from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.agreement import SharedKeys, read_answer
from hlv_assets.studies.calibration.answers.forms import as_letter, listed_choices
from hlv_assets.studies.calibration.collect import unit_for
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.grading import is_correct
from hlv_assets.studies.calibration.judge import Case, Verdicts, read_verdict
from hlv_assets.studies.calibration.probe import Probe
from hlv_assets.studies.calibration.questions import Question
from hlv_assets.studies.calibration.signals import read_signals
from hlv_assets.studies.calibration.sql import TABLES

_PROBE_FIELDS = [field.name for field in fields(Probe)]


def grade_probes(
    model: str,
    config: CalibrationConfig,
    questions: Sequence[Question],
    probes: Mapping[str, list[Row]],
    verdicts: Verdicts | None = None,
) -> Tables:
    """One model's tables, from its rows by `Unit.key`. A missing unit gives no rows."""
    responses, checkpoints, judgements = [], [], {}
    every_checkpoint = config.checkpoints
    shared: dict[tuple[str, str], SharedKeys] = defaultdict(SharedKeys)
    for mode, question, seed in product(config.budget_modes, questions, sorted(config.seeds)):
        key = {"model": model, "budget_mode": mode, "seed": seed, "question_id": question.question_id}
        graded: dict[str, list[Row]] = {}
        for budget, size in config.budgets.items():
            unit = unit_for(config, mode, question, seed, budget).key
            if not (stored := probes.get(unit)):
                continue
            if unit not in graded:
                graded[unit] = _graded(stored, question, config, shared[mode, question.question_id])
                for judged in _judged(graded[unit], question, verdicts) if verdicts else ():
                    judgements[question.question_id, judged["answer"]] = key | judged
                if mode == "forced":
                    checkpoints += [key | _at(graded[unit], at) | {"checkpoint": at} for at in every_checkpoint]
            row = _at(graded[unit], size)
            reached = not row["trace_ended"] or (row["reasoning_tokens"] or 0) >= size
            responses.append(key | row | {"budget": budget, "budget_tokens": size, "reached_budget": reached})
            responses[-1]["reasoning"] = graded[unit][-1]["trace"][: row["end_offset"]]
    found = {"responses": responses, "checkpoints": checkpoints, "judgements": list(judgements.values())}
    return {name: as_table(TABLES[name], rows) for name, rows in found.items()}


def _graded(stored: list[Row], question: Question, config: CalibrationConfig, keys: SharedKeys) -> list[Row]:
    """A unit's probes in order, with their signals and grades."""
    # A benchmark's question may seem to ask for a form that its key does not have. The form is then left open.
    text = question.question if read_answer(question.expected_answer, question.question) else ""
    rows = []
    for row in sorted(stored, key=lambda row: row["checkpoint"]):
        signals = read_signals(Probe(*(row[name] for name in _PROBE_FIELDS)), text, config.prompts)
        answered, tempting, answer = signals.reading is not None, question.tempting_answer, signals.answer
        if question.expected_answer in listed_choices(text):
            answer = as_letter(answer, text)
        right = (is_correct(key, answer, tempting) for key in (question.expected_answer, *question.aliases))
        grades = {
            "answer_key": keys.of(signals.reading) if signals.reading else None,
            "valid": signals.invalid_reason is None,
            "correct": answered and any(right),
            "tempted": answered and is_correct(tempting, answer, question.expected_answer) if tempting else None,
            "graded_by": "rules",
        }
        p_true = {name: row.get(name) if answered else None for name in ("p_true", "p_true_mass")}
        rows.append({"entropy": None} | row | vars(signals) | grades | p_true)
    return rows


def _judged(probes: list[Row], question: Question, verdicts: Verdicts) -> Iterator[Row]:
    """Put the judge's verdicts in the place of the rules' grades, and yield each as a row of `judgements`."""
    for probe in probes:
        reply = verdicts.replies.get(Case.of(question, probe["answer"]).key)
        if probe["reading"] and reply is not None:
            verdict = read_verdict(reply)
            grades = {"correct": verdict, "correct_by_rules": probe["correct"]}
            yield {"answer": probe["answer"], "judge": verdicts.judge, "reply": reply} | grades
            probe |= {} if verdict is None else {"correct": verdict, "graded_by": "model"}


def _at(probes: list[Row], checkpoint: int) -> Row:
    """The probe at a checkpoint, or the last one if the trace had ended before."""
    return next((probe for probe in probes if probe["checkpoint"] >= checkpoint), probes[-1])
