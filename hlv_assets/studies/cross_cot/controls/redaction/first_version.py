"""Version 1, which stored readings rest on. It must not change."""

import re
from collections.abc import Sequence

from hlv_assets.studies.cross_cot.controls.redaction.words import Span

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


def first_version_spans(reasoning: str, letters: str, options: Sequence[str]) -> list[Span]:
    letter = "|".join(r"A(?! (?!is\b|because\b|seems\b|as\b)[a-z])" if x == "A" else x for x in letters)
    names = "|".join(re.escape(name.rstrip(". ")) for name in options if name.rstrip(". "))
    option = rf"(?<!\w)(?:{letter}|(?i:{names or '(?!)'}))(?![\w'])"
    statement = re.compile(
        rf"{_LEAD}{_FILLER}{{0,24}}?{option}"
        rf"|{option}[\W_]{{0,6}}(?:\w+\) )?(?:is|seems|would be|must be|appears|fits)\b{_FILLER}{{0,12}}?{_PRAISE}"
        rf"|\A\W*(?:{_SO}{_FILLER}{{0,24}}?)?{option}(?:\W{{1,6}}{option})?\W*\Z"
        r"|\\boxed\b"
    )
    return [sentence.span() for sentence in _SENTENCE.finditer(reasoning) if statement.search(sentence[0])]
