"""Makes a Dagster asset of each asset that the studies define."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from hlv_assets.assets.liveness import PROCESS_TAG, step_alive
from hlv_assets.assets.partitions import MODEL_TAG, chosen_variants, definition, model_tag
from hlv_assets.assets.record import Record, own_events, settings_key
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import tell_parent
from hlv_assets.execution.materialize import OnBuilt, materialize
from hlv_assets.execution.tables import publish_despite_failure
from hlv_assets.planning.code_version import code_version
from hlv_assets.planning.graph import ASSETS, STUDY_OF, ancestors
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.store.schema import Table
from hlv_assets.work.assets import ModelAsset, TableAsset
from hlv_assets.work.partitions import WHOLE, Partition

GPU = "gpu"
"""The name of both the pool and the Celery queue."""


def dagster_asset(asset: TableAsset, table: Table | None, deps: Sequence[str]) -> dg.AssetsDefinition:
    uses_model, stage = isinstance(asset, ModelAsset), asset.stage
    columns = [dg.TableColumn(c.name, c.type, c.comment) for c in table.columns] if table else []

    @dg.asset(
        name=asset.name,
        description=asset.description + (f"\n\nA row of `{table.name}` is: {table.comment}" if table else ""),
        group_name=STUDY_OF[asset.name].name if asset.name in STUDY_OF else asset.name,
        deps=[*deps, settings_key(asset.name)],
        code_version=code_version(asset.name),
        kinds={"pytorch", "duckdb"} if uses_model else {"duckdb" if table else "html"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)} if table else None,
        partitions_def=definition(stage),
        backfill_policy=_backfill_policy(asset),
        pool=GPU if uses_model else None,
        op_tags={"dagster-celery/queue": GPU} if uses_model else None,
    )
    def fill(context: dg.AssetExecutionContext, project: ProjectResource) -> Iterator[dg.MaterializeResult[Any]]:
        partitions = [stage.partition(key) for key in context.partition_keys] if stage.is_partitioned else [WHOLE]
        if stage.is_partitioned and MODEL_TAG not in context.run.tags:
            context.instance.add_run_tags(context.run.run_id, model_tag(partitions))
        with project.step(context.log) as opened, step_alive(opened.layout, context.run.run_id, asset.name):
            _materialize(context, opened.choosing(chosen_variants(context.run)), asset.name, partitions)
        with own_events(context):
            yield dg.MaterializeResult()

    return fill


def _backfill_policy(asset: TableAsset) -> dg.BackfillPolicy | None:
    """A model has a run to itself where that costs nothing.

    Sources share one: a backfill asks for a source's cells as soon as its traces are there, so with a run for each,
    every reader would be loaded once per source.
    """
    if asset.stage.sources:
        return dg.BackfillPolicy.single_run()
    return dg.BackfillPolicy.multi_run(1) if asset.stage.models else None


def _materialize(context: dg.AssetExecutionContext, project: Project, asset: str, partitions: list[Partition]) -> None:
    finished: list[Partition] = []

    def on_built(plan: Plan, name: str, built: list[Partition]) -> None:
        Record(context.instance, plan, context.log_event).materialized(name, built)
        finished.extend(built if name == asset else ())

    def is_cancelled() -> bool:
        run = context.instance.get_run_by_id(context.run.run_id)
        return run is None or run.status != dg.DagsterRunStatus.STARTED

    def must_publish(plan: Plan) -> bool:
        """The launch loop publishes for its runs. Any other does after its last build, or before a user's asset."""
        if PROCESS_TAG in context.run.tags:
            return False
        left = (each for name in selected for each in plan.wanted(name, plan.partitions(name)))
        of_this_run = (each for each in left if any(map(each.partition.overlaps, partitions)))
        return bool(project.config.extensions) or not any(plan.is_pending(*each) for each in of_this_run)

    keys = {key.to_user_string() for key in context.job_def.asset_layer.selected_asset_keys}
    plan, selected = Plan(project), [name for name in ASSETS if name in keys]
    record = Record(context.instance, plan, context.log_event)
    record.not_called_for(asset, partitions)
    try:
        materialize(project, asset, partitions, on_built, is_cancelled, must_publish)
    except HlvError:
        for later in _later_steps(selected, asset):
            record.not_called_for(later, partitions)
            _carry_on(context, project, later, finished, on_built)
        publish_despite_failure(project)
        raise
    if isinstance(ASSETS[asset], ModelAsset):
        tell_parent(asset)


def _later_steps(selected: list[str], asset: str) -> list[str]:
    """The assets of this run that depend on this step, and that Dagster will skip if it fails."""
    stage = ASSETS[asset].stage
    # A backfill joins stages in one run if they have the same partitions.
    alike = (a for a in ASSETS.values() if (a.stage.models, a.stage.sources) == (stage.models, stage.sources))
    return [a.name for a in alike if a.name in selected and asset in ancestors(a.name) and stage.is_partitioned]


def _carry_on(
    context: dg.AssetExecutionContext, project: Project, asset: str, healthy: list[Partition], on_built: OnBuilt
) -> None:
    """Do a later step's work for the partitions that did not fail, so that one model's failure is its own."""
    try:
        materialize(project, asset, healthy, on_built)
    except HlvError as error:
        context.log.error(str(error))
