"""Where a trace is cut for a look inside it."""

from collections.abc import Sequence
from typing import NamedTuple

from hlv_assets.studies.cross_cot.text.segments import segment_ends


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
