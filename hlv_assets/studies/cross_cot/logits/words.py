"""The reading of `answers: words`: an option's probability is that of the tokens which tell it from all others.

The options' spellings form a tree of tokens, which is followed until one option is left. The rest of its name costs
nothing. Where one name is the start of another, it gets all that does not go on to the other.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from hlv_assets.engine.protocol import Reading, ReadRequest
from hlv_assets.studies.cross_cot.logits.formatting import FORMATTING, Path, ThroughFormatting, checked

LEAST_AFTER_FORMATTING = 1e-6
"""After formatting, tokens that several options share are not followed if they are less likely than this."""

_LEAST_REST = 1e-7
"""What is left of 1 is known no better than this."""


class _Spelling(NamedTuple):
    """One way to write an option, and those of its tokens that are still to come."""

    option: int
    text: str
    tokens: tuple[int, ...]


class _Node(NamedTuple):
    """Some first tokens of spellings. `option` is the only one left, or else the one whose name ends here."""

    option: int | None
    children: dict[int, "_Node"]


@dataclass(frozen=True)
class ThroughWords(ThroughFormatting):
    """Its `letters` are the options' names, and it needs no `option_ids`."""

    def _asked(self, path: Path) -> Sequence[int]:
        return list(self._root(path).children)

    def _follow(self, prompt: Sequence[int], path: Path, reading: Reading) -> list[ReadRequest]:
        if reading.status != "ok":
            return []
        longer = [self._request([*prompt, token], each) for token, each in self._branches(path, reading)]
        return [*longer, *self._descend(prompt, path, self._root(path), path.log_probability, reading)]

    def _descend(
        self, prompt: Sequence[int], path: Path, node: _Node, so_far: float, reading: Reading
    ) -> list[ReadRequest]:
        return [
            ReadRequest(
                [*prompt, token], list(child.children), partial(self._descend, [*prompt, token], path, child, joint)
            )
            for token, child, joint in self._steps(path, node, so_far, reading)
            if child.children
        ]

    def _terms(self, path: Path, reading: Reading) -> Iterator[tuple[int, float]]:
        followed = map(checked, reading.followed)
        for _, longer in self._branches(path, reading):
            yield from self._terms(longer, next(followed))
        yield from self._endings(path, self._root(path), path.log_probability, reading, followed)

    def _endings(
        self, path: Path, node: _Node, so_far: float, reading: Reading, followed: Iterator[Reading]
    ) -> Iterator[tuple[int, float]]:
        for _, child, joint in self._steps(path, node, so_far, reading):
            if child.children:
                after = next(followed)
                yield from self._endings(path, child, joint, after, map(checked, after.followed))
            elif child.option is not None:
                yield child.option, joint
        if node.option is not None:
            going_on = sum(map(math.exp, _log_probabilities(reading)))
            yield node.option, so_far + math.log(max(1 - going_on, _LEAST_REST))

    def _steps(self, path: Path, node: _Node, so_far: float, reading: Reading) -> Iterator[tuple[int, _Node, float]]:
        """Each next token that counts, with the joint log-probability."""
        if reading.status == "ok" and FORMATTING.fullmatch(path.text):
            for (token, child), own in zip(node.children.items(), _log_probabilities(reading), strict=True):
                if not (path.length and child.children and so_far + own < math.log(LEAST_AFTER_FORMATTING)):
                    yield token, child, so_far + own

    def _root(self, path: Path) -> _Node:
        """Straight after a word of the cue, a name needs its space."""
        return self._roots[not path.length and self.cue.rstrip(" ")[-1:].isalnum() and self.cue.isascii()]

    @cached_property
    def _roots(self) -> dict[bool, _Node]:
        spelled = list(self._spellings())
        spaced = [each for each in spelled if each.text.startswith(" ")]
        return {False: self._tree(spelled, "", spelled), True: self._tree(spaced, "", spaced)}

    def _spellings(self) -> Iterator[_Spelling]:
        """A name in another letter case counts, unless another option can be written in that way too."""
        cases = [{name, name.lower(), name[0].upper() + name[1:], name.title()} for name in self.letters]
        for option, own in enumerate(cases):
            others = set().union(*cases[:option], *cases[option + 1 :])
            for text in (space + case for case in sorted(own - others | {self.letters[option]}) for space in (" ", "")):
                yield _Spelling(option, text, tuple(self.chat.encode_text(text)))

    def _tree(self, own: list[_Spelling], text: str, every: list[_Spelling]) -> _Node:
        """`own` are the spellings whose usual tokens lead here. Another may go on from this text in other tokens."""
        known = {each.text for each in own}
        others = (each for each in every if each.text.startswith(text) and each.text not in known)
        left = [*own, *(each._replace(tokens=tuple(self.chat.encode_text(each.text[len(text) :]))) for each in others)]
        if len({each.option for each in left}) == 1 and not FORMATTING.fullmatch(text):
            return _Node(left[0].option, {})
        ended = next((each.option for each in left if not each.tokens), None)
        children = {}
        for token in dict.fromkeys(each.tokens[0] for each in left if each.tokens):
            after = [each._replace(tokens=each.tokens[1:]) for each in left if each.tokens[:1] == (token,)]
            children[token] = self._tree(after, text + self.chat.token_text(token), every)
        return _Node(ended, children)


def _log_probabilities(reading: Reading) -> list[float]:
    return [logit - (reading.logsumexp or 0) for logit in reading.logits if logit is not None]
