"""Cuts a trace into cumulative prefixes."""

import re
from typing import NamedTuple

import numpy as np

from hlv_assets.engine.spec import ProtocolName
from hlv_assets.studies.cross_cot.choices import Method

_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])
"""By code point. No space comes after U+3000."""

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+")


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
    texts = [reasoning[: cut.end_offset] for cut in cuts(reasoning, num_chunks, method)]
    if protocol == "standard":
        return texts
    if method == "token":
        return [" ".join(text.split()) for text in texts]
    if method == "sentence":
        return [_SENTENCE_BREAK.sub(" ", text.strip()) for text in texts]
    return [text.strip() for text in texts]


def _unit_ends(reasoning: str, method: Method) -> list[int] | range | np.ndarray:
    text = reasoning.rstrip()
    if method == "token":
        codes = np.frombuffer(f"{text} ".encode("utf-32-le", "surrogatepass"), "<u4")
        is_space = _IS_SPACE.take(codes, mode="clip")
        return np.flatnonzero(is_space[1:] > is_space[:-1]) + 1
    if method == "sentence":
        return [*(gap.start() for gap in _SENTENCE_BREAK.finditer(text)), len(text)] if text else []
    return range(len(text) - len(text.lstrip()) + 1, len(text) + 1)
