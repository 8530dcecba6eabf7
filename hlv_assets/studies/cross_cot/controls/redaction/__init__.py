"""Redaction: a trace without the sentences that state an answer. English only.

Stored readings rest on the text that a version gives, so a released version never changes: add the next one.
Version 2 rewrites a sentence as lower-case words with a marker for each option that it mentions, sets aside the parts
that ask, suppose or define, and looks for a verdict in what is left. No pattern looks more than a few words ahead
before it fails, which keeps the time linear.
"""

from collections.abc import Sequence

from hlv_assets.studies.cross_cot.controls.redaction.first_version import first_version_spans
from hlv_assets.studies.cross_cot.controls.redaction.mentions import vocabulary
from hlv_assets.studies.cross_cot.controls.redaction.sentences import second_version_spans
from hlv_assets.studies.cross_cot.controls.redaction.words import Span

LATEST_REDACTION = 2


def redact(reasoning: str, letters: str, options: Sequence[str], version: int = LATEST_REDACTION) -> str:
    """The trace without the sentences that state an answer or, from version 2, rule one out."""
    kept, position = [], 0
    for start, end in answer_spans(reasoning, letters, options, version):
        kept.append(reasoning[position:start])
        position = end
    return "".join([*kept, reasoning[position:]]).strip()


def answer_spans(reasoning: str, letters: str, options: Sequence[str], version: int = LATEST_REDACTION) -> list[Span]:
    """The start and end of each sentence that `redact` removes, with the white space after it."""
    if version == 1:
        return first_version_spans(reasoning, letters, options)
    if version == 2:
        return second_version_spans(reasoning, vocabulary(letters, tuple(options)))
    raise ValueError(f"there is no redaction version {version!r}. Choose one from 1 to {LATEST_REDACTION}")
