"""Answers that come from no fixed list, such as a name."""

import re
import unicodedata

_WORD = re.compile(r"(?:(?<!\w)-(?=\d))?(?:\d+(?:[.,]\d+)+|\w+)(?:#|\++)?")
_COPULA = re.compile(r"(?i) (?:is|are|was|were|would be|will be|must be)\b:? ?|(?<=\bit)'s |: ")
_DESCRIPTION = re.compile(r"(?i)(?:the|an?|it|its|this|that|they|my|i|there)\b|.*(?:'s| of )")
_LEAD = re.compile(r"(?i)(?:(?:so|therefore|thus|well|sure|i think|probably|maybe|clearly|called|the|an?)\b[ ,]+)*")
_ALTERNATIVE = re.compile(r"(?i),? (?:or|and) |/")
_DENIAL = re.compile(r"(?i)\b(?:not|never|cannot|unknown|unsure|none)\b|n't\b")
_NAME_AT_END = re.compile(r"(?:[a-z]+ ){1,3}([A-Z]\w*(?: [A-Z]\w*)*)")


def words(text: str) -> list[tuple[str, int, int]]:
    """Each word without case or accents, with its start and end."""
    return [(_bare(word[0]), *word.span()) for word in _WORD.finditer(text)]


def fold(phrase: str) -> str:
    """The phrase's words, without a leading article."""
    return re.sub("^(?:the|an?) ", "", " ".join(word for word, _, _ in words(phrase)))


def phrases(sentence: str, key: str) -> list[tuple[int, int, str]]:
    """The start, end and folded text of what a sentence names: `Lima` in `The capital of Peru is Lima`."""
    named = _named_part(sentence)
    # A key may itself hold a comma, a verb or `and`, which the rules below would take apart.
    if fold(key) and fold(key) in (fold(sentence), fold(named)) and " or " not in key:
        return [(0, len(sentence), fold(key))]
    named = re.split(r"(?i),? (?:not|rather than) | - ", named)[0]
    if _DENIAL.search(named) or named.endswith((":", " is")):
        return []
    # One comma qualifies a name, as in "Lima, Peru". More of them make a list.
    parts = _ALTERNATIVE.split(named.replace(", ", "/") if named.count(", ") > 1 else named)
    names = [fold(_name(re.split(r", (?!.*\d)", _without_lead(part))[0])) for part in parts]
    return [(0, len(sentence), name) for name in names if name]


def _bare(word: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", word) if not unicodedata.combining(each)).casefold()


def _without_lead(text: str) -> str:
    return _LEAD.sub("", text.strip(), count=1)


def _named_part(sentence: str) -> str:
    """The side of `X is Y` that names a thing, as the other side describes it."""
    sides = _COPULA.split(re.sub(r"(?i)^(?:so|therefore|thus),? ", "", sentence), maxsplit=1)
    if len(sides) == 1 or not sides[1]:
        return sentence
    subject, complement = sides
    if _DENIAL.match(complement):
        return complement
    subject_names = not _DESCRIPTION.match(subject) and len(subject.split()) < len(complement.split())
    return subject if subject_names else complement


def _name(phrase: str) -> str:
    """`Lima` for `city of Lima`."""
    match = _NAME_AT_END.fullmatch(phrase)
    return match[1] if match else phrase
