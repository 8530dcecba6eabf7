"""`hlv status` and `hlv run --dry-run`."""

from argparse import Namespace

from hlv_assets.cli.display import heading, say, show_table
from hlv_assets.execution.tables import contents
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, stale_by_default
from hlv_assets.planning.project import Project
from hlv_assets.planning.status import Line, failures, status
from hlv_assets.planning.tasks import Scope
from hlv_assets.progress import duration
from hlv_assets.store.publish import edited_tables


def show_status(args: Namespace) -> None:
    project, scope = Project.open(args.project).choosing(args.variants), Scope(args.study, args.models)
    plan = Plan(project)
    check_scope(plan, scope)
    lines = list(status(plan, scope))
    first = 0 if project.config.variants else 1
    columns = ("variant", "asset", "model", "done", "left", "tokens left", "time left", "why")
    show_table(columns[first:], (_row(line)[first:] for line in lines))
    say("\nA model's work is counted in traces, and the rest in partitions. Times follow from the work so far.")
    if project.config.variants:
        say("Shared work is counted once. Variants that read the same traces take less time together than apart.")
    if edited := edited_tables(project.layout, contents(plan)):
        say(f"Another program changed {', '.join(edited)} in {project.layout.database.name}. `hlv run` restores them.")
    elif not any(line.why for line in lines):
        say("Everything is up to date.")
    if project.layout.unpublished.exists():
        say(f"Some results are unpublished: `hlv run` puts them into {project.layout.database.name}.")
    if stale := list(stale_by_default(plan)):
        heading("Changed defaults")
        say("\n".join(stale))
    studies = [study for name, study in plan.studies.items() if args.study in (None, name)]
    if sentences := [sentence for study in studies for sentence in study.sensitivity()]:
        heading("What the planned sample can detect")
        say("\n".join(sentences))
    if failed := list(failures(plan)):
        heading("Failures")
    for asset, owner, failure in failed:
        say(f"{asset}{owner and ' of '}{owner} failed {failure.attempts} time(s) in a row: {failure.reason}")


def _row(line: Line) -> tuple[object, ...]:
    bound = "up to " if line.at_most else "about "
    tokens = "" if line.tokens is None else f"{bound}{line.tokens:,}"
    time = "" if line.tokens is None else "not measured yet" if line.seconds is None else bound + duration(line.seconds)
    return line.variant, line.asset, line.owner, line.done, line.left, tokens, time, line.why
