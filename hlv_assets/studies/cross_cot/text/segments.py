"""Splits a trace into segments (sentences, list items and other lines), and chooses those to cut after."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sentencex import get_sentence_boundaries

LANGUAGE = "en"
"""The language chooses the abbreviations. The full stops of other scripts end a sentence all the same."""

_LIST_MARK = re.compile(r"[\s#>*_•-]*(?:\d{1,3}|[A-Za-z])\.[*_]* +(?=\S)")
_CLOSING_EMPHASIS = re.compile(r"(?<=\S)[*_]+(?!\S)")


def segment_ends(text: str) -> list[int]:
    """Where each segment ends, without the whitespace after it.

    A piece with no letter or digit, such as `---` or `\\]`, belongs to the segment before it, or else to the first.
    """
    ends = list(_piece_ends(text))
    worded = [
        place for place, (start, end) in enumerate(pairwise([0, *ends])) if any(map(str.isalnum, text[start:end]))
    ]
    return [*(ends[place - 1] for place in worded[1:]), ends[-1]] if worded else ends


def segments(text: str) -> list[str]:
    """The segments' texts, without the whitespace between them."""
    return [text[start:end].strip() for start, end in pairwise([0, *segment_ends(text)])]


def _piece_ends(text: str) -> Iterator[int]:
    """The splitter gets one line at a time, without its list mark."""
    start = 0
    for line in text.splitlines(keepends=True):
        mark = len(found[0]) if (found := _LIST_MARK.match(line)) else 0
        bounds = (mark + sentence["end_index"] for sentence in get_sentence_boundaries(LANGUAGE, line[mark:])[:-1])
        after_emphasis = [found.end() if (found := _CLOSING_EMPHASIS.match(line, end)) else end for end in bounds]
        for first, last in pairwise([0, *after_emphasis, len(line)]):
            if piece := line[first:last].rstrip():
                yield start + first + len(piece)
        start += len(line)


class SentenceCut(NamedTuple):
    """The sentences and the characters before a cut."""

    n_sentences: int
    end_offset: int


def sentence_cuts(reasoning: str, chosen: int | Sequence[int]) -> list[SentenceCut]:
    ends = [0, *segment_ends(reasoning)]
    return [SentenceCut(number, ends[number]) for number in cut_numbers(len(ends) - 1, chosen)]


def cut_numbers(n_sentences: int, chosen: int | Sequence[int]) -> list[int]:
    """The sentences before each cut: none, all, and those up to the ends of `chosen` even runs, or the listed ones.

    Listed sentences count from 1, or back from -1. One that the trace does not have is passed over.
    """
    if isinstance(chosen, int):
        numbers = {round(n_sentences * run / chosen) for run in range(chosen)}
    else:
        numbers = {number if number >= 0 else n_sentences + 1 + number for number in chosen}
    return [number for number in sorted({0, n_sentences, *numbers}) if 0 <= number <= n_sentences]
