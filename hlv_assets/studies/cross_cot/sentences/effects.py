"""A cell's sentence effects, what they come to, and whether two readers are moved by the same sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.store.macros import define_macros
from hlv_assets.store.rows import Row, as_table
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import fetch
from hlv_assets.studies.cross_cot.analysis.datasets import load_datasets
from hlv_assets.studies.cross_cot.analysis.trace_means import grouped, trace_means
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.sentences.work import SENTENCE_SCHEMA, SentenceReading
from hlv_assets.studies.cross_cot.sources.source import SourceTrace, with_traces
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Unit

_TEXTS = pa.schema(
    {
        **dict.fromkeys(("key", "dataset", "uid"), pa.string()),
        "replicate": pa.int32(),
        "ends": pa.list_(pa.int32()),
        "texts": pa.list_(pa.large_string()),
    }
)
_AGREEMENT = ("spearman", "same_top", "same_top_by_chance")


def effects_of(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> DuckDBPyRelation:
    """A cell's rows. The connection has the view `items`."""
    works = plan.of(SentenceReading).works(cell)
    readings = works[0].rows() if works else SENTENCE_SCHEMA.empty_table()
    units = [unit for work in works for unit in work.kind.plan(work)]
    con.register("readings", readings)
    con.register("texts", pa.Table.from_pylist(list(_texts(units, readings)), _TEXTS))
    con.register("cell", pa.Table.from_pylist([cell.where]))
    define_macros(con, sql.MACROS)
    return con.sql(sql.text("sentence_effects.sql"))


def _texts(units: Sequence[Unit[SourceTrace]], readings: pa.Table) -> Iterator[Row]:
    """The text before each stored cut of each trace, back to the cut before."""
    ends = defaultdict(list)
    for key, end in zip(readings["key"].to_pylist(), readings["end_offset"].to_pylist(), strict=True):
        ends[key].append(end)
    for (unit,), row in with_traces(unit for unit in units if unit.key in ends):
        trace, own = unit.input.trace, sorted(ends[unit.key])
        texts = [row["reasoning"][start:end].strip() for start, end in zip([0, *own], own, strict=False)]
        names = {"dataset": trace.item.dataset, "uid": trace.item.uid, "replicate": trace.replicate}
        yield {"key": unit.key, **names, "ends": own, "texts": texts}


def summarise_sentences(con: DuckDBPyConnection, cell: Partition, bootstrap: BootstrapConfig) -> pa.Table:
    """`sentence_summary`, from the views `items` and `sentence_effects`, which holds one cell."""
    datasets, traces = load_datasets(con), fetch(con, sql.text("sentence_summary.sql"))
    names = [name for name in traces if name not in ("position", "replicate")]
    rows = (cell.where | row for row in trace_means(datasets, traces, names, bootstrap))
    return as_table(sql.tables()["sentence_summary"], rows)


def compare_readers(con: DuckDBPyConnection, bootstrap: BootstrapConfig) -> pa.Table:
    """`sentence_agreement`, from the views `items` and `sentence_effects`."""
    datasets, rows = load_datasets(con), list[Row]()
    for (source,) in con.execute("SELECT DISTINCT cot_source FROM sentence_effects ORDER BY ALL").fetchall():
        traces = fetch(con, sql.text("sentence_agreement.sql"), {"source": source})
        for pair, own in grouped(traces, "model", "other_model"):
            means = trace_means(datasets, own, _AGREEMENT, bootstrap, shares=["same_top"])
            rows += [{"cot_source": source} | pair | row for row in means]
    return as_table(sql.tables()["sentence_agreement"], rows)
