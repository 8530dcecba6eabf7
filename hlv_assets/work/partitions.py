"""Partitions, which are the parts of an asset, and stages, which are the assets that have the same partitions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Partition(NamedTuple):
    """The rows of one model, of one source of traces, or of both: a cell."""

    model: str | None = None
    source: str | None = None

    @property
    def key(self) -> str:
        """Dagster's key, which joins a cell's dimensions in the order of their names."""
        return "|".join(name for name in self if name)

    @property
    def owner(self) -> str:
        """The model, or else the source, whose work this is."""
        return self.model or self.source or ""

    @property
    def where(self) -> dict[str, str]:
        """The column values that select its rows."""
        return {column: name for column, name in zip(("model", "cot_source"), self, strict=True) if name}

    def overlaps(self, other: Partition) -> bool:
        """Whether the two agree on every dimension that both have."""
        return all(not own or not theirs or own == theirs for own, theirs in zip(self, other, strict=True))


WHOLE = Partition()
"""The only partition of an asset that has none."""


@dataclass(frozen=True)
class Stage:
    """A Dagster job: assets that share their partitions, and so can run together.

    `models` and `sources` name Dagster's lists of partition keys, for the dimensions that the stage has.
    """

    name: str
    description: str
    models: str | None = None
    sources: str | None = None

    @property
    def is_partitioned(self) -> bool:
        return bool(self.models or self.sources)

    def partition(self, key: str) -> Partition:
        return Partition(*key.split("|")) if self.models else Partition(source=key or None)


INPUTS = Stage("load_inputs", "Reads each study's inputs into its tables. It loads no model.")
SUMMARY = Stage("summarize", "Builds what spans all models, ending with the report. It refuses stale inputs.")
