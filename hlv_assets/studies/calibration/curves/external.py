"""Grading of responses that were collected elsewhere."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.files.record import refuse_lookalikes
from hlv_assets.files.records import Record, read_records
from hlv_assets.files.values import fold
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import connect
from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.answers.grading import grade, is_gradable
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.imports.fields import confidences, field_text
from hlv_assets.studies.calibration.questions.keys import final_answer
from hlv_assets.studies.calibration.sql import TABLES

_REQUIRED = ("expected_answer", "answer", "confidence")
_GROUPS = ("model", "budget", "seed")
_ADDED = ("correct", "valid", "found_by", "unsure")


def grade_file(path: Path, scale: int | None = None, encoding: str | None = None) -> tuple[list[str], list[Row]]:
    """The file's columns and rows, with the grades added, or replaced if it has them."""
    records = _read(path, encoding)
    own = dict.fromkeys(name for record in records for name in record.values)
    columns = [name for name in own if fold(name) not in map(fold, _ADDED)]
    rows = [
        {name: record.values.get(name) for name in columns} | {name: grades[name] for name in _ADDED}
        for record, grades in zip(records, _grades(records, scale), strict=True)
    ]
    return [*columns, *_ADDED], rows


def aggregate_file(path: Path, scale: int | None = None, encoding: str | None = None) -> tuple[list[str], list[Row]]:
    """The columns and rows of `calibration` for the file's stated confidences, per model and budget."""
    responses = _responses(_read(path, encoding), scale)
    question_ids = {response["question_id"] for response in responses}
    questions = [_blank("questions") | {"question_id": each, "is_control": False} for each in question_ids]
    with connect() as con:
        con.register("responses", as_table(TABLES["responses"], responses))
        con.register("questions", as_table(TABLES["questions"], questions))
        found = calibration_tables(con, CalibrationConfig.model_validate({}), BootstrapConfig.model_validate({}))
        con.register("calibration", found["calibration"])
        curve = con.sql("SELECT * FROM calibration WHERE signal = 'stated'").to_arrow_table()
    # Named budgets have no size to be ordered by, so the points keep the order of the file.
    order = list(dict.fromkeys((response["model"], response["budget"]) for response in responses))
    return curve.column_names, sorted(curve.to_pylist(), key=lambda row: order.index((row["model"], row["budget"])))


def _read(path: Path, encoding: str | None) -> list[Record]:
    records = read_records(path, (*_REQUIRED, *_GROUPS), encoding)
    for name in _REQUIRED:
        if not any(record.keys(name) for record in records):
            raise records[0].missing(name)
    return records


def _grades(records: list[Record], scale: int | None) -> Iterator[Row]:
    """Each record's verdict, and its confidence if the response is valid. `scale` is the top of the bare numbers."""
    for record, stated in zip(records, confidences(records, scale), strict=True):
        if not (expected := final_answer(field_text(record, "expected_answer"))):
            raise record.missing("expected_answer")
        if not is_gradable(expected):
            raise record.error(f"field 'expected_answer': {expected!r} is not one value, so no answer could match it.")
        verdict = grade([expected], field_text(record, "answer"))
        confidence = stated if verdict.found_by else None
        yield verdict._asdict() | {"confidence": confidence, "valid": confidence is not None}


def _responses(records: list[Record], scale: int | None) -> list[Row]:
    """Rows of `responses`. Without question ids, the n-th rows of all budgets and seeds are resampled together."""
    rows: list[Row] = []
    counts: Counter[tuple[str, ...]] = Counter()
    seeds = sorted({field_text(record, "seed") for record in records})
    for name in _GROUPS:
        if any(record.has(name) for record in records):
            refuse_lookalikes(records, name)
    for record, grades in zip(records, _grades(records, scale), strict=True):
        model, budget, seed = group = tuple(normalize("NFC", field_text(record, name)) for name in _GROUPS)
        counts[group] += 1
        size = int(budget) if re.fullmatch(r"[0-9]{1,9}", budget) else None
        rows.append(
            _blank("responses")
            | {"model": model or None, "budget": budget or None, "budget_tokens": size, "seed": seeds.index(seed)}
            | {"question_id": field_text(record, "question_id") or field_text(record, "question") or str(counts[group])}
            | grades
        )
    return rows


def _blank(name: str) -> Row:
    return {column.name: None for column in TABLES[name].columns}
