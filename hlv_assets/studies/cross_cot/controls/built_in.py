"""The four controls that need no model.

Their texts never change between releases. So, unlike a user's, they are not stored, but made as they are read.
"""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, groupby, pairwise
from random import Random
from typing import Any

from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.controls.control import Control, control
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.sources.source import Loaded, Source, TraceRef, studied, studied_to_come
from hlv_assets.studies.cross_cot.text.segments import segment_ends

PLACEHOLDER = "..."

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, kana and Chinese characters. Each counts as a word."""

WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def built_in_controls(config: CrossCotConfig) -> list[Control]:
    @control(label="with another item's trace")
    def mismatched(trace: str, item: Item, random: Random) -> str:
        return trace  # `BuiltInSource` hands it the donor's.

    @control(label="with the answer statements removed")
    def redacted(trace: str, item: Item, random: Random) -> str:
        from hlv_assets.studies.cross_cot.controls.redaction import redact  # Its patterns are slow to compile.

        return redact(trace, item.letters, item.file_options or item.options, config.redaction)

    @control(label="with dots in place of the words")
    def filler(trace: str, item: Item, random: Random) -> str:
        return as_dots(trace)

    @control(label="with the sentences shuffled")
    def shuffled(trace: str, item: Item, random: Random) -> str:
        return in_another_order(trace, config.seed)

    return [mismatched, redacted, filler, shuffled]


@dataclass
class BuiltInSource:
    """Its digests are those that stored readings are found by. It takes labelled items, in their own order."""

    base: Source
    function: Control
    redaction: int
    seed: int
    kind = "control"
    declined = ()

    @property
    def control(self) -> str:
        return self.function.name

    @property
    def label(self) -> str:
        return self.function.label

    @property
    def name(self) -> str:
        return f"{self.base.name}:{self.control}"

    @property
    def settings(self) -> dict[str, Any]:
        own = {"redacted": {"redaction": self.redaction}, "shuffled": {"seed of the order": self.seed}}
        if self.control == "mismatched" and any(trace.n_unspaced for trace in self.base.traces):
            own["mismatched"] = {"unspaced characters count as words": True}
        return self.base.settings | own.get(self.control, {})

    @property
    def unwritten(self) -> list[tuple[Item, int]]:
        return studied_to_come(self.base)

    @cached_property
    def traces(self) -> list[TraceRef]:
        originals = studied(self.base.traces)
        if self.control == "filler":
            return [trace._replace(digest=self._digest(trace), address=trace, n_unspaced=0) for trace in originals]
        if self.control != "mismatched":
            return [trace._replace(digest=self._digest(trace), address=trace) for trace in originals]
        mismatched = []
        for _, group in groupby(sorted(originals, key=_pool), _pool):
            if len(pool := list(group)) > 1:
                for own, place in zip(pool, donors([trace.n_words for trace in pool]), strict=True):
                    mismatched.append(pool[place]._replace(item=own.item, address=pool[place]))
        return mismatched

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        made_from, mismatched, unused = defaultdict(list), self.control == "mismatched", Random()
        own_digests = {(t.item.dataset, t.item.uid, t.replicate): t.digest for t in studied(self.base.traces)}
        for trace in traces:
            made_from[trace.address.address].append(trace)
        for base, row in self.base.stream([same[0].address for same in made_from.values()]):
            for trace in made_from[base.address]:
                item = trace.item
                text = self.function(row["reasoning"], item, unused)
                if mismatched:
                    changed = base.digest != own_digests[item.dataset, item.uid, trace.replicate]
                else:
                    changed = text != row["reasoning"].strip()
                altered = {
                    "reasoning": text,
                    "changed": changed,
                    "donor_uid": base.item.uid if mismatched else None,
                    "fingerprint": fingerprint(row["fingerprint"], trace.digest, item.uid),
                }
                yield trace, altered | {name: row[name] for name in ("finish_reason", "other_prompt", "truncated")}

    def _digest(self, trace: TraceRef) -> str:
        """Stands for the altered text, which is not made until it is read."""
        item = trace.item
        given = {"redacted": (self.redaction, item.file_options or item.options), "shuffled": (self.seed,)}
        return fingerprint(trace.digest, self.control, *given.get(self.control, ()))


def _pool(trace: TraceRef) -> tuple[str, int]:
    return trace.item.dataset, trace.replicate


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


def as_dots(reasoning: str) -> str:
    """A placeholder for each word, on the same lines."""
    return "\n".join(" ".join([PLACEHOLDER] * len(WORD.findall(line))) for line in reasoning.strip().splitlines())


def in_another_order(reasoning: str, seed: int) -> str:
    """A trace's sentences in another order, if they have one. Each takes along the whitespace that follows it."""
    text = reasoning.strip()
    starts = [len(text) - len(text[end:].lstrip()) for end in segment_ends(text)[:-1]]
    sentences = [f"{text}\n"[start:end] for start, end in pairwise([0, *starts, len(text) + 1])]
    words, digest = [sentence.strip() for sentence in sentences], fingerprint(seed, text)
    if len(set(words)) < 2:
        return text
    draws = (sorted(range(len(words)), key=lambda place: fingerprint(digest, draw, place)) for draw in count())
    order = next(order for order in draws if [words[place] for place in order] != words)
    return "".join(sentences[place] for place in order).rstrip()
