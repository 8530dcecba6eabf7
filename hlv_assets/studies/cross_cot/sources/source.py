"""What every source of traces has: a model, an import, people's explanations or a control."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.work.units import Unit


class TraceRef(NamedTuple):
    """A trace that exists. `digest` stands for its text, and `address` is where its source finds it.

    `n_unspaced` of its words are characters of scripts without spaces, where the settings count those.
    """

    item: Item
    replicate: int
    digest: str
    n_words: int
    address: Any
    n_unspaced: int = 0

    @property
    def cut_digest(self) -> str:
        """Stands for its prefixes. Those of `token` and `whitespace` are the same unless it has unspaced text."""
        return f"{self.digest} by characters" if self.n_unspaced else self.digest

    def counting(self, unspaced: Mapping[str, int]) -> "TraceRef":
        """With its unspaced characters as words, if these counts, by digest, have any for it."""
        n = unspaced.get(self.digest)
        return self._replace(n_words=self.n_words + n, n_unspaced=n) if n else self


UnspacedCounts = Callable[[Iterable[Path]], Mapping[str, int]]
"""Gives `stored_counts` for some files of traces, or nothing if the settings do not count such characters."""


Loaded = Iterator[tuple[TraceRef, Row]]
"""Traces with their rows, in the order in which they are stored."""


class Source(Protocol):
    """A source lists its traces without loading their text, and streams them on request."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str:
        """As in the table `sources`."""

    @property
    def control(self) -> str | None:
        """The control that it is, if it is one."""

    @property
    def label(self) -> str | None:
        """What the report calls that control."""

    @property
    def settings(self) -> dict[str, Any]:
        """What decides its traces."""

    @property
    def traces(self) -> list[TraceRef]: ...

    @property
    def declined(self) -> Sequence[TraceRef]:
        """Attempts that gave no trace. They are counted and not read, since they would pass for no reasoning."""

    @property
    def unwritten(self) -> Sequence[tuple[Item, int]]:
        """The item and the replicate of each trace that is still to come."""

    def stream(self, traces: Sequence[TraceRef]) -> Loaded: ...


class AboutTrace(Protocol):
    """The input of a unit that starts from a trace."""

    @property
    def source(self) -> Source: ...

    @property
    def trace(self) -> TraceRef: ...


T = TypeVar("T", bound=AboutTrace)


class SourceTrace(NamedTuple):
    source: Source
    trace: TraceRef


def with_traces(units: Iterable[Unit[T]]) -> Iterator[tuple[list[Unit[T]], Row]]:
    """The units of each trace, with that trace's row. Only a few texts are in memory at a time."""
    by_source: dict[str, dict[TraceRef, list[Unit[T]]]] = defaultdict(lambda: defaultdict(list))
    sources = {}
    for unit in units:
        sources[unit.input.source.name] = unit.input.source
        by_source[unit.input.source.name][unit.input.trace].append(unit)
    for name, by_trace in by_source.items():
        yield from ((by_trace[trace], row) for trace, row in sources[name].stream(list(by_trace)))


def as_given(traces: Sequence[TraceRef]) -> list[TraceRef]:
    """The traces of the items with their options in their own order."""
    return [trace for trace in traces if not trace.item.order]


def is_studied(item: Item) -> bool:
    """Whether controls and experiments take an item. Those under other orders or without labels are only read."""
    return bool(item.label_dist) and not item.order


def studied(traces: Sequence[TraceRef]) -> list[TraceRef]:
    return [trace for trace in traces if is_studied(trace.item)]


def studied_to_come(source: Source) -> list[tuple[Item, int]]:
    """The item and the replicate of each studied trace that a source has yet to write."""
    return [(item, replicate) for item, replicate in source.unwritten if is_studied(item)]


def base_name(source: str) -> str:
    """The source that a control is made from. Any other source is its own."""
    return source.partition(":")[0]
