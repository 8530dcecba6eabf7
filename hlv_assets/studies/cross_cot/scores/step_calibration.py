"""Calibration at each step: whether reasoning makes a model sure where people are not."""

from collections.abc import Iterator

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.ece import ece_bounds, ece_floor, smooth_ece
from hlv_assets.stats.resampling import Floats, interval, unseen_share
from hlv_assets.store.macros import define_macros, read_macros
from hlv_assets.store.sql import Tables, sql_text
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import (
    Block,
    Columns,
    Mask,
    bounded,
    fetch,
    figure,
    item_means,
    rounded,
    to_table,
)
from hlv_assets.studies.cross_cot.analysis.cells import is_complete
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets, ratio
from hlv_assets.studies.cross_cot.analysis.oracle import Labels, load_labels, oracle_figures
from hlv_assets.studies.cross_cot.analysis.scores import define_scoring

LEVELS = {"low": 0.0, "medium": 0.6, "high": 0.8}
"""Levels of human agreement, each with the share of the majority label at which it starts."""

_MEANS = ("accuracy", "confidence", "entropy", "share_locked_in", "human_entropy")
_CHANGES = ("overconfidence_gap", "entropy")


def calibrate_steps(con: duckdb.DuckDBPyConnection, ece_bins: int, bootstrap: BootstrapConfig) -> Tables:
    """`step_calibration`, from the views `items` and `logits`. The latter holds one cell."""
    define_scoring(con)
    define_macros(con, read_macros(sql_text("ece.sql")))
    datasets = load_datasets(con)
    cells = con.execute("SELECT DISTINCT model, cot_source FROM logits").fetchall()
    if len(cells) > 1:
        raise ValueError(f"step_calibration takes the logits of one cell, not of {len(cells)}")
    readings = fetch(con, sql.text("confidences.sql"), {"n_bins": ece_bins})
    labels = load_labels(con)
    blocks = (
        {**dataset.columns, "model": model, "cot_source": cot_source, **block}
        for model, cot_source in cells
        for dataset in datasets
        for block in _by_level(dataset, readings, labels, bootstrap)
    )
    return {"step_calibration": to_table(sql.tables()["step_calibration"], blocks)}


def _by_level(dataset: Dataset, readings: Columns, labels: Labels, bootstrap: BootstrapConfig) -> Iterator[Block]:
    items = readings["position"] - dataset.start
    inside = (items >= 0) & (items < dataset.size)
    if not inside.any():
        return
    own = {"item": items[inside]} | {name: column[inside] for name, column in readings.items()}
    terms, complete = _item_terms(own, labels.entropy[dataset.rows])
    levels = np.digitize(labels.majority[dataset.rows], list(LEVELS.values())) - 1
    # The reader's terms and the oracle's go through the resamples together.
    both, n_terms = np.hstack([terms.reshape(dataset.size, -1), labels.terms[dataset.rows]]), terms[0].size

    def block(agreement: str, sums: Floats, chosen: Mask) -> Block:
        return {
            **_block(agreement, sums[:, :n_terms].reshape(-1, *terms.shape[1:]), int(chosen.sum())),
            **_floor_and_smooth_ece(own, complete & chosen, terms.shape[1]),
            **oracle_figures(sums[:, n_terms:]),
        }

    overall = np.zeros((1 + bootstrap.resamples, both.shape[1]))
    for level in np.unique(levels):
        kept = np.flatnonzero(complete & (levels == level))
        sums = dataset.sums(both[kept], kept, bootstrap)
        overall += sums
        yield block(list(LEVELS)[level], sums, levels == level)
    yield block("all", overall, np.ones(dataset.size, dtype=bool))


