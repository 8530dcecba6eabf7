"""Symbolic answers, such as roots, polynomials, intervals and lists of numbers, and where a reply states one."""

import re

from hlv_assets.studies.calibration.answers.final import MARKER, FoundBy, last_boxes
from hlv_assets.studies.calibration.answers.markup import plain, with_carets

VARIABLE = r"[abdefijknopqrtuvwxyz](?![^\W\d]|\.[a-z])"
"""A letter that is a factor when it touches a number. The other letters are units there, as in `5m` and `1990s`."""

MAX_LENGTH = 500
"""Far more than any key has. A reply that loops is not searched for a structure."""

_FUNCTIONS = r"sqrt|pi|sin|cos|tan|cot|sec|csc|log|ln|exp"
_WORD = re.compile(rf"\b(?!(?:and|{_FUNCTIONS})\b)(?:[^\W\d_]{{3,}}|or|is|to|of|it|so)\b")
_SYMBOL = re.compile(
    r"[√π±∞∪]|\\(?:alpha|beta|theta|lambda|omega|phi|binom|begin)|\\[dt]?frac.*[a-zA-Z] ?[{}^]"
    r"|\d_\{?\d|\d\^\{?\d{3}|^-\(\d"  # A number in another base, a huge power, or a negated group.
)
_STRUCTURE = re.compile(
    rf"\d{VARIABLE}|\b(?:{_FUNCTIONS})\b|[\w)] ?[+=<>×÷] ?[-\w(]|[a-zA-Z)]\^"  # An operator or a variable,
    r"|(?<![a-zA-Z])[a-z] ?[-/] ?(?:\d|[a-z]\b)|\d ?[-/] ?[a-z]\b"  # a dash or slash with a variable, as no date has,
    r"|[(\[].*,.*[)\]]|\d(?:, |,-|,? and )-?\d|\d,\d{1,2},\d{1,2}\b"  # or several values.
)
_MEASURE = re.compile(
    r"-?\d*(?:,\d{3})*[.,]?\d+(?:(?: × 10\^|e)[-+]?\d+)?"
    r"(?: ?(?:[a-zA-Z]{2}|[cghlms]|[a-zA-Z](?=/[a-z]))(?:\^-?\d)?(?:/[a-zA-Z]+(?:\^\d)?)?)?"
)
_MATH = re.compile(r"(?s)\$\$(.+?)\$\$|(?<!\\)\$(.+?)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]")
_SENTENCE = re.compile(rf"(?:{_MATH.pattern[4:]}|(?![.!?](?:\s|$))[^\n]|[.!?]\s+(?=[Oo]r\b))+", re.DOTALL)
_LEAD = re.compile(r"(?i)(?:.*(?:\b(?:is|are|equals|be|gets?|so|therefore|thus)\b,?|:))?[ *]*")
_WORDS_BEFORE = re.compile(rf"(?i)^(?:(?!(?:not|{_FUNCTIONS})\b)[a-z]{{2,}} )+(?=[-\d(\[√])")
_REMARK = re.compile(r"(?i),? (?:because|since|which|as|not|≈)\s.*|\\approx.*")
_LATEX = str.maketrans({"−": "-", "×": r"\times ", "·": r"\cdot ", "π": r"\pi ", "±": r"\pm ", "∞": r"\infty "})


def is_expression(text: str) -> bool:
    """Whether a text is mathematics alone, and more than a number with its unit."""
    if len(text) > MAX_LENGTH:
        return False
    bare = plain(
        re.sub(r"\\(?:text|mbox|mathrm)\s*\{(?! ?and )[^{}]*\}(?:\^\{?\d\}?)?|\\(?:begin|end)\{\w+\}", "", text)
    )
    if _WORD.search(bare) or (_MEASURE.fullmatch(bare) and not re.search(r"\\(?!text|m|cdot|times)[a-z]", text)):
        return False
    return bool(_SYMBOL.search(text) or _SYMBOL.search(bare) or _STRUCTURE.search(bare))


def stated_expression(reply: str) -> str | None:
    """The LaTeX after a reply's last marker, else in its last box, else of an opening that is mathematics alone."""
    if (boxes := last_boxes(reply)) is None:
        return None
    _, *marked = MARKER.split(boxes.rest)
    stated = (_in_sentence(sentence[0]) for part in marked[-1:] if (sentence := _SENTENCE.search(part.strip("*\n "))))
    first = _SENTENCE.search(reply)
    opening = first and is_expression(first[0]) and not reply[first.end() :].strip(". \n") and _in_sentence(first[0])
    return next((as_latex(found) for found in (*stated, ", ".join(boxes.contents), opening) if found), None)


def expression_in(reply: str) -> str | None:
    """The stated expression. Without one, a bare one that opens the reply, or that of its last sentence with any."""
    if (stated := stated_expression(reply)) or last_boxes(reply) is None:
        return stated
    sentences = [sentence[0] for sentence in _SENTENCE.finditer(reply)]
    bare = [first for first in sentences[:1] if is_expression(first) and "=" not in first]
    return next((as_latex(found) for found in map(_in_sentence, [*bare, *reversed(sentences)]) if found), None)


def where_stated(reply: str) -> FoundBy:
    """How `expression_in` comes by its result."""
    boxes = last_boxes(reply)
    if boxes and stated_expression(reply):
        marked = MARKER.search(boxes.rest) and stated_expression(boxes.rest)
        return "marker" if marked else "box" if boxes.contents else "whole"
    return (
        "whole"
        if len(list(_SENTENCE.finditer(reply.rstrip(". \n")))) == 1 and len(_MATH.findall(reply)) < 2
        else "guess"
    )


def is_symbolic(reply: str) -> bool:
    """Whether a reply states an expression with symbols in it, and equates that with no number."""
    latex = stated_expression(reply) or ""
    return bool(re.search(r"[a-zA-Z_]", latex)) and all(map(is_expression, latex.split("=")))


def as_latex(text: str) -> str:
    """Typed mathematics, such as `sqrt(2)·x²`, in LaTeX."""
    text = with_carets(text.replace("**", "^")).translate(_LATEX).replace("∪", r"\cup ")
    text = re.sub(r"(?:√|(?<![\\a-z])sqrt) ?(?:\(([^()]*)\)|\{([^{}]*)\}|(\d+|[a-z]))", r"\\sqrt{\1\2\3}", text)
    text = re.sub(r"\^(-\d+|\d\d+)", r"^{\1}", text)
    return re.sub(rf"(?<![\\a-z])({_FUNCTIONS})\b", r"\\\1", text).strip()


def _in_sentence(sentence: str) -> str | None:
    """What a sentence ends on, after its last `is` or colon, if that holds any mathematics."""
    claim = _LEAD.sub("", _REMARK.sub("", sentence), count=1).strip("* ")
    if formulas := ["".join(groups) for groups in _MATH.findall(claim)]:
        return ", ".join(formulas)
    claim = _WORDS_BEFORE.sub("", claim)
    return claim if re.search(r"[\d\\√π∞]|^[a-z]$", claim) or is_expression(claim) else None
