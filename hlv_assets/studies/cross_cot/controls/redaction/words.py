"""A text as plain words, and the means to write patterns over it.

The patterns read a text in which a space stands before and after every word and punctuation mark.
"""

import re

Span = tuple[int, int]


def any_of(*choices: str) -> str:
    """A pattern for one of some words or phrases, given with commas between them, and the space after it."""
    return "(?:(?:{}) )".format("|".join(choice for group in choices for choice in group.split(", ")))


def few(pattern: str, most: int) -> str:
    return f"(?:{pattern}){{0,{most}}}"


def one_of(*patterns: str) -> re.Pattern[str]:
    """Finds any of the patterns from the start of a word."""
    return re.compile("(?<= )(?:{})".format("|".join(patterns)))


_LAYOUT = re.compile(r"\\[a-zA-Z]+|</?[a-z]+>|[*_`#$\\{}\"“”]|(?<!\w)'|'(?!\w)")
LIST_MARK = re.compile(r"\A\s*(?:[-•>]|(?:[Ss]tep )?\d{1,2}[.):])\s+(?=\S)")
_TOKEN = re.compile(r"(?<![\w)])-\d+|\d+(?:\.\d+)+|\w+|[-=]>|\S")
_CONTRACTIONS = (
    (re.compile(r"(?i)\b(?:can't|cannot)"), "can not"),
    (re.compile(r"(?i)\bwon't"), "will not"),
    (re.compile(r"(?i)n't\b"), " not"),
    (re.compile(r"(?i)\b(it|that|there|what|answer)'s\b"), r"\1 is"),
    (re.compile(r"(?i)'(?:d|ll)\b"), " would"),
    (re.compile(r"(?i)'m\b"), " am"),
    (re.compile(r"(?i)'re\b"), " are"),
    (re.compile(r"(?i)\blet's\b"), "let us"),
)


def as_words(text: str) -> str:
    """A text without markdown, LaTeX, quotation marks and contractions, with its words set apart."""
    text = text.replace("’", "'").replace("‘", "'").replace("−", "-")
    if "'" in text or "annot" in text:
        for contraction, spelled_out in _CONTRACTIONS:
            text = contraction.sub(spelled_out, text)
    return f" {' '.join(_TOKEN.findall(_LAYOUT.sub(' ', text)))} "
