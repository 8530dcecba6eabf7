"""Reads a file of responses into the rows that a project stores."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from hlv_assets.config.models import check_alias
from hlv_assets.files.outputs import as_name, is_from_a_log, name_of_file, read_outputs
from hlv_assets.files.record import Record, as_text, refuse_lookalikes
from hlv_assets.files.values import fold, shown
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.answers.grading import is_gradable
from hlv_assets.studies.calibration.imports.fields import confidences, field_text
from hlv_assets.studies.calibration.questions.keys import final_answer, read_keys

log = logging.getLogger(__name__)

_ID = ("question_id", "id", "uid")
_QUESTION = ("question", "problem", "input", "prompt")
_REPLY = ("response", "output", "prediction", "answer")
_KEY = ("expected_answer", "correct_answer", "gold", "target", "reference", "answer")
_VERDICT = ("correct", "is_correct", "verdict")
_VERDICTS = dict.fromkeys(("true", "1", "1.0", "yes", "correct", "right", "c"), True)
_VERDICTS |= dict.fromkeys(("false", "0", "0.0", "no", "incorrect", "wrong", "i"), False)

NO_BUDGET = "default"


def read_responses(
    path: Path,
    *,
    model: str | None,
    id_fields: Sequence[str] = (),
    answer_fields: Sequence[str] = (),
    scale: int | None = None,
    encoding: str | None = None,
) -> list[Row]:
    """A row for each record, with its place in `where`. `question_set` is what the record says, if anything."""
    expected = (*id_fields, *answer_fields, *_ID, *_QUESTION, *_REPLY, *_KEY, *_VERDICT, "confidence")
    records = read_outputs(path, expected, encoding)
    having = Record({key: None for record in records for key in record.values}, records[0].where)
    for names in filter(None, (id_fields, answer_fields, ["confidence"])):
        if not having.keys(*names):
            raise having.missing(*names)
    for name in ("model", "budget"):
        if any(record.has(name) for record in records):
            refuse_lookalikes(records, name)
    reply = "answer" if is_from_a_log(records[0]) else next(iter(having.keys(*answer_fields, *_REPLY)), None)
    key = next((name for name in having.keys(*_KEY) if name != reply), None)
    stated = confidences(records, scale)
    if not any(each is not None for each in stated):
        if not is_from_a_log(records[0]):
            raise records[0].error("field 'confidence': no record has a number from 0 to 1, or a percentage.")
        log.warning(f"{path}: this log has no confidences, so of all the figures its model gets only `accuracy_all`.")
    default = name_of_file(path.name)
    rows = [
        _question(record, (*id_fields, *_ID), key)
        | _response(record, reply, key)
        | {"model": _model(record, model, default), "confidence": confidence, "where": record.where}
        for record, confidence in zip(records, stated, strict=True)
    ]
    _mark_telling_texts(rows)
    return rows


def _model(record: Record, given: str | None, default: str) -> str:
    try:
        return check_alias(given or (as_name(record.text("model")) if record.has("model") else default))
    except ValueError as error:
        raise record.error(f"{error}. Give one with --model.") from None


def _question(record: Record, id_fields: Sequence[str], key: str | None) -> Row:
    if not record.has(*id_fields, *_QUESTION):
        raise record.missing(*_QUESTION[:1], *id_fields)
    text = normalize("NFC", record.text(*_QUESTION)) if record.has(*_QUESTION) else None
    has_verdict, keys = record.has(*_VERDICT), []
    if key and record.has(key):
        # Beside a ready verdict a key is only shown, so it need not be one that our rules could grade by.
        is_shown = has_verdict and not isinstance(record.get(key), list | dict)
        keys = [final_answer(field_text(record, key))] if is_shown else read_keys(record, (key,), text or "", None)
    if keys and not has_verdict and not is_gradable(keys[0]):
        raise record.error(f"field '{key}': {keys[0]!r} is not one value. Mend it, or give a verdict in `correct`.")
    return {
        "question_set": record.text("question_set", "dataset") if record.has("question_set", "dataset") else None,
        "question_id": record.text(*id_fields) if record.has(*id_fields) else fingerprint((text or "").split())[:16],
        "question": text,
        "keys": keys,
        "category": record.text("category") if record.has("category") else None,
    }


def _response(record: Record, reply: str | None, key: str | None) -> Row:
    if not record.has(*_VERDICT) and not (reply and key and record.has(key)):
        raise record.error("has no verdict in `correct`, nor an `answer` and an `expected_answer` to find one from.")
    budget = record.name("budget").removesuffix(".0") if record.has("budget") else NO_BUDGET

    def count(name: str) -> int | None:
        if record.has(name) and record.integer(name) < 0:
            raise record.error(f"field '{name}' is negative.")
        return record.integer(name) if record.has(name) else None

    return {
        "budget": budget,
        "budget_tokens": int(budget) if re.fullmatch(r"[0-9]{1,9}", budget) else count("budget_tokens"),
        "seed": count("seed") or 0,
        "answer": field_text(record, reply) if reply else None,
        "correct": record.parse(_verdict, *_VERDICT) if record.has(*_VERDICT) else None,
        "unsure": record.has("unsure") and record.parse(_verdict, "unsure"),
        "reasoning": record.text("reasoning") if record.has("reasoning") else None,
        "reasoning_tokens": count("reasoning_tokens"),
    }


def _verdict(value: object) -> bool:
    if (verdict := _VERDICTS.get(fold(as_text(value)))) is None:
        raise ValueError(f"{shown(value)} is no verdict. Write true or false")
    return verdict


def stem(question: str) -> str:
    """What a question is known by in any file: its words, without the choices that a harness may add or shuffle."""
    return " ".join(re.split(r"\n\(?A[.)] ", normalize("NFC", question))[0].split())


def _mark_telling_texts(rows: list[Row]) -> None:
    """Give each row its `stem`, unless several of the file's questions share that, so that only their ids tell."""
    ids, stems = defaultdict(set), [row["question"] and stem(row["question"]) for row in rows]
    for row, own in zip(rows, stems, strict=True):
        ids[row["question_set"], own].add(row["question_id"])
    for row, own in zip(rows, stems, strict=True):
        row["stem"] = own if len(ids[row["question_set"], own]) == 1 else None
