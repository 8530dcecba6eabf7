"""The mentions of options in a sentence.

LETTER stands for a letter or a position, NAME for a name, and TERM for a form of "entail" or "contradict", which has
hardly another use than to give a label.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from hlv_assets.studies.cross_cot.controls.redaction.words import LIST_MARK, any_of, as_words, one_of

OPTION = any_of("LETTER, NAME, TERM")
_OPTION_NOUN = any_of("option, choice, hypothesis, alternative, explanation, scenario")
_CARDINALS = ("one", "two", "three", "four", "five", "six")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_AFTER_A_LABEL = any_of(
    r"[^\w\s], is, was, seems, appears, looks, sounds, would, could, should, must, might, may, can, does, fits, makes",
    "explains, works, wins, because, since, as, and, or, nor, but, over, than, then, here, it is, rather, instead",
    "given, if, for, provides, gives, offers, has, matches, follows, holds, fails, says, due, based, being, with",
)
_LETTERED_THING = any_of(
    r"vitamin, plan, type, grade, class, group, point, gate, room, team, section, figure, hepatitis, (?:mrs?|ms|dr) \."
)
_NLI_WORDING = (
    "(?:it )?(?:may or may not|might or might not) be true |it is (?:true|false) (?=\\( )"
    "|(?:true|false) (?!that )|undetermined |neutral(?:ity)? "
)
# What the built-in prompts ask about when their options are numbers.
_RATED_QUALITIES = ("irony", "sarcasm", "paraphrase")
_NLI_TERM = re.compile(r"(?<= )(?:entail|contradict)[a-z]* ")
_ENDING = "(?:ments?|ions?|ing|ed|es|s|e|y|ies|ic|ical|ity|ness|ive|ory|ful|m|tic|ly|ally)"
_WORDING = any_of("NAME, TERM")
_NOUN_BEFORE = re.compile(rf"(?<= )(?:(?:option|choice|letter) (?={OPTION})|hypothesis (?=LETTER ))")
# "(B) neutral", "B. Neutral" and "true (entailment)" each mention one option.
_SAME_OPTION = re.compile(
    rf"(?<= )(?:\( )?(LETTER|NAME|TERM) (?:\) )?(?:(?:(?<=LETTER )[.:,=–—-] )?{_WORDING})?(?:\( {OPTION}\) )?"
)


def _name_pattern(name: str) -> str:
    """A name in any inflection. "No" and numbers are common words, and count only where no noun follows."""
    if name == "no" or not re.search(r"[^\W\d]", name):
        return rf"{re.escape(name)} (?=$|out of |{_AFTER_A_LABEL})"
    if name[-4:].isalpha() and len(name) >= 4:
        stem = re.sub(rf"(?<=[a-z]{{4}}){_ENDING}$", "", name)
        return f"{re.escape(stem)}{_ENDING}? "
    return f"{re.escape(name)} "


def _spellings(option: str) -> set[str]:
    """An option's name, and the two halves of one such as "It is true (entailment)" or "5 - strongly agree"."""
    name = as_words(option).lower().strip(" .")
    halves = re.fullmatch(r"([^(]+) \( ([^()]+) \)|(-?\d+) [-:=] (\D+)", name)
    return {spelling for spelling in (name, *(halves.groups() if halves else ())) if spelling}


def _letter_pattern(letters: str) -> re.Pattern[str]:
    """Finds an option by its letter or its position. The group `other` is a letter that is something else's."""
    letter = any_of(*letters)
    article = rf"(?:(?<=^ )|(?<=[:(.] )|(?<=is )|(?<=says ))A (?!$|{_AFTER_A_LABEL})"
    pronoun = r"I (?=\w)(?!is )"
    number = any_of(*map(str, range(1, len(letters) + 1)), *_CARDINALS[: len(letters)])
    ordinal = any_of(*_ORDINALS[: len(letters)], "last")
    return one_of(
        rf"(?P<other>(?i:{_LETTERED_THING}){letter}|{letter}(?:- [a-z]|\+ ))",
        rf"(?!{article}|{pronoun}){letter}",
        rf"(?:(?<=ption )|(?<=hoice )|(?<= is )|(?<= be )|(?<=nswer : ))(?i:{letter})(?=$|[.,)] |because )",
        rf"(?i:\( {letter}\) |letter {letter}|{_OPTION_NOUN}{number}|h(?:yp)?[12] )",
        rf"(?i:(?:(?<=hypothesis is )|(?<=answer is )|(?<=answer : )|number ){number}(?=$|[.,] ))",
        rf"(?i:the {ordinal}(?:{_OPTION_NOUN}|one |(?=$|[.,] |is |seems |fits |makes ))|the (?:former|latter) )",
    )


def _list_pattern(count: int) -> re.Pattern[str]:
    """Finds a list of all the options, which favours none."""
    item = f"(?:an? )?{OPTION}"
    return one_of(
        rf"{OPTION}(?:(?:or|/|vs|versus) {item}){{{max(count - 1, 1)}}}",
        rf"{OPTION}(?:[,;] {item}){{{max(count - 2, 0)}}}(?:(?:, )?(?:or|and) |[,;] ){item}",
        rf"from {OPTION}to {OPTION}",
        rf"(?:LETTER (?:is|=|means|for) {_WORDING}(?:[,;] )?(?:and |or )?){{{max(count, 2)}}}",
    )


class Vocabulary:
    """The ways to mention the options of one item."""

    def __init__(self, letters: str, options: Sequence[str]) -> None:
        names = sorted({name for option in options for name in _spellings(option)}, key=lambda name: (-len(name), name))
        self.count = len(letters)
        self.is_nli = any(_NLI_TERM.search(f" {name} ") for name in names if len(name.split()) <= 3)
        patterns = [_name_pattern(name) for name in names if not (self.is_nli and _NLI_TERM.fullmatch(f" {name} ", 1))]
        if self.is_nli:
            patterns.append(_NLI_WORDING)
        elif all(name.lstrip("-").isdigit() for name in names):
            patterns += map(_name_pattern, _RATED_QUALITIES)
        self._name = one_of(*patterns or ["(?!)"])
        self._letter = _letter_pattern(letters)
        self._all_options = _list_pattern(self.count)

    def marked(self, sentence: str) -> str:
        """The sentence's words in lower case, with a marker for each option, and a list of them all as "options"."""
        # Letters are found by their case. `as_words` leaves no asterisk, so one can hold their place.
        text = self._letter.sub(lambda found: found["other"] or "* ", as_words(LIST_MARK.sub("", sentence)))
        text = _NOUN_BEFORE.sub("", self._named(text).replace("*", "LETTER"))
        return self._all_options.sub("options ", _SAME_OPTION.sub(r"\1 ", text))

    def opens_with_name(self, text: str) -> bool:
        return self._named(as_words(text)).startswith((" NAME ", " TERM "))

    def _named(self, words: str) -> str:
        text = self._name.sub("NAME ", words.lower())
        return _NLI_TERM.sub("TERM ", text) if self.is_nli else text


vocabulary = lru_cache(maxsize=64)(Vocabulary)
