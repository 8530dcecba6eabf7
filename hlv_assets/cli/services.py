"""`hlv ui` and `hlv worker`."""

import os
import socket
from argparse import Namespace
from contextlib import closing, suppress
from dataclasses import replace

from hlv_assets.assets.executors import CPU_QUEUE
from hlv_assets.assets.extension_assets import extension_assets
from hlv_assets.assets.factory import GPU
from hlv_assets.assets.instance import dagster_home, open_instance
from hlv_assets.assets.liveness import reap, ui_alive
from hlv_assets.assets.record import catch_up
from hlv_assets.cli.access import Listener
from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.planning.project import Project
from hlv_assets.store.locks import check_locks
from hlv_assets.work.models.folders import ChecksumsPendingError


def ui(args: Namespace) -> None:
    from hlv_assets.assets.ui import ACTING_PATHS, running_app

    project = Project.open(args.project)
    with closing(Listener.open(args.host, args.port)) as listener:
        _enter(project)
        with (
            open_instance(project) as instance,
            MODEL_SERVER.open(),
            ui_alive(project.layout),
            suppress(KeyboardInterrupt),
        ):
            reap(instance, project)
            with suppress(ChecksumsPendingError):  # The sensor launches a run for them.
                catch_up(instance, replace(project, defer_checksums=True))
            os.environ.setdefault("PYTHONWARNINGS", "ignore")
            level = "warning" if args.log_level == "info" else args.log_level
            announcement = "The Dagster UI is at {link}\nCtrl-C stops it, and the schedule with it."
            with running_app(instance, project.layout, level) as app:
                listener.serve(app, announcement, level=level, acting=ACTING_PATHS)


def worker(args: Namespace) -> None:
    project = Project.open(args.project)
    if project.config.executor.kind != "celery":
        raise HlvError(f"{project.layout.config}: workers need `executor: {{kind: celery}}`.")
    _enter(project)
    open_instance(project).dispose()
    from hlv_assets.assets.worker import run_worker  # By now, a missing extra has had its own message.

    name = args.name or f"{args.queue}-{os.getpid()}@{socket.gethostname()}"
    with MODEL_SERVER.open():
        run_worker(project, GPU if args.queue == "gpu" else CPU_QUEUE, name, args.concurrency)


def _enter(project: Project) -> None:
    """Check the locks and the extensions, and point Dagster, and every process that it starts, at the project."""
    check_locks(project.layout.store)
    extension_assets(project.extensions())
    os.environ.update(HLV_PROJECT=str(project.layout.root), DAGSTER_HOME=dagster_home(project))
    os.chdir(project.layout.root)
