r"""The reading `through_formatting`: an option's probability, summed over the ways of formatting its letter.

A model that is about to write ` **B**` or ` $\boxed{B}$` gives ` B` little probability. So each likely token that is
only formatting is appended to the prompt, and the letters are read again after it.

Where a sentence can start, "A" and "I" may be words. They are appended too, and count as far as the model ends there.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import Reading, ReadRequest

LEAST_PROBABILITY = 0.01
"""A path of formatting tokens that is less likely than this is not followed."""

MOST_TOKENS = 6
r"""The longest path. A line break and `$\boxed{\text{` take six tokens in common vocabularies."""

LEAST_WORD_PROBABILITY = 0.001
"""A letter that may be a word, but is less likely than this, is counted without a look at what follows it."""

_WORDS = ("A", "I")
_SENTENCE_GOES_ON = re.compile(r" ?(?!(?:is|seems|fits|because|since|as|and|or)$)\w|['’]\w")
"""The token after a word. Those that are excepted follow an option's letter, and never the word "a"."""

_COMMANDS = (r"\boxed{", r"\text{", r"\textbf{", r"\mathbf{", r"\mathrm{", r"\(", r"\[")
_TAG_START = "<[a-z]+"
"""As in `<b>B</b>`. A tag is in lower case, since `<B>` is the letter in brackets."""

_WHOLE = rf"""(?:[\s*_`#"'“”‘’«(\[{{<:$（：「【]|{_TAG_START}>|{"|".join(map(re.escape, _COMMANDS))})*"""
_COMMAND_STARTS = sorted({command[:n] for command in _COMMANDS for n in range(1, len(command))})
FORMATTING = re.compile(_WHOLE)
_START_OF_FORMATTING = re.compile(f"{_WHOLE}(?:{_TAG_START}|{'|'.join(map(re.escape, _COMMAND_STARTS))})?")


@dataclass(frozen=True)
class Path:
    """Formatting tokens after the cue: their number, their text and their joint log-probability."""

    length: int = 0
    text: str = ""
    log_probability: float = 0.0


class _Letter(NamedTuple):
    """A token that ends a path with an option's letter, and its log-probability after that path."""

    option: int
    token: int
    log_probability: float
    may_be_a_word: bool


@dataclass(frozen=True)
class ThroughFormatting:
    """Makes the requests for one set of option letters, and adds up their readings."""

    chat: ChatFormat
    cue: str
    letters: tuple[str, ...]
    option_ids: Sequence[int]

    def request(self, prompt: Sequence[int]) -> ReadRequest:
        return self._request(prompt, Path())

    def total(self, first: Reading) -> Reading:
        """A reading whose logits are the logarithms of the options' totals, on the scale of the first one's."""
        if first.status != "ok" or first.logsumexp is None:
            return (
                first if len(first.logits) == len(self.letters) else replace(first, logits=[None] * len(self.letters))
            )
        terms: list[list[float]] = [[] for _ in self.letters]
        try:
            for option, log_probability in self._terms(Path(), first):
                terms[option].append(log_probability + first.logsumexp)
        except _UnreadError as unread:
            # What a path would have added is unknown, and never taken for 0.
            return replace(first, logits=[None] * len(terms), status=unread.reading.status, followed=())
        return replace(first, logits=[float(np.logaddexp.reduce(each)) for each in terms], followed=())

    def _request(self, prompt: Sequence[int], path: Path) -> ReadRequest:
        return ReadRequest(prompt, self._asked(path), partial(self._follow, prompt, path))

    def _follow(self, prompt: Sequence[int], path: Path, reading: Reading) -> list[ReadRequest]:
        if reading.status != "ok":
            return []
        longer = [self._request([*prompt, token], each) for token, each in self._branches(path, reading)]
        words = [letter for letter in self._letters(path, reading) if letter.may_be_a_word]
        return [*longer, *(ReadRequest([*prompt, letter.token], ()) for letter in words)]

    def _asked(self, path: Path) -> Sequence[int]:
        """The letters' tokens in the form that comes next."""
        return (path.length and self.chat.letter_ids(self.letters, path.text)) or self.option_ids

    def _other_tokens(self, path: Path, reading: Reading) -> Iterator[tuple[int, str, float]]:
        """The top tokens that are plain text and were not asked for, each with the text of the path that it ends."""
        asked = self._asked(path)
        for token, log_probability in reading.top:
            if token not in asked and not self.chat.is_control(token) and (text := self.chat.token_text(token)):
                yield token, path.text + text, log_probability

    def _branches(self, path: Path, reading: Reading) -> Iterator[tuple[int, Path]]:
        if path.length == MOST_TOKENS:
            return
        for token, text, log_probability in self._other_tokens(path, reading):
            joint = path.log_probability + log_probability
            if joint >= math.log(LEAST_PROBABILITY) and _START_OF_FORMATTING.fullmatch(text):
                yield token, Path(path.length + 1, text, joint)

    def _letters(self, path: Path, reading: Reading) -> Iterator[_Letter]:
        def letter(option: int, token: int, log_probability: float, formatting: str) -> _Letter:
            is_mid_sentence = (self.cue + formatting).rstrip(" ")[-1:].isalnum()
            is_likely = path.log_probability + log_probability >= math.log(LEAST_WORD_PROBABILITY)
            may_be_a_word = self.letters[option] in _WORDS and is_likely and not is_mid_sentence
            return _Letter(option, token, log_probability, may_be_a_word)

        if FORMATTING.fullmatch(path.text):
            for option, (token, logit) in enumerate(zip(self._asked(path), reading.logits, strict=True)):
                if logit is not None:
                    yield letter(option, token, logit - (reading.logsumexp or 0), path.text)
        for token, text, log_probability in self._other_tokens(path, reading):
            for option, name in enumerate(self.letters):
                if text.endswith(name) and FORMATTING.fullmatch(before := text.removesuffix(name)):
                    yield letter(option, token, log_probability, before)

    def _terms(self, path: Path, reading: Reading) -> Iterator[tuple[int, float]]:
        """Each way from here to an option, with its log-probability. The follow-ups come in the order of `_follow`."""
        followed = map(checked, reading.followed)
        for _, longer in self._branches(path, reading):
            yield from self._terms(longer, next(followed))
        for letter in self._letters(path, reading):
            share = self._share_that_ends(next(followed)) if letter.may_be_a_word else 1
            yield letter.option, path.log_probability + letter.log_probability + math.log(share)

    def _share_that_ends(self, after: Reading) -> float:
        """The probability that a letter starts no sentence, judged by the top tokens after it. So it is never 0."""
        shares = {token: math.exp(log_probability) for token, log_probability in after.top}
        texts = {token: self.chat.token_text(token) for token in shares if not self.chat.is_control(token)}
        going_on = sum(shares[token] for token, text in texts.items() if _SENTENCE_GOES_ON.match(text))
        return max(1 - going_on / sum(shares.values()), LEAST_WORD_PROBABILITY) if going_on else 1


class _UnreadError(Exception):
    def __init__(self, reading: Reading) -> None:
        self.reading = reading


def checked(reading: Reading) -> Reading:
    if reading.status != "ok":
        raise _UnreadError(reading)
    return reading
