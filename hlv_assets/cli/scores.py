"""`hlv evaluate`, `hlv anova` and `hlv grade`: from a file to CSV."""

import logging
from argparse import Namespace
from pathlib import Path

import pandas as pd

from hlv_assets.files.write import write_csv
from hlv_assets.studies.calibration.curves.external import aggregate_file, grade_file
from hlv_assets.studies.cross_cot.imports.released import stream_released
from hlv_assets.studies.cross_cot.scores import file_scores
from hlv_assets.studies.cross_cot.scores.file_anova import anova_of_file

log = logging.getLogger(__name__)


def evaluate(args: Namespace) -> None:
    records = stream_released(args.input, need=("label_dist", "logits"), encoding=args.encoding)
    more = {"all_metrics": args.all_metrics, "ordinal": args.ordinal}
    with file_scores.evaluated(records, args.probability_mode, args.protocol, args.aggregate, **more) as rows:
        write_csv(
            args.output, rows.columns, (row for batch in rows.to_arrow_reader(10_000) for row in batch.to_pylist())
        )


def anova(args: Namespace) -> None:
    _write(args.output, anova_of_file(args.input, args.score, args.model_col, args.cot_col, args.encoding))


def grade(args: Namespace) -> None:
    graded = aggregate_file if args.aggregate else grade_file
    write_csv(args.output, *graded(args.input, args.confidence_scale, args.encoding))


def _write(path: Path | None, frame: pd.DataFrame) -> None:
    write_csv(path, list(frame.columns), frame.astype(object).where(frame.notna(), None).itertuples(index=False))
