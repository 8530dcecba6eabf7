"""Turns the numbers or the answer in a record into a list, in the order that the item's file has its options in."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from hlv_assets.files.outputs import is_from_a_log
from hlv_assets.files.record import Record, as_text
from hlv_assets.files.values import fold, parse_list, shown
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.labels import column_labels
from hlv_assets.studies.cross_cot.options.names import Options, label_key
from hlv_assets.studies.cross_cot.predictions.fields import Place, are_shares, by_number

LOG_OF_ZERO = -750.0
"""Its exponential is exactly 0. `analysis/macros.sql` knows it too."""


Notation = Literal["names", "letters", "from 0", "from 1"]


class Values(NamedTuple):
    """One number for each option, or None for one that is left out. Unless `is_named`, the order is only assumed."""

    numbers: list[float | None]
    is_named: bool


def filed_options(item: Item) -> Options:
    """An item's options as its file has them, before any shuffling or rewording."""
    names = tuple(item.options[place] for place in item.file_places) if item.file_places else item.options
    return _options(names, item.file_labels)


@lru_cache(maxsize=4096)
def _options(names: tuple[str, ...], labels: tuple[str, ...]) -> Options:
    return Options(names, labels)


def read_numbers(record: Record, place: Place, options: Options) -> Values | None:
    """None if the record has no prediction. Raises ValueError."""
    entries = place.entries(record)
    has_gap = None in entries or (len(place.fields) > 1 and 0 < len(entries) < len(options))
    if has_gap and place.kind == "logits" and not is_from_a_log(record):
        raise ValueError("a logit is missing. Write -inf for a probability of 0, or leave all of them out")
    if isinstance(entries, list):
        if entries and len(entries) != len(options):
            raise ValueError(f"has {len(entries)} values for {len(options)} options. Give one for each")
        return _in_order([_number(record, each) for each in entries], _choices(record), options) if entries else None
    if not entries:
        return None
    names = list(place.fields if len(place.fields) > 1 else entries)
    numbers = [_number(record, entries.get(name)) for name in names]
    if named := _by_name(numbers, names, options) or _by_name(numbers, _short(tuple(names)), options):
        return named
    if len(place.fields) > 1 and (len(names) == len(options) or len(entries) == len(options)):
        return Values(numbers[: len(options)], False)
    if len(names) == len(options) == len(set(map(by_number, names)) - {-1}):
        return Values([numbers[names.index(name)] for name in sorted(names, key=by_number)], False)
    raise ValueError(f"{shown(names)} do not name the options {shown(list(options.labels or options.names))}")


def notation_of(answers: Sequence[tuple[Record, Options]], place: Place) -> Notation:
    """How a file's answers name the options. It has to prove that it counts from 0 or from 1."""
    given = [(record.text(*place.fields), options) for record, options in answers]
    if all(_is_letter(text.strip("().").upper(), options) for text, options in given):
        return "letters"
    numbers = [_position(text) for text, _ in given]
    if all(options.find(text) is not None for text, options in given) or None in numbers:
        return "names"
    if 0 in numbers:
        return "from 0"
    if any(number == len(options) for number, (_, options) in zip(numbers, given, strict=True)):
        return "from 1"
    raise answers[0][0].error(f"the answers in '{place.fields[0]}' may count from 0 or from 1. Give them by name.")


def read_vote(record: Record, place: Place, options: Options, notation: Notation) -> Values:
    """One answer, as counts. Raises ValueError."""
    answer, choices = record.text(*place.fields), _choices(record)

    def one_at(position: float | None) -> list[float | None]:
        if position not in range(len(options)):
            raise ValueError(f"{shown(answer)} is none of the options {shown(list(options.labels or options.names))}")
        return [float(position == each) for each in range(len(options))]

    if answer in choices:
        return _in_order(one_at(choices.index(answer)), choices, options)
    if notation == "names":
        index = options.find(answer)
        return Values(one_at(options.find(answer.rstrip(".")) if index is None else index), True)
    if notation == "letters":
        return _in_order(one_at(options.letters.index(answer.strip("().").upper())), choices, options)
    return _in_order(one_at((_position(answer) or 0) - (notation == "from 1")), choices, options)


def _position(answer: str) -> float | None:
    """A classifier may call its second class 1 or `LABEL_1`."""
    key = label_key(answer.upper().removeprefix("LABEL_"))
    return None if isinstance(key, str) else key


def as_logits(numbers: Sequence[float | None], kind: str) -> list[float] | None:
    """Logits whose softmax is the prediction. None if it gives nothing to any option. Raises ValueError."""
    known = [each for each in numbers if each is not None]
    if kind == "logits":
        if len(known) == len(numbers) or not known:
            return known or None
        known = [0.0 if each is None else math.exp(each - max(known)) for each in numbers]
        return as_logits(known, "counts")
    if any(each < 0 for each in known):
        raise ValueError(f"{shown(known)} has a negative number. If these are logits, name them with --logits")
    if not (total := math.fsum(known)):
        return None
    if kind == "probabilities" and not are_shares([each or 0 for each in numbers]):
        raise ValueError(f"they sum to {total:g}, not to 1 or 100. To have them scaled, name them with --counts")
    return [math.log(each / total) if each and each / total else LOG_OF_ZERO for each in numbers]


def _number(record: Record, value: Any) -> float | None:
    return None if value is None or value == -math.inf or value == "-inf" else record.as_number(value)


def _choices(record: Record) -> list[str]:
    """The order of a record's list, if the record says."""
    return (
        list(map(as_text, record.parse(parse_list, "choices", "options"))) if record.has("choices", "options") else []
    )


def _in_order(numbers: list[float | None], names: Sequence[str], options: Options) -> Values:
    return (len(names) == len(numbers) and _by_name(numbers, names, options)) or Values(numbers, False)


def _by_name(numbers: Sequence[float | None], names: Sequence[str], options: Options) -> Values | None:
    """Letters give only positions, since we do not know in which order they were offered."""
    places = [options.find(name) for name in names]
    if None in places or len(set(places)) < len(places):
        return None
    by_place = dict(zip(places, numbers, strict=True))
    are_letters = all(_is_letter(name.upper(), options) for name in names)
    return Values([by_place.get(place) for place in range(len(options))], not are_letters)


def _is_letter(text: str, options: Options) -> bool:
    """Whether it is an option's letter, and neither its label nor the initial of another."""
    is_label = fold(text) in map(fold, (*options.names, *options.labels))
    return len(text) == 1 and not is_label and options.find(text) == options.letters.find(text)


@lru_cache(maxsize=64)
def _short(names: tuple[str, ...]) -> list[str]:
    return column_labels(names)
