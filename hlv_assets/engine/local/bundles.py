"""Sorts a group's prompts into bundles: a long stem of tokens, and the prompts that leave it by only a few.

A trace's prefixes make one bundle, since each is a start of the trace and then a short cue.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator

from hlv_assets.engine.local.cache import common_length

Tokens = tuple[int, ...]

LONGEST_BRANCH = 48
"""A prompt with more tokens of its own gets a stem of its own."""

MOST_PROMPTS = 16
"""The branches of a bundle attend under a mask over its whole stem, which more of them would make wasteful."""


def bundles(prompts: Iterable[Tokens]) -> Iterator[tuple[Tokens, dict[Tokens, int]]]:
    """Each stem with its prompts, and how many of its tokens each has. A stem shares most with the one before it."""
    stems: list[Tokens] = []
    shared_with: dict[Tokens, dict[Tokens, int]] = {}
    for prompt in sorted(prompts, key=len, reverse=True):
        place = bisect(stems, prompt)
        neighbours = stems[max(place - 1, 0) : place + 1]
        shared, stem = max(((common_length(each, prompt), each) for each in neighbours), default=(0, ()))
        if not stem or len(prompt) - shared > LONGEST_BRANCH:
            shared, stem = len(prompt), prompt
            stems.insert(place, stem)
        shared_with.setdefault(stem, {})[prompt] = shared
    for stem in stems:
        in_order = sorted(shared_with[stem].items(), key=lambda pair: pair[1])
        for start in range(0, len(in_order), MOST_PROMPTS):
            some = dict(in_order[start : start + MOST_PROMPTS])
            yield stem[: max(some.values())], some
