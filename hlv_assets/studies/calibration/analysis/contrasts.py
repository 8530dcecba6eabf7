"""A variant's calibration against that of `base`, at the budgets and on the questions that both have."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import DIFFERENCE_SHRINK, Resamples, mean_of_known
from hlv_assets.stats.resampling import Floats, estimate, unseen_share, with_interval
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.analysis.points import point_ece, seed_figures, unsure_share, valid_rows
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.questions.question import TRAPS
from hlv_assets.studies.calibration.sets import each_set
from hlv_assets.studies.calibration.sql import query

Side = tuple[pd.DataFrame, CalibrationConfig]
"""One point's rows of `signals.sql`, and the settings that they were made under."""

_POINT = ["is_control", "model", "budget_mode", "budget", "signal"]
_OF_ALL_QUESTIONS = ("accuracy_all", "wrong_and_confident")
_SHARES = ("accuracy", "accuracy_all")
_MOVED_BY_VERDICTS = (*_SHARES, "ece", "overconfidence_gap", "brier")
"""Their intervals cover every way in which the unsure verdicts may fall."""
_RESPONSE = ["seed", "question_id", "correct", "confidence", "bin"]


def budget_contrasts(
    base: tuple[DuckDBPyConnection, CalibrationConfig],
    variant: tuple[DuckDBPyConnection, CalibrationConfig],
    bootstrap: BootstrapConfig,
) -> pa.Table:
    """This study's rows of `contrasts`. An undefined difference has no row."""
    ours, theirs = _points(*base), _points(*variant)
    rows = []
    for point in ours:
        if point in theirs:
            key: Row = dict(zip(["dataset", *_POINT], point, strict=True))
            if key.pop("is_control"):
                key["dataset"] = "controls" if key["dataset"] == TRAPS else f"{key['dataset']} controls"
            key["budget_tokens"] = theirs[point]["budget_tokens"].iloc[0]
            rows += [key | row for row in compare((ours[point], base[1]), (theirs[point], variant[1]), bootstrap)]
    return pa.Table.from_pandas(pd.DataFrame([row for row in rows if not np.isnan(row["difference"])]))


def _points(con: DuckDBPyConnection, config: CalibrationConfig) -> dict[tuple[object, ...], pd.DataFrame]:
    """The rows of `signals.sql`, by their set and their point."""
    signals = ((name, query(tables, "signals.sql", n_bins=config.ece_bins)) for name, tables in each_set(con))
    return {(name, *point): rows for name, found in signals for point, rows in found.groupby(_POINT, sort=False)}


def compare(base: Side, variant: Side, bootstrap: BootstrapConfig) -> Iterator[Row]:
    """The second side minus the first. A figure of the valid responses takes the questions that have one on both."""
    compared = None
    for of_all in (False, True):
        ours, theirs = (set((rows if of_all else valid_rows(rows))["question_id"]) for rows, _ in (base, variant))
        if not (common := ours & theirs):
            continue
        if common != compared:
            sides = [(rows[rows["question_id"].isin(common)], config) for rows, config in (base, variant)]
            resamples, compared = Resamples(sides[0][0]["question_id"], bootstrap), common
            first, second = (_figures(*side, resamples) for side in sides)
        is_same = sides[0][0][_RESPONSE].reset_index(drop=True).equals(sides[1][0][_RESPONSE].reset_index(drop=True))
        counts = {"n": len(common), "n_excluded": base[0]["question_id"].nunique() - len(common)}
        for metric in first:
            if (metric in _OF_ALL_QUESTIONS) != of_all:
                continue
            found = estimate("difference", second[metric] - first[metric])
            if metric == "ece" and not is_same:
                low, high = (point_ece(rows, resamples, DIFFERENCE_SHRINK)[0] for rows, _ in sides)
                found = (high - low).estimate("difference", least=-1)
            elif metric in _SHARES and not is_same and np.isclose(found["difference_lo"], found["difference_hi"]):
                value, reach = found["difference"], unseen_share(len(common))
                found = with_interval("difference", value, *np.clip([value - reach, value + reach], -1, 1))
            if metric in _MOVED_BY_VERDICTS and not is_same:
                leeway = sum(unsure_share(rows) for rows, _ in sides)
                found |= {
                    "difference_lo": found["difference_lo"] - leeway,
                    "difference_hi": found["difference_hi"] + leeway,
                }
            yield (
                {"metric": metric, "base_value": first[metric][0], "variant_value": second[metric][0]} | found | counts
            )


def _figures(rows: pd.DataFrame, config: CalibrationConfig, resamples: Resamples) -> dict[str, Floats]:
    """The draws of each figure, as a mean over the seeds."""
    seeds = [seed_figures(of_seed, resamples, config.overconfidence_threshold) for _, of_seed in rows.groupby("seed")]
    return {name: mean_of_known([figures[name] for figures in seeds]) for name in seeds[0]}
