"""Stable digests and seeds. Stored results are found by them, so their values must never change."""

import hashlib
import json
from collections.abc import Iterable
from itertools import accumulate
from json.encoder import encode_basestring_ascii

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def fingerprint(*values: object) -> str:
    """A 128-bit digest of JSON values, the same on every machine."""
    try:  # A plan takes this of very many texts, for which it is the same JSON in half the time.
        text = f"[{','.join(map(encode_basestring_ascii, values))}]"  # type: ignore[arg-type]
    except TypeError:
        text = _ENCODER.encode(values)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def seed_for(*values: object) -> int:
    """A seed for the random choice that the values name. 31 bits, which every server accepts."""
    return int(fingerprint(*values)[:8], 16) >> 1


def running_digests(values: Iterable[object]) -> list[str]:
    """A digest of a list's first 0, 1, 2 and so on values. Appending to the list only appends to the digests."""
    return list(accumulate(values, fingerprint, initial=""))
