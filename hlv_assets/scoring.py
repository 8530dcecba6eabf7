"""`hlv score` and `hlv_assets.score`: predictions against a dataset's labels, with no project and no model."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from hlv_assets.config.loading import validated
from hlv_assets.errors import HlvError
from hlv_assets.files.frames import frame_records
from hlv_assets.files.outputs import read_outputs
from hlv_assets.scoreboard import Scoreboard
from hlv_assets.studies.cross_cot.choices import MAPS, SCORE_TABLES, MapName, ScoreTable
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.build import expected_columns
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import items_to_score
from hlv_assets.studies.cross_cot.predictions.fields import Flags
from hlv_assets.studies.cross_cot.predictions.predictors import EXPECTED_COLUMNS, File, read_predictors

Table: TypeAlias = pd.DataFrame | str | Path
Names: TypeAlias = str | Sequence[str]

UNNAMED = "the dataset"
"""A dataset's name seeds its resamples, and no interval should change with the name of a file."""


def score(
    labels: Table,
    predictions: Table | Mapping[str, Table],
    *,
    options: Sequence[str] | Mapping[str, Sequence[str]] = (),
    id: Names = (),
    logits: Names = (),
    probabilities: Names = (),
    counts: Names = (),
    answer: Names = (),
    maps: Names = (),
    table: ScoreTable = "scores",
    dataset: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Do what `hlv score` does, on DataFrames or files. `predictions` has one for each predictor, by its name.

    The keywords are that command's flags. `options` is one order for all lists, or one by predictor. `dataset` has
    any settings that `labels` needs, as under `datasets` in hlv.yaml.
    """
    if table not in SCORE_TABLES:
        raise HlvError(f"table is {table!r}. Choose one of {', '.join(SCORE_TABLES)}.")
    config = validated(DatasetConfig, dict(dataset or {}))
    if isinstance(labels, pd.DataFrame):
        items = items_to_score(UNNAMED, frame_records(labels, "labels"), config)
    else:
        items = items_in(Path(labels), config)
    items = [item for item in items if item.label_dist]
    flags = Flags(*([each] if isinstance(each, str) else each for each in (id, logits, probabilities, counts, answer)))
    named = predictions.items() if isinstance(predictions, Mapping) else [(None, predictions)]
    files = [
        File(name, name or "predictions", frame_records(each, name or "predictions"))
        if isinstance(each, pd.DataFrame)
        else read_file(name, Path(each), flags)
        for name, each in named
    ]
    given = options.items() if isinstance(options, Mapping) else [(None, options)]
    orders = {name: list(map(str, order)) for name, order in given if len(order)}
    return getattr(Scoreboard(items, read_predictors(files, items, flags, orders), maps=maps_named(maps)), table)


def maps_named(names: Names) -> list[MapName]:
    for name in (names := [names] if isinstance(names, str) else names):
        if name not in MAPS:
            raise HlvError(f"no map is named {name!r}. Choose among {', '.join(MAPS)}. `matrix` also makes the pool.")
    return [name for name in MAPS if name in names]


def items_in(path: Path, config: DatasetConfig) -> list[Item]:
    return items_to_score(
        UNNAMED, config.read(path, expected_columns(config)), config.model_copy(update={"path": str(path)})
    )


def read_file(name: str | None, path: Path, flags: Flags, encoding: str | None = None) -> File:
    named = [each for field in fields(flags) for each in getattr(flags, field.name)]
    return File(name, path.name, read_outputs(path, [*EXPECTED_COLUMNS, *named], encoding))
