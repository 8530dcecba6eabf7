"""The answers' distribution at each cut of a trace, and the sentences after which it really changes."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from duckdb import DuckDBPyConnection

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.evidence import LEVEL
from hlv_assets.stats.permutation import neighbour_tests
from hlv_assets.store.macros import define_macros
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import fetch
from hlv_assets.studies.cross_cot.analysis.datasets import load_datasets
from hlv_assets.studies.cross_cot.analysis.trace_means import trace_means

_TRACES = """
    SELECT
        position, replicate, count(*) - 1.0::DOUBLE AS cuts,
        coalesce(bool_or(changed), false)::DOUBLE AS share_changed,
        arg_min_null(jsd, cut) AS first_jsd, arg_max_null(jsd, cut) AS last_jsd, last_jsd - first_jsd AS delta_jsd,
        sum(n_valid) / sum(n_total) AS valid_share, sum(n_truncated) / sum(n_total) AS truncated_share
    FROM rollout_cuts JOIN item_positions USING (dataset, uid)
    GROUP BY position, replicate HAVING delta_jsd IS NOT NULL
"""


def rollout_tables(con: DuckDBPyConnection, source: str, bootstrap: BootstrapConfig) -> Tables:
    """`rollout_cuts` and `rollout_summary`, from the views `items`, `traces` and `rollouts` of one source."""
    define_macros(con, sql.MACROS)
    counted = con.sql(sql.text("rollout_cuts.sql")).to_arrow_table().to_pylist()
    cuts = as_table(sql.tables()["rollout_cuts"], _tested(counted))
    con.register("rollout_cuts", cuts)
    datasets, traces = load_datasets(con), fetch(con, _TRACES)
    names = [name for name in traces if name not in ("position", "replicate")]
    means = trace_means(datasets, traces, names, bootstrap, shares=["share_changed"])
    summary = as_table(sql.tables()["rollout_summary"], ({"cot_source": source} | row for row in means))
    return {"rollout_cuts": cuts, "rollout_summary": summary}


def _tested(cuts: list[Row]) -> Iterator[Row]:
    for _, of_trace in groupby(cuts, lambda row: (row["dataset"], row["uid"], row["replicate"])):
        first, *later = of_trace
        yield first | dict.fromkeys(("p_value", "q_value", "changed"))
        p_values, q_values = neighbour_tests([tuple(row["counts"]) for row in (first, *later)])
        for row, p, q in zip(later, p_values, q_values, strict=True):
            yield row | {"p_value": p, "q_value": q, "changed": None if np.isnan(q) else bool(q <= LEVEL)}
