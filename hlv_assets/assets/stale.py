"""The one place in the UI that lists what is missing or stale, and why: a check on `hlv_yaml`."""

import dagster as dg

from hlv_assets.assets.metadata import markdown_rows
from hlv_assets.assets.record import Record
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.assets.settings import CONFIG_FILE, is_recorded
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.status import Line, failures, status
from hlv_assets.planning.tasks import Scope

UP_TO_DATE = dg.AssetCheckKey(CONFIG_FILE.key, "up_to_date")
_WARN = dg.AssetCheckSeverity.WARN
_NOTHING = "Everything is up to date."


@dg.asset_check(asset=CONFIG_FILE.key, name=UP_TO_DATE.name)
def staleness_check(context: dg.AssetCheckExecutionContext, project: ProjectResource) -> dg.AssetCheckResult:
    """All results are those of the present settings. If not, it lists what is missing or stale, and why."""
    text = _what_is_left(context.instance, project.plan())
    return dg.AssetCheckResult(passed=text == _NOTHING, severity=_WARN, description=text)


def report_staleness(instance: dg.DagsterInstance, plan: Plan) -> None:
    """Record an outcome of the check without a run, unless it is the one that Dagster already shows."""
    text = _what_is_left(instance, plan)
    if not is_recorded(instance, UP_TO_DATE, text):
        evaluation = dg.AssetCheckEvaluation(*UP_TO_DATE, text == _NOTHING, severity=_WARN, description=text)
        instance.report_runless_asset_event(evaluation)


def _what_is_left(instance: dg.DagsterInstance, plan: Plan) -> str:
    record, lines = Record(instance, plan), [line for line in status(plan, Scope()) if line.left]
    if not lines:
        return _NOTHING
    failed = {(asset, owner): f"failed: {failure.reason}" for asset, owner, failure in failures(plan)}

    def why(line: Line) -> str:
        changed = "" if line.work else record.changed_since_built(line.asset)
        return failed.get((line.asset, line.owner)) or (f"changed: {changed}" if changed else line.why)

    rows = [
        (each.asset, each.owner, each.variant, f"{each.left} of {each.left + each.done}", why(each)) for each in lines
    ]
    table = markdown_rows(("asset", "model", "variant", "left", "why"), rows)
    return f"These are missing or stale. The job `backfill` computes them.\n\n{table}"
