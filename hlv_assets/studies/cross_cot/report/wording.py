"""The sentence that sums up a figure over the cells of a grid, and the line that holds a dataset's sentences."""

from typing import NamedTuple

import pandas as pd

from hlv_assets.report.wording import estimate, listed, sample_size, share
from hlv_assets.stats.evidence import MIN_SAMPLE, directions
from hlv_assets.studies.cross_cot.report.results import Dataset


class Verbs(NamedTuple):
    """What a figure does if it is clearly above zero, clearly below, neither, and if nothing is claimed."""

    up: str
    down: str
    neither: str
    plain: str


CHANGE = Verbs("rises", "falls", "shows no clear change", "changes by")
IS = Verbs("", "", "", "is")


def tally(
    subject: str,
    cells: pd.DataFrame,
    figure: str,
    sample: str,
    comparisons: int,
    verbs: Verbs = CHANGE,
    against: str | None = None,
    signed: bool = True,
    noun: str = "cell",
) -> str:
    """In how many cells a figure is clearly above and below zero, or `against` another, and its median cell."""
    if cells[sample].max() < MIN_SAMPLE:
        return quote(subject, cells, figure, verbs, signed, noun)
    signs, value = directions(cells, figure, sample, comparisons, against), _median(cells, figure, signed)
    counts = {verb: n for verb, sign in ((verbs.up, 1), (verbs.down, -1)) if (n := int((signs == sign).sum()))}
    if len(cells) == 1:
        return f"{subject} {next(iter(counts), verbs.neither)}: {value}."
    found = listed(f"{verb} in {n}" for verb, n in counts.items()) or f"{verbs.neither} in any"
    return f"{subject} {found} of {len(cells)} {noun}s; the median {noun} has {value}."


def quote(
    subject: str, cells: pd.DataFrame, figure: str, verbs: Verbs = CHANGE, signed: bool = True, noun: str = "cell"
) -> str:
    """A figure with no claim."""
    return f"{subject} {verbs.plain} {_median(cells, figure, signed)}{f' in the median {noun}' * (len(cells) > 1)}."


def line(dataset: Dataset, sizes: pd.Series, sentences: list[str], topic: str = "") -> str:
    size = sample_size(sizes, "item") + (": the sample is too small to tell" if sizes.max() < MIN_SAMPLE else "")
    return " ".join([f"{dataset.title}{topic}, {size}.", *sentences])


def cell_name(model: str, source: str) -> str:
    return f"{model} reading {source}"


def left_out(every: pd.DataFrame, used: pd.DataFrame, reason: str) -> list[str]:
    """A sentence that names the cells which some sentences do not count, if there are any."""
    all_cells, counted = (set(map(cell_name, rows["model"], rows["cot_source"])) for rows in (every, used))
    missing = sorted(all_cells - counted)
    return [f"This leaves out {share(len(missing), len(all_cells))} cells, {reason}: {listed(missing, 4)}."] * bool(
        missing
    )


def _median(cells: pd.DataFrame, figure: str, signed: bool) -> str:
    columns = cells[[figure + end for end in ("", "_lo", "_hi")]]
    return estimate(columns.sort_values(figure, kind="stable").iloc[(len(cells) - 1) // 2], figure, signed=signed)
