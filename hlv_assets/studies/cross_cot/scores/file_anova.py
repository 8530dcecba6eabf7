"""The ANOVA of a file of cell means, in the format of the released CoT-HLV script."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args
from unicodedata import normalize

import numpy as np
import pandas as pd

from hlv_assets.errors import HlvError
from hlv_assets.files.records import Record, read_records
from hlv_assets.stats.anova import ALL_EQUAL, Cell, Design, contributions, is_unbalanced, refusal
from hlv_assets.studies.cross_cot.choices import Control

log = logging.getLogger(__name__)

_APART = ("dataset", "step", "probability_mode")
_CONTROL_SUFFIXES = tuple(f":{control}" for control in get_args(Control))
_FACTORS = ("C(model)", "C(cot)", "Residual")
_CELL_MEANS_ONLY = (
    "Cell means cannot show how much of a share is item noise. PR(>F) takes the cells as independent, but a source's "
    "readers share its traces, so it is often far too small. For a test over items, `hlv import` the logits and read "
    "`p_value` and `noise_pct` in the table `anova`."
)


def anova_of_file(path: Path, score: str, model_col: str = "model", cot_col: str = "cot_source") -> pd.DataFrame:
    """One table per dataset, step and probability mode. Those that vary in the file are named in leading columns."""
    if len({score, model_col, cot_col}) < 3:
        raise HlvError("--score, --model-col and --cot-col must name three different columns.")
    records = read_records(path, expect=(score, model_col, cot_col, *_APART))
    apart = [name for name in _APART if name not in (score, model_col, cot_col) and _varies(records, name)]
    if not any(record.has(score) for record in records):
        raise records[0].missing(score)
    for column in (model_col, cot_col, *(name for name in apart if name != "step")):
        _refuse_lookalikes(records, column)
    grids, frames = _grids(records, apart, model_col, cot_col), []
    for key, grid in sorted(grids.items(), key=lambda entry: [(isinstance(part, str), part) for part in entry[0]]):
        labels = dict(zip(apart, key, strict=True))
        where = ", ".join([str(path), *(f"{name} {value}" for name, value in labels.items())])
        if scores := _scores(grid, score, where):
            frames.append(pd.DataFrame(labels | _table(scores, where)))
    if not frames:
        raise HlvError(f"{path}: only controls have a value in '{score}', and controls stay out of the ANOVA.")
    log.warning(_CELL_MEANS_ONLY)
    return pd.concat(frames, ignore_index=True)


def _label(record: Record, name: str) -> str | int:
    """A step may be a number, which sorts as one, or a word such as `last`."""
    if name == "step" and not record.text(name).isalpha():
        return record.integer(name)
    return _name(record, name)


def _name(record: Record, column: str) -> str:
    """An accent is the same name whether it is stored as one character or as two."""
    return normalize("NFC", record.text(column))


def _refuse_lookalikes(records: Sequence[Record], column: str) -> None:
    """A name that is typed in two ways would split its rows over two levels."""
    spellings: dict[str, tuple[str, Record]] = {}
    for record in records:
        name = _name(record, column)
        other, first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), (name, record))
        if name != other:
            raise record.error(f"field '{column}' is '{name}' here, but '{other}' at {first.where}. Spell it one way.")


def _varies(records: Sequence[Record], name: str) -> bool:
    return any(record.has(name) for record in records) and len({_label(record, name) for record in records}) > 1


def _grids(
    records: Sequence[Record], apart: Sequence[str], model_col: str, cot_col: str
) -> dict[tuple[str | int, ...], dict[Cell, Record]]:
    grids: dict[tuple[str | int, ...], dict[Cell, Record]] = defaultdict(dict)
    for record in records:
        grid = grids[tuple(_label(record, name) for name in apart)]
        cell = Cell(_name(record, model_col), _name(record, cot_col))
        if cell in grid:
            raise record.error(
                f"model '{cell.model}' with source '{cell.cot_source}' is also at {grid[cell].where}. "
                "ANOVA takes one mean per cell: average the rows, or tell them apart in a column "
                "dataset, step or probability_mode."
            )
        grid[cell] = record
    return grids


def _scores(grid: Mapping[Cell, Record], score: str, where: str) -> dict[Cell, float]:
    controls = {cell.cot_source for cell in grid if cell.cot_source.endswith(_CONTROL_SUFFIXES)}
    if controls:
        log.warning("%s: controls stay out of the ANOVA: %s.", where, ", ".join(sorted(controls)))
    compared = {cell: grid[cell] for cell in sorted(grid) if cell.cot_source not in controls}
    if blank := [record for record in compared.values() if not record.has(score)]:
        log.warning("%s: %d cells with no '%s' are left out, such as %s.", where, len(blank), score, blank[0].where)
    return {cell: record.number(score) for cell, record in compared.items() if record.has(score)}


def _table(scores: Mapping[Cell, float], where: str) -> dict[str, object]:
    cells = list(scores)
    if reason := refusal(cells):
        raise HlvError(f"{where}: {reason}. Add the missing cells, or leave these rows out.")
    if is_unbalanced(cells):
        log.warning("%s: the grid is unbalanced, so the type II sums do not add up to the total.", where)
    design = Design(cells)
    sum_sq, f, p = design.fit(np.array(list(scores.values())))
    if not sum_sq.any():
        log.warning("%s: %s, so there are no contributions.", where, ALL_EQUAL)
    shares = contributions(sum_sq)
    return {"factor": _FACTORS, "sum_sq": sum_sq, "df": design.df, "F": f, "PR(>F)": p, "contribution_pct": shares}
