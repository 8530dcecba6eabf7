"""Assets, as a study defines them: functions that fill tables, some of them from a model's stored work."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from duckdb import DuckDBPyConnection

from hlv_assets.report.elements import Chart
from hlv_assets.store.layout import Layout
from hlv_assets.store.sql import Tables
from hlv_assets.work.model_work import ModelWork
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.study_plan import Assumptions

Builder: TypeAlias = Callable[[Any, Partition, DuckDBPyConnection], Tables]
Kind: TypeAlias = type[ModelWork[Any, Any]]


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
    build: Builder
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

    Its `kinds` of work are done in order. A later one may start from the results of the first, with another model.
    """

    kinds: tuple[Kind, ...]


def table_asset(stage: Stage, *, deps: tuple[str, ...] = (), **more: Any) -> Callable[[Builder], TableAsset]:
    """Make a function a `TableAsset`, named and described as the function is. By default it reads its `deps`."""
    options: dict[str, Any] = {"deps": deps, "reads": deps} | more
    return lambda build: TableAsset(build.__name__, inspect.getdoc(build) or "", stage, build, **options)


def model_asset(stage: Stage, *kinds: Kind, **more: Any) -> Callable[[Builder], ModelAsset]:
    """Make a function a `ModelAsset`. The function turns the stored work into rows."""
    return lambda build: ModelAsset(build.__name__, inspect.getdoc(build) or "", stage, build, kinds=kinds, **more)
