"""`hlv merge`."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from hlv_assets.cli.display import agrees, heading, say, show_table
from hlv_assets.config.loading import load_config
from hlv_assets.errors import HlvError
from hlv_assets.planning.project import Project
from hlv_assets.sharing.archive import opened
from hlv_assets.sharing.merge import Merge, plan_merge, unused
from hlv_assets.store.imports import ImportFile
from hlv_assets.store.layout import Layout
from hlv_assets.studies.calibration.imports.importing import response_conflicts
from hlv_assets.studies.calibration.imports.store import ImportedResponses
from hlv_assets.studies.cross_cot.imports.merging import import_conflicts, new_imports
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets.studies.listed import ProjectConfig


def merge(args: Namespace) -> None:
    layout, path = Layout.find(args.project), args.other.expanduser()
    with opened(path) as other:
        other.check()
        theirs = Project(other, load_config(other.config, ProjectConfig))
        found, imports = _planned(layout, theirs, path)
        if found.is_empty:
            say(f"There is nothing to add: this project has all the work of {args.other}.")
            return
        _show(found, imports)
        if args.dry_run:
            return
        if sys.stdin and sys.stdin.isatty() and not (args.yes or agrees("\nMerge these?")):
            raise HlvError("Nothing was merged.")
        with Project(layout, theirs.config).tables_lock():
            found = _planned(layout, theirs, path)[0]
            found.apply()
    say("\nMerged. `hlv status` shows what is left, and `hlv run` computes it and builds the tables.")
    _show_unused(layout, found)


def _planned(layout: Layout, theirs: Project, path: Path) -> tuple[Merge, list[ImportFile]]:
    found = plan_merge(layout, theirs, is_unpacked=path.is_file())
    ours, other = Imports(replace(layout, read_only=True)), Imports(theirs.layout)
    aliases = [*(Project.open(layout.root).config.aliases if layout.config.exists() else ()), *found.models.new]
    responses = ImportedResponses(replace(layout, read_only=True)), ImportedResponses(theirs.layout)
    conflicts = [*import_conflicts(ours, other, aliases), *response_conflicts(*responses, aliases)]
    if conflicts := [*found.models.conflicts, *conflicts]:
        raise HlvError("\n".join(["The projects are in conflict, so nothing was merged.", *conflicts]))
    known = {file.checksum for file in responses[0].files}
    imports = [*new_imports(ours, other), *(file for file in responses[1].files if file.checksum not in known)]
    found.files.update({layout.imports / file.path.name: file.path for file in imports})
    return found, imports


def _show(found: Merge, imports: Sequence[ImportFile]) -> None:
    rows: list[tuple[object, ...]] = [(each.alias, each.target.kind, each.count) for each in found.work if each.count]
    rows += [(each.names, f"import of {each.file}", each.records) for each in (file.describe() for file in imports)]
    if rows:
        heading("Results to add")
        show_table(("model", "kind", "results"), rows)
    if found.models.pins:
        heading("To add to hlv.lock")
        say("\n".join(f"{name}: {', '.join(entry.values())}" for name, entry in found.models.pins.items()))
    if found.settings and not found.layout.config.exists():
        heading(f"{found.layout.config} is new, with the other project's settings")
        say(found.settings.rstrip())
    elif found.settings:
        heading("Models to add to hlv.yaml")
        models = {str(alias): model for alias, model in yaml.safe_load(found.settings)["models"].items()}
        say(yaml.safe_dump({alias: models[alias] for alias in found.models.new}, sort_keys=False).rstrip())
    if found.left_out:
        say(f"\nLeft out: {', '.join(found.left_out)}. These run code, send a key or describe their machine.")
        say("Add what you need and trust.")
    for alias, ours in found.models.renamed.items():
        say(f"Their model {alias} is {ours} here.")
    for each in found.work:
        if each.differing:
            say(f"Both projects have {each.differing:,} trace(s) of {each.alias}, with other texts. Yours are kept.")


def _show_unused(layout: Layout, found: Merge) -> None:
    with suppress(HlvError):  # A fault in the settings or the data is for the next command to report.
        if rows := [(w.alias, w.target.kind, n, why) for w, n, why in unused(Project.open(layout.root), found.work)]:
            heading("Merged, but not used by this project's settings")
            show_table(("model", "kind", "results", "why"), rows)
            say("Settings that call for them, in hlv.yaml or in a variant, get them without a model.")
