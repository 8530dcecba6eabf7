"""The studies' SQL checks, as Dagster's asset checks."""

import logging
from collections.abc import Iterator

import dagster as dg
import duckdb

from hlv_assets.assets.metadata import markdown_table
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.execution.tables import current_plan, study_views
from hlv_assets.studies.checks import Check
from hlv_assets.studies.listed import STUDIES

log = logging.getLogger(__name__)

_CHECKS = [check for study in STUDIES for check in study.checks]


@dg.multi_asset_check(
    specs=[dg.AssetCheckSpec(check.name, asset=check.asset, description=check.holds) for check in _CHECKS],
    can_subset=True,
)
def sql_checks(context: dg.AssetCheckExecutionContext, project: ProjectResource) -> Iterator[dg.AssetCheckResult]:
    """Each check spans all partitions of its asset."""
    selected = {(key.asset_key.to_user_string(), key.name) for key in context.selected_asset_check_keys}
    results = []
    with project.step(context.log) as opened, current_plan(opened) as plan:
        for study in STUDIES:
            checks = [check for check in study.checks if (check.asset, check.name) in selected]
            if checks and study.name in plan.studies:
                with study_views(plan, plan.studies[study.name]) as con:
                    results += [_evaluate(con, check) for check in checks]
            else:
                results += [_switched_off(check) for check in checks]
    yield from results


def _evaluate(con: duckdb.DuckDBPyConnection, check: Check) -> dg.AssetCheckResult:
    con.execute(f"CREATE OR REPLACE TEMP TABLE faults AS {check.query}")
    faults = con.table("faults")
    if count := len(faults):
        example = f" {faults.select('detail').limit(1).fetchall()[0][0]}" if "detail" in faults.columns else ""
        log.warning(f"The check {check.asset}.{check.name} failed in {count} case(s).{example} {check.failure}")
    return dg.AssetCheckResult(
        asset_key=check.asset,
        check_name=check.name,
        passed=not count,
        severity=dg.AssetCheckSeverity.ERROR if check.is_error else dg.AssetCheckSeverity.WARN,
        description=check.failure if count else check.holds,
        metadata={"faults": count} | ({"first faults": markdown_table(faults)} if count else {}),
    )


def _switched_off(check: Check) -> dg.AssetCheckResult:
    note = "The study is switched off, so there is nothing to check."
    return dg.AssetCheckResult(asset_key=check.asset, check_name=check.name, passed=True, description=note)
