"""Units of model work: which a partition needs, and which of them are stored."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from hlv_assets.hashing import fingerprint
from hlv_assets.planning.identity import Identity
from hlv_assets.store.shard_set import ShardSet


@dataclass(frozen=True)
class Work:
    """The units that a partition needs from one model under one set of settings.

    `awaited` more will be known once the work upstream of them is done.
    """

    model: Identity
    shards: ShardSet
    keys: Sequence[str]
    awaited: int = 0

    @cached_property
    def missing(self) -> list[str]:
        shard_of = self.shards.shard_of
        return [key for key in self.keys if key not in shard_of]

    @cached_property
    def state(self) -> str:
        """Changes whenever the stored rows of these units do."""
        shard_of = self.shards.shard_of
        stored = [key for key in self.keys if key in shard_of] if self.missing else self.keys
        return hashlib.sha256("".join([*stored, *map(shard_of.__getitem__, stored)]).encode()).hexdigest()


def tokens_per_unit(works: Iterable[Work]) -> float | None:
    """The mean cost of the units stored so far, or None before there are any."""
    spent = next((work.shards.spent for work in works if work.shards.notes), None)
    return spent.tokens / spent.units if spent and spent.units else None


def running_digests(values: Iterable[object]) -> list[str]:
    """A digest of a list's first 0, 1, 2 and so on values. Appending to the list only appends to the digests."""
    return list(accumulate(values, fingerprint, initial=""))
