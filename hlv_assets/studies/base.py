"""What a study is made of: assets that fill tables, some of them with a model's help, and a plan of its work."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias, TypeVar

from hlv_assets.planning.identity import identify

if TYPE_CHECKING:
    from pathlib import Path

    import pyarrow as pa
    from duckdb import DuckDBPyConnection

    from hlv_assets.config.root import Config
    from hlv_assets.engine.model import HostedModel, Model
    from hlv_assets.extensions import Extensions
    from hlv_assets.planning.project import Project
    from hlv_assets.planning.work import Work
    from hlv_assets.report.elements import Chapter, Chart, Claim
    from hlv_assets.store.layout import Layout
    from hlv_assets.store.schema import Table
    from hlv_assets.store.sql import Tables
    from hlv_assets.studies.checks import Check

Assumptions: TypeAlias = dict[str, Any]
"""Settings that some rows rest on, as JSON values under names that a user can read.

Stored rows stay published for as long as every one of their assumptions is still made somewhere in the project.
"""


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


class FormerDefault(NamedTuple):
    """A default that has changed: the `overlay` on the settings that brings the former one back, and both in words."""

    overlay: dict[str, Any]
    change: str
    remedy: str


class StudyPlan(ABC):
    """What one study needs under a project's current settings. It is a snapshot, and may cache what it finds.

    Each variant has a plan of its own. `base` is then that of the variant `base`, if the study runs there.
    """

    base: StudyPlan | None = None

    def __init__(self, project: Project) -> None:
        self.project = project
        self.identity = cache(partial(identify, project))

    @abstractmethod
    def partitions(self, stage: Stage) -> list[Partition]:
        """The partitions of one of the study's own stages."""

    def assumptions(self, partition: Partition) -> Assumptions:
        """What all of the study's assets assume for a partition, such as the content of its inputs."""
        return {}

    def earlier_assumptions(self) -> Iterable[tuple[str, Any]]:
        """Assumptions under which rows are incomplete but still right, such as a shorter list of the same items."""
        return ()

    def origin(self, partition: Partition) -> Partition:
        """The partition that this one is derived from, and has to wait for. Most are their own."""
        return partition

    def add_views(self, con: DuckDBPyConnection) -> None:  # noqa: B027
        """Add the relations that the study's SQL takes from the settings, and not from another asset."""

    def add_check_views(self, con: DuckDBPyConnection) -> None:  # noqa: B027
        """Add the relations that tell the study's checks what the settings call for."""

    def remarks(self) -> list[str]:
        """What a user should know before a run, such as a model that cannot take every role."""
        return []

    def former_defaults(self) -> Iterable[FormerDefault]:
        """Those under which the store may hold work that the settings call for."""
        return ()

    def sensitivity(self) -> list[str]:
        """What the planned sample can detect, in sentences that need no results."""
        return []

    def metadata(self) -> dict[str, str]:
        """What the UI shows on every asset of the study."""
        return {}


P = TypeVar("P", bound=StudyPlan)


class Done(NamedTuple):
    """The rows of some whole units of work, each with its unit's `key`, and the tokens that they cost."""

    rows: list[dict[str, Any]]
    tokens: int


class Cost(NamedTuple):
    """Tokens left to compute: an estimate, or with `at_most` an upper bound."""

    tokens: int
    at_most: bool


class Share(NamedTuple, Generic[P]):
    """What one process has to compute for one variant: the units in `work.keys`, with a model that is open."""

    plan: P
    partitions: Sequence[Partition]
    work: Work
    model: Model | HostedModel


