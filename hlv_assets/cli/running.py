"""`hlv run`."""

from argparse import Namespace

from hlv_assets.cli.status import show_status
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope
from hlv_assets.running import run_project


def run(args: Namespace) -> None:
    if args.dry_run:
        show_status(args)
    else:
        project = Project.open(args.project).choosing(args.variants)
        run_project(project, Scope(args.study, args.models), is_command=True)
