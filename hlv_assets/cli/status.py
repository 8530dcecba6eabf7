"""`hlv status` and `hlv run --dry-run`."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from hlv_assets.cli.display import heading, say, show_table, size
from hlv_assets.execution.needs import needs
from hlv_assets.execution.tables import contents
from hlv_assets.planning.cost import Assumed, total_cost
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, stale_by_default
from hlv_assets.planning.project import Project
from hlv_assets.planning.status import Line, failures, status
from hlv_assets.planning.tasks import Scope
from hlv_assets.progress import duration
from hlv_assets.store.publish import edited_tables

_ASSUMED = {
    "trace_tokens": "{:,} tokens in a trace (--trace-tokens)",
    "writing_rate": "{:,} tokens written in a GPU's second (--writing-rate)",
    "reading_rate": "{:,} tokens read in a GPU's second (--reading-rate)",
}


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
    _show_cost(project, lines, args)
    if stale := list(stale_by_default(plan)):
        heading("Changed defaults")
        say("\n".join(stale))
    studies = [study for name, study in plan.studies.items() if args.study in (None, name)]
    showing = (each for study in studies for each in (study, *study.kinds.values()))
    for name, text in (example for each in showing for example in each.examples()):
        heading(f"New: {name}, as a model will see it")
        say(text)
    if sentences := [sentence for study in studies for sentence in study.sensitivity()]:
        heading("What the planned sample can detect")
        say("\n".join(sentences))
    if failed := list(failures(plan)):
        heading("Failures")
    for asset, owner, failure in failed:
        say(f"{asset}{owner and ' of '}{owner} failed {failure.attempts} time(s) in a row: {failure.reason}")


def _show_cost(project: Project, lines: Sequence[Line], args: Namespace) -> None:
    """What the models' remaining work costs in all, and what they lack to do it."""
    if not (models := {(line.work.model.alias, line.work.model.load): line.work.model for line in lines if line.work}):
        return
    given = Assumed(args.trace_tokens, args.writing_rate, args.reading_rate)
    cost = total_cost(lines, given)
    with ThreadPoolExecutor(len(models)) as pool:
        found = list(
            pool.map(partial(needs, root=project.layout.root, gpu_bytes=args.gpu_memory * 1e9), models.values())
        )
    downloads = {model.config.checkpoint: each.download for model, each in zip(models.values(), found, strict=True)}
    heading("The cost of what is left")
    hours = f"{_rounded(cost.gpu_seconds / 3600)} GPU-hours, " if cost.gpu_seconds else ""
    say(f"About {_rounded(cost.tokens)} tokens, {hours}and {size(round(cost.n_bytes))} of disk for the results.")
    if n_bytes := sum(filter(None, downloads.values())):
        say(f"The weights still to download take {size(n_bytes)} more.")
    if unknown := sum(each is None for each in downloads.values()):
        say(f"The size of {unknown} checkpoint(s) is not counted, since the hub did not give it.")
    if assumed := [text.format(getattr(given, name)) for name, text in _ASSUMED.items() if name in cost.assumed]:
        say(f"Until they are measured, this assumes {', '.join(assumed)}.")
    lacking = defaultdict[str, dict[str, None]](dict)
    for (alias, _), each in zip(models, found, strict=True):
        for text in each.missing:
            lacking[text][alias] = None
    if lacking:
        heading("Missing")
        say("\n".join(f"For {', '.join(aliases)}: {text}" for text, aliases in lacking.items()))


def _rounded(number: float) -> str:
    """With two significant digits, since no estimate has more."""
    return f"{float(f'{number:.2g}'):,f}".rstrip("0").rstrip(".")


def _row(line: Line) -> tuple[object, ...]:
    bound = "up to " if line.at_most else "about "
    tokens = "" if line.tokens is None else f"{bound}{line.tokens:,}"
    time = "" if line.tokens is None else "not measured yet" if line.seconds is None else bound + duration(line.seconds)
    return line.variant, line.asset, line.owner, line.done, line.left, tokens, time, line.why
