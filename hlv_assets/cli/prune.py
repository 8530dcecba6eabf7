"""`hlv prune`."""

from argparse import Namespace

from hlv_assets.cli.display import say, show_table
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import refresh
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.prune import delete, obsolete


def prune(args: Namespace) -> None:
    project = Project.open(args.project)
    if not (entries := obsolete(Plan(project))):
        say("There is nothing to prune.")
        return
    rows = (
        (e.shards.kind, e.shards.settings["checkpoint"] or "a folder", e.shards.fingerprint, e.count) for e in entries
    )
    show_table(("kind", "checkpoint", "settings", "unused results"), rows)
    if not args.yes and not _confirmed():
        raise HlvError("Nothing was deleted. Answer yes, or pass --yes.")
    with project.tables_lock():
        if project.reopened().config != project.config:
            raise HlvError(f"{project.layout.config}: changed meanwhile, so nothing was deleted. Prune again.")
        for entry in entries:
            delete(entry)
    refresh(project)
    say(f"Deleted {sum(entry.count for entry in entries):,} results.")


def _confirmed() -> bool:
    try:
        return input("Delete these for good? Only a model can make them again. [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
