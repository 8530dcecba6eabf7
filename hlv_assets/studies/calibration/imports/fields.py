"""The fields of a response in a file: its texts, and its confidence on the scale of its column."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal

from hlv_assets.files.record import Record
from hlv_assets.studies.calibration.answers.confidence import read_confidence, scale_of

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_MARKED_NUMBER = re.compile(r"([-+−]?[\d.,]*[.,]\d+)(\s?%)?")


def confidences(records: Sequence[Record], scale: int | None) -> list[float | None]:
    """Each record's confidence in [0, 1], if it states one. `scale` is the top of the bare numbers."""
    column = [read_confidence(field_text(record, "confidence")) for record in records]
    if not (scale := scale or scale_of(column)):
        record = next(r for r, each in zip(records, column, strict=True) if each and not each.top and each.value > 1)
        raise record.error(
            f"field 'confidence': the column does not show which scale {record.text('confidence')!r} is on. "
            "Give its one scale with --confidence-scale, or write percentages with their sign."
        )
    return [each.on(scale) if each else None for each in column]


def field_text(record: Record, name: str) -> str:
    """A field as text, empty if it is missing. In a file that may have decimal commas, numbers get a point."""
    value = record.get(name)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    text = _COLOUR_CODE.sub("", record.text(name))
    number = _MARKED_NUMBER.fullmatch(text)
    if isinstance(value, float):
        return _plain(value)
    # No confidence has thousands, so a comma in one is a decimal mark in any file.
    if number and name == "confidence":
        return text.replace(",", ".")
    if number and record.decimal != ".":
        decimals = record.parse(lambda _: record.as_number(number[1]), name)
        return _plain(decimals) + (number[2] or "")
    return text


def _plain(number: float) -> str:
    return format(Decimal(repr(number)), "f")
