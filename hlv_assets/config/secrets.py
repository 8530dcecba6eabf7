"""Keeps keys out of fingerprints, logs, tables and archives, where settings of free form may hold some.

A value that may be a key is replaced by its digest. It still tells results apart, so a wrong guess mixes none up.
"""

import re
from collections.abc import Sequence
from typing import Any

from hlv_assets.hashing import fingerprint

WITHHELD = "withheld-"

_NOUN = r"(?:token|key|secret|passw(?:or)?d|auth(?:orization)?|credentials?|cookie|headers?)"
_NAME = re.compile(rf"{_NOUN}$", re.IGNORECASE)
_NAMED_INSIDE = re.compile(rf"""{_NOUN}["']?\s*[:=]|://[^/\s]*@|\bbearer\s""", re.IGNORECASE)
_RANDOM_TEXT = re.compile(r"(?<![A-Za-z0-9])(?![0-9a-f]{40}\b)[A-Za-z0-9]{24,}")
"""Longer than any word, and no commit."""


def masked(value: Any, name: str = "") -> Any:
    """A JSON value without what is named as a key, or looks like one. Masking it again changes nothing."""
    is_named = bool(_NAME.search(name))
    if isinstance(value, dict):
        return {key: masked(inner, name if is_named else str(key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [masked(inner, name) for inner in value]
    if not isinstance(value, str) or value.startswith(WITHHELD):
        return value
    is_secret = is_named or _NAMED_INSIDE.search(value) or _RANDOM_TEXT.search(value)
    return WITHHELD + fingerprint(value)[:12] if is_secret else value


def masked_command(words: Sequence[str]) -> list[str]:
    """A command line, in which a flag names the values that follow it."""
    found, flag = [], ""
    for word in words:
        if flag_of(word):
            flag, equals, value = word.partition("=")
            found.append(flag + equals + (value and masked(value, flag)))
        else:
            found.append(masked(word, flag))
    return found


def masked_url(url: str) -> str:
    """An address without its query, and without a key in its path."""
    return _RANDOM_TEXT.sub(lambda found: masked(found[0]), re.split(r"[?#]", url)[0])


def flag_of(word: str) -> str | None:
    """The flag that a word is, if it is one. The servers take `_` for `-`."""
    return word.split("=")[0].replace("_", "-") if re.match(r"--?[A-Za-z]", word) else None
