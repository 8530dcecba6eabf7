"""All that we use of Dagster's private interfaces. Its minor version is pinned, and a test fails when one moves."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any

import dagster as dg
import psutil
from alembic.config import Config
from alembic.script import ScriptDirectory
from dagster._core.definitions import data_version
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster._core.execution.backfill import BulkActionStatus
from dagster._core.execution.plan.instance_concurrency_context import InstanceConcurrencyContext
from dagster._core.storage import tags as storage_tags
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.partition_status_cache import AssetPartitionStatus
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.sql import get_alembic_config
from starlette.applications import Starlette

versions = data_version
AssetJob = UnresolvedAssetJobDefinition
EXTERNALLY_MANAGED_TAG = storage_tags.EXTERNALLY_MANAGED_ASSETS_TAG
DIMENSION_TAG_PREFIX = storage_tags.MULTIDIMENSIONAL_PARTITION_PREFIX
FAILED = AssetPartitionStatus.FAILED

POOL_PAUSE_SECONDS = 0.2

BACKFILL_SECONDS = 5
"""How often a backfill from the UI looks for its next runs. Dagster's 30 seconds would add minutes to each."""

_create_engine, _read_migrations = sqlite_event_log.create_engine, ScriptDirectory.from_config
_migrations: dict[str | None, ScriptDirectory] = {}


def _pool_pause(context: InstanceConcurrencyContext) -> float:
    """Dagster's own pause is never above 0, so each run that waits for a slot would take a core from the models."""
    return POOL_PAUSE_SECONDS if context.has_pending_claims() else 0.0


InstanceConcurrencyContext.interval_to_next_pending_claim_check = _pool_pause  # type: ignore[method-assign,assignment]


def speed_up_sqlite() -> None:
    """Dagster makes a new engine for each query to SQLite, and reads all its migrations for each run's log.

    That is most of a small run's time. The engines that are kept here hold no connection.
    """
    sqlite_event_log.create_engine = sqlite_run_storage.create_engine = _engine  # type: ignore[assignment]
    ScriptDirectory.from_config = _migrations_of  # type: ignore[method-assign]
    _migrations_of(get_alembic_config(sqlite_event_log.__file__)).get_heads()


def _engine(url: str, *, poolclass: type, connect_args: dict[str, Any] | None = None) -> Any:
    return _cached_engine(url, poolclass, tuple((connect_args or {}).items()))


@lru_cache(maxsize=8)
def _cached_engine(url: str, poolclass: type, connect_args: tuple[tuple[str, Any], ...]) -> Any:
    return _create_engine(url, poolclass=poolclass, connect_args=dict(connect_args))


def _migrations_of(config: Config) -> ScriptDirectory:
    if (location := config.get_main_option("script_location")) not in _migrations:
        _migrations[location] = _read_migrations(config)
    return _migrations[location]


def failed_backfill(instance: dg.DagsterInstance) -> tuple[str, set[str]] | None:
    """The id and the assets of the latest of Dagster's own backfills, if it has ended with a failed partition."""
    for each in instance.get_backfills(limit=1):
        if each.status == BulkActionStatus.COMPLETED_FAILED:
            return each.backfill_id, {key.to_user_string() for key in each.asset_selection or ()}
    return None


@contextmanager
def webserver(
    instance: dg.DagsterInstance, module: str, folder: str, level: str, around_daemons: AbstractContextManager[None]
) -> Iterator[tuple[Starlette, Callable[[], None]]]:
    """The web app for a module's definitions, and what loads them again. The daemons run while the block lasts."""
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import ModuleTarget
    from dagster._daemon import controller
    from dagster._utils.interrupts import setup_interrupt_handlers
    from dagster_webserver.app import create_app_from_workspace_process_context

    setup_interrupt_handlers()
    target = ModuleTarget(module, None, folder, None)
    with ExitStack() as stack:
        stack.callback(_end_children, but=psutil.Process().children())
        workspace = WorkspaceProcessContext(instance, target, dg.__version__, code_server_log_level=level)
        stack.enter_context(workspace)
        stack.enter_context(around_daemons)
        daemons = [stack.enter_context(daemon) for daemon in controller.create_daemons_from_instance(instance)]
        controller.DEFAULT_DAEMON_INTERVAL_SECONDS = BACKFILL_SECONDS  # Dagster has no setting for it.
        stack.enter_context(controller.DagsterDaemonController(workspace, daemons))
        yield create_app_from_workspace_process_context(workspace), workspace.reload_workspace


def _end_children(but: list[psutil.Process]) -> None:
    """A code server that a reload has replaced would outlive this process."""
    for child in set(psutil.Process().children()).difference(but):
        with suppress(psutil.NoSuchProcess):
            for process in (*child.children(recursive=True), child):
                process.kill()
