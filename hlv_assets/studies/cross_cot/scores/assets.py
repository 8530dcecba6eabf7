"""The assets `metrics`, `step_calibration` and `anova`."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.analysis.contrasts import cell_contrasts
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics, item_metrics
from hlv_assets.studies.cross_cot.imports.prompts import under_other_prompts
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.studies.cross_cot.report import key_charts
from hlv_assets.studies.cross_cot.scores.comparisons import comparisons
from hlv_assets.studies.cross_cot.scores.grid import grid_tables
from hlv_assets.studies.cross_cot.scores.step_calibration import calibrate_steps
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import SUMMARY, Partition
from hlv_assets.work.study import Part

_IN_THE_PROJECTS_MODE = (
    "probability_mode = (SELECT value ->> 'probability_mode' FROM settings WHERE section = 'cross_cot')"
)


@table_asset(
    READ,
    deps=("logits",),
    also_fills=("item_metrics", "temperatures"),
    settings=("cross_cot.protocol", "bootstrap"),
    assumes=CrossCotPlan.added_metrics,
    only_if=CrossCotPlan.has_logits,
    preview=f"""
        SELECT dataset || ', step ' || step AS row, n, one_letter, * EXCLUDE (n, one_letter) FROM metrics
        WHERE {_IN_THE_PROJECTS_MODE} ORDER BY step DESC, dataset
    """,
    plot=key_charts.scores,
)
def metrics(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """Each reading scored against the human labels, and the cell's means at each step, with intervals."""
    scored = item_metrics(con, plan.config.protocol, plan.metrics, plan.bootstrap.seed)
    for name, rows in scored.items():
        con.register(name, rows)
    marked = "SELECT dataset, count(DISTINCT uid) FROM logits WHERE other_prompt GROUP BY dataset"
    return scored | cell_metrics(con, plan.bootstrap, plan.metrics, dict(con.execute(marked).fetchall()))


@table_asset(
    READ,
    deps=("logits",),
    settings=("cross_cot.ece_bins", "bootstrap"),
    only_if=CrossCotPlan.has_logits,
    preview="""
        SELECT
            dataset || ', step ' || step AS row, ece, overconfidence_gap, entropy_gap, accuracy, confidence,
            ece_floor, oracle_ece, oracle_entropy_gap, n
        FROM step_calibration WHERE agreement = 'all' ORDER BY step DESC, dataset
    """,
    plot=key_charts.entropy_gap,
)
def step_calibration(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """Whether reasoning makes a reader sure where people are not: its ECE and entropy at each step."""
    return calibrate_steps(con, plan.config.ece_bins, plan.bootstrap)


@table_asset(
    SUMMARY,
    deps=("metrics",),
    reads=("traces", "metrics"),
    also_fills=("control_effects", "comparisons"),
    settings=("bootstrap",),
    preview=f"""
        SELECT
            concat_ws(', ', dataset, metric, factor) AS row, contribution_pct, noise_pct, p_value, n, step,
            n_cells_one_letter, reason
        FROM anova WHERE {_IN_THE_PROJECTS_MODE} QUALIFY step = max(step) OVER (PARTITION BY dataset)
        ORDER BY metric <> 'jsd', row
    """,
    plot=key_charts.shares,
)
def anova(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """How much of the variance among the cells is the reader's, and how much the source's, and which are better."""
    marked = cells_under_other_prompts(plan, con, "metrics")
    constant = con.execute("SELECT dataset, model, cot_source, step FROM metrics WHERE one_letter").fetchall()
    shares = grid_tables(con, plan.bootstrap, plan.metrics, marked, set(constant))
    return {**shares, "comparisons": comparisons(con, plan.bootstrap, plan.metrics)}


def cells_under_other_prompts(plan: CrossCotPlan, con: DuckDBPyConnection, table: str) -> set[tuple[str, str, str]]:
    """Those of a table's cells that stay out of an ANOVA for their prompt. Controls are in none anyway."""
    cells = con.execute(f"SELECT DISTINCT dataset, model, cot_source FROM {table} ORDER BY ALL").fetchall()
    return under_other_prompts([cell for cell in cells if not plan.sources[cell[2]].control], plan.imports, plan.items)


def _contrasts(base: CrossCotPlan, ours: DuckDBPyConnection, _: CrossCotPlan, theirs: DuckDBPyConnection) -> pa.Table:
    return cell_contrasts(ours, theirs, base.metrics, base.bootstrap)


PART = Part([metrics, step_calibration, anova], contrasts={"metrics": _contrasts})
