"""Tokenizes the prefixes of one text without going through their common start again and again.

A cut can change the tokens before it, but a tokenizer first splits its input into words, and encodes each on its own.
So a prefix has the tokens of the longer text up to a few words before the cut, and only the rest is tokenized anew.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

LEAD_IN_WORDS = 2
"""The first words of a rest are dropped, since a tokenizer may treat the start of its input in a way of its own."""
CHANGED_WORDS = 3
"""How many whole words before a cut it can change. A run of spaces and line breaks may be several words."""


class _Word(NamedTuple):
    """Where a word starts: at which token, with which id, and the characters of that token."""

    place: int
    token: int
    start: int
    end: int


def encode_with_ending(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], ending: str) -> list[list[int]]:
    """The tokens of each text with the ending, as if each had been tokenized whole. No special token is added."""

    def encode(inputs: list[str]) -> Any:
        return tokenizer([each + ending for each in inputs], add_special_tokens=False, verbose=False)

    if not tokenizer.is_fast:  # Only the `tokenizers` library says where its words are.
        return [encode([text])["input_ids"][0] for text in texts]
    encoded: dict[str, list[int]] = {}
    waiting = sorted(set(texts), key=len)
    while waiting:
        longest = waiting.pop()
        (whole,) = encode([longest]).encodings
        encoded[longest] = whole.ids
        prefixes = [text for text in waiting if longest.startswith(text)]
        words = _words(whole) if prefixes else []
        joins = {text: join for text in prefixes if (join := _join(words, len(text)))}
        rests = encode([text[lead_in:] for text, (lead_in, _) in joins.items()]).encodings if joins else []
        for (text, (lead_in, word)), rest in zip(joins.items(), rests, strict=True):
            same = (word.token, word.start - lead_in, word.end - lead_in)
            if again := next((each for each in _words(rest) if each[1:] == same), None):
                encoded[text] = encoded[longest][: word.place] + rest.ids[again.place :]
        waiting = [text for text in waiting if text not in encoded]
    return [encoded[text] for text in texts]


def _words(encoding: Any) -> list[_Word]:
    ids, offsets = encoding.ids, encoding.offsets
    starts = (index for index, (before, own) in enumerate(pairwise([-1, *encoding.word_ids])) if before != own)
    return [_Word(index, ids[index], *offsets[index]) for index in starts]


def _join(words: Sequence[_Word], cut: int) -> tuple[int, _Word] | None:
    """The character at which a prefix's rest begins, and the word from which the rest's tokens count."""
    join = bisect_right(words, cut, key=lambda word: word.start) - 1 - CHANGED_WORDS
    return (words[join - LEAD_IN_WORDS].start, words[join]) if join >= LEAD_IN_WORDS else None
