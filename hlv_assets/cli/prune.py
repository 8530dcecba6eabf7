"""`hlv prune` and `hlv trash`."""

from argparse import Namespace
from collections.abc import Collection

from hlv_assets.cli.display import agrees, heading, say, show_table, size
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.execution.tables import refresh
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.prune import obsolete
from hlv_assets.progress import duration
from hlv_assets.store.imports import ImportFile
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.store.trash import Bin

_COLUMNS = ("model", "kind", "results", "size", "model time")


def prune(args: Namespace) -> None:
    project = Project.open(args.project)
    found = obsolete(Plan(project))
    if entries := [entry for entry in found if args.all or not entry.doubt]:
        show_table((*_COLUMNS, "reason"), ((*_row(e.shards, e.keys), e.reason) for e in entries))
    else:
        say("There is nothing to prune.")
    if kept := [entry for entry in found if entry not in entries]:
        heading("Unused, but kept unless you pass --all")
        show_table((*_COLUMNS, "reason", "kept since"), ((*_row(e.shards, e.keys), e.reason, e.doubt) for e in kept))
    if not entries:
        return
    _confirm(args, f"Move {sum(len(entry.keys) for entry in entries):,} results to the trash?")
    with project.tables_lock():
        unused = {entry.shards.fingerprint: entry.keys for entry in obsolete(Plan(project.reopened()))}
        if any(not entry.keys <= unused.get(entry.shards.fingerprint, set()) for entry in entries):
            raise HlvError(f"{project.layout.root}: changed meanwhile, so nothing was deleted. Prune again.")
        thrown = Bin.new(project.layout)
        for entry in entries:
            thrown.add_units(entry.shards, entry.keys)
    refresh(project)
    say(f"Deleted {sum(len(entry.keys) for entry in entries):,} results.")
    say(f"`hlv trash --restore {thrown.name}` brings them back, and `hlv trash --empty` frees their space.")


def trash(args: Namespace) -> None:
    project = Project.open(args.project)
    if not (bins := {each.name: each for each in Bin.all(project.layout)}):
        if args.restore is not None:
            raise HlvError("The trash is empty, so there is nothing to restore.")
        say("The trash is empty.")
    elif args.restore is not None:
        if (name := args.restore or max(bins)) not in bins:
            raise HlvError(f"--restore: the trash has no '{name}'. {suggestion(name, bins)}")
        _restore(project, bins[name])
    else:
        show_table(("id", *_COLUMNS), (row for each in bins.values() for row in _contents(each)))
        if args.empty:
            _confirm(args, "Delete these for good? Only a model, or the imported file, can make them again.")
            with project.tables_lock():
                for each in bins.values():
                    each.empty()
            say("The trash is empty.")


def _restore(project: Project, thrown: Bin) -> None:
    with project.tables_lock():
        left = thrown.restore()
    refresh(project)
    say(f"Restored {thrown.name}.")
    if left:
        say(f"{left:,} results had been computed again, so their old copies stay in the trash.")


def _contents(thrown: Bin) -> list[tuple[object, ...]]:
    rows = [(thrown.name, *_row(shards, shards.shard_of)) for shards in thrown.shard_sets]
    for each in map(ImportFile, thrown.imports):
        _, _, origin, records, names = each.describe()
        rows.append((thrown.name, names, f"import of {origin}", records, size(each.path.stat().st_size), ""))
    return rows


def _row(shards: ShardSet, keys: Collection[str]) -> tuple[object, ...]:
    n_bytes, seconds = shards.size(keys)
    return shards.alias, shards.kind, len(keys), size(n_bytes), duration(seconds)


def _confirm(args: Namespace, question: str) -> None:
    if not (args.yes or agrees(question)):
        raise HlvError("Nothing was deleted. Answer yes, or pass --yes.")
