"""The tables `maps`, `learning_curves`, `map_anova` and `soft_labels`."""

import logging
from collections.abc import Collection, Iterator, Sequence
from typing import cast

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import FACTORS, Cell, Design, refusal
from hlv_assets.stats.evidence import directions
from hlv_assets.stats.maps import FittedMap, log_softmax, mapped_logits
from hlv_assets.stats.resampling import Floats
from hlv_assets.stats.shares import unseen_squares
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figure, figures, to_table
from hlv_assets.studies.cross_cot.analysis.cells import is_scored
from hlv_assets.studies.cross_cot.analysis.datasets import load_datasets
from hlv_assets.studies.cross_cot.analysis.scores import define_scoring
from hlv_assets.studies.cross_cot.items.yardsticks import counted_items
from hlv_assets.studies.cross_cot.maps.fitting import Fitter, Mapped, can_be_fitted, labelled
from hlv_assets.studies.cross_cot.maps.learning import fresh_label_scores, learning_curve, worth_in_labels
from hlv_assets.studies.cross_cot.maps.readings import Items, Readings, load_readings, pooled
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric
from hlv_assets.studies.cross_cot.scores.grid import analyse, commonest_steps

log = logging.getLogger(__name__)

LEAST_CHANGE = 0.005
"""A smaller change in JS distance gets no verdict. Chance in the fit alone costs a needless map a part of that."""

_JSD, _CROSS_ENTROPY = [metric.name for metric in METRICS].index("jsd"), -1
_FAIR_SHARE = 0.8
"""A cell that has read a smaller share of the labelled items than this is chosen last: it may have the easy ones."""


def map_tables(
    con: duckdb.DuckDBPyConnection,
    names: Sequence[FittedMap],
    protocol: str,
    bootstrap: BootstrapConfig,
    metrics: tuple[Metric, ...] = METRICS,
    other_prompts: Collection[tuple[str, ...]] = (),
) -> Tables:
    """From the views `items`, `sources` and `logits`. The cells in `other_prompts` stay out of the ANOVA."""
    define_scoring(con)
    datasets, counted = load_datasets(con), counted_items(con)
    rows, curves, anova, soft = list[Row](), list[Row](), list[Block](), list[tuple[int, Row]]()
    for items, cells in load_readings(con, datasets, bootstrap.seed):
        fitter = Fitter(con, items, protocol, metrics)
        if not (found := list(_fits(fitter, items, cells, names))):
            continue
        fresh = fresh_label_scores(items, counted, bootstrap.seed)
        first = len(rows)
        rows += _scores(items, found, fitter.mean_distribution(), fresh, metrics, bootstrap)
        most = max(row["n"] for row in rows[first:])
        ranked = sorted(range(first, len(rows)), key=lambda n: (rows[n]["n"] < _FAIR_SHARE * most, rows[n]["jsd"]))
        curves += _curves(items, [found[n - first] for n in ranked], bootstrap.seed)
        anova += _anova(items, found, other_prompts, bootstrap)
        soft += _soft_labels(items, {n: found[n - first] for n in ranked})
    schema, rows = sql.tables(metrics), _with_verdicts(rows)
    return {
        "maps": as_table(schema["maps"], rows),
        "learning_curves": as_table(schema["learning_curves"], curves),
        "map_anova": to_table(schema["map_anova"], anova),
        "soft_labels": as_table(schema["soft_labels"], (own | _maker(rows[n]) for n, own in soft)),
    }


def _fits(fitter: Fitter, items: Items, cells: list[Readings], names: Sequence[FittedMap]) -> Iterator[Mapped]:
    if not items.is_option.all() and cells and set(names) != {"temperature"}:
        log.warning(f"{items.dataset.name}: `bias` and `matrix` need as many options on every item, and are left out.")
        names = [name for name in names if name == "temperature"]
    for cell in cells:
        if len(labelled(cell, items).places):
            yield fitter.unmapped(cell)
        if can_be_fitted(cell, items):
            yield from (fitter.mapped(cell, name) for name in names)
    for pool in pooled(items, cells) if "matrix" in names else ():
        if can_be_fitted(pool, items):
            yield fitter.mapped(pool, "matrix")


