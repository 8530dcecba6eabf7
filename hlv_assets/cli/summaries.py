"""The results of the calibration study, as `hlv calibrate` prints them."""

from collections.abc import Sequence

import duckdb

from hlv_assets.cli.display import heading, say, show_table
from hlv_assets.report.results import where
from hlv_assets.studies.calibration import sql as calibration_sql
from hlv_assets.studies.calibration.questions.question import TRAPS
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.verdicts import judged_drift
from hlv_assets.studies.calibration.sets import each_set


def show_calibration(con: duckdb.DuckDBPyConnection, models: Sequence[str]) -> None:
    for name, tables in each_set(con):
        drift = where(judged_drift(CalibrationResults(tables)), signal="stated")
        tables.register("judged_drift", drift[["model", "budget_mode", "verdict", "reason"]])
        for title, query in (
            ("Calibration of the stated confidence (ECE as mean ± std over seeds)", "calibration"),
            ("Drift verdict", "drift"),
            ("The most confident wrong answers", "confident_errors"),
            ("CABStop's decisions for the first questions", "cabstop"),
        ):
            if rows := tables.execute(calibration_sql.text(f"{query}.sql"), {"models": list(models)}).fetchall():
                heading(title if name == TRAPS else f"{name}: {title}")
                show_table([column[0] for column in tables.description], rows)
    if CalibrationResults(con).is_judged:
        say("Open answers are model-judged: see the table `judgements`.")
