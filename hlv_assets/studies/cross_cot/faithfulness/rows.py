"""Whether a reader's answer depends on the trace: early answering, and each control against its source."""

from duckdb import DuckDBPyConnection

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.store.macros import define_macros
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import fetch
from hlv_assets.studies.cross_cot.analysis.datasets import load_datasets
from hlv_assets.studies.cross_cot.analysis.trace_means import grouped, trace_means

_KEPT = ("share_kept", "share_kept_without", "kept_gain")
_CONTROLS = """
    SELECT dataset, cot_source, control, base_source, count(*) AS n_traces, count(*) FILTER (changed) AS n_changed,
        n_changed / n_traces AS share_changed
    FROM traces JOIN sources USING (cot_source) WHERE kind = 'control'
    GROUP BY dataset, cot_source, control, base_source
"""


def faithfulness_tables(con: DuckDBPyConnection, model: str, bootstrap: BootstrapConfig) -> Tables:
    """`faithfulness` and `early_answering`, from the views `items`, `sources`, `traces` and one reader's `logits`."""
    define_macros(con, sql.MACROS)
    datasets, tables = load_datasets(con), sql.tables()
    con.execute(sql.text("faithfulness.sql"))

    def means(view: str, keys: tuple[str, ...], names: tuple[str, ...], **kinds: tuple[str, ...]) -> list[Row]:
        groups = grouped(fetch(con, f"FROM {view}"), *keys)
        found = ((key, trace_means(datasets, traces, names, bootstrap, **kinds)) for key, traces in groups)
        return [{"model": model} | key | row for key, rows in found for row in rows]

    steps = means("by_step", ("cot_source", "step", "progress"), ("share_final",), shares=("share_final",))
    cells = means("by_trace", ("cot_source",), ("share_moved", "area_above"), shares=("share_moved",))
    kept = means("by_control", ("cot_source",), _KEPT, shares=_KEPT[:2], differences=_KEPT[2:])

    more: dict[tuple[str, str], Row] = {_cell(row): row for row in con.sql(_CONTROLS).to_arrow_table().to_pylist()}
    for row in kept:
        more[_cell(row)] |= {"kept_n": row["n"]} | {name: row[name] for name in row if name.startswith(_KEPT)}
    blank = dict.fromkeys(column.name for column in tables["faithfulness"].columns)
    return {
        "faithfulness": as_table(tables["faithfulness"], (blank | row | more.get(_cell(row), {}) for row in cells)),
        "early_answering": as_table(tables["early_answering"], steps),
    }


def _cell(row: Row) -> tuple[str, str]:
    return row["dataset"], row["cot_source"]
