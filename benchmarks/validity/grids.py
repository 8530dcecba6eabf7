"""Synthetic Cross-CoT studies, put through the product's own analyses. Each run is a dataset of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.planning.provenance import PROVENANCE_TABLES
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.sql import Tables, connect
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics, item_metrics
from hlv_assets.studies.cross_cot.items.yardsticks import yardsticks
from hlv_assets.studies.cross_cot.report.findings import JUDGED_MODES, cross_cot_findings
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.scores.grid import grid_tables
from hlv_assets.studies.cross_cot.scores.step_calibration import calibrate_steps

BOOTSTRAP = BootstrapConfig()
_SUMMARIES = ("metrics", "anova", "control_effects", "step_calibration", "yardsticks")


class Sample(NamedTuple):
    """Label counts as `[item, option]`, and logits as `[reader, source, item, step, option]`."""

    counts: Floats
    logits: Floats


Population: TypeAlias = Callable[[np.random.Generator, int], Sample]
"""Draws a number of items."""


@dataclass(frozen=True)
class Grid:
    """With `control`, the last source is a control of the first. The other flags add the tables of their names."""

    population: Population
    n_items: int
    control: bool = False
    step_calibration: bool = False
    yardsticks: bool = False
    modes: Sequence[str] = JUDGED_MODES


class Runs:
    """The tables of several independent runs of one grid."""

    def __init__(self, grid: Grid, runs: int) -> None:
        generator, self.grid, self.con = np.random.default_rng(grid.n_items), grid, connect()
        self.names = [f"run {number}" for number in range(runs)]
        samples = [grid.population(generator, grid.n_items) for _ in self.names]
        for table in (sql.tables() | PROVENANCE_TABLES).values():
            table.create(self.con)
        counts = np.concatenate([sample.counts for sample in samples])
        keys = {"dataset": np.repeat(self.names, grid.n_items), "uid": np.arange(len(counts)).astype(str)}
        labels = {"label_counts": _lists(counts), "label_dist": _lists(counts / counts.sum(axis=1, keepdims=True))}
        self._insert({"items": pa.table(keys | labels)})
        self._score(keys, np.concatenate([sample.logits for sample in samples], axis=2))
        self._insert(grid_tables(self.con, BOOTSTRAP))
        self._insert(yardsticks(self.con, "standard", BOOTSTRAP) if grid.yardsticks else {})

    def rows(self, table: str, condition: str) -> pd.DataFrame:
        return self.con.sql(f"FROM memory.{table} WHERE {condition}").df()

    def findings(self) -> pd.DataFrame:
        """A row per run, with what its report says under each heading."""
        return pd.DataFrame(self._findings())

    def _findings(self) -> Iterator[dict[str, str]]:
        for table in ("items", *_SUMMARIES):
            self.con.execute(f"CREATE TEMP VIEW {table} AS FROM memory.{table} WHERE dataset = getvariable('run')")
        for name in self.names:
            self.con.execute("SET VARIABLE run = ?", [name])
            found = cross_cot_findings(CrossCotResults(self.con, "linear"))
            yield {finding.heading: " ".join(finding.lines) for finding in found}

    def _score(self, keys: dict[str, np.ndarray], logits: Floats) -> None:
        n_readers, n_sources, n_items, n_steps, n_options = logits.shape
        sources = [f"s{number}" for number in range(n_sources)]
        if self.grid.control:
            sources[-1] = "s0:mismatched"
            self.con.execute("INSERT INTO sources VALUES (?, 'control', 'mismatched', 's0', NULL, NULL)", sources[-1:])
            self._insert({"traces": pa.table(keys | _same(n_items, cot_source=sources[-1], changed=True))})
        readings = {name: np.repeat(column, n_steps) for name, column in keys.items()}
        readings["step"] = np.tile(np.arange(n_steps), n_items)
        readings["progress"] = readings["step"] / (n_steps - 1)
        for reader, (number, source) in product(range(n_readers), enumerate(sources)):
            cell = _same(n_items * n_steps, model=f"m{reader}", cot_source=source, replicate=0, raw_logits=True)
            cell["logits"] = _lists(logits[reader, number].reshape(-1, n_options))
            self.con.register("logits", pa.table(readings | cell))
            scored = item_metrics(self.con, "standard", modes=self.grid.modes)
            self.con.register("item_metrics", scored["item_metrics"])
            self._insert(scored)
            self._insert(cell_metrics(self.con, BOOTSTRAP))
            self._insert(calibrate_steps(self.con, 10, BOOTSTRAP) if self.grid.step_calibration else {})
        self.con.unregister("item_metrics")

    def _insert(self, tables: Tables) -> None:
        for name, rows in tables.items():
            self.con.register("new_rows", rows)
            self.con.execute(f"INSERT INTO memory.{name} BY NAME FROM new_rows")


def _lists(rows: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel())


def _same(n: int, **values: object) -> dict[str, pa.Array]:
    return {name: pa.repeat(value, n) for name, value in values.items()}
