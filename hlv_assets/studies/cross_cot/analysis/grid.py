"""The tables that span the grid. Cells are read one at a time, so memory holds the items of one."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import ALL_EQUAL, FACTORS, Cell, Design, contributions, is_unbalanced, refusal
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figure, to_table
from hlv_assets.studies.cross_cot.analysis.cells import is_scored, list_cells, load_scores
from hlv_assets.studies.cross_cot.analysis.control_effects import control_effects
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, Mask, load_datasets
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Grid:
    """The cells that can be compared in one dataset and probability mode, and the items that they share."""

    cells: list[Cell]
    n_cells_excluded: int
    n_steps: int
    common: Mask

    @property
    def refusal(self) -> str | None:
        return refusal(self.cells) or (None if self.common.any() else "no item has a score in every cell at every step")


def grid_tables(
    con: duckdb.DuckDBPyConnection,
    bootstrap: BootstrapConfig,
    metrics: tuple[Metric, ...] = METRICS,
    other_prompts: Collection[tuple[str, ...]] = (),
) -> Tables:
    """`anova` and `control_effects`, from the views `items`, `sources` and `item_metrics`.

    `other_prompts` has the dataset, model and source of each cell that was read under another prompt.
    """
    datasets, cells = load_datasets(con), list_cells(con)
    controls = {name for (name,) in con.execute("SELECT cot_source FROM sources WHERE kind = 'control'").fetchall()}
    compared = [cell for cell in cells if cell.cot_source not in controls]
    names = [metric.name for metric in metrics]
    blocks = {
        "anova": _anova(con, datasets, compared, names, bootstrap, other_prompts),
        "control_effects": control_effects(con, datasets, cells, names, bootstrap),
    }
    return {name: to_table(sql.tables()[name], rows) for name, rows in blocks.items()}


def _anova(
    con: duckdb.DuckDBPyConnection,
    datasets: Sequence[Dataset],
    cells: Sequence[Cell],
    metrics: Sequence[str],
    bootstrap: BootstrapConfig,
    other_prompts: Collection[tuple[str, ...]],
) -> Iterator[Block]:
    grids = _find_grids(con, datasets, cells)
    accepted = {key: grid for key, grid in grids.items() if not grid.refusal}
    means = defaultdict(list)
    for cell in cells if accepted else ():
        for (dataset, mode), scores in load_scores(con, datasets, cell, metrics).items():
            if (grid := accepted.get((dataset, mode))) and cell in grid.cells:
                means[dataset, mode].append(dataset.means(scores, grid.common[:, None], bootstrap))
    for (dataset, mode), grid in grids.items():
        yield {
            **dataset.columns,
            "probability_mode": mode,
            "step": np.arange(grid.n_steps)[:, None, None],
            "metric": np.array(metrics)[:, None],
            "factor": FACTORS,
            "n": grid.common.sum(),
            "n_excluded": dataset.size - grid.common.sum(),
            "n_cells": len(grid.cells),
            "n_cells_excluded": grid.n_cells_excluded,
            "n_cells_other_prompt": sum((dataset.name, *cell) in other_prompts for cell in grid.cells),
            "unbalanced": is_unbalanced(grid.cells),
            **(_refused(grid) if grid.refusal else _shares(grid, np.stack(means.pop((dataset, mode)), axis=-1))),
        }


def _find_grids(
    con: duckdb.DuckDBPyConnection, datasets: Sequence[Dataset], cells: Sequence[Cell]
) -> dict[tuple[Dataset, str], _Grid]:
    scored: dict[tuple[Dataset, str], dict[Cell, Mask]] = defaultdict(dict)
    for cell in cells:
        for key, scores in load_scores(con, datasets, cell, [METRICS[0].name]).items():
            scored[key][cell] = is_scored(scores)
    grids, unlike = {}, set()
    for (dataset, mode), masks in scored.items():
        grid = grids[dataset, mode] = _grid(masks)
        unlike |= {(dataset.name, *cell) for cell, mask in masks.items() if mask.shape[1] != grid.n_steps}
    for names in sorted(unlike):
        log.warning("ANOVA of %s leaves out %s reading %s: it has another number of steps than most cells.", *names)
    return grids


def _grid(scored: Mapping[Cell, Mask]) -> _Grid:
    """Step 1 of 2 is not step 1 of 10, so only the cells with the most common number of steps are compared."""
    tally = Counter(mask.shape[1] for mask in scored.values())
    n_steps = max(tally, key=lambda steps: (tally[steps], steps))
    kept = {cell: mask.all(axis=1) for cell, mask in scored.items() if mask.shape[1] == n_steps and mask.any()}
    common = np.logical_and.reduce(list(kept.values())) if kept else np.zeros(0, dtype=bool)
    return _Grid(list(kept), len(scored) - len(kept), n_steps, common)


def _refused(grid: _Grid) -> Block:
    missing = ("sum_sq", "df", "F", "p_value", "contribution_pct", "contribution_pct_lo", "contribution_pct_hi")
    return dict.fromkeys(missing, np.nan) | {"reason": np.array(grid.refusal, dtype=object)}


def _shares(grid: _Grid, means: Floats) -> Block:
    """`means` are draws of `[step, metric, cell]`."""
    design = Design(grid.cells)
    sum_sq, f, p = np.moveaxis(np.apply_along_axis(design.fit, -1, means[0]), -2, 0)
    all_equal = ~sum_sq.any(axis=-1, keepdims=True)
    shares = contributions(np.concatenate([sum_sq[None], design.sums_of_squares(means[1:])]))
    return {
        "sum_sq": sum_sq,
        "df": design.df,
        "F": f,
        "p_value": p,
        **figure("contribution_pct", np.where(all_equal, np.nan, shares)),
        "reason": np.where(all_equal, ALL_EQUAL, np.array(None)),
    }
