"""Controls: altered traces that test what a reader really follows."""

import re
from bisect import bisect_left, insort
from collections.abc import Sequence

REDACTION_VERSION = 1
"""Part of the fingerprint of redacted traces. Raise it whenever `redact` changes."""

# A full stop after a lone letter or a number ends a label ("B. Neutral") or a list mark, not a sentence.
_SENTENCE = re.compile(r".+?(?:(?<!\b[A-Z])(?<!\b\d)[.!?]+[*\"')]*(?=\s|\Z)|(?<!:)(?<!:\*\*)(?<!\n)(?=\n)|\Z)\s*", re.S)
_FILLER = (
    r"(?:[\s:,*\"'`(\[{$-]|\\\w+|\b(?i:is|be|as|with|for|would|should|must|will|seems|appears|to|here|then|the|an?"
)
_FILLER += r"|\w+ly|most|more|therefore|thus|option|choice|hypothesis|letter|labell?ed|it)\b(?!\.))"
_LEAD = r"\b(?i:answers?|choices?|verdict|conclusion|label|relationship|choose|chose|pick|select|go|going|classif\w+"
_LEAD += r"|(?:best|correct|right|plausible|likely|likelier|better|appropriate) (?:option|one|hypothesis|explanation))"
_PRAISE = r"(?i:correct|right|best|better|answer|choice|(?:more|most) (?:likely|plausible|appropriate|suitable))\b"
_SO = r"(?i:so|thus|therefore|hence|overall|finally|it's|it is|this is|that's)"


def redact(reasoning: str, letters: str, options: Sequence[str]) -> str:
    """The trace without the sentences that state an answer, by its letter or by its name. English only."""
    letter = "|".join(r"A(?! (?!is\b|because\b|seems\b|as\b)[a-z])" if x == "A" else x for x in letters)
    names = "|".join(re.escape(name.rstrip(". ")) for name in options if name.rstrip(". "))
    option = rf"(?<!\w)(?:{letter}|(?i:{names or '(?!)'}))(?![\w'])"
    statement = re.compile(
        rf"{_LEAD}{_FILLER}{{0,24}}?{option}"
        rf"|{option}[\W_]{{0,6}}(?:\w+\) )?(?:is|seems|would be|must be|appears|fits)\b{_FILLER}{{0,12}}?{_PRAISE}"
        rf"|\A\W*(?:{_SO}{_FILLER}{{0,24}}?)?{option}(?:\W{{1,6}}{option})?\W*\Z"
        r"|\\boxed\b"
    )
    return "".join(text for text in _SENTENCE.findall(reasoning) if not statement.search(text)).strip()


def donors(lengths: Sequence[int]) -> list[int]:
    """For each trace, the position of another of similar length. Needs at least two.

    A trace looks only at earlier ones (the first takes the second), so that appending items changes no pair.
    """
    earlier = [(lengths[0], 0)]
    chosen = [1]
    for position, length in enumerate(lengths[1:], start=1):
        # Among equal lengths the latest wins, so that traces which all hit the cap do not share one donor.
        at = bisect_left(earlier, (length, position))
        chosen.append(min(earlier[max(at - 1, 0) : at + 1], key=lambda other: abs(other[0] - length))[1])
        insort(earlier, (length, position))
    return chosen
