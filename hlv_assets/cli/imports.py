"""`hlv import`."""

from argparse import Namespace
from collections import Counter

from hlv_assets.cli.display import say, show_table
from hlv_assets.config.root import Config
from hlv_assets.config.variants import BASE
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import refresh
from hlv_assets.files.write import write_file
from hlv_assets.planning.project import Project
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.imports.importing import import_file, undo_import
from hlv_assets.studies.cross_cot.imports.parquet import Description
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets.studies.cross_cot.study import STUDY
from hlv_assets.studies.listed import ProjectConfig

_ASSETS = [asset.name for asset in STUDY.assets]


def import_records(args: Namespace) -> None:
    if args.list or args.undo is not None:
        if args.file or args.input:
            raise HlvError("--list and --undo take no file to import.")
        project = Project.open(args.project)
        if args.list:
            _list(project)
        else:
            _undo(project, args.undo)
    elif bool(args.file) == bool(args.input):
        raise HlvError("Name one file to import.")
    else:
        _add(args)


def _add(args: Namespace) -> None:
    layout = Layout.find(args.project)
    is_new = not layout.config.exists()
    layout.check()
    project = Project(layout, ProjectConfig.model_validate({"cross_cot": {}})) if is_new else Project.open(layout.root)
    assert isinstance(project.config, CrossCotSettings)
    if not project.config.cross_cot:
        raise HlvError(f"{layout.config}: imports belong to the Cross-CoT study. Add the line `cross_cot: {{}}`.")
    names = {"source": args.source, "model": args.model, "dataset": args.dataset}
    rows = import_file(project, args.file or args.input, replace=args.replace, encoding=args.encoding, **names)
    if is_new:
        write_file(layout.config, "# Add `models` to have them read the imported traces.\ncross_cot: {}\n")
        say(f"Wrote {layout.config}, since there was no project.")
    for (model, source), count in Counter((row["model"], row["cot_source"]) for row in rows).items():
        say(f"Imported {count:,} {f'sets of logits of {model} on' if model else 'traces as'} the source {source}.")
    if not rows:
        say("All of it had been imported before.")
    refresh(project, _ASSETS, builders=1)  # A second would take 0.2 GB more.
    if project.config.readers and any(row["model"] is None for row in rows):
        say("`hlv run` has the models read the new traces.")


def _list(project: Project) -> None:
    if files := Imports(project.layout).files:
        show_table(Description._fields, (file.describe() for file in files))
    else:
        say("There are no imports.")


def _undo(project: Project, name: str) -> None:
    undone, thrown = undo_import(project, name)
    say(f"Undid the import {undone.id}, of {undone.file}. `hlv trash --restore {thrown.name}` brings it back.")
    refresh(_without_lost_sources(project), _ASSETS)
    if project.layout.report.exists():
        say("The tables are up to date. `hlv run` renews the report.")


def _without_lost_sources(project: Project) -> Project:
    """Settings that rest on what was undone would be an error, which must not keep its rows published."""
    config, imports = project.config, Imports(project.layout)
    variants = map(config.variant, (BASE, *config.variants))
    if names := dict.fromkeys(source for variant in variants for source in _lost_sources(variant, imports)):
        say(f"cross_cot.sources still lists {', '.join(names)}. Take that out, or import it again.")
    settings = config.model_dump(exclude_unset=True, exclude_none=True)
    for section in (settings, *settings.get("variants", {}).values()):
        if (study := section.get("cross_cot")) and study.get("sources"):
            study["sources"] = [source for source in study["sources"] if source not in names]
    if not (settings.get("datasets") or imports.files):
        settings.pop("cross_cot", None)
    changed = config.model_validate(settings)
    return project if changed == config else Project(project.layout, changed, pinned=True)


def _lost_sources(config: Config, imports: Imports) -> list[str]:
    assert isinstance(config, CrossCotSettings)
    if not (study := config.cross_cot):
        return []
    known = {*config.models, *(source for model, source in imports.rows if model is None)}
    known |= {study.explanations.name} if study.explanations else set()
    return [name for name in study.sources or () if name not in known]
