"""Cuts a trace into cumulative prefixes."""

import re
from typing import NamedTuple

from hlv_assets.engine.spec import ProtocolName
from hlv_assets.studies.cross_cot.choices import Method

_WORD = re.compile(r"\S+")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+")


class Cut(NamedTuple):
    n_units: int
    end_offset: int


def cuts(reasoning: str, num_chunks: int, method: Method) -> list[Cut]:
    """Where each step from 0 to `num_chunks` ends."""
    ends = _unit_ends(reasoning, method)
    counts = (round(len(ends) * step / num_chunks) for step in range(num_chunks + 1))
    return [Cut(count, ends[count - 1] if count else 0) for count in counts]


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


def _unit_ends(reasoning: str, method: Method) -> list[int] | range:
    text = reasoning.rstrip()
    if method == "token":
        return [word.end() for word in _WORD.finditer(text)]
    if method == "sentence":
        return [*(gap.start() for gap in _SENTENCE_BREAK.finditer(text)), len(text)] if text else []
    return range(len(text) - len(text.lstrip()) + 1, len(text) + 1)
