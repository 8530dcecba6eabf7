"""Controls: altered traces that test what a reader really follows."""

import re
from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import count, pairwise

from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.segments import segment_ends

PLACEHOLDER = "..."

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, kana and Chinese characters. Each counts as a word."""

_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def donors(lengths: Sequence[int]) -> list[int]:
    """For each trace, the position of another of similar length. Needs at least two.

    A trace looks only at earlier ones (the first takes the second), so that appending items changes no pair.
    """
    earlier = [(lengths[0], 0)]
    chosen = [1]
    for position, length in enumerate(lengths[1:], start=1):
        # Among equal lengths the latest wins, so that traces which all hit the cap do not share one donor.
        at = bisect_left(earlier, (length, position))
        chosen.append(min(earlier[max(at - 1, 0) : at + 1], key=lambda other: abs(other[0] - length))[1])
        insort(earlier, (length, position))
    return chosen


def filler(reasoning: str) -> str:
    """A placeholder for each word, on the same lines."""
    return "\n".join(" ".join([PLACEHOLDER] * len(_WORD.findall(line))) for line in reasoning.strip().splitlines())


def shuffled(reasoning: str, seed: int) -> str:
    """The same sentences in another order, if they have one. Each takes along the whitespace that follows it."""
    text = reasoning.strip()
    starts = [len(text) - len(text[end:].lstrip()) for end in segment_ends(text)[:-1]]
    sentences = [f"{text}\n"[start:end] for start, end in pairwise([0, *starts, len(text) + 1])]
    words, digest = [sentence.strip() for sentence in sentences], fingerprint(seed, text)
    if len(set(words)) < 2:
        return text
    draws = (sorted(range(len(words)), key=lambda place: fingerprint(digest, draw, place)) for draw in count())
    order = next(order for order in draws if [words[place] for place in order] != words)
    return "".join(sentences[place] for place in order).rstrip()
