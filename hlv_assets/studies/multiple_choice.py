"""Multiple-choice questions as benchmarks distribute them: which choice a key means, and the order to show them in."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from hlv_assets.errors import HlvError
from hlv_assets.files.record import Record, as_text
from hlv_assets.files.values import fold, parse_nested, shown
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.choice_fields import Listed, choice_fields, listed_choices
from hlv_assets.studies.file_settings import FileSettings

FEWEST_TO_SHUFFLE = 5
"""In fewer questions, the right choice may always come first by chance."""

NEARLY_ALWAYS = 0.9

BY_PLACE = re.compile(
    r"\b(?:the|all|any|both|none|neither|options?|answers?|choices?)(?:\s\w+ed)?\s(?:above|below)\b(?! \d)"
    r"|\b(?:previous|preceding|foregoing|former|latter|aforementioned|following|first|last)(?: two| three)?"
    r"(?: (?:options?|answers?|choices?)\b|(?<!first)(?<!last)\W*$)"
    r"|^以上|上述|上記",
    re.IGNORECASE,
)
"""Finds a choice that points at others by their place, as "None of the above" does."""

_BY_LETTERS = re.compile(r"(?i)(?:\w+ ){0,2}\(?[a-e]\)?(?:(?:,|,? (?:and|n?or|&)) \(?[a-e]\)?)+(?: \w+){0,2}\.?")


class Choices(NamedTuple):
    """`right` has the positions of all choices that count. `fault` says why there are none.

    `places` has each choice's position in the file.
    """

    texts: list[str]
    right: tuple[int, ...]
    fault: str | None = None
    places: tuple[int, ...] = ()

    @property
    def lettered(self) -> str:
        return "\n".join(map("{}. {}".format, ascii_uppercase, self.texts))


def key_fields(settings: FileSettings) -> tuple[str, ...]:
    """Beside choices, a field `label` is a key too."""
    return settings.answer_fields if settings.answer else (*settings.answer_fields, "label")


def read_choices(
    records: Sequence[Record],
    questions: Sequence[str],
    fields: str | list[str] | None,
    settings: FileSettings,
    seed: int,
) -> list[Choices | None]:
    """Each record's choices, or None if it has none. One notation has to fit the keys of the whole file."""
    listed = [listed_choices(record, choice_fields(record, fields), key_fields(settings)) for record in records]
    keyed = {n: (records[n], each) for n, each in enumerate(listed) if each and not each.right}
    found = {n: Choices(each.texts, each.right) for n, each in enumerate(listed) if each}
    found |= zip(keyed, _by_keys(list(keyed.values()), settings), strict=True)
    # Some files pad their lists to one length. A key shows that N/A is meant as a choice.
    is_padded = not any(each.texts[place] == "N/A" for each in found.values() for place in each.right)
    n_first = sum(not each.right or each.right[0] == 0 for each in found.values())
    has_no_order = n_first >= NEARLY_ALWAYS * len(found) and (len(found) >= FEWEST_TO_SHUFFLE or not keyed)
    shuffle = has_no_order if settings.shuffle is None else settings.shuffle
    for n, each in found.items():
        if not 2 <= len(each.texts) <= len(ascii_uppercase) or not all(each.texts):
            found[n] = Choices(each.texts, (), f"a question takes 2 to 26 choices, none empty: {shown(each.texts)}.")
            continue
        places = list(range(len(each.texts)))
        while is_padded and len(places) > 2 and each.texts[places[-1]] == "N/A":
            places.pop()
        if has_no_order and (shuffle or n not in keyed):  # "All of the above" stands first only because it is right.
            last = [place for place in places if BY_PLACE.search(each.texts[place])]
            places = [place for place in places if place not in last] + last
        if shuffle and not (n in keyed and any(map(_BY_LETTERS.fullmatch, each.texts))):
            places = _shuffled(places, each.texts, questions[n], seed)
        found[n] = _in_order(each, places)
    return [found.get(n) for n in range(len(records))]


