"""The Cross-CoT study, asset by asset. Sources write traces, and every reader reads growing prefixes of each."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.stats.anova import Cell
from hlv_assets.store.rows import Row, as_batches, as_stream, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.base import INPUTS, SUMMARY, Assumptions, Comparison, Partition, Study, model_asset, table_asset
from hlv_assets.studies.checks import read_checks
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.contrasts import cell_contrasts, unlike_labels
from hlv_assets.studies.cross_cot.analysis.grid import grid_tables
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics, item_metrics
from hlv_assets.studies.cross_cot.analysis.step_calibration import calibrate_steps
from hlv_assets.studies.cross_cot.analysis.yardsticks import yardsticks
from hlv_assets.studies.cross_cot.choices import resolved
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.estimators.estimates import estimates_of
from hlv_assets.studies.cross_cot.estimators.model_work import Replying
from hlv_assets.studies.cross_cot.estimators.scores import estimate_scores
from hlv_assets.studies.cross_cot.imported_prompts import under_other_prompts
from hlv_assets.studies.cross_cot.inside.assets import INSIDE
from hlv_assets.studies.cross_cot.logits import logits_of_imports, logits_of_readings
from hlv_assets.studies.cross_cot.mass_drift import STEADY_MASS
from hlv_assets.studies.cross_cot.model_work import Reading, Writing
from hlv_assets.studies.cross_cot.orders.config import order_of
from hlv_assets.studies.cross_cot.orders.effects import order_tables
from hlv_assets.studies.cross_cot.plan import READ, WRITE, CrossCotPlan, metrics_of
from hlv_assets.studies.cross_cot.prefixes import cuts
from hlv_assets.studies.cross_cot.report import chapter, key_charts
from hlv_assets.studies.cross_cot.report.claims import HEADLINES, claims
from hlv_assets.studies.cross_cot.sources import TraceRef, as_given

_IN_THE_PROJECTS_MODE = (
    "probability_mode = (SELECT value ->> 'probability_mode' FROM settings WHERE section = 'cross_cot')"
)


def _words(plan: CrossCotPlan, partition: Partition) -> Assumptions:
    """How words are counted, where they are the units. The readers' fingerprints do not tell."""
    if plan.config.method not in ("token", "whitespace") or (
        partition.model and partition.model not in plan.reader_shards
    ):
        return {}
    return {"words": resolved(plan.config.method, plan.config.protocol)}


