"""The kinds of answer, and where a sentence mentions a value of each."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from hlv_assets.studies.calibration.answers.names import MONTH, gives
from hlv_assets.studies.calibration.answers.numbers import Number, lone_words, numerals, spelled
from hlv_assets.studies.calibration.answers.phrases import fold, phrases
from hlv_assets.studies.calibration.answers.symbolic import are_equal

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_CLOCK = re.compile(
    r"(?i)(?<![\w:.])(?:(?P<hour>[01]?\d|2[0-3]|24(?=:00))"
    r"(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b| noon\b)?(?![\d:])|(?:12 )?(?P<name>noon|midnight)\b)"
)
_WEEKDAY = re.compile(r"(?i)\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs)?|fri)\b|^s(at|un)$")
# "No" answers only where no noun follows it: "no roses fade" and "no idea" do not.
_YES_NO = re.compile(
    r"(?i)\b(?:(?P<yes>yes|yeah|yep)\b|nope\b|^not necessarily\b|no(?= ?(?:$|[^\w -])| -"
    r"| (?:or|and|because|since|as|but|it|he|she|they|we|you|i|the|there|this|that|not|is)\b))"
)
_TRUE_FALSE = re.compile(r"(?i)(?:^|(?<=\bis )|(?<=\bor ))(?:(?P<yes>true)|false|not true)\b(?! (?!or\b|because\b)\w)")
_LETTER = re.compile(
    r"(?<![\w'°-])(?:(?!^A (?!(?:is|or|and|because|has|was|about|(?:less|more) than)\b)\w|I [a-z])[A-Z](?![\w']|-\w)"
    r"|[a-z](?=\)|$| or [a-z]$)|^[a-z](?=[.:,])|(?:(?<=[Oo]ption )|(?<=[Cc]hoice ))[a-z]\b)"
)
_YEAR = re.compile(r"1\d{3}|20\d\d")
_WITH_YEAR = re.compile(
    rf"(?i)\b(?:in|since|from|until|as of|year|{MONTH}(?: \d\d?(?:st|nd|rd|th)?)?),? (?:{_YEAR.pattern})\b"
)
_UNIT = re.compile(rf"(?i)(?!.*\b{MONTH}\b)(?:[^\d,;+×÷√π]|(?<=\^)\d)*")
_NO_UNIT = r"(?i:is|are|was|were|in|of|to|for|on|at|as|and|or|so|because|since|not|the)\b"
_WORDS_AFTER = re.compile(rf"(?:st|nd|rd|th)? ?((?:(?!{_NO_UNIT})[^\W\d]+[ /]?)*)")
_LETTER_THEN_TEXT = re.compile(r"\(?([A-Z])(?:[).:]| -) (?!(?:or|and)\b|\(?[A-Z]\W*$)(?!.*(?:\b[A-Z]\)|\bor [A-Z]\b))")
_FALL_BEFORE = re.compile(r"(?i)\b(?:decreas|loss|los[et]|drop|f[ae]ll|declin|reduc|down)\w* (?:(?:of|by) )?$")
_FALL_AFTER = re.compile(r"(?i) (?:net )?(?:decrease|loss|drop|fall|decline|reduction|lower|less)\b")


@dataclass(frozen=True)
class Mention:
    """A value at `start:end` of a sentence. `key` is its canonical form, or the LaTeX of an expression.

    `unit` has the words that follow a number.
    """

    start: int
    end: int
    key: str
    number: Number | None = None
    is_expression: bool = False
    unit: str = field(default="", compare=False)

    def matches(self, other: "Mention") -> bool | None:
        """None if two expressions could not be compared in time."""
        if self.is_expression and other.is_expression:
            return are_equal(self.key, other.key)
        return self.number.matches(other.number) if self.number and other.number else self.key == other.key


Finder = Callable[[str], list[Mention]]


def finder_for(key: str) -> Finder | None:
    """What finds values of the same kind as a plain answer key. None if the key is a name or another phrase."""
    if _CLOCK.fullmatch(key):
        # 1:30 does not say which half of the day it is in. 01:30 and 1:30 pm do.
        return partial(_times, hours=12 if re.fullmatch(r"[1-9]:\d\d", key) else 24)
    if key.lower() in ("yes", "no", "true", "false"):
        return _verdicts
    if key.lower() in WEEKDAYS:
        return _weekdays
    if re.fullmatch(r"\(?[A-Za-z]\)?", key):
        return _letters
    if number := number_of(key):
        negative = number.value is not None and number.value < 0
        share, year = number.fraction and not number.percent, bool(_YEAR.fullmatch(key))
        return partial(_numbers, share=share, percent=number.percent, signed=negative, year=year)
    return None


def phrases_like(key: str, sentence: str) -> list[Mention]:
    """The key if the sentence gives it, and else whatever the sentence names."""
    if gives(sentence, key):
        return [Mention(0, len(sentence), fold(key))]
    return [Mention(*found) for found in phrases(sentence, key)]


def number_of(key: str) -> Number | None:
    """The number that a key consists of. One in digits may have a unit after it."""
    for start, end, number in numerals(key):
        if start == 0 and _UNIT.fullmatch(key, end):
            return number
    whole = (number for start, end, number in (*spelled(key), *lone_words(key)) if (start, end) == (0, len(key)))
    return next(whole, None)


def _numbers(sentence: str, share: bool, percent: bool, signed: bool, year: bool) -> list[Mention]:
    found = list(numerals(sentence))
    if _WITH_YEAR.search(sentence) and not re.search(r"\d,? or ", sentence):
        # A sentence with a date answers with its year if a year is asked for, and else with its other numbers.
        found = [each for each in found if bool(_YEAR.fullmatch(sentence, *each[:2])) == year] or found
    words = [word for word in spelled(sentence) if not found or word[0] == 0 or " or " in sentence]
    mentions = []
    for start, end, number in sorted(found + words, key=lambda each: each[0]) or lone_words(sentence):
        fell = _FALL_BEFORE.search(sentence, max(start - 20, 0), start) or _FALL_AFTER.match(sentence, end)
        if signed and fell and number.value and number.value > 0:
            number = number.times(-1)
        if share:
            number = number.as_hundredths()
        elif percent and number.fraction and not number.percent:
            number = replace(number.times(100), percent=True)
        key, unit = (
            sentence[start:end] if number.value is None else str(number.value),
            _WORDS_AFTER.match(sentence, end),
        )
        mentions.append(Mention(start, end, key, number, unit=unit[1] if unit else ""))
    return _join_odds(mentions, sentence) if share else mentions


def _join_odds(mentions: Iterable[Mention], sentence: str) -> list[Mention]:
    """Read `1 in 8` and `1 out of 8` as one fraction."""
    joined: list[Mention] = []
    for mention in mentions:
        if joined and sentence[joined[-1].end : mention.start] in (" in ", " out of ", " over "):
            top, bottom = (each.number and each.number.value for each in (joined[-1], mention))
            if top and bottom and top.denominator == bottom.denominator == 1:
                share = top / bottom
                joined[-1] = Mention(joined[-1].start, mention.end, str(share), Number(share, fraction=True))
                continue
        joined.append(mention)
    return joined


def _times(sentence: str, hours: int) -> list[Mention]:
    mentions = []
    for match in _CLOCK.finditer(sentence):
        hour = int(match["hour"] or (12 if match["name"].lower() == "noon" else 0))
        if match["half"] and hour <= 12:
            hour = hour % 12 + (12 if match["half"] in "pP" else 0)
        seconds = f":{match['second']}" if int(match["second"] or 0) else ""
        mentions.append(Mention(*match.span(), f"{hour % hours:02}:{match['minute'] or '00'}{seconds}"))
    return mentions


def _verdicts(sentence: str) -> list[Mention]:
    matches = list(_YES_NO.finditer(sentence)) or _TRUE_FALSE.finditer(sentence)
    return [Mention(*match.span(), "yes" if match["yes"] else "no") for match in matches]


def _weekdays(sentence: str) -> list[Mention]:
    matches = _WEEKDAY.finditer(sentence)
    return [Mention(*m.span(), day) for m in matches for day in WEEKDAYS if day.startswith(m[0].lower())]


def _letters(sentence: str) -> list[Mention]:
    """The text after a choice's letter is its wording, in which "A road" and "vitamin D" are no letters."""
    sentence = re.sub(r"(?<!\w)'([A-Za-z])'(?!\w)", lambda quoted: f"({quoted[1].upper()})", sentence)
    if choice := _LETTER_THEN_TEXT.match(sentence):
        return [Mention(*choice.span(1), choice[1])]
    return [Mention(*match.span(), match[0].upper()) for match in _LETTER.finditer(sentence)]
