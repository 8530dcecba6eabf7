"""A measured rate, and the bounds that it has to keep."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binom

CHANCE = 0.005
"""A rate fails if a true rate within its bounds would give a count so far out less often than this."""


class Kind(Enum):
    """What is counted, and the least and the most that its true rate may be."""

    FALSE_CLAIM = ("False claims", 0.0, 0.05)
    FOUND = ("Planted effects found", 0.8, 1.0)
    COVERED = ("Intervals that hold the truth", 0.92, 0.98)
    CAUTIOUS = ("Cautious intervals that hold the truth", 0.92, 1.0)


@dataclass(frozen=True)
class Rate:
    """`subject` is a kind of sentence or a column, and `data` says what it was fed."""

    kind: Kind
    subject: str
    data: str
    hits: int
    runs: int

    @classmethod
    def of(cls, kind: Kind, subject: str, data: str, outcomes: ArrayLike) -> "Rate":
        return cls(kind, subject, data, int(np.sum(outcomes)), np.size(outcomes))

    @property
    def holds(self) -> bool:
        _, least, most = self.kind.value
        too_few, too_many = binom.cdf(self.hits, self.runs, least), binom.sf(self.hits - 1, self.runs, most)
        return self.runs > 0 and min(too_few, too_many) >= CHANCE


Scenario: TypeAlias = Callable[[int], Iterable[Rate]]
"""Takes a number of runs. The same number gives the same rates."""


def measure(scenario: Scenario, runs: int) -> list[Rate]:
    return list(scenario(runs))


def covers(rows: pd.DataFrame, figure: str, truth: ArrayLike) -> pd.Series:
    """Per row, whether a figure's interval holds the truth."""
    return (rows[f"{figure}_lo"] - 1e-9 <= truth) & (rows[f"{figure}_hi"] + 1e-9 >= truth)
