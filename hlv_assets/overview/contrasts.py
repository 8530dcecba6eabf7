"""The asset `contrasts`, which holds every variant against `base`. Each study says how its rows are paired."""

from collections.abc import Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.config.variants import BASE
from hlv_assets.overview.editions import WholePlan
from hlv_assets.store.rows import as_table
from hlv_assets.store.sql import Tables
from hlv_assets.work.assets import TableAsset
from hlv_assets.work.partitions import SUMMARY, Partition
from hlv_assets.work.study import CONTRAST_TABLES, Study


def contrasts_asset(studies: Sequence[Study]) -> TableAsset:
    reads = tuple(name for study in studies for part in study.parts.values() for name in part.contrasts)
    return TableAsset(
        name="contrasts",
        description="Each variant against `base`, paired by item or by question, with intervals.",
        stage=SUMMARY,
        build=_contrasts,
        deps=reads,
        reads=reads,
        assumes=lambda plan, _: {"bootstrap": plan.project.config.bootstrap.model_dump()},
        only_if=lambda plan, _: bool(plan.project.config.variants),
        preview="""
            SELECT concat_ws(', ', variant, dataset, model, cot_source, budget, metric) AS row, difference,
                difference_lo, n, base_value, variant_value
            FROM contrasts
            WHERE metric IN ('accuracy', 'jsd', 'ece')
                AND (progress = 1 AND probability_mode = 'softmax' OR signal = 'stated')
            ORDER BY abs(difference) DESC, row
        """,
    )


def _contrasts(plan: WholePlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    found, base = [as_table(CONTRAST_TABLES["contrasts"], [])], plan.tables_of(BASE, con)
    for name in plan.project.config.variants:
        tables = plan.tables_of(name, con)
        for study, theirs in plan.studies_of(name).items():
            if not (ours := plan.studies_of(BASE).get(study)):
                continue
            for contrast in dict.fromkeys(each for part in study.parts.values() for each in part.contrasts.values()):
                rows = contrast(ours, base, theirs, tables)
                for column, value in (("variant", name), ("study", study.name)):
                    rows = rows.append_column(column, pa.repeat(value, len(rows)))
                found.append(rows)
    return {"contrasts": pa.concat_tables(found, promote_options="permissive")}
