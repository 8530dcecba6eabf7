"""Stable digests and seeds. Stored results are found by them, so their values must never change."""

import hashlib
import json

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def fingerprint(*values: object) -> str:
    """A 128-bit digest of JSON values, the same on every machine."""
    return hashlib.sha256(_ENCODER.encode(values).encode()).hexdigest()[:32]


def seed_for(*values: object) -> int:
    """A seed for the random choice that the values name. 31 bits, which every server accepts."""
    return int(fingerprint(*values)[:8], 16) >> 1
