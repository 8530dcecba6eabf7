"""`hlv report`, `hlv import` and `hlv export`."""

from argparse import Namespace
from collections import Counter

from hlv_assets.cli.display import say
from hlv_assets.cli.setup import write_settings
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import current_plan, refresh, views
from hlv_assets.files.write import atomic
from hlv_assets.planning.graph import REPORT
from hlv_assets.planning.project import Project
from hlv_assets.planning.staleness import refusal, unmet_inputs
from hlv_assets.report.asset import chapters
from hlv_assets.report.export import export_report
from hlv_assets.store.export import export_table
from hlv_assets.store.layout import Layout
from hlv_assets.studies.base import WHOLE
from hlv_assets.studies.cross_cot.assets import STUDY
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.datasets.config import canonical_name
from hlv_assets.studies.cross_cot.export_file import export_traces
from hlv_assets.studies.cross_cot.import_file import import_file
from hlv_assets.studies.listed import ProjectConfig


def report(args: Namespace) -> None:
    project = Project.open(args.project)
    refresh(project)
    with current_plan(project) as plan:
        if not project.layout.report.exists():
            raise HlvError(f"{project.layout.root}: there are no results yet. Run `hlv run`.")
        if unmet := unmet_inputs(plan, REPORT.name, WHOLE):
            raise HlvError(refusal(plan, REPORT.name, WHOLE, unmet))
        if args.output:
            with atomic(args.output) as temporary:
                temporary.write_bytes(project.layout.report.read_bytes())
        say(f"Wrote {args.output or project.layout.report}")
        if args.export:
            with views(plan, plan.builds()) as con:
                say(f"Wrote {len(export_report(con, chapters(plan, con), args.export))} files to {args.export}")


def import_records(args: Namespace) -> None:
    if bool(args.file) == bool(args.input):
        raise HlvError("Name one file to import.")
    layout = Layout.find(args.project)
    is_new = not layout.config.exists()
    layout.check()
    project = Project(layout, ProjectConfig.model_validate({"cross_cot": {}})) if is_new else Project.open(layout.root)
    assert isinstance(project.config, CrossCotSettings)
    if not project.config.cross_cot:
        raise HlvError(f"{layout.config}: imports belong to the Cross-CoT study. Add the line `cross_cot: {{}}`.")
    names = {"source": args.source, "model": args.model, "dataset": args.dataset}
    rows = import_file(project, args.file or args.input, replace=args.replace, **names)
    if is_new:
        write_settings(layout, "# Add `models` to have them read the imported traces.\ncross_cot: {}\n")
        say(f"Wrote {layout.config}, since there was no project.")
    for (model, source), count in Counter((row["model"], row["cot_source"]) for row in rows).items():
        say(f"Imported {count:,} {f'sets of logits of {model} on' if model else 'traces as'} the source {source}.")
    if not rows:
        say("All of it had been imported before.")
    refresh(project, [asset.name for asset in STUDY.assets])
    if project.config.readers and any(row["model"] is None for row in rows):
        say("`hlv run` has the models read the new traces.")


def export(args: Namespace) -> None:
    layout = Layout.find(args.project)
    if bool(args.table) == bool(args.source) or (args.table and (args.model or args.dataset)):
        raise HlvError("Give either --table, or --source with an optional --model and --dataset.")
    if args.table:
        export_table(layout, args.table, args.output)
    else:
        dataset = args.dataset and canonical_name(args.dataset)
        export_traces(layout, args.output, source=args.source, model=args.model, dataset=dataset)
    say(f"Wrote {args.output}")
