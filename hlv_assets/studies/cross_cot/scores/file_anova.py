"""The ANOVA of a file of cell means, in the format of the released CoT-HLV script."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hlv_assets.errors import HlvError
from hlv_assets.files.record import refuse_lookalikes
from hlv_assets.files.records import Record, read_records
from hlv_assets.stats.anova import ALL_EQUAL, NOISE, Cell, contributions, is_unbalanced, refusal
from hlv_assets.studies.cross_cot.choices import BUILT_IN_CONTROLS

log = logging.getLogger(__name__)

_APART = ("dataset", "step", "probability_mode")
_FORMULAS = ("score ~ C(cot) + C(model)", "score ~ C(model) + C(cot)")
_CELL_MEANS_ONLY = (
    "Cell means cannot show how much of a share is item noise. PR(>F) takes the cells as independent, but a source's "
    "readers share its traces, so it is often far too small. For a test over items, `hlv import` the logits and read "
    "`p_value` and `noise_pct` in the table `anova`."
)


def anova_of_file(
    path: Path, score: str, model_col: str = "model", cot_col: str = "cot_source", encoding: str | None = None
) -> pd.DataFrame:
    """One table per dataset, step and probability mode. Those that vary in the file are named in leading columns."""
    if len({score, model_col, cot_col}) < 3:
        raise HlvError("--score, --model-col and --cot-col must name three different columns.")
    records = read_records(path, expect=(score, model_col, cot_col, *_APART), encoding=encoding)
    apart = [name for name in _APART if name not in (score, model_col, cot_col) and _varies(records, name)]
    if not any(record.has(score) for record in records):
        raise records[0].missing(score)
    for column in (model_col, cot_col, *(name for name in apart if name != "step")):
        refuse_lookalikes(records, column)
    grids, frames = _grids(records, apart, model_col, cot_col), []
    for key, grid in sorted(grids.items(), key=lambda entry: [(isinstance(part, str), part) for part in entry[0]]):
        labels = dict(zip(apart, key, strict=True))
        where = ", ".join([str(path), *(f"{name} {value}" for name, value in labels.items())])
        if scores := _scores(grid, score, where):
            frames.append(pd.DataFrame(labels | dict(_table(scores, where))))
    if not frames:
        raise HlvError(f"{path}: only controls have a value in '{score}', and controls stay out of the ANOVA.")
    log.warning(_CELL_MEANS_ONLY)
    return pd.concat(frames, ignore_index=True)


def _label(record: Record, name: str) -> str | int:
    """A step may be a number, which sorts as one, or a word such as `last`."""
    if name == "step" and not record.text(name).isalpha():
        return record.integer(name)
    return record.name(name)


def _varies(records: Sequence[Record], name: str) -> bool:
    return any(record.has(name) for record in records) and len({_label(record, name) for record in records}) > 1


def _grids(
    records: Sequence[Record], apart: Sequence[str], model_col: str, cot_col: str
) -> dict[tuple[str | int, ...], dict[Cell, Record]]:
    grids: dict[tuple[str | int, ...], dict[Cell, Record]] = defaultdict(dict)
    for record in records:
        grid = grids[tuple(_label(record, name) for name in apart)]
        cell = Cell(record.name(model_col), record.name(cot_col))
        if cell in grid:
            raise record.error(
                f"model '{cell.model}' with source '{cell.cot_source}' is also at {grid[cell].where}. "
                "ANOVA takes one mean per cell: average the rows, or tell them apart in a column "
                "dataset, step or probability_mode."
            )
        grid[cell] = record
    return grids


def _scores(grid: Mapping[Cell, Record], score: str, where: str) -> dict[Cell, float]:
    names = {cell.cot_source: cell.cot_source.rpartition(":") for cell in grid}
    controls = {name for name, (base, _, own) in names.items() if base and (base in names or own in BUILT_IN_CONTROLS)}
    if controls:
        log.warning("%s: controls stay out of the ANOVA: %s.", where, ", ".join(sorted(controls)))
    compared = {cell: grid[cell] for cell in sorted(grid) if cell.cot_source not in controls}
    if blank := [record for record in compared.values() if not record.has(score)]:
        log.warning("%s: %d cells with no '%s' are left out, such as %s.", where, len(blank), score, blank[0].where)
    return {cell: record.number(score) for cell, record in compared.items() if record.has(score)}


def _table(scores: Mapping[Cell, float], where: str) -> pd.DataFrame:
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    cells = list(scores)
    if reason := refusal(cells):
        raise HlvError(f"{where}: {reason}. Add the missing cells, or leave these rows out.")
    if is_unbalanced(cells):
        log.warning("%s: the grid is unbalanced, so the type II sums do not add up to the total.", where)
    rows = pd.DataFrame(cells, columns=["model", "cot"]).assign(score=list(scores.values()))
    # Type II is what each factor adds as the last term. `typ=2` says the same, but fails where nothing is left over.
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = pd.concat(anova_lm(ols(formula, rows).fit()).iloc[1:] for formula in _FORMULAS)
    table = terms.iloc[[0, 2, 3]][["sum_sq", "df", "F", "PR(>F)"]].astype({"df": int})
    table.loc[np.sqrt(table["sum_sq"]) <= NOISE * max(rows["score"].abs().max(), 1), "sum_sq"] = 0
    if not table.loc["Residual", "sum_sq"]:
        table[["F", "PR(>F)"]] = np.nan
    if not table["sum_sq"].any():
        log.warning("%s: %s, so there are no contributions.", where, ALL_EQUAL)
    return table.assign(contribution_pct=contributions(table["sum_sq"].to_numpy())).reset_index(names="factor")
