"""Units of model work, and how each kind is stored."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import pyarrow as pa

from hlv_assets.hashing import fingerprint
from hlv_assets.pipeline.identity import Identity
from hlv_assets.store.shelf import Shelf

TRACE_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "digest": pa.string(),
        "n_words": pa.int32(),
        "dataset": pa.string(),
        "uid": pa.string(),
        "replicate": pa.int32(),
        "reasoning": pa.large_string(),
        "answer": pa.large_string(),
        "finish_reason": pa.string(),
        "n_tokens": pa.int32(),
        "seed": pa.int64(),
        "sampling": pa.string(),
    }
)

READING_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "step": pa.int32(),
        "logits": pa.list_(pa.float64()),
        "logsumexp": pa.float64(),
        "raw_logits": pa.bool_(),
        "option_token_ids": pa.list_(pa.int32()),
        "n_tokens": pa.int32(),
        "status": pa.string(),
    }
)
"""An item's step 0 is a unit of its own, so that all sources get the very same reading. A trace's steps follow."""


@dataclass(frozen=True)
class Work:
    """The units that a partition needs on one shelf. `awaited` more will be known once their traces are written."""

    model: Identity
    shelf: Shelf
    keys: Sequence[str]
    awaited: int = 0

    @cached_property
    def missing(self) -> list[str]:
        homes = self.shelf.homes
        return [key for key in self.keys if key not in homes]

    @cached_property
    def state(self) -> str:
        """Changes whenever the stored rows of these units do."""
        homes = self.shelf.homes
        stored = [key for key in self.keys if key in homes] if self.missing else self.keys
        return hashlib.sha256("".join([*stored, *map(homes.__getitem__, stored)]).encode()).hexdigest()


def growth(name: str, values: Iterable[object]) -> list[str]:
    """A fact for every start of a list. The last is the list's own, and it stays true if the list is appended to."""
    return list(accumulate(values, fingerprint, initial=name))