def _floor_and_smooth_ece(readings: Columns, kept: Mask, n_steps: int) -> Columns:
    """Both by step, for the items that are `kept`. The floor counts an item once, as its replicates share labels."""
    chosen = np.flatnonzero(kept[readings["item"]])
    if not len(chosen):
        return dict.fromkeys(("ece_floor", "smooth_ece"), np.full(n_steps, np.nan))
    chosen = chosen[np.lexsort([readings[name][chosen] for name in ("replicate", "item", "step")])]
    steps, items, bins = (readings[name][chosen].astype(int) for name in ("step", "item", "bin"))
    confidence, correct = readings["confidence"][chosen], readings["accuracy"][chosen]
    pairs = items * n_steps + steps
    weight = 1 / np.bincount(pairs)[pairs]
    counts, sums = np.zeros((2, n_steps, bins.max() + 1))
    np.add.at(counts, (steps, bins), weight)
    np.add.at(sums, (steps, bins), weight * confidence)
    places = np.arange(len(steps)) - np.searchsorted(steps, steps)
    by_step = np.full((2, n_steps, places.max() + 1), np.nan)
    by_step[:, steps, places] = confidence, correct
    return {"ece_floor": rounded(ece_floor(counts, sums)), "smooth_ece": rounded(smooth_ece(*by_step))}


def _item_terms(readings: Columns, human_entropy: Floats) -> tuple[Floats, Mask]:
    """What each item adds to the sums at each step, and which items are scored throughout.

    The terms are 1, then `_MEANS`, then confidence minus accuracy in the place of its bin.
    """
    terms = [
        np.ones(len(readings["item"])),
        *(readings[name] for name in _MEANS[:3]),
        _is_locked_in(readings),
        human_entropy[readings["item"]],
    ]
    gaps, bins = readings["confidence"] - readings["accuracy"], readings["bin"]
    terms += [np.where(bins == used, gaps, 0) for used in np.unique(np.nan_to_num(bins))]
    shape = (len(human_entropy), readings["step"].max() + 1)
    means = item_means(terms, (readings["item"], readings["step"]), readings["replicate"], shape)
    return means, is_complete(means[..., 1:])[:, 0]


def _is_locked_in(readings: Columns) -> Floats:
    """1 for each reading whose top option is also that of all later steps of its trace."""
    replicates, replicate = np.unique(readings["replicate"], return_inverse=True)
    index = (readings["item"], replicate, readings["step"])
    tops = np.full((readings["item"].max() + 1, len(replicates), readings["step"].max() + 1), np.nan)
    tops[index] = readings["top_option"]
    backwards = np.logical_and.accumulate((tops == tops[..., -1:])[..., ::-1], axis=-1)
    return backwards[..., ::-1][index].astype(np.float64)


def _block(agreement: str, sums: Floats, n_items: int) -> Block:
    n, first_bin = sums[..., 0], 1 + len(_MEANS)
    means = ratio(sums, n[..., None])
    draws = {name: means[..., place] for place, name in enumerate(_MEANS, start=1)}
    draws["overconfidence_gap"] = draws["confidence"] - draws["accuracy"]
    draws["entropy_gap"] = draws["entropy"] - draws["human_entropy"]
    # A trace that locks in at step s is open at s steps.
    draws["lock_in_step"] = (1 - draws["share_locked_in"]).sum(axis=1, keepdims=True)
    draws |= {f"delta_{name}": draws[name] - draws[name][:, :1] for name in _CHANGES}
    # Where all items agree, a share still gets an interval. But at the last step all are locked in by definition.
    unseen = {"accuracy": unseen_share(n[0]), "share_locked_in": np.append(unseen_share(n[0, :-1]), 0)}
    columns = _ece(means[..., first_bin:])
    for name, drawn in draws.items():
        columns |= figure(name, drawn, unseen.get(name, 0))
    return {"agreement": agreement, "step": np.arange(n.shape[1]), "n": n[0], "n_excluded": n_items - n[0], **columns}


def _ece(gaps: Floats) -> Columns:
    """The columns of the ECE and of its change, from draws of `[step, bin]` gaps."""
    ece, (low, high) = np.abs(gaps[0]).sum(axis=-1), ece_bounds(gaps)
    later = np.arange(len(ece)) > 0
    change = interval(low - high[:, :1])[0].clip(-1, 1), interval(high - low[:, :1])[1].clip(-1, 1)
    return {
        **bounded("ece", ece, interval(low)[0].clip(0, 1), interval(high)[1].clip(0, 1)),
        **bounded("delta_ece", ece - ece[0], later * change[0], later * change[1]),
    }
