"""Stable digests and seeds. Stored results are found by them, so their values must never change."""

import hashlib
import json
from collections.abc import Iterable
from itertools import accumulate

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def fingerprint(*values: object) -> str:
    """A 128-bit digest of JSON values, the same on every machine."""
    return hashlib.sha256(_ENCODER.encode(values).encode()).hexdigest()[:32]


def seed_for(*values: object) -> int:
    """A seed for the random choice that the values name. 31 bits, which every server accepts."""
    return int(fingerprint(*values)[:8], 16) >> 1


def running_digests(values: Iterable[object]) -> list[str]:
    """A digest of a list's first 0, 1, 2 and so on values. Appending to the list only appends to the digests."""
    return list(accumulate(values, fingerprint, initial=""))
