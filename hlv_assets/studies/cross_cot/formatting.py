r"""The reading `through_formatting`: an option's probability, summed over the ways of formatting its letter.

A model that is about to write ` **B**` or ` $\boxed{B}$` gives ` B` little probability. So each likely token that is
only formatting is appended to the prompt, and the letters are read again after it.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import Reading, ReadRequest

LEAST_PROBABILITY = 0.01
"""A path of formatting tokens that is less likely than this is not followed."""

MOST_TOKENS = 6
r"""The longest path. A line break and `$\boxed{\text{` take six tokens in common vocabularies."""

_COMMANDS = (r"\boxed{", r"\text{", r"\textbf{", r"\mathbf{", r"\mathrm{", r"\(", r"\[")
_WHOLE = rf"""(?:[\s*_`#"'“”‘’«(\[{{:$（：「【]|{"|".join(map(re.escape, _COMMANDS))})*"""
_COMMAND_STARTS = sorted({command[:n] for command in _COMMANDS for n in range(1, len(command))})
_FORMATTING = re.compile(_WHOLE)
_START_OF_FORMATTING = re.compile(f"{_WHOLE}(?:{'|'.join(map(re.escape, _COMMAND_STARTS))})?")


@dataclass(frozen=True)
class _Path:
    """Formatting tokens after the cue: their number, their text and their joint log-probability."""

    length: int = 0
    text: str = ""
    log_probability: float = 0.0


@dataclass(frozen=True)
class ThroughFormatting:
    """Makes the requests for one set of option letters, and adds up their readings."""

    chat: ChatFormat
    letters: tuple[str, ...]
    option_ids: Sequence[int]

    def request(self, prompt: Sequence[int]) -> ReadRequest:
        return self._request(prompt, _Path())

    def total(self, first: Reading) -> Reading:
        """A reading whose logits are the logarithms of the options' totals, on the scale of the first one's."""
        if first.status != "ok" or first.logsumexp is None:
            return first
        terms: list[list[float]] = [[] for _ in self.letters]
        for path, reading in self._readings(_Path(), first):
            if reading.status != "ok":
                # What a path would have added is unknown, and never taken for 0.
                return replace(first, logits=[None] * len(terms), status=reading.status, followed=())
            for option, logit in self._letters_in(path, reading, first.logsumexp):
                terms[option].append(logit)
        return replace(first, logits=[float(np.logaddexp.reduce(each)) for each in terms], followed=())

    def _request(self, prompt: Sequence[int], path: _Path) -> ReadRequest:
        return ReadRequest(prompt, self._asked(path), partial(self._follow, prompt, path))

    def _follow(self, prompt: Sequence[int], path: _Path, reading: Reading) -> list[ReadRequest]:
        return [self._request([*prompt, token], longer) for token, longer in self._branches(path, reading)]

    def _asked(self, path: _Path) -> Sequence[int]:
        """The letters' tokens in the form that comes next."""
        return (path.length and self.chat.letter_ids(self.letters, path.text)) or self.option_ids

    def _other_tokens(self, path: _Path, reading: Reading) -> Iterator[tuple[int, str, float]]:
        """The top tokens that are plain text and were not asked for, each with the text of the path that it ends."""
        asked = self._asked(path)
        for token, log_probability in reading.top:
            if token not in asked and not self.chat.is_control(token) and (text := self.chat.token_text(token)):
                yield token, path.text + text, log_probability

    def _branches(self, path: _Path, reading: Reading) -> Iterator[tuple[int, _Path]]:
        if reading.status != "ok" or path.length == MOST_TOKENS:
            return
        for token, text, log_probability in self._other_tokens(path, reading):
            joint = path.log_probability + log_probability
            if joint >= math.log(LEAST_PROBABILITY) and _START_OF_FORMATTING.fullmatch(text):
                yield token, _Path(path.length + 1, text, joint)

    def _readings(self, path: _Path, reading: Reading) -> Iterator[tuple[_Path, Reading]]:
        yield path, reading
        for (_, longer), followed in zip(self._branches(path, reading), reading.followed, strict=True):
            yield from self._readings(longer, followed)

    def _letters_in(self, path: _Path, reading: Reading, scale: float) -> Iterator[tuple[int, float]]:
        """Each token that ends a path with a letter: the option, and the whole path's log-probability plus `scale`."""
        offset = path.log_probability + scale
        if _FORMATTING.fullmatch(path.text):
            shift = offset - (reading.logsumexp or 0)
            yield from ((option, logit + shift) for option, logit in enumerate(reading.logits) if logit is not None)
        for _, text, log_probability in self._other_tokens(path, reading):
            for option, letter in enumerate(self.letters):
                if text.endswith(letter) and _FORMATTING.fullmatch(text.removesuffix(letter)):
                    yield option, log_probability + offset
