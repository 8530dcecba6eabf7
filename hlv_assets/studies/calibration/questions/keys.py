"""The answer key of a question without choices: a value, a worked solution, or a list of aliases."""

import datetime
import re
from typing import Any

from hlv_assets.files.record import Record, as_text
from hlv_assets.files.values import is_blank, parse_nested, shown
from hlv_assets.studies.calibration.answers.expressions import is_expression
from hlv_assets.studies.calibration.answers.final import MARKER, after_reasoning, last_boxes
from hlv_assets.studies.calibration.answers.names import MONTH

_THOUSANDS_OR_DECIMAL = re.compile(r"^-?[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_SPREADSHEET_DATE = re.compile(rf"(?i)\d+-{MONTH}|{MONTH}-\d+")
_ASKS_FOR_ORDER = re.compile(r"(?i)(?<!any )\border\b|\b(?:sort|arrange|rank|sequence)\b")


def read_keys(record: Record, names: tuple[str, ...], question: str, separator: str | None) -> list[str]:
    """The answers that count as right, in the grader's notation, the main one first."""

    def parse(value: Any) -> list[str]:
        if _may_hide_percent(value, record, question):
            raise ValueError(f"{value} may be shown as {100 * value:g}%. Save the file as XLSX or CSV, which say so")
        keys = [final_answer(_as_key(each, record)) for each in _aliases(value)]
        keys = [part.strip() for key in keys for part in (key.split(separator) if separator else [key])]
        if not any(keys):
            raise ValueError("holds no answer")
        return [_ordered(key, question) for key in keys if key]

    more = record.parse(parse, "aliases") if record.get("aliases") else []
    return list(dict.fromkeys([*record.parse(parse, *names), *more]))


def _may_hide_percent(value: Any, record: Record, question: str) -> bool:
    """A workbook stores 50% as 0.5, and the formats of its cells are read only from XLSX."""
    is_share = isinstance(value, float) or (type(value) is int and value == 1)
    return is_share and bool(
        re.search(r"(?i)\.(?:ods|xls|xlsb):", record.where) and re.search(r"(?i)percent|%", question)
    )


def _aliases(value: Any) -> list[Any]:
    """A list, or TriviaQA's and SQuAD's mappings. The text `[1, 5]` is an interval, and no list."""
    nested = parse_nested(value)
    if isinstance(nested, dict):
        fields = Record({str(key): part for key, part in nested.items()}, "")
        return [
            each for name in ("value", "text", "aliases") if fields.has(name) for each in _aliases(fields.get(name))
        ]
    if isinstance(value, list) or (isinstance(nested, list) and all(isinstance(each, str) for each in nested)):
        return [each for each in nested if not is_blank(each)]
    return [value]


def _as_key(value: Any, record: Record) -> str:
    """Refuses what a spreadsheet has made of a key. Only the file can tell whether 1,250 is above a thousand."""
    key = re.sub(r"^(-?\d+)\.0$", r"\1", as_text(value))
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta) or _SPREADSHEET_DATE.fullmatch(key):
        raise ValueError(f"{shown(key)} may be a fraction or a ratio that became a date. Format the column as text")
    if record.decimal != "." and (match := _THOUSANDS_OR_DECIMAL.match(key)):
        number = record.as_number(match[0])
        return f"{number:.{0 if number.is_integer() else 3}f}{key[match.end() :]}"
    return key


def final_answer(key: str) -> str:
    """What a worked solution ends on: the line after `####`, its last box, or else its last `The answer is`."""
    if "####" in key:
        return key.rpartition("####")[2].strip()
    if (boxes := last_boxes(key)) and boxes.contents:
        return ", ".join(each.strip() for each in boxes.contents)
    *working, last = MARKER.split(after_reasoning(key))
    return last.strip().removesuffix(".") if working and "\n" not in last.strip() else key


def _ordered(key: str, question: str) -> str:
    """A bare list of values is right in any order, and one in parentheses only in its own."""
    is_list = re.fullmatch(r"[^()\[\]{}]+, [^()\[\]{}]+", key) and is_expression(key)
    return f"({key})" if is_list and _ASKS_FOR_ORDER.search(question) else key
