"""Whether a sentence gives a certain name, date or other phrase as its answer."""

import re
from collections.abc import Iterator
from functools import lru_cache

from sentencex import segment

from hlv_assets.studies.calibration.answers.phrases import fold, words

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH = "(?:{}|sept)".format("|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS))

_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_DATES = [
    re.compile(rf"(?i)\b{_DAY} (?:of )?(?P<month>{MONTH})\b\.?(?:,? (?P<year>\d{{4}})\b)?"),
    re.compile(rf"(?i)\b(?P<month>{MONTH})\.? (?:the )?{_DAY}(?:,? (?P<year>\d{{4}})\b)?"),
    re.compile(r"\b(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])-(?P<day>\d\d)\b"),
]
_FULL_STOP = re.compile(r"\b([A-Z][a-z]{0,3}|vs?)\.(?!$| (?:It|The|This|That|He|She|They|Or)\b)")
_WEEKDAY = re.compile(r"(?i)\b((?:mon|tues|wednes|thurs|fri|satur|sun)day),? (?=\d\d? [a-z])")
_FILLERS = {"the", "a", "an", "of", "in", "on", "at", "by", "to", "s", "his", "her", "its", "their"}
_NAME = r"(?-i:(?:[A-Z\d][\w'-]*+ ?){0,8})"
_DETERMINER = r"(?:(?:maybe|perhaps|possibly|the|an?|in|by|from|be) )*"
_ELSE_BEFORE = re.compile(
    rf"(?i)(?:\b(?:not|never|n?or|neither|than|unlike|instead of|mistaken for|confused with)|n't|/)"
    rf" ?{_DETERMINER}{_NAME}$"
    r"|\b(?:new|(?:north|south|east|west)(?:ern)?|(?-i:Upper|Lower)|non|anti)[ -]$"  # New York is not York.
)
_ELSE_AFTER = re.compile(
    rf"(?i) ?{_NAME}(?:(?:, {_NAME})*(?:,? ?\(?or\b|/)| ?(?:is|was|are|were|did|does)(?: not|n't| wrong| incorrect)\b)"
)
_HEDGE = re.compile(
    r"(?i)\bor (?:maybe|perhaps|possibly|it|was it)\b|\b(?:could|might|may) also be\b"
    r"|\balternatively\b|\b(?:also|both|all) possible"
)
_NAME_BEFORE = re.compile(r"\b(?!(?:The|An?|In|On|At|By|It's)\b)[A-Z]\w* $")
_NAME_AFTER = re.compile(r" [A-Z]")
_ONLY_NAMES = re.compile(rf"(?i)(?:(?:it|they) (?:is|are) )?{_NAME}(?:(?:,? and |, {_NAME}, (?:and )?){_NAME})+")


def without_abbreviation_stops(text: str) -> str:
    """`Ada R Quill` for `Ada R. Quill`, so that no sentence seems to end inside a name or a quoted title."""
    unquoted = re.sub(r"[.!?](?=[\"”],? [a-z])", "", text)
    joined = _FULL_STOP.sub(lambda word: f"{word[1]} " if _is_abbreviation(word[1]) else word[0], unquoted)
    return re.sub(" +", " ", joined)


@lru_cache(maxsize=4096)
def _is_abbreviation(word: str) -> bool:
    """An initial, or a word at whose full stop the sentence splitter goes on."""
    return len(word) == 1 or (word != "No" and len(segment("en", f"Ask {word}. Quill")) == 1)


def gives(sentence: str, key: str) -> bool:
    """Whether a sentence holds the key, and neither denies it nor offers it as one of several."""
    sentence, wanted = _with_plain_dates(sentence), _parts(key)
    if not wanted or _HEDGE.search(sentence) or (len(wanted) == 1 and _ONLY_NAMES.fullmatch(sentence)):
        return False
    if (len(wanted) == 1 and _is_elsewhere(sentence, key)) or _has_another_weekday(sentence, key):
        return False
    return all(any(_stands_alone(sentence, *span) for span in _places(sentence, part)) for part in wanted)


def gives_in_full(reply: str, key: str) -> bool:
    """Whether a reply has all of a key's words, and not as part of a longer name, as `Paris` is in `Paris Hilton`."""
    reply, wanted = _with_plain_dates(reply), [word for word, _, _ in words(_with_plain_dates(key))]
    wanted = [word for word in wanted if word not in _FILLERS and word != "and"] or wanted
    found = [[each for each in words(reply) if _same(each[0], word)] for word in wanted]
    if not (found and all(found)):
        return False
    starts = (start for _, start, _ in found[0] if not _NAME_BEFORE.search(reply, max(start - 30, 0), start))
    ends = (end for _, _, end in found[-1] if not _NAME_AFTER.match(reply, end))
    return len(_parts(key)) > 1 or wanted[-1].isdigit() or (next(starts, None) is not None and any(ends))


@lru_cache(maxsize=4096)
def _parts(key: str) -> list[list[list[str]]]:
    """The things that a key lists, in any order. Each has the sequences of words that may stand for it."""
    key = re.sub(r"(?<=\S) \(.*?\)", "", _WEEKDAY.sub("", _with_plain_dates(key)))
    # One comma between words qualifies a name, as in "Lima, Peru". A number is never optional.
    listed = re.split(r",? (?:and|&) |, ", key) if re.search(r" and | & |,.*,|\d", key) else key.split(", ")[:1]
    return [forms for part in listed if (forms := _forms(part))]


def _forms(name: str) -> list[list[str]]:
    """A name's words, and for a person with a middle name, the first and the last."""
    whole = [word for word, _, _ in words(name)]
    telling = [word for word in whole if word not in _FILLERS] if len(whole) > 2 or name.islower() else whole
    telling = telling[1:] if telling[:1] == ["the"] and len(telling) > 1 else telling
    has_middle = len(whole) == 3 == len(telling) and name.istitle()
    return [form for form in (telling or whole, *([whole[::2]] if has_middle else ())) if form]


def _places(sentence: str, forms: list[list[str]]) -> Iterator[tuple[int, int]]:
    """Where the words stand in order. A name of two words may have a middle name between them."""
    found = words(sentence)
    for form in forms:
        telling = [each for each in found if each[0] in form or each[0] not in _FILLERS]
        for start in range(len(telling)):
            for spare in range(1 + (form is forms[0] and len(form) == 2)):
                run = telling[start : start + len(form) + spare]
                is_one_name = not spare or len({sentence[at].isupper() for _, at, _ in run}) == 1
                if is_one_name and _spells([word for word, _, _ in run], form):
                    yield run[0][1], run[-1][2]
                    break


def _spells(run: list[str], form: list[str]) -> bool:
    """Whether some words start as a form does, and have all of its words in order."""
    rest = iter(run)
    return _same(run[0], form[0]) and all(any(_same(each, word) for each in rest) for word in form)


def _is_elsewhere(sentence: str, key: str) -> bool:
    """Whether a sentence puts the key's name in another place: Paris, Texas is not Paris, France."""
    name, _, place = key.partition(", ")
    elsewhere = rf"(?i:{re.escape(name)})(?:(?:,| in| \() ?[A-Z]|, \w+(?: \w+)?$)"
    return bool(place) and fold(place) not in fold(sentence) and bool(re.search(elsewhere, sentence))


def _has_another_weekday(sentence: str, key: str) -> bool:
    days = [_WEEKDAY.search(text) for text in (sentence, _with_plain_dates(key))]
    return all(days) and len({day[1].lower() for day in days if day}) > 1


def _same(one: str, other: str) -> bool:
    """A word of some length is the same in the plural."""
    return one == other or (min(len(one), len(other)) > 3 and one.removesuffix("s") == other.removesuffix("s"))


def _stands_alone(sentence: str, start: int, end: int) -> bool:
    return not _ELSE_BEFORE.search(sentence, max(start - 60, 0), start) and not _ELSE_AFTER.match(sentence, end)


def _with_plain_dates(text: str) -> str:
    """Every date as in `14 March 1987`."""

    def spelled(date: re.Match[str]) -> str:
        given = date["month"].casefold()[:3]
        month = MONTHS[int(given) - 1] if given.isdigit() else next(m for m in MONTHS if m.startswith(given))
        return f"{int(date['day'])} {month.title()} {date['year'] or ''}".strip()

    for pattern in _DATES:
        text = pattern.sub(spelled, text)
    return re.sub(rf"(?i)\b({MONTH}),(?= \d{{4}}\b)", r"\1", text)
