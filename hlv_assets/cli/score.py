"""`hlv score`."""

import logging
from argparse import Namespace
from pathlib import Path

import pandas as pd

from hlv_assets.cli.display import heading, say, show_table
from hlv_assets.cli.predictions import dataset_settings, named_files, predictors_of
from hlv_assets.config.loading import load_config, validated
from hlv_assets.errors import HlvError
from hlv_assets.files.outputs import name_of_file
from hlv_assets.files.write import write_csv, write_file
from hlv_assets.report.wording import estimate
from hlv_assets.scoreboard import BOOTSTRAP, Scoreboard
from hlv_assets.scoring import UNNAMED, items_in, maps_named
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot.choices import JUDGED_MODES, MAPS
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.config import CHAOSNLI, DatasetConfig, canonical_name
from hlv_assets.studies.cross_cot.items.load import load_items
from hlv_assets.studies.cross_cot.maps.report import closest, harms, labels_needed
from hlv_assets.studies.cross_cot.metrics import INFINITE_KL, METRICS
from hlv_assets.studies.cross_cot.report.score_tables import YARDSTICKS

log = logging.getLogger(__name__)

_YARDSTICKS = {name: f"({words})" for name, words in YARDSTICKS.items()}
_METRICS_ACROSS = 3


def score(args: Namespace) -> None:
    items = [item for item in _items(args) if item.label_dist]
    maps = [] if args.maps is None else maps_named(",".join(args.maps or MAPS).split(","))
    predictors = predictors_of(args, list(named_files(args.predictions)), items)
    board = Scoreboard(items, predictors, JUDGED_MODES if args.report else ("softmax",), maps)
    if any(item.label_origin == "model" for item in items):
        log.warning("These scores are against model-labelled distributions.")
    for name, letter in board.constant:
        log.warning(f"{name} puts option {letter} on top for nearly every item, so its scores describe a constant.")
    if args.report:
        write_file(args.report, _page(board, name_of_file(args.labels) or UNNAMED))
        log.info(f"Wrote {args.report}")
    if args.format == "table":
        _show(board, args.table)
    else:
        rows = getattr(board, args.table or "scores")
        if args.format == "json":
            say(rows.to_json(orient="records", double_precision=15))
        else:
            write_csv(None, list(rows.columns), rows.astype(object).where(rows.notna(), None).itertuples(index=False))


def _items(args: Namespace) -> list[Item]:
    """Of a file, or of a dataset that is built in or that the project lists."""
    layout, name, path = Layout.find(args.project), canonical_name(args.labels), Path(args.labels)
    given = dataset_settings(args)
    if not path.is_file():
        from hlv_assets.studies.listed import ProjectConfig

        config = load_config(layout.config, ProjectConfig) if layout.config.exists() else None
        listed = config.model_dump(exclude_unset=True).get("datasets", {}) if config else {}
        if name in listed or name in (*CHAOSNLI, "demo"):
            return load_items(name, validated(DatasetConfig, (listed.get(name) or {}) | given), layout.root)
    settings = validated(DatasetConfig, {"encoding": args.encoding} | given)
    try:
        return items_in(path, settings)
    except HlvError as error:
        raise HlvError(f"{error}" + " Here, give a setting as --set NAME=VALUE." * ("`" in str(error))) from None


def _show(board: Scoreboard, table: str | None) -> None:
    if table == "learning_curves":
        curves = board.learning_curves.to_dict("records")
        points = ([row["predictor"], row["map"], row["n_fitted"], estimate(row, "jsd")] for row in curves)
        show_table(("predictor", "map", "labelled items", "jsd ↓"), points)
    scores = board.scores
    names = scores["predictor"].where(scores["map"] == "none", scores["predictor"] + " + " + scores["map"])
    parts = [scores.assign(predictor=names)] if table in (None, "scores") else []
    if table in (None, "yardsticks"):
        parts.append(board.yardsticks.assign(predictor=board.yardsticks["yardstick"].map(_YARDSTICKS)))
    if parts:
        _show_scores(pd.concat(parts))
    if table is None and len(mapped := board.con.table("maps").df()):
        heading("Maps, each scored on items that it was not fitted on")
        for sentence in (
            *closest(mapped),
            *harms(mapped),
            *labels_needed(mapped, board.con.table("learning_curves").df()),
        ):
            say(sentence)
    if table in (None, "comparisons") and len(pairs := board.comparisons):
        heading("Paired differences as given, on the items that both have")
        rows = (
            (
                row["metric"],
                f"{row['name_a']} − {row['name_b']}",
                row["n"],
                estimate(row, "difference", signed=True),
                row["better"],
            )
            for row in pairs.fillna({"better": ""}).to_dict("records")
        )
        show_table(("metric", "pair", "n", "difference", "clearly better"), rows)
        say("One is clearly better if that holds after allowing for all pairs and metrics.")


def _show_scores(scores: pd.DataFrame) -> None:
    """A few metrics across, so that the figures and their intervals fit a terminal."""
    metrics, rows = [each for each in METRICS if scores[each.name].notna().any()], scores.to_dict("records")
    for start in range(0, len(metrics), _METRICS_ACROSS):
        some = metrics[start : start + _METRICS_ACROSS]
        names = [f"{each.name} {'↑' if each.better == 'higher' else '↓'}" for each in some]
        cells = ([row["predictor"], row["n"], *(estimate(row, each.name) for each in some)] for row in rows)
        show_table(["predictor", "n", *names], cells)
        say()
    say("Brackets hold 95% intervals." + f" Where kl is missing, {INFINITE_KL}." * bool(scores["kl"].isna().any()))


def _page(board: Scoreboard, dataset: str) -> str:
    from hlv_assets.config.variants import BASE
    from hlv_assets.planning.provenance import PROVENANCE_TABLES, settings_table
    from hlv_assets.report.page import Page, Part
    from hlv_assets.store.builds import create_views
    from hlv_assets.studies.cross_cot.config import CrossCotConfig
    from hlv_assets.studies.cross_cot.study import STUDY

    config = CrossCotConfig.model_validate({})
    create_views(con := board.all_tables(dataset, config.ece_bins), [], [PROVENANCE_TABLES["models"]])
    settings = {
        "cross_cot": config.model_dump(include={"probability_mode", "ece_bins"}),
        "bootstrap": BOOTSTRAP.model_dump(),
    }
    con.register("settings", settings_table(settings))
    return Page([Part(BASE, con, [STUDY.chapter(None, con)])]).as_file()
