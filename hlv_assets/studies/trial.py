"""What a short trial of a model's work shows, before a long run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Trial:
    """Some units of one asset's work, with their tokens counted as its `ModelWork` counts them.

    `capped` says that the trial's own token cap cut some short, so that real ones take longer.
    """

    asset: str
    units: int
    tokens: int
    seconds: float
    capped: bool
    findings: dict[str, str]
    warnings: list[str]

    @property
    def rate(self) -> str:
        if not self.tokens:
            return "no tokens were counted"
        return f"{self.tokens / self.seconds:,.0f} tokens/s"


def spread(values: Sequence[T], count: int) -> list[T]:
    """Evenly spaced values, so that a few of them come from different datasets or categories."""
    count = min(count, len(values))
    return [values[n * len(values) // count] for n in range(count)]
