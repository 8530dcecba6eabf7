"""`hlv ui` and `hlv worker`."""

import os
import socket
import sys
from argparse import Namespace

from hlv_assets.assets.executors import CPU_QUEUE
from hlv_assets.assets.instance import dagster_home, open_instance
from hlv_assets.assets.liveness import reap
from hlv_assets.assets.partitions import register
from hlv_assets.assets.tables import GPU
from hlv_assets.cli.display import say
from hlv_assets.errors import HlvError
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project


def ui(args: Namespace) -> None:
    project = Project.open(args.project)
    try:
        socket.create_server((args.host, args.port)).close()
    except (OSError, OverflowError) as error:
        raise HlvError(f"Cannot serve at {args.host}:{args.port} ({error}). Choose another --port.") from None
    _enter(project)
    with open_instance(project) as instance:
        project.layout.ui_host.write_text(socket.gethostname())
        register(instance, Plan(project))
        reap(instance, project)
    say(f"The Dagster UI is starting at http://{args.host}:{args.port}. Ctrl-C stops it, and the schedule with it.")
    sys.stdout.flush()
    level = "warning" if args.log_level == "info" else args.log_level
    flags = ["--host", args.host, "--port", str(args.port), "--log-level", level, "--code-server-log-level", level]
    os.environ.setdefault("PYTHONWARNINGS", "ignore")
    os.execv(sys.executable, [sys.executable, "-m", "dagster", "dev", "-m", "hlv_assets.definitions", *flags])


def worker(args: Namespace) -> None:
    project = Project.open(args.project)
    if project.config.executor.kind != "celery":
        raise HlvError(f"{project.layout.config}: workers need `executor: {{kind: celery}}`.")
    _enter(project)
    open_instance(project).dispose()
    from hlv_assets.assets.worker import run_worker  # By now, a missing extra has had its own message.

    name = args.name or f"{args.queue}-{os.getpid()}@{socket.gethostname()}"
    run_worker(project, GPU if args.queue == "gpu" else CPU_QUEUE, name, args.concurrency)


def _enter(project: Project) -> None:
    """Point Dagster, and every process that it starts, at the project."""
    os.environ.update(HLV_PROJECT=str(project.layout.root), DAGSTER_HOME=dagster_home(project))
    os.chdir(project.layout.root)
