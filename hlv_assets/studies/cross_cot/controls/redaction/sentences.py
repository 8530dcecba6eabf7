"""Version 2: cuts a trace into sentences, and finds those to remove."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from hlv_assets.studies.cross_cot.controls.redaction.mentions import OPTION, Vocabulary
from hlv_assets.studies.cross_cot.controls.redaction.verdicts import is_verdict
from hlv_assets.studies.cross_cot.controls.redaction.words import LIST_MARK, Span, as_words

_SENTENCE_END = re.compile(r"(?<![.!?])[.!?]++[*_\"'”’)\]]*+\s+|[。！？\n]\s*")
_ABBREVIATION = re.compile(r"\b(?:Mrs?|Ms|Dr|St|vs|e\.g|i\.e)\Z")
_ONLY_A_MARK = re.compile(r"[\W_]*(?:(?i:option|choice|step) )?(?:[A-Z]|\d{1,2})[*_]*")
_LONE_LETTER = re.compile(r"\b[A-Z][*_]*\Z")
_HEADING = re.compile(r"^ (?:\( )?(?:(?:option|choice|hypothesis) )?(?:\( )?(?P<label>(?:\w+ ){1,3}?)[.):(–—-] (?=\S)")


def _sentences(text: str, words: Vocabulary) -> Iterator[Span]:
    """Every line break ends a sentence. The full stop of "Mr.", of a list mark and of "B. Neutral" does not."""
    start = 0
    for end in _SENTENCE_END.finditer(text):
        stop = end.start()
        if text[stop] == "." and "\n" not in end[0]:
            near = max(start, stop - 20)
            if _ABBREVIATION.search(text, near, stop) or (near == start and _ONLY_A_MARK.fullmatch(text, start, stop)):
                continue
            if _LONE_LETTER.search(text, near, stop) and words.opens_with_name(text[end.end() : end.end() + 80]):
                continue
        yield start, end.end()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def _headings(sentences: Sequence[str], words: Vocabulary) -> set[int]:
    """The sentences that go through all the options in turn, as "A. Entailment" does if B and C follow."""
    found: set[int] = set()
    # Letters and names take separate turns, or a closing "C. Contradiction" would complete a list by name.
    turns: dict[bool, dict[str, int]] = {True: {}, False: {}}
    for position, sentence in enumerate(sentences):
        opening = sentence[:80]
        heading = _HEADING.match(as_words(LIST_MARK.sub("", opening)).lower())
        if heading and (marker := re.match(f" {OPTION}", words.marked(opening))):
            turn = turns[marker[0] == " LETTER "]
            if heading["label"] in turn:
                turn.clear()
            turn[heading["label"]] = position
            if len(turn) == words.count:
                found.update(turn.values())
                turn.clear()
    return found


def second_version_spans(reasoning: str, words: Vocabulary) -> list[Span]:
    spans = list(_sentences(reasoning, words))
    sentences = [reasoning[start:end] for start, end in spans]
    headings = _headings(sentences, words)
    removed = [
        is_verdict(sentence, words, is_heading=position in headings) for position, sentence in enumerate(sentences)
    ]
    # A line that ends in a colon belongs to the next one, as in "The hypothesis is:" and "unsupported".
    for position, (opening, rest) in enumerate(pairwise(sentences)):
        if opening.rstrip().rstrip("*").endswith(":") and not headings & {position, position + 1}:
            joined = opening.rstrip().rstrip("*:") + " " + rest
            if is_verdict(joined, words) and not removed[position]:
                removed[position] = removed[position + 1] = True
    return [span for span, is_removed in zip(spans, removed, strict=True) if is_removed]
