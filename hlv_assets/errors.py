"""The one kind of error that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class HlvError(Exception):
    """A problem that the user can fix. The message says what was wrong, where, and what to do."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the known word nearest to a mistyped one, or else lists them all."""
    names = list(known)
    if near := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
