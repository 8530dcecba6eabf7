"""`hlv report` and `hlv export`."""

from argparse import Namespace
from pathlib import Path

from hlv_assets.cli.display import say, size
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import current_plan, refresh, views
from hlv_assets.files.write import copy_file
from hlv_assets.overview.report import chapters
from hlv_assets.planning.graph import REPORT
from hlv_assets.planning.plan import AssetPartition
from hlv_assets.planning.project import Project
from hlv_assets.planning.staleness import refusal, unmet_inputs
from hlv_assets.report.export import export_report
from hlv_assets.sharing.archive import write_archive
from hlv_assets.store.export import export_table
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot.imports.exporting import export_traces
from hlv_assets.studies.cross_cot.items.config import canonical_name
from hlv_assets.work.partitions import WHOLE


def report(args: Namespace) -> None:
    if args.probability_mode and not args.export:
        raise HlvError("--probability-mode goes with --export. The page has every mode.")
    project = Project.open(args.project)
    refresh(project)
    with current_plan(project) as plan:
        if not project.layout.report.exists():
            raise HlvError(f"{project.layout.root}: there are no results yet. Run `hlv run`.")
        if unmet := unmet_inputs(plan, whole := AssetPartition(REPORT.name, WHOLE)):
            raise HlvError(refusal(plan, whole, unmet))
        if args.output:
            copy_file(project.layout.report, args.output)
        say(f"Wrote {args.output or project.layout.report}")
        if args.export:
            with views(plan, plan.builds()) as con:
                paths = export_report(con, chapters(plan, con), args.export, args.probability_mode)
            folder = paths[0].parent if paths else args.export
            why = f", since {args.export} has those of another probability mode" * (folder != args.export)
            say(f"Wrote {len(paths)} files to {folder}{why}")


def export(args: Namespace) -> None:
    if args.archive is not None:
        _export_archive(args)
        return
    layout = Layout.find(args.project)
    if not args.output:
        raise HlvError("Name the file to write with --output.")
    if bool(args.table) == bool(args.source) or (args.table and (args.model or args.dataset)):
        raise HlvError("Give either --table, or --source with an optional --model and --dataset.")
    if args.table:
        export_table(layout, args.table, args.output)
    else:
        dataset = args.dataset and canonical_name(args.dataset)
        export_traces(layout, args.output, source=args.source, model=args.model, dataset=dataset)
    say(f"Wrote {args.output}")


def _export_archive(args: Namespace) -> None:
    if args.table or args.source or args.model or args.dataset:
        raise HlvError("An archive has the whole project. Leave out --table, --source, --model and --dataset.")
    if bool(args.archive) == bool(args.output):
        raise HlvError("Name the archive once, as in `hlv export --archive study.zip`.")
    write_archive(Project.open(args.project), path := Path(args.archive or args.output))
    say(f"Wrote {path} ({size(path.stat().st_size)}). `hlv merge` takes it into a project, or into an empty folder.")