@table_asset(
    INPUTS,
    also_fills=("yardsticks",),
    settings=("cross_cot.protocol", "bootstrap"),
    assumes=CrossCotPlan.added_metrics,
    content=CrossCotPlan.item_digests,
)
def items(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """The items of every dataset, and the yardsticks for their scores."""
    return {"items": con.table("items"), **yardsticks(con, plan.config.protocol, plan.bootstrap, plan.metrics)}


@model_asset(WRITE, Writing(), deps=("items",), also_fills=("sources", "order_traces"))
def traces(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """A source's chain of thought for each item: written by a model, imported, or altered into a control."""
    source, tables = plan.sources[partition.owner], sql.tables()
    unknown = dict.fromkeys(column.name for column in tables["traces"].columns)

    def stream(table: str, chosen: list[TraceRef]) -> pa.RecordBatchReader:
        rows = (
            unknown
            | row
            | {"dataset": item.dataset, "uid": item.uid, "replicate": replicate, "cot_source": source.name}
            | ({"option_order": order_of(item), "prompt": item.prompt} if item.order else {})
            for (item, replicate, *_), row in source.stream(chosen)
        )
        return as_stream(tables[table], rows)

    about: Row = {"cot_source": source.name, "kind": source.kind, "control": source.control}
    about["base_source"] = plan.origin(partition).source if source.control else None
    about["redaction"] = plan.config.redaction if source.control == "redacted" else None
    found: Tables = {
        "traces": stream("traces", as_given(source.traces)),
        "sources": as_table(tables["sources"], [about]),
    }
    if reordered := [trace for trace in source.traces if trace.item.order]:
        found["order_traces"] = stream("order_traces", reordered)
    return found


@table_asset(WRITE, deps=("traces",), settings=("cross_cot.num_chunks", "cross_cot.method"), assumes=_words)
def prefixes(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """Where each trace is cut into steps, from no reasoning at step 0 to the whole trace."""
    con.execute("SET threads = 1")  # Each would hold texts of its own.
    method = resolved(plan.config.method, plan.config.protocol)
    batches = con.sql("SELECT dataset, uid, cot_source, replicate, reasoning FROM traces").to_arrow_reader(256)
    names, steps = [batches.schema.empty_table().drop_columns("reasoning")], []
    for batch in batches:
        # A copy, since any part of a batch keeps all of it in memory.
        names.append(pa.Table.from_pylist(batch.drop_columns("reasoning").to_pylist(), names[0].schema))
        steps += [cuts(text.as_py(), plan.config.num_chunks, method) for text in batch["reasoning"]]
    con.register("cut", pa.concat_tables(names).append_column("cuts", pa.array(steps, pa.list_(pa.list_(pa.int32())))))
    each = "SELECT * EXCLUDE (cuts), generate_subscripts(cuts, 1) - 1 AS step, unnest(cuts) AS cut FROM cut"
    columns = f"cut[1] AS n_units, cut[2] AS end_offset, step / {plan.config.num_chunks} AS progress"
    return {"prefixes": con.sql(f"SELECT *, {columns} FROM ({each}) AS steps")}


@model_asset(
    READ,
    Reading(),
    deps=("prefixes",),
    also_fills=("order_logits",),
    assumes=_words,
    only_if=CrossCotPlan.has_logits,
    preview="SELECT logits, option_mass, status, uid, step FROM logits",
)
def logits(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """A reader's logits for the options, after each prefix of a source's traces and the cue."""
    is_read = cell.model in plan.reader_shards
    return logits_of_readings(plan, cell, con) if is_read else {"logits": logits_of_imports(plan, cell, con)}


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
    means = cell_metrics(con, plan.bootstrap, plan.metrics, dict(con.sql(marked).fetchall()))
    return {
        **means,
        **scored,
        "item_metrics": as_batches(sql.tables(plan.metrics)["item_metrics"], scored["item_metrics"]),
    }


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
    READ,
    deps=("logits",),
    also_fills=("letter_probabilities",),
    settings=("bootstrap",),
    only_if=CrossCotPlan.has_orders,
    preview="SELECT dataset || ', step ' || step AS row, * FROM order_effects ORDER BY step, dataset",
)
def order_effects(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.option_orders`: which letters a reader favours, and how often the order changes its answer."""
    return order_tables(con, Cell(cell.owner, cell.source or ""), plan.bootstrap)


@model_asset(
    READ,
    Replying(),
    deps=("logits",),
    reads=("logits",),
    settings=("cross_cot.estimators", "cross_cot.protocol"),
    assumes=CrossCotPlan.estimator_settings,
    only_if=CrossCotPlan.has_estimates,
    preview="""
        SELECT estimator AS row, probabilities, valid_share, uid, step, replies FROM estimates
        ORDER BY uid, step DESC, row
    """,
)
def estimates(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.estimators` or `option_orders`: a reader's distribution, estimated in other ways."""
    return {"estimates": estimates_of(plan, cell, con)}


@table_asset(
    READ,
    deps=("estimates",),
    settings=("bootstrap",),
    only_if=CrossCotPlan.has_estimates,
    preview="""
        SELECT concat_ws(', ', dataset, estimator, 'step ' || step) AS row, n, valid_share, * EXCLUDE (n, valid_share)
        FROM estimate_metrics ORDER BY step DESC, dataset, estimator
    """,
)
def estimate_metrics(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """A cell's mean scores under each estimator, and how they differ from those of the logits."""
    return {"estimate_metrics": estimate_scores(con, Cell(cell.owner, cell.source or ""), plan.metrics, plan.bootstrap)}


@table_asset(
    SUMMARY,
    deps=("metrics",),
    reads=("traces", "metrics"),
    also_fills=("control_effects",),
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
    """How much of the variance among the cells is the reader's, and how much the source's. Controls stay out."""
    cells = con.sql("SELECT DISTINCT dataset, model, cot_source FROM metrics ORDER BY ALL").fetchall()
    marked = under_other_prompts(
        [cell for cell in cells if not plan.sources[cell[2]].control], plan.imports, plan.items
    )
    constant = con.sql("SELECT dataset, model, cot_source, step FROM metrics WHERE one_letter").fetchall()
    return grid_tables(con, plan.bootstrap, plan.metrics, marked, set(constant))


def _contrasts(base: CrossCotPlan, ours: DuckDBPyConnection, _: CrossCotPlan, theirs: DuckDBPyConnection) -> pa.Table:
    return cell_contrasts(ours, theirs, base.metrics, base.bootstrap)


STUDY = Study(
    name="cross_cot",
    config=CrossCotSettings,
    plan=CrossCotPlan,
    assets=[
        items,
        traces,
        prefixes,
        logits,
        metrics,
        step_calibration,
        order_effects,
        estimates,
        estimate_metrics,
        *INSIDE,
        anova,
    ],
    tables=lambda extensions: sql.tables(metrics_of(extensions)),
    checks=[*read_checks(sql.FOLDER / "checks"), STEADY_MASS],
    macros=sql.MACROS,
    chapter=chapter,
    comparison=Comparison(("metrics", "estimates"), _contrasts, claims, HEADLINES, unlike_labels),
)
