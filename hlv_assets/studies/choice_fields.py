"""Where the choices of a multiple-choice question stand in its record."""

import re
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any, NamedTuple

from hlv_assets.files.record import Record, as_text
from hlv_assets.files.values import fold, is_blank, parse_list, parse_nested

CHOICE_FIELDS = ("choices", "options", "question.choices", "target_scores", "mc1_targets")

_WRONG_ANSWER = re.compile(r"(?:incorrectanswer|wronganswer|distractor)s?\d*")
_LETTER_MARK = r"\(?{}[).:] ?"
_COLUMN_MARKS = (ascii_uppercase, "0123456789", "123456789")


class Listed(NamedTuple):
    """A record's choices and their own labels, such as letters. `right` is known where the layout tells it."""

    texts: list[str]
    labels: list[str]
    right: tuple[int, ...] = ()


def choice_fields(record: Record, setting: str | list[str] | None) -> list[str]:
    """The fields that hold a record's choices: one list, a column for each, or a column for each wrong one."""
    if setting:
        names = [setting] if isinstance(setting, str) else setting
        if absent := [name for name in names if not record.keys(name)]:
            raise record.missing(absent[0])
        return record.keys(*names)
    if key := record.key(*CHOICE_FIELDS):
        return [key]
    usual = (columns for prefix in ("", "option", "choice") for columns in _marked_columns(record, prefix))
    return next(usual, None) or [key for key in record.values if _WRONG_ANSWER.fullmatch(fold(key))]


def possible_choices(record: Record) -> Iterator[list[str]]:
    """Fields of any name that could be the setting for the choices: a list, or columns such as `sol1`."""
    for key, value in record.values.items():
        nested = parse_nested(value)
        if isinstance(nested, list) and len(nested) > 1:
            yield [key]
        elif isinstance(nested, dict):
            inner = Record({str(name): part for name, part in nested.items()}, record.where)
            yield from ([f"{key}.{name}" for name in names] for names in possible_choices(inner))
        yield from _marked_columns(record, key[:-1])


def listed_choices(record: Record, fields: list[str], answer_fields: tuple[str, ...]) -> Listed | None:
    if not (filled := [name for name in fields if record.has(name)]):
        return None
    if _WRONG_ANSWER.fullmatch(fold(fields[0])):
        is_list = fold(fields[0]).endswith("s")
        wrong = record.parse(_from_field, fields[0]).texts if is_list else list(map(record.text, filled))
        return Listed([record.text(*answer_fields), *wrong], [], (0,))
    if len(fields) > 1:
        columns = fields[: fields.index(filled[-1]) + 1]
        return Listed([record.text(name) if name in filled else "" for name in columns], [])
    if fold(fields[0]).endswith(("scores", "targets")) or not record.keys(*answer_fields):
        return record.parse(_scored, fields[0]) or record.parse(_from_field, fields[0])
    return record.parse(_from_field, fields[0])


def _marked_columns(record: Record, prefix: str) -> Iterator[list[str]]:
    for marks in _COLUMN_MARKS:
        if record.keys(prefix + marks[0]) and record.keys(prefix + marks[1]):
            yield record.keys(*(prefix + mark for mark in marks))


def _scored(value: Any) -> Listed | None:
    """A mapping from each choice to its score, or lists of both. Those with the best score are right."""
    if not isinstance(scores := parse_nested(value), dict):
        return None
    is_two_lists = scores.keys() == {"choices", "labels"}
    texts, points = (scores["choices"], scores["labels"]) if is_two_lists else (scores, list(scores.values()))
    if not points or not all(isinstance(each, int | float) for each in points):
        return None
    if len(set(points)) == 1 or len(points) != len(texts):
        raise ValueError("the scores single out no choice")
    return Listed(list(map(as_text, texts)), [], tuple(n for n, each in enumerate(points) if each == max(points)))


def _from_field(value: Any) -> Listed:
    """A list, a mapping from label to text, labels and texts in pairs or in two lists, or a text like `A) 8 B) 9`."""
    value = parse_nested(value)
    if isinstance(value, list) and all(isinstance(each, dict) and {"label", "text"} <= each.keys() for each in value):
        value = {name: [each[name] for each in value] for name in ("label", "text")}
    if isinstance(value, dict):
        pairs = zip(value["label"], value["text"], strict=True) if value.keys() == {"label", "text"} else value.items()
        named = [(as_text(label).upper(), as_text(text)) for label, text in pairs if not is_blank(text)]
        return Listed([text for _, text in named], [label for label, _ in named])
    if isinstance(value, str) and re.match(_LETTER_MARK.format("[Aa]"), value := value.strip()):
        return Listed(_split_at_letters(value), [])
    lines = value.splitlines() if isinstance(value, str) and "\n" in value else parse_list(value)
    texts = ["" if text is None else as_text(text) for text in lines]
    while texts and not texts[-1]:
        texts.pop()
    marks = [re.match(_LETTER_MARK.format(letter), text) for letter, text in zip(ascii_uppercase, texts, strict=False)]
    if all(mark or text == "N/A" for mark, text in zip(marks, texts, strict=False)):
        texts = [text[mark.end() :].strip() if mark else text for mark, text in zip(marks, texts, strict=False)]
    return Listed(texts, [])


def _split_at_letters(text: str) -> list[str]:
    """Every letter is written as the first one is, so the `(B)` in `A) f(B) B) 9` starts no choice."""
    first = re.match(r"(\(?)([Aa])( ?[).:])", text)
    assert first
    texts, rest = [], text[first.end() :]
    for letter in ascii_uppercase[1:] if first[2] == "A" else ascii_uppercase[1:].lower():
        before, *after = re.split(r"\s" + re.escape(first[1] + letter + first[3]), rest, maxsplit=1)
        texts.append(before.strip(" \n\t,;|"))
        if not after:
            break
        rest = after[0]
    return texts