def _shuffled(places: list[int], texts: list[str], question: str, seed: int) -> list[int]:
    """The order depends on this question alone, so other rows can come and go. None crosses "All of the above"."""
    end = next((n for n, place in enumerate(places) if BY_PLACE.search(texts[place])), len(places))
    return sorted(places[:end], key=lambda place: fingerprint(seed, fold(question), place)) + places[end:]


def _in_order(choices: Choices, places: list[int]) -> Choices:
    """A choice with the very text of a right one is right too."""
    texts = [choices.texts[place] for place in places]
    named, right = [places.index(place) for place in choices.right], {choices.texts[place] for place in choices.right}
    twins = (place for place, text in enumerate(texts) if text in right and place not in named)
    return Choices(texts, (*named, *twins), choices.fault, tuple(places))


def _by_keys(keyed: Sequence[tuple[Record, Listed]], settings: FileSettings) -> list[Choices]:
    """The file has to prove its notation: a key 0 that it counts from 0, and a key 4 of 4 that it counts from 1."""
    keys = [_key(record, settings) for record, _ in keyed]
    tried = [settings.answer_is] if settings.answer_is else list(_NOTATIONS)
    read = {name: [_NOTATIONS[name](key, each) for key, (_, each) in zip(keys, keyed, strict=True)] for name in tried}
    best = min(read, key=lambda name: read[name].count(None))
    rivals = [name for name in read if read[name].count(None) == read[best].count(None) and read[name] != read[best]]
    if rivals and not (best == "letter" and all(each.labels for _, each in keyed)):
        raise keyed[0][0].error(
            f"the file's answers fit its choices in more than one way: as {' or as '.join([best, *rivals])}. "
            "Say which in `answer_is`. An `index` counts from 0."
        )
    remedy = "Mend it, or set `answer_is`."
    return [
        Choices(
            each.texts, (), f"the answer {shown(key)} is no {best} of one of the {len(each.texts)} choices. {remedy}"
        )
        if place is None
        else Choices(each.texts, (place,))
        for key, place, (_, each) in zip(keys, read[best], keyed, strict=True)
    ]


def _key(record: Record, settings: FileSettings) -> str:
    if not record.keys(*key_fields(settings)):
        raise HlvError(f"{record.missing(*key_fields(settings))} Name the answer's field in the setting `answer`.")
    return record.parse(_as_key, *key_fields(settings))


def _as_key(value: Any) -> str:
    """A list of one key is that key. Several name no single choice. The text `[1]` may be a choice's own."""
    nested = parse_nested(value)
    is_list = isinstance(value, list) or (isinstance(nested, list) and all(isinstance(each, str) for each in nested))
    return " and ".join(map(as_text, nested)) if is_list else as_text(value)


def _by_letter(key: str, listed: Listed) -> int | None:
    letter = re.fullmatch(r"\(?(\w)\)?\.?|\(?([A-Z])[).] .*", key, re.DOTALL)
    labels = listed.labels or list(ascii_uppercase[: len(listed.texts)])
    label = (letter[1] or letter[2]).upper() if letter else None
    return labels.index(label) if label in labels else None


def _by_index(first: int) -> Callable[[str, Listed], int | None]:
    def find(key: str, listed: Listed) -> int | None:
        index = int(number[1]) - first if (number := re.fullmatch(r"(\d{1,2})(?:[.,]0+)?", key)) else -1
        return index if 0 <= index < len(listed.texts) else None

    return find


def _by_text(key: str, listed: Listed) -> int | None:
    texts, wanted = (listed.texts, key) if key in listed.texts else (list(map(fold, listed.texts)), fold(key))
    return texts.index(wanted) if wanted in texts else None


_NOTATIONS: dict[str, Callable[[str, Listed], int | None]] = {
    "letter": _by_letter,
    "index": _by_index(0),
    "index_from_1": _by_index(1),
    "text": _by_text,
}
