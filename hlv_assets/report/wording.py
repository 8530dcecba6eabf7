"""How numbers, counts and lists are written."""

from collections.abc import Iterable, Mapping
from math import nan
from typing import Any

import pandas as pd

Row = Mapping[Any, Any]

MISSING = "–"


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    if pd.isna(value):
        return MISSING
    sign = "+" if signed and round(value, digits) else "-"
    return f"{value:{sign}z,.{digits}f}".replace("-", "−")


def p_value(value: float) -> str:
    return "<0.0001" if value < 0.0001 else f"{value:.4f}"


def estimate(row: Row, figure: str, digits: int = 3, signed: bool = False, unit: str = "") -> str:
    """A figure, followed by its interval if it has one."""
    value, low, high = row.get(figure, nan), row.get(f"{figure}_lo", nan), row.get(f"{figure}_hi", nan)
    if pd.isna(value):
        return MISSING
    shown = number(value, digits, signed) + unit
    if pd.isna(low) or pd.isna(high):
        return shown
    return f"{shown} [{number(low, digits, signed)}, {number(high, digits, signed)}]"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def sample_size(sizes: pd.Series, noun: str) -> str:
    least, most = int(sizes.min()), int(sizes.max())
    return counted(most, noun) if least == most else f"{least:,} to {counted(most, noun)}"


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}"


def listed(names: Iterable[str], most: int = 8) -> str:
    words = list(names)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)
