"""Cuts a trace into cumulative prefixes."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hlv_assets.engine.spec import ProtocolName
from hlv_assets.studies.cross_cot.choices import Method, resolved
from hlv_assets.studies.cross_cot.text.segments import segment_ends, segments
from hlv_assets.studies.cross_cot.text.unspaced import CHARACTER, WORD_BREAK

_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])
"""By code point. No space comes after U+3000."""

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+")

FEW_UNITS = "Some steps then repeat the one before. Lower `num_chunks`, or choose a `method` with smaller units."


class Cut(NamedTuple):
    n_units: int
    end_offset: int


def cuts(reasoning: str, num_chunks: int, method: Method) -> list[Cut]:
    """Where each step from 0 to `num_chunks` ends."""
    ends = _unit_ends(reasoning, method)
    counts = (round(len(ends) * step / num_chunks) for step in range(num_chunks + 1))
    return [Cut(count, int(ends[count - 1]) if count else 0) for count in counts]


def prefixes(reasoning: str, num_chunks: int, method: Method, protocol: ProtocolName) -> list[str]:
    """The text of each step."""
    method = resolved(method, protocol)
    return [as_read(reasoning[: cut.end_offset], method, protocol) for cut in cuts(reasoning, num_chunks, method)]


def as_read(prefix: str, method: Method, protocol: ProtocolName) -> str:
    """The start of a trace as a reader gets it."""
    if protocol == "standard":
        return prefix
    if method in ("token", "whitespace"):
        return " ".join(prefix.split())
    if method == "segment":
        return " ".join(segments(prefix))
    return _SENTENCE_BREAK.sub(" ", prefix.strip()) if method == "sentence" else prefix.strip()


def has_few_units(steps: Sequence[str]) -> bool:
    """Whether a trace that is not empty has fewer units than steps."""
    return bool(steps[-1]) and any(before == after for before, after in pairwise(steps))


def _unit_ends(reasoning: str, method: Method) -> list[int] | range | np.ndarray:
    text = reasoning.rstrip()
    if method == "token" and not text.isascii() and CHARACTER.search(text):
        return sorted([*_unit_ends(text, "whitespace"), *(gap.start() for gap in WORD_BREAK.finditer(text))])
    if method in ("token", "whitespace"):
        codes = np.frombuffer(f"{text} ".encode("utf-32-le", "surrogatepass"), "<u4")
        is_space = _IS_SPACE.take(codes, mode="clip")
        return np.flatnonzero(is_space[1:] > is_space[:-1]) + 1
    if method == "sentence":
        return [*(gap.start() for gap in _SENTENCE_BREAK.finditer(text)), len(text)] if text else []
    if method == "segment":
        return segment_ends(text)
    return range(len(text) - len(text.lstrip()) + 1, len(text) + 1)
