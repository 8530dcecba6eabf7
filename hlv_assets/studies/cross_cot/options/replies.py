"""Reads an option, or a share for each option, from a model's reply. What cannot be read is None, never a guess."""

import re
from collections.abc import Sequence
from itertools import product
from string import ascii_uppercase
from typing import NamedTuple

from hlv_assets.engine.markers import without_reasoning
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.options.names import listed_in

LEAST_TOTAL, MOST_TOTAL = 95, 105
"""Stated percentages are normalised if they add up to this."""

_TELLING_WORDS = 3
_START, _END = r"(?<!\w)(?<!\w['’])", r"(?!\w|['’]\w)"
"""The edges of a word. A quotation mark may touch it, but not an apostrophe inside a longer word."""
_LETTER = rf"(?<!-){_START}([A-Z]){_END}(?!-\w)"
_FIRST_LETTER = re.compile(rf"[\W_]*(?:[Oo]ption\W+)?{_LETTER}")
_STARTED_LIST = re.compile(r"\bA\W*\Z")
_NAMED_LETTER = re.compile(
    rf"(?<!not )\b(?i:option|answer|choice|choose)(?: is| would be)?[\W_]+(?:[Oo]ption\W+)?{_LETTER}"
)
_STATED_ANSWER = re.compile(rf"\b(?i:answer is)[\W_]+(?:[Oo]ption\W+)?{_LETTER}")
_ANOTHER_LETTER = re.compile(rf"[^\w\n]*(?:(?:or|and)\b|[/,&])[^\w\n]*(?:[Oo]ption )?{_LETTER}")
_A_WORD = re.compile(r"[AI] (?!or\b|and\b|is\b|because\b)[a-z]")
_NUMBER = re.compile(r"(?<![\w.])(-?(?:\d+(?:[.,]\d+)?|\.\d+))\s*(\\?%|percent)?")
_RANGE = re.compile(r"\d\s*%?(?:[-–]| to )\d")


class Reply(NamedTuple):
    """`cue` is what was written for the model before `text`. A hosted model's reply has none."""

    text: str
    is_cut_off: bool = False
    cue: str = ""


def chosen_option(reply: Reply, names: Sequence[str], wordings: Sequence[str] = ()) -> int | None:
    """The position of the option that a reply starts with or calls its answer.

    It goes by the letter, or else by the option's name or its wording in the prompt.
    """
    text, letters = re.sub(r"_|\\[a-z]+", " ", reply.text), ascii_uppercase[: len(names)]
    first = _FIRST_LETTER.match(text)
    # After the cue, "A" can only be a letter. A reply that stands alone may start "A dog", or "I think".
    is_word = first and not (reply.cue and first[1] in letters) and _A_WORD.match(text, first.start(1))
    marks = [first] if first and not is_word else list(_NAMED_LETTER.finditer(text))
    if marks:
        named = {mark[1] for mark in (*marks, *_STATED_ANSWER.finditer(text))}
        is_hedged = len(named) > 1 or _ANOTHER_LETTER.match(text, marks[-1].end())
        return None if is_hedged or marks[0][1] not in letters else letters.index(marks[0][1])
    said = _words(re.split(r"[.!,;(]|\n", text.strip())[0])
    matching = {place for place, name in enumerate(names) if said and said == _words(name)}
    # Its start suffices, or the allowance would cut long wordings off and leave the short ones valid.
    starts = (_words(wording)[: len(said)] if len(said) >= _TELLING_WORDS else _words(wording) for wording in wordings)
    matching |= {place for place, start in enumerate(starts) if said and said == start}
    return matching.pop() if len(matching) == 1 else None


def chosen_option_of(item: Item, reply: Reply) -> int | None:
    """`chosen_option`, with an item's names and wordings."""
    wordings = listed_in(item.prompt)
    return chosen_option(reply, item.options, wordings if len(wordings) == len(item.options) else [])


def stated_shares(reply: Reply, names: Sequence[str]) -> list[float] | None:
    """The first list of the options' percentages, or of their fractions, normalised. An option left out gets 0."""
    start = _STARTED_LIST.search(reply.cue)
    # Where the allowance ran out, a last "2" may have been the start of "25".
    written = re.sub(r"[\d.]+$", "", reply.text) if reply.is_cut_off else reply.text
    text = (start[0] if start else "") + without_reasoning(written).replace("_", " ")
    # A list may be on one line, have a line for each option, or spread each option over several, as JSON does.
    layouts = (text, " ".join(text.split()))
    letters = [rf"(?![AI] [a-z]+ [a-z]){letter}" for letter in ascii_uppercase[: len(names)]]
    named = [f"(?i:{re.escape(name.replace('_', ' '))})" for name in names]
    for lines, marks in product(
        layouts, (letters, named, [letter.lower() for letter in ascii_uppercase[: len(names)]])
    ):
        if shares := _normalised(_numbers(lines, marks, names), len(names), reply.is_cut_off):
            return shares
    return _bare_list(text, len(names), reply.is_cut_off)


def _bare_list(text: str, n_options: int, is_cut_off: bool) -> list[float] | None:
    """A reply that is nothing but a number for each option, such as `[0.3, 0.7]`, has them in the prompt's order."""
    numbers = _NUMBER.findall(text)
    if len(numbers) != n_options or re.search(r"\w", _NUMBER.sub("", text)):
        return None
    found = {option: (float(number.replace(",", ".")), bool(sign)) for option, (number, sign) in enumerate(numbers)}
    return _normalised(found, n_options, is_cut_off)


def _numbers(text: str, marks: Sequence[str], names: Sequence[str]) -> dict[int, tuple[float, bool]]:
    """Each option's number, and whether it has a percent sign. It follows the option's mark, as in `A: 60%`, unless
    the line has them the other way round.
    """
    any_mark = re.compile(rf"{_START}(?:{'|'.join(f'({mark})' for mark in marks)}){_END}")
    found: dict[int, tuple[float, bool]] = {}
    for line in text.splitlines():
        on_line = list(any_mark.finditer(line))
        starts, ends = [*(mark.start() for mark in on_line), len(line)], [0, *(mark.end() for mark in on_line)]
        between = [line[start:end] for start, end in zip(ends, starts, strict=True)]
        numbers_lead = "%" in between[0] and not _NUMBER.search(between[-1])
        for mark, beside in zip(on_line, between if numbers_lead else between[1:], strict=False):
            option = (mark.lastindex or 0) - 1
            rest = beside.replace(names[option], "", not _NUMBER.fullmatch(names[option]))
            numbers = list(_NUMBER.finditer(rest))
            if numbers and not _RANGE.search(rest):
                number = next((each for each in numbers if each[2]), numbers[-1])
                found[option] = float(number[1].replace(",", ".")), bool(number[2])
            if len(found) == len(marks):
                return found
    return found


def _normalised(found: dict[int, tuple[float, bool]], n_options: int, is_cut_off: bool) -> list[float] | None:
    values = [found[option][0] if option in found else 0 for option in range(n_options)]
    scales = (1,) if any(has_sign for _, has_sign in found.values()) else (1, 100)
    adds_up = any(LEAST_TOTAL <= round(scale * sum(values), 6) <= MOST_TOTAL for scale in scales)
    if not adds_up or min(values) < 0 or (is_cut_off and len(found) < n_options):
        return None
    return [value / sum(values) for value in values]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
