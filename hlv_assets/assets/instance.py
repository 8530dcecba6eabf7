"""The project's own Dagster instance."""

from typing import Any

import dagster as dg
import yaml

from hlv_assets.assets.executors import check_celery
from hlv_assets.assets.factory import GPU
from hlv_assets.assets.internals import speed_up_sqlite
from hlv_assets.errors import HlvError
from hlv_assets.execution.leases import slots
from hlv_assets.execution.private import machine_folder, plainly_named
from hlv_assets.files.text import read_text
from hlv_assets.files.write import write_file
from hlv_assets.planning.project import Project
from hlv_assets.store.locks import locked

_DEFAULTS: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {"pools": {"granularity": "op"}},
    # Without it, every run prints each of its events to the terminal of `hlv ui`, as a debug line.
    "python_logs": {"python_log_level": "INFO"},
}
_NO_OUTPUT_LOGS = (
    "compute_logs",
    {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
)
"""Projects of format 1 have this setting from us. It would leave a run's links to its output dead."""

_OUR_STORAGE = "# `storage` follows `executor` in hlv.yaml. To keep it whatever that says, remove this line.\n"


def open_instance(project: Project) -> dg.DagsterInstance:
    """Set Dagster's home up if need be. Under a lock, since two processes that make its tables at once both fail."""
    home, celery = project.layout.dagster_home, project.config.executor.kind == "celery"
    if celery:
        check_celery(project.config.executor)
    project.layout.create()
    speed_up_sqlite()
    with locked(project.layout.locks / "dagster.lock"):
        _write_settings(project)
        try:
            instance = dg.DagsterInstance.from_config(dagster_home(project))
            # Each store makes its tables when it is first touched.
            _ = instance.run_storage, instance.schedule_storage
            size_pool(instance, project)
        except Exception as error:
            advice = (
                f"Check that Postgres is up at {project.config.executor.postgres_url_env}."
                if celery
                else "Check what you have set in its dagster.yaml. The folder holds only the history of runs: "
                "if you move it away, a new one is made."
            )
            raise HlvError(f"{home}: Dagster's storage does not open ({type(error).__name__}). {advice}") from None
    return instance


def dagster_home(project: Project) -> str:
    """Dagster takes this path as a glob, and would silently miss its settings. So it may get a plainly named link."""
    return str(plainly_named(project.layout.dagster_home, "[*?", machine_folder()))


def size_pool(instance: dg.DagsterInstance, project: Project) -> None:
    """A slot for each model that can work at once. With Celery the workers set the limit."""
    storage, celery = instance.event_log_storage, project.config.executor.kind == "celery"
    size = 1000 if celery else slots(project)
    if size not in (pool.limit for pool in storage.get_pool_limits() if pool.name == GPU):
        storage.set_concurrency_slots(GPU, size)


def _write_settings(project: Project) -> None:
    """Keys that a user has put into `dagster.yaml` are kept."""
    path = project.layout.dagster_home / "dagster.yaml"
    text = read_text(path) if path.exists() else ""
    try:
        old = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise HlvError(f"{path}: not valid YAML ({error}). Mend it, or delete it.") from None
    if not isinstance(old, dict):
        raise HlvError(f"{path}: expected settings of the form `name: value`. Mend it, or delete it.")
    new = _DEFAULTS | {key: value for key, value in old.items() if (key, value) != _NO_OUTPUT_LOGS}
    executor = project.config.executor
    postgres = {"postgres": {"postgres_url": {"env": executor.postgres_url_env}}}
    if text.startswith(_OUR_STORAGE) and _is_postgres_from_environment(new.get("storage")):
        del new["storage"]
    if executor.kind == "celery" and "sqlite" in (new.setdefault("storage", postgres) or ["sqlite"]):
        raise HlvError(f"{path}: storage: Celery's workers cannot share SQLite. Remove this key, or name a Postgres.")
    header = _OUR_STORAGE if executor.kind == "celery" and new["storage"] == postgres else ""
    if new != old or text.startswith(_OUR_STORAGE) != bool(header):
        write_file(path, header + yaml.safe_dump(new))


def _is_postgres_from_environment(storage: Any) -> bool:
    match storage:
        case {"postgres": {"postgres_url": {"env": _}}}:
            return True
    return False
