"""One Dagster asset for each asset of the pipeline, and the SQL checks on them."""

import logging
from collections.abc import Iterator
from typing import Any

import dagster as dg

from hlv_assets.assets.liveness import step_alive
from hlv_assets.assets.metadata import describe, markdown_table
from hlv_assets.assets.partitions import DEFINITIONS, dagster_key
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.errors import HlvError
from hlv_assets.pipeline.building import views
from hlv_assets.pipeline.checks import checks
from hlv_assets.pipeline.graph import WHOLE, Asset, Partition
from hlv_assets.pipeline.materialize import materialize
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.publishing import current_plan
from hlv_assets.store import schema
from hlv_assets.store.parts import Part

log = logging.getLogger(__name__)

GPU = "gpu"
"""The name of both the pool and the Celery queue."""

REPORT = "One self-contained HTML file, `report.html`, with the findings, the figures and what produced them."


def table_asset(asset: Asset) -> dg.AssetsDefinition:
    table, partitioned = schema.tables().get(asset.name), asset.axis != "none"
    columns = [dg.TableColumn(c.name, c.type, c.comment) for c in table.columns] if table else []

    @dg.asset(
        name=asset.name,
        description=f"Fills the table `{table.name}`. A row is: {table.comment}" if table else REPORT,
        group_name=asset.study or "report",
        deps=list(asset.deps),
        kinds={"pytorch", "duckdb"} if asset.gpu else {"duckdb" if table else "html"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)} if table else None,
        partitions_def=DEFINITIONS[asset.axis],
        backfill_policy=dg.BackfillPolicy.single_run() if partitioned else None,
        pool=GPU if asset.gpu else None,
        op_tags={"dagster-celery/queue": GPU} if asset.gpu else None,
    )
    def fill(context: dg.AssetExecutionContext, project: ProjectResource) -> None:
        partitions = [asset.partition(key) for key in context.partition_keys] if partitioned else [WHOLE]
        _fill(context, project, asset, partitions)

    return fill


def _fill(
    context: dg.AssetExecutionContext, project: ProjectResource, asset: Asset, partitions: list[Partition]
) -> None:
    finished: dict[Partition, dict[str, Any]] = {}
    several_models = len({partition.owner for partition in partitions}) > 1

    def on_built(plan: Plan, built: dict[Partition, Part]) -> None:
        finished.update(described := describe(plan, asset.name, built))
        # A run that fails records none of its range, so what is finished before the step's end is recorded at once.
        for partition, metadata in described.items() if several_models or len(built) < len(partitions) else ():
            context.log_event(dg.AssetMaterialization(asset.name, partition=dagster_key(partition), metadata=metadata))

    def is_cancelled() -> bool:
        run = context.instance.get_run_by_id(context.run.run_id)
        return run is None or run.status != dg.DagsterRunStatus.STARTED

    with project.step(context.log) as opened, step_alive(opened.layout, context.run.run_id, asset.name):
        materialize(opened, asset.name, partitions, on_built, is_cancelled)
        if asset.axis != "none" and not finished:
            raise HlvError(f"{opened.layout.config} does not call for these partitions of `{asset.name}`.")
    for partition in partitions:
        metadata = finished.get(partition, {"note": "The settings do not call for this."})
        context.add_asset_metadata(metadata, partition_key=dagster_key(partition))


@dg.multi_asset_check(
    specs=[dg.AssetCheckSpec(check.name, asset=check.asset, description=check.description) for check in checks()],
    can_subset=True,
)
def sql_checks(context: dg.AssetCheckExecutionContext, project: ProjectResource) -> Iterator[dg.AssetCheckResult]:
    """Each check spans all partitions of its asset."""
    selected = {(key.asset_key.to_user_string(), key.name) for key in context.selected_asset_check_keys}
    results = []
    with project.step(context.log) as opened, current_plan(opened) as plan, views(plan, plan.parts()) as con:
        for check in (check for check in checks() if (check.asset, check.name) in selected):
            con.execute(f"CREATE OR REPLACE TEMP TABLE faults AS {check.query}")
            if count := len(con.table("faults")):
                log.warning(f"Check {check.asset}.{check.name} does not hold in {count} case(s): {check.description}")
            results.append(
                dg.AssetCheckResult(
                    asset_key=check.asset,
                    check_name=check.name,
                    passed=not count,
                    severity=dg.AssetCheckSeverity.ERROR if check.is_error else dg.AssetCheckSeverity.WARN,
                    metadata={"faults": count, "first faults": markdown_table(con.table("faults"))},
                )
            )
    yield from results