class ModelWork(ABC, Generic[P]):
    """What a model does for an asset: which units there are, how to compute them, and what they cost."""

    role: str
    """The model's role, as the table `models` names it."""

    kind: str
    """The folder of its shards."""

    schema: pa.Schema
    """The columns of the stored rows. One is `key`."""

    unit = "traces"
    """What progress is counted in."""

    as_fast_as: str | None = None
    """Another kind, whose measured speed stands in until some of this one is stored."""

    shares_passes = False
    """Whether `compute_together` does the work of several variants for less than `compute` would."""

    @abstractmethod
    def units(self, plan: P, partition: Partition) -> list[Work]:
        """The units that a partition needs."""

    @abstractmethod
    def compute(
        self, plan: P, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        """Compute the units in `work.keys`, and yield them as they finish."""

    def compute_together(self, shares: Sequence[Share[P]]) -> Iterator[tuple[int, Done]]:
        """Compute shares whose models have the same weights. Each result comes with the place of its share."""
        return ((place, done) for place, share in enumerate(shares) for done in self.compute(*share))

    @abstractmethod
    def cost(self, plan: P, partitions: Sequence[Partition], missing: int) -> Cost:
        """The tokens that one model's `missing` units in these partitions should take."""

    @abstractmethod
    def name(self, plan: P, partitions: Sequence[Partition], work: Work, key: str) -> str:
        """What a message calls a unit."""

    def worker(self, alias: str, owner: str) -> str:
        """What `hlv status` calls the model that does this work for a partition's owner."""
        return owner

    def counted_keys(self, plan: P, partition: Partition, work: Work) -> Iterable[str]:
        """The units that `hlv status` counts."""
        return work.keys

    def group(self, plan: P, partition: Partition, key: str) -> str:
        """Units of one group go to the same replica of a model."""
        return key

    def refusal(self, plan: P, partition: Partition) -> str | None:
        """Why a partition's missing units must not be computed, as under a setting that only opens stored work."""
        return None

    def obstacle(self, plan: P, partition: Partition) -> str | None:
        """Why a partition cannot start yet, if it cannot."""
        return None


@dataclass(frozen=True, eq=False)
class TableAsset:
    """An asset that fills the table of its name from other assets' rows.

    build:       takes the study's plan, a partition, and a connection with views of the rows that it reads.
    deps:        the assets upstream of it in the UI.
    reads:       the assets whose rows it reads.
    also_fills:  the other tables that `build` returns.
    settings:    the dotted names in `hlv.yaml` that decide its rows, besides those behind the rows that it reads.
    assumes:     further assumptions, from the plan and the partition.
    only_if:     whether the settings call for a partition of its stage, from the plan and the partition.
    content:     stands for all that models take from it, so that another change to its rows makes no model work stale.
    preview:     a query for the rows that the UI shows. By default the table's first. `row` labels them.
    plot:        the chart that the UI shows.
    file:        the file that it writes, if it fills no table.
    """

    name: str
    description: str
    stage: Stage
    build: Callable[[Any, Partition, DuckDBPyConnection], Tables]
    deps: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    also_fills: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    assumes: Callable[[Any, Partition], Assumptions] | None = None
    only_if: Callable[[Any, Partition], bool] = lambda *_: True
    content: Callable[[Any], object] | None = None
    preview: str | None = None
    plot: Callable[[Any, DuckDBPyConnection], Chart | None] | None = None
    file: Callable[[Layout], Path] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelAsset(TableAsset):
    """An asset whose rows come from a model's stored work. It has a model compute whatever is missing.

    Each `later_work` has units that are known only once `work` is done, and may fall to another model.
    """

    work: ModelWork[Any]
    later_work: tuple[ModelWork[Any], ...] = ()

    @property
    def kinds(self) -> dict[str, ModelWork[Any]]:
        """Its kinds of work in order, by the folders of their shards."""
        return {each.kind: each for each in (self.work, *self.later_work)}


Builder: TypeAlias = "Callable[[Any, Partition, DuckDBPyConnection], Tables]"


def table_asset(stage: Stage, *, deps: tuple[str, ...] = (), **more: Any) -> Callable[[Builder], TableAsset]:
    """Make a function a `TableAsset`, named and described as the function is. By default it reads its `deps`."""
    options: dict[str, Any] = {"deps": deps, "reads": deps} | more
    return lambda build: TableAsset(build.__name__, inspect.getdoc(build) or "", stage, build, **options)


def model_asset(stage: Stage, work: ModelWork[Any], **more: Any) -> Callable[[Builder], ModelAsset]:
    """Make a function a `ModelAsset`. The function turns the stored work into rows."""
    return lambda build: ModelAsset(build.__name__, inspect.getdoc(build) or "", stage, build, work=work, **more)


@dataclass(frozen=True)
class Comparison:
    """How a study's variants are compared.

    reads:      the assets whose rows are paired.
    contrasts:  rows of `contrasts`, from the plan and the tables of `base`, and then those of a variant.
    claims:     the findings that one variant's plan and tables support.
    headlines:  SQL that selects the study's rows of `contrasts` which the report shows.
    unpaired:   from the tables of `base` and a variant, the datasets that get no contrasts, with the reason for each.
    """

    reads: tuple[str, ...]
    contrasts: Callable[[Any, DuckDBPyConnection, Any, DuckDBPyConnection], pa.Table]
    claims: Callable[[Any, DuckDBPyConnection], Iterable[Claim]]
    headlines: str
    unpaired: Callable[[DuckDBPyConnection, DuckDBPyConnection], Mapping[str, str]] = lambda *_: {}


@dataclass(frozen=True, eq=False)
class Study:
    """A study runs when `hlv.yaml` has a section of its name.

    config:   the general settings, extended by the study's own sections.
    assets:   in an order in which they can be built.
    tables:   the schema of its tables, to which a user's extensions may add columns.
    macros:   SQL macros to ship in the database, as `name(parameters) AS expression`.
    chapter:  its part of the report, from its plan and a connection with views of all tables. `hlv explore` has only
              the tables, and gives None for the plan, here and to the comparison's `claims`.
    """

    name: str
    config: type[Config]
    plan: type[StudyPlan]
    assets: Sequence[TableAsset]
    tables: Callable[[Extensions], Mapping[str, Table]]
    checks: Sequence[Check] = ()
    macros: Sequence[str] = ()
    chapter: Callable[[Any, DuckDBPyConnection], Chapter] | None = None
    comparison: Comparison | None = None