def _scores(
    items: Items,
    found: Sequence[Mapped],
    of_mean: Floats,
    fresh: Floats,
    metrics: Sequence[Metric],
    bootstrap: BootstrapConfig,
) -> Iterator[Row]:
    dataset, as_given = items.dataset, {id(each.readings): each.scores for each in found if each.name == "none"}
    for each in found:
        scored, over_mean = is_scored(each.scores), each.scores - of_mean
        change = each.scores - as_given.get(id(each.readings), np.nan)
        differences = {"jsd_change": change[:, _JSD], "jsd_over_mean": over_mean[:, _JSD]}
        differences["loss_over_mean"] = over_mean[:, _CROSS_ENTROPY]
        draws = dataset.means(np.column_stack([each.scores, *differences.values()]), scored, bootstrap)
        columns = figures(metrics, draws[:, : len(metrics)], n := int(scored.sum()))
        for name, own in zip(differences, draws[:, -len(differences) :].T, strict=True):
            columns |= figure(name, own)
        yield {
            **dataset.columns,
            **each.keys,
            "n": n,
            "n_excluded": dataset.size - n,
            "worth_labels": worth_in_labels(each.scores[:, _JSD], fresh),
            **{name: float(value) for name, value in columns.items()},
        }


def _with_verdicts(rows: list[Row]) -> list[Row]:
    """A sharp constant can have a lower JS distance than the mean distribution, but never a lower cross-entropy."""
    if not rows:
        return []
    frame = pd.DataFrame(rows)
    n_changes = int((frame["jsd_change"].abs() > 0).sum())
    changes = directions(frame, "jsd_change", "n", n_changes).where(frame["jsd_change"].abs() >= LEAST_CHANGE)
    below = (directions(frame, name, "n", len(frame)) < 0 for name in ("jsd_over_mean", "loss_over_mean"))
    frame = frame.assign(effect=changes.map({-1: "helps", 1: "harms"}), beats_mean=np.logical_and(*below))
    return cast(list[Row], pa.Table.from_pandas(frame).to_pylist())


def _curves(items: Items, best_first: Sequence[Mapped], seed: int) -> Iterator[Row]:
    best = {each.readings.model: each.readings for each in reversed(best_first)}
    for each in best_first:
        if each.readings is best[each.readings.model] and each.name != "none":
            points = learning_curve(items, each.readings, cast(FittedMap, each.name), seed)
            yield from ({"dataset": items.dataset.name, **each.keys, **point} for point in points)


def _anova(
    items: Items, found: Sequence[Mapped], other_prompts: Collection[tuple[str, ...]], bootstrap: BootstrapConfig
) -> Iterator[Block]:
    """The grid is that of `anova`: the cells with traces that have the commonest number of steps."""
    dataset, scores, steps = items.dataset, dict[tuple[Cell, str], Floats](), dict[Cell, int]()
    for each in found:
        cell = Cell(each.readings.model, each.readings.cot_source or "")
        scores[cell, each.name] = each.scores[:, [_JSD]]
        if each.name == "bias" and each.readings.step and (dataset.name, *cell) not in other_prompts:
            steps[cell] = each.readings.step
    commonest = commonest_steps(steps.values())
    cells = [cell for cell, step in steps.items() if step == commonest]
    if refusal(cells) or not (common := np.all([is_scored(scores[cell, "bias"]) for cell in cells], axis=0)).any():
        return
    for name in ("none", "bias"):
        draws = dataset.means(np.stack([scores[cell, name] for cell in cells], axis=-1), common[:, None], bootstrap)
        n = int(common.sum())
        shares = analyse(Design(cells), draws, n, unseen_squares(n, len(cells)) * np.ones((1, len(FACTORS))))
        yield {"dataset": dataset.name, "map": name, "factor": FACTORS, "n": n, "n_cells": len(cells), **shares}


def _soft_labels(items: Items, best_first: dict[int, Mapped]) -> Iterator[tuple[int, Row]]:
    """Each item without labels, with the key of the best map whose cell has read it."""
    waiting = np.arange(len(items.uids)) >= items.dataset.size
    for key, each in best_first.items():
        if not len((own := each.readings.where(waiting[each.readings.places])).places):
            continue
        logits = own.given if each.coefficients is None else mapped_logits(each.coefficients, own.x)
        assert logits is not None
        predicted, waiting[own.places] = own.by_item(np.exp(log_softmax(logits)), len(waiting)), False
        for place in np.unique(own.places):
            options = items.options[place]
            shares = predicted[place, : len(options)].tolist()
            yield key, {"uid": items.uids[place], "options": options, "probabilities": shares}


def _maker(scores: Row) -> Row:
    kept = {name: scores[name] for name in ("dataset", "model", "cot_source", "map", "beats_mean")}
    return (
        kept | {"n_labelled": scores["n"]} | {f"expected_jsd{end}": scores[f"jsd{end}"] for end in ("", "_lo", "_hi")}
    )
