"""`hlv import`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from hlv_assets.cli.display import say, show_table
from hlv_assets.cli.predictions import dataset_settings, flags_of, named_files, predictors_of
from hlv_assets.config.loading import validated
from hlv_assets.config.root import Config
from hlv_assets.config.variants import BASE
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import refresh
from hlv_assets.files.outputs import first_output, name_of_file
from hlv_assets.files.write import write_file
from hlv_assets.planning.project import Project
from hlv_assets.store.imports import Description, ImportFile, undo_import
from hlv_assets.store.layout import Layout
from hlv_assets.studies.calibration.imports.importing import import_responses
from hlv_assets.studies.calibration.imports.reading import read_responses
from hlv_assets.studies.calibration.study import STUDY as CALIBRATION
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.imports.importing import import_file, import_predictions, known_items
from hlv_assets.studies.cross_cot.imports.released import FIELDS, holds_traces
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets.studies.cross_cot.items.config import CHAOSNLI, canonical_name
from hlv_assets.studies.cross_cot.study import STUDY as CROSS_COT
from hlv_assets.studies.listed import ProjectConfig
from hlv_assets.work.study import Study

Named = list[tuple[str | None, Path]]

_TO_SEE = "`hlv report` writes the report, and `hlv explore` serves it."


def import_records(args: Namespace) -> None:
    files, responses = [*args.files, *filter(None, [args.input])], args.responses
    if args.list or args.undo is not None:
        if files or responses:
            raise HlvError("--list and --undo take no file to import.")
        project = Project.open(args.project)
        if args.list:
            _list(project)
        else:
            _undo(project, args.undo)
    elif bool(files) == bool(responses) or (args.files and args.input):
        raise HlvError("Name one file of traces, some files of predictions, or with --responses some of responses.")
    elif responses:
        _add_responses(args, list(named_files(responses)))
    elif _is_of_traces(args, named := list(named_files(files))):
        _add_traces(args, named[0][1])
    else:
        _add_predictions(args, [(name or args.model, path) for name, path in named])


def _is_of_traces(args: Namespace, named: Named) -> bool:
    if any(name for name, _ in named) or args.options or args.set or any(vars(flags_of(args)).values()):
        return False
    expected = [name for names in FIELDS.values() for name in names]
    traced = [
        path for _, path in named if (first := first_output(path, expected, args.encoding)) and holds_traces(first)
    ]
    if traced and len(named) > 1:
        raise HlvError(f"{traced[0]}: holds traces, or logits by step. Import each such file by itself.")
    return bool(traced)


def _add_traces(args: Namespace, path: Path) -> None:
    project = _project(args, CROSS_COT, {})
    names = {"source": args.source, "model": args.model, "dataset": args.dataset}
    rows = import_file(project, path, replace=args.replace, encoding=args.encoding, **names)
    counts = Counter((row["model"], row["cot_source"]) for row in rows)
    what = {key: f"sets of logits of {key[0]} on" if key[0] else "traces as" for key in counts}
    _finish(project, CROSS_COT, [f"{n:,} {what[key]} the source {key[1]}" for key, n in counts.items()])
    if project.config.readers and any(row["model"] is None for row in rows):  # type: ignore[attr-defined]
        say("`hlv run` has the models read the new traces.")


def _add_predictions(args: Namespace, named: Named) -> None:
    """A new project gets its dataset from --dataset, which may then be a file."""
    name, datasets = args.dataset and canonical_name(args.dataset), {}
    if name and not Layout.find(args.project).config.exists():
        if (path := Path(args.dataset)).is_file():
            name = canonical_name(name_of_file(path.name))
            root, path = Layout.find(args.project).root, path.resolve()
            datasets[name] = {"path": str(path.relative_to(root) if path.is_relative_to(root) else path)}
        elif name in (*CHAOSNLI, "demo"):
            datasets[name] = {}
    if args.set and not datasets:
        raise HlvError("--set is for the --dataset of a new project. Put other settings into hlv.yaml.")
    datasets = {name: own | dataset_settings(args) for name, own in datasets.items()}
    project = _project(args, CROSS_COT, {"datasets": datasets})
    predictors = predictors_of(args, named, known_items(project, name))
    origin = ", ".join(path.name for _, path in named)
    rows = import_predictions(project, predictors, origin, source=args.source, replace=args.replace)
    counts = Counter((row["model"], row["dataset"]) for row in rows)
    _finish(project, CROSS_COT, [f"{n:,} predictions of {model} on {own}" for (model, own), n in counts.items()])
    say(_TO_SEE)


def _add_responses(args: Namespace, named: Named) -> None:
    project, flags = _project(args, CALIBRATION, {}), flags_of(args)
    if args.source or args.set or args.options or flags.logits or flags.probabilities or flags.counts:
        raise HlvError("--source, --set, --options, --logits, --probabilities and --counts do not go with --responses.")
    how = {"id_fields": flags.id, "answer_fields": flags.answer, "scale": args.confidence_scale}
    rows = [
        row
        for name, path in named
        for row in read_responses(path, model=name or args.model, encoding=args.encoding, **how)
    ]
    origin = ", ".join(path.name for _, path in named)
    counts = import_responses(project, rows, origin, question_set=args.dataset, replace=args.replace)
    _finish(
        project, CALIBRATION, [f"{n:,} responses of {model} to the set {own}" for (model, own), n in counts.items()]
    )
    say(_TO_SEE)


def _project(args: Namespace, study: Study, if_new: dict[str, Any]) -> Project:
    """A folder that is no project yet gets its hlv.yaml only once the import has been stored."""
    layout = Layout.find(args.project)
    layout.check()
    if not layout.config.exists():
        return Project(layout, validated(ProjectConfig, {**if_new, study.name: {}}))
    if getattr((project := Project.open(layout.root)).config, study.name) is None:
        raise HlvError(
            f"{layout.config}: this import belongs to a study that is off. Add the line `{study.name}: {{}}`."
        )
    return project


def _finish(project: Project, study: Study, imported: list[str]) -> None:
    if not (path := project.layout.config).exists():
        settings = project.config.model_dump(mode="json", exclude_unset=True)
        text = yaml.safe_dump({key: own for key, own in settings.items() if own or key == study.name})
        write_file(path, f"# Add `models` to run them beside what was imported.\n{text}")
        say(f"Wrote {path}, since there was no project.")
    for each in imported:
        say(f"Imported {each}.")
    if not imported:
        say("All of it had been imported before.")
    refresh(project, [asset.name for asset in study.assets], builders=1)  # A second would take 0.2 GB more.


def _list(project: Project) -> None:
    if files := ImportFile.all(project.layout):
        show_table(Description._fields, (file.describe() for file in files))
    else:
        say("There are no imports.")


def _undo(project: Project, name: str) -> None:
    with project.tables_lock():
        undone, thrown = undo_import(project.layout, name)
    say(f"Undid the import {undone.id}, of {undone.file}. `hlv trash --restore {thrown.name}` brings it back.")
    refresh(_without_lost_sources(project), [asset.name for each in (CROSS_COT, CALIBRATION) for asset in each.assets])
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
