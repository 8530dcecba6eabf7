"""What a cell's sentence effects come to, and whether two readers are moved by the same sentences."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.store.rows import Row, as_table
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import fetch
from hlv_assets.studies.cross_cot.analysis.datasets import load_datasets
from hlv_assets.studies.cross_cot.analysis.trace_means import grouped, trace_means
from hlv_assets.work.partitions import Partition

_AGREEMENT = ("spearman", "same_top", "same_top_by_chance")


def summarise_sentences(con: DuckDBPyConnection, cell: Partition, bootstrap: BootstrapConfig) -> pa.Table:
    """`sentence_summary`, from the views `items` and `sentence_effects`, which holds one cell."""
    datasets, traces = load_datasets(con), fetch(con, sql.text("sentence_summary.sql"))
    names = [name for name in traces if name not in ("position", "replicate")]
    rows = (cell.where | row for row in trace_means(datasets, traces, names, bootstrap))
    return as_table(sql.tables()["sentence_summary"], rows)


def compare_readers(con: DuckDBPyConnection, bootstrap: BootstrapConfig) -> pa.Table:
    """`sentence_agreement`, from the views `items` and `sentence_effects`."""
    datasets, rows = load_datasets(con), list[Row]()
    for (source,) in con.sql("SELECT DISTINCT cot_source FROM sentence_effects ORDER BY ALL").fetchall():
        traces = fetch(con, sql.text("sentence_agreement.sql"), {"source": source})
        for pair, own in grouped(traces, "model", "other_model"):
            means = trace_means(datasets, own, _AGREEMENT, bootstrap, shares=["same_top"])
            rows += [{"cot_source": source} | pair | row for row in means]
    return as_table(sql.tables()["sentence_agreement"], rows)
