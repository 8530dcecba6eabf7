"""The tables that span the grid. Cells are read one at a time, so memory holds the items of two at most."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import ALL_EQUAL, FACTORS, Cell, Design, contributions, is_unbalanced, refusal
from hlv_assets.stats.resampling import Floats
from hlv_assets.stats.shares import effect_p_value, larger_p_value, noise_squares, share_bounds, unseen_squares
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, Columns, Mask, bounded, rounded, to_table
from hlv_assets.studies.cross_cot.analysis.cells import is_scored, list_cells, load_scores
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric
from hlv_assets.studies.cross_cot.scores.control_effects import control_effects

log = logging.getLogger(__name__)

_TESTS = ("F", "p_value", "p_value_larger", "p_value_cells")
_FIGURES = (*_TESTS, "sum_sq", "noise_pct", "contribution_pct", "contribution_pct_lo", "contribution_pct_hi")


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
    one_letter: Collection[tuple[object, ...]] = (),
) -> Tables:
    """`anova` and `control_effects`, from `items`, `sources`, `traces`, `item_metrics` and `temperatures`.

    `other_prompts` has the dataset, model and source of each cell that stays out for its prompt, and
    `one_letter` has those and the step wherever a reader gives one letter.
    """
    datasets, cells = load_datasets(con), list_cells(con)
    controls = {name for (name,) in con.execute("SELECT cot_source FROM sources WHERE kind = 'control'").fetchall()}
    compared = [cell for cell in cells if cell.cot_source not in controls]
    blocks = {
        "anova": _anova(con, datasets, compared, metrics, bootstrap, other_prompts, one_letter),
        "control_effects": control_effects(con, datasets, cells, metrics, bootstrap),
    }
    return {name: to_table(sql.tables()[name], rows) for name, rows in blocks.items()}


def _anova(
    con: duckdb.DuckDBPyConnection,
    datasets: Sequence[Dataset],
    cells: Sequence[Cell],
    metrics: Sequence[Metric],
    bootstrap: BootstrapConfig,
    other_prompts: Collection[tuple[str, ...]],
    one_letter: Collection[tuple[object, ...]],
) -> Iterator[Block]:
    grids, names = _find_grids(con, datasets, cells, other_prompts), [metric.name for metric in metrics]
    accepted = {key: grid for key, grid in grids.items() if not grid.refusal}
    connection = Lock()

    def draw_means(cell: Cell) -> dict[tuple[Dataset, str], Floats]:
        with connection:
            found = load_scores(con, datasets, cell, names)
        return {
            (dataset, mode): dataset.means(scores.values, grid.common[:, None], bootstrap)
            + scores.fitting_noise(dataset, bootstrap)
            for (dataset, mode), scores in found.items()
            if (grid := accepted.get((dataset, mode))) and cell in grid.cells
        }

    with ThreadPoolExecutor(2) as pool:  # One cell is resampled while the next is read.
        needed = [cell for cell in cells if any(cell in grid.cells for grid in accepted.values())]
        means = dict(zip(needed, pool.map(draw_means, needed), strict=True))
    for (dataset, mode), grid in grids.items():
        if grid.refusal:
            figures = _refused(grid)
        else:
            figures = _shares(grid, metrics, [means[cell].pop((dataset, mode)) for cell in grid.cells])
        constant = [[(dataset.name, *cell, step) in one_letter for cell in grid.cells] for step in range(grid.n_steps)]
        yield {
            **dataset.columns,
            "probability_mode": mode,
            "step": np.arange(grid.n_steps)[:, None, None],
            "metric": np.array(names)[:, None],
            "factor": FACTORS,
            "n": grid.common.sum(),
            "n_excluded": dataset.size - grid.common.sum(),
            "n_cells": len(grid.cells),
            "n_cells_excluded": grid.n_cells_excluded,
            "n_cells_other_prompt": sum((dataset.name, *cell) in other_prompts for cell in cells),
            "n_cells_one_letter": np.sum(constant, axis=1, dtype=int)[:, None, None],
            "unbalanced": is_unbalanced(grid.cells),
            **figures,
        }


def _find_grids(
    con: duckdb.DuckDBPyConnection,
    datasets: Sequence[Dataset],
    cells: Sequence[Cell],
    other_prompts: Collection[tuple[str, ...]],
) -> dict[tuple[Dataset, str], _Grid]:
    scored: dict[tuple[Dataset, str], dict[Cell, Mask]] = defaultdict(dict)
    for cell in cells:
        for key, scores in load_scores(con, datasets, cell, [METRICS[0].name]).items():
            scored[key][cell] = is_scored(scores.values)
    grids, unlike = {}, set()
    for (dataset, mode), masks in scored.items():
        # A prediction has read no trace, so beside cells that have, it is no part of the grid.
        masks = {cell: mask for cell, mask in masks.items() if mask.shape[1] > 1} or masks
        alike = {cell: mask for cell, mask in masks.items() if (dataset.name, *cell) not in other_prompts}
        grid = grids[dataset, mode] = _grid(alike, len(masks))
        unlike |= {(dataset.name, *cell) for cell, mask in alike.items() if mask.shape[1] != grid.n_steps}
    for names in sorted(unlike):
        log.warning("ANOVA of %s leaves out %s reading %s: it has another number of steps than most cells.", *names)
    return grids


def commonest_steps(of_cells: Iterable[int]) -> int:
    """Step 1 of 2 is not step 1 of 10, so only the cells with the most common number of steps are compared."""
    tally = Counter(of_cells)
    return max(tally, key=lambda steps: (tally[steps], steps), default=1)


def _grid(scored: Mapping[Cell, Mask], n_cells: int) -> _Grid:
    n_steps = commonest_steps(mask.shape[1] for mask in scored.values())
    kept = {cell: mask.all(axis=1) for cell, mask in scored.items() if mask.shape[1] == n_steps and mask.any()}
    common = np.logical_and.reduce(list(kept.values())) if kept else np.zeros(0, dtype=bool)
    return _Grid(list(kept), n_cells - len(kept), n_steps, common)


def _refused(grid: _Grid) -> Block:
    return dict.fromkeys((*_FIGURES, "df"), np.nan) | {"reason": np.array(grid.refusal, dtype=object)}


def _shares(grid: _Grid, metrics: Sequence[Metric], means: Sequence[Floats]) -> Block:
    """The columns as `[step, metric, factor]`. `means` has each cell's draws of `[step, metric]`."""
    design = Design(grid.cells)
    defined = np.isfinite([of_cell[0] for of_cell in means]).all(axis=0)
    draws = np.stack([of_cell[:, defined] for of_cell in means], axis=-1)
    columns = {name: np.full((*defined.shape, len(FACTORS)), np.nan) for name in _FIGURES}
    n, steps = int(grid.common.sum()), np.nonzero(defined)[0]
    # At step 0 the sources share one reading, so on any item only the models can differ.
    can_differ = (steps > 0)[:, None] | (np.array(FACTORS) == "model")
    for name, values in analyse(design, draws, n, unseen_squares(n, len(grid.cells)) * can_differ).items():
        columns[name][defined] = values
    all_equal = np.where(np.isnan(columns["contribution_pct"][..., 0]), ALL_EQUAL, np.array(None))
    reason = np.where(defined, all_equal, np.array([metric.undefined for metric in metrics], dtype=object))
    return columns | {"df": design.df, "reason": reason[..., None]}


def analyse(design: Design, draws: Floats, n: int, unseen: Floats) -> Columns:
    """The figures as `[table, factor]`, from draws of `[table, cell]` means of `n` items."""
    sum_sq, f, p_value_cells = design.fit(draws[0])
    effects = model, source, _ = design.effects(draws)
    total = np.where(sum_sq.any(axis=-1), sum_sq.sum(axis=-1), np.nan)[:, None]
    untested = np.full(len(total), np.nan)

    def tests(*p_values: Floats) -> Floats:
        return np.where(total > 0, np.column_stack([*p_values, untested]), np.nan)

    noise = np.column_stack([noise_squares(effect, n) for effect in effects])
    return {
        "sum_sq": sum_sq,
        "F": f,
        "p_value_cells": p_value_cells,
        "p_value": tests(effect_p_value(model, n), effect_p_value(source, n)),
        "p_value_larger": tests(larger_p_value(model, source, n), larger_p_value(source, model, n)),
        "noise_pct": rounded(np.minimum(100 * noise / total, 100)),
        **bounded("contribution_pct", contributions(sum_sq), *share_bounds(effects, unseen)),
    }
