"""`hlv calibrate`: the calibration study, with flags in place of settings."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import Any, cast

import yaml

from hlv_assets.cli.display import say
from hlv_assets.cli.summaries import show_calibration
from hlv_assets.config.loading import validated
from hlv_assets.config.root import Config
from hlv_assets.config.variants import BASE
from hlv_assets.engine.presets import PRESETS
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.execution.materialize import materialize
from hlv_assets.execution.tables import publish_now
from hlv_assets.files.text import read_text
from hlv_assets.files.write import write_file
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope
from hlv_assets.running import run_project
from hlv_assets.store.database import open_published
from hlv_assets.store.layout import Layout
from hlv_assets.studies import NAMES
from hlv_assets.studies.calibration.cdur_config import with_cdur_config
from hlv_assets.studies.calibration.config import STANDARD_BUDGETS, CalibrationSettings
from hlv_assets.studies.calibration.study import STUDY
from hlv_assets.studies.listed import ProjectConfig
from hlv_assets.work.data_files import HUB

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
OWN_FOLDER = "hlv-calibration"
HEADER = "# Written by `hlv calibrate`, anew at each call. Remove this line to make the project your own.\n"


def calibrate(args: Namespace) -> None:
    layout = Layout.find(args.project)
    if not layout.config.exists():
        project = _default_project(args, layout if args.project else Layout(layout.root / OWN_FOLDER))
    else:
        project = Project.open(layout.root)
    config = _with_flags(project.config, args)
    models = config.calibration_models
    if _is_part_of(config, project.config):
        run_project(project.choosing([BASE]), Scope("calibration", models), is_command=True)
        where = f"--project {quote(str(project.layout.root))}"
    else:
        project = _run_aside(project, config)
        where = f"--database {quote(str(project.layout.database))}"
    with open_published(project.layout) as con:
        show_calibration(con, models)
    say(f'\nQuery these results with: hlv sql {where} "FROM responses"')


def _default_project(args: Namespace, layout: Layout) -> Project:
    """Outside a project the flags become one, so that a later call reuses this call's work."""
    if not layout.config.exists() or read_text(layout.config).startswith(HEADER):
        config = _with_flags(ProjectConfig.model_validate({"calibration": {"questions": {"per_category": 1}}}), args)
        write_file(layout.config, HEADER + yaml.safe_dump(config.model_dump(mode="json", exclude_unset=True)))
    return Project.open(layout.root)


def _is_part_of(config: CalibrationSettings, whole: Config) -> bool:
    """Whether the flags only choose among the models that the project's study already has."""
    if not config.calibration or not isinstance(whole, CalibrationSettings) or not whole.calibration:
        return False
    same = config.calibration.model_dump(exclude={"models"}) == whole.calibration.model_dump(exclude={"models"})
    same &= config.calibration.sets == whole.calibration.sets
    return same and set(config.calibration_models) <= set(whole.calibration_models)


def _run_aside(project: Project, config: Config) -> Project:
    """Share the project's shards, but leave its published results as `hlv.yaml` defines them."""
    alone = config.model_copy(update={name: None for name in NAMES if name != STUDY.name})
    aside = Project(replace(project.layout, results="calibrate"), alone, pinned=True)
    try:
        for asset in STUDY.assets:
            materialize(aside, asset.name, Plan(aside).partitions(asset.name))
    finally:
        publish_now(aside)
    say(f"These flags differ from hlv.yaml, so the results are in {aside.layout.database.name}.")
    return aside


def _with_flags(config: Config, args: Namespace) -> CalibrationSettings:
    data = config.model_dump(mode="json", exclude_unset=True, exclude={"variants"})
    study = data.get("calibration") or {}
    study = data["calibration"] = with_cdur_config(study, args.config) if args.config else study
    if names := args.models or ([] if config.models else [DEFAULT_MODEL]):
        study["models"] = [_alias(data.setdefault("models", {}), name) for name in names]
    if args.budgets:
        study["budgets"] = dict(_budget(text, STANDARD_BUDGETS | study.get("budgets", {})) for text in args.budgets)
    if args.seeds:
        study["seeds"] = args.seeds
    if args.delta is not None:
        study.setdefault("cabstop", {})["delta"] = args.delta
    if args.no_cabstop:
        study.setdefault("cabstop", {})["enabled"] = False
    if args.questions:
        study.pop("question_sets", None)
        on_hub = args.questions.startswith(HUB)
        study["questions"] = {"path": args.questions if on_hub else str(Path(args.questions).resolve())}
    if args.limit:
        study.setdefault("questions", {})["limit"] = args.limit
    if args.per_category:
        study.setdefault("questions", {})["per_category"] = args.per_category
    return cast(CalibrationSettings, validated(ProjectConfig, data))


def _alias(models: dict[str, Any], name: str) -> str:
    """The alias for a name on the command line. A model that is new is added to `models`."""
    if name in models:
        return name
    if name in PRESETS:
        models[name] = PRESETS[name]
        return name
    checkpoint = str(Path(name).resolve()) if Path(name).is_dir() else name
    if same := [alias for alias, model in models.items() if model["checkpoint"] == checkpoint]:
        return same[0]
    alias = re.sub(r"[^A-Za-z0-9._-]+", "-", Path(checkpoint).name).lstrip("._-")[:60]
    alias += f"-{len(models)}" if alias in models else ""
    models[alias] = {"checkpoint": checkpoint}
    return alias


def _budget(text: str, known: dict[str, int]) -> tuple[str, int]:
    name, _, tokens = text.rpartition("=")
    if text in known:
        return text, known[text]
    if not tokens.isdecimal():
        raise HlvError(f"--budgets: '{text}' is no budget's name, count or NAME=TOKENS. {suggestion(text, known)}")
    return name or next((name for name, size in known.items() if size == int(tokens)), tokens), int(tokens)
