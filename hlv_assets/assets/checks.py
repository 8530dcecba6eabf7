"""The studies' SQL checks, as Dagster's asset checks."""

import logging
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import dagster as dg
import duckdb

from hlv_assets.assets.metadata import markdown_table
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.config.variants import BASE
from hlv_assets.execution.tables import current_plan, study_views
from hlv_assets.studies.listed import STUDIES
from hlv_assets.work.checks import Check

log = logging.getLogger(__name__)


class _Faults(NamedTuple):
    number: int
    digest: int
    shown: dict[str, dg.MetadataValue]


def sql_checks(assets: Collection[str]) -> list[dg.AssetChecksDefinition]:
    """One step that runs the checks of some assets, if they have any."""
    checks = [check for study in STUDIES for check in study.checks if check.asset in assets]
    specs = [dg.AssetCheckSpec(check.name, asset=check.asset, description=check.holds) for check in checks]
    return [dg.multi_asset_check(name="sql_checks", specs=specs, can_subset=True)(_run_checks)] if specs else []


def _run_checks(context: dg.AssetCheckExecutionContext, project: ProjectResource) -> Iterator[dg.AssetCheckResult]:
    """Each check spans all partitions of its asset, in all variants."""
    selected = {(key.asset_key.to_user_string(), key.name) for key in context.selected_asset_check_keys}
    results = []
    with project.step(context.log) as opened, current_plan(opened) as plan:
        for study in STUDIES:
            checks = [check for check in study.checks if (check.asset, check.name) in selected]
            found: dict[Check, dict[str, _Faults]] = {check: {} for check in checks}
            for name in plan.variants_of(study) if checks else ():
                with study_views(plan, plan.variants[name].studies[study.name], name) as con:
                    for check in checks:
                        found[check] |= _evaluate(con, check, name, found[check])
            results += [_result(check, faults) if faults else _switched_off(check) for check, faults in found.items()]
    yield from results


def _evaluate(
    con: duckdb.DuckDBPyConnection, check: Check, variant: str, earlier: Mapping[str, _Faults]
) -> dict[str, _Faults]:
    """A variant's faults under its name, unless they are those of an `earlier` variant."""
    con.execute(f"CREATE OR REPLACE TEMP TABLE faults AS {check.query}")
    faults, where = con.table("faults"), "" if variant == BASE else f" of the variant {variant}"
    ((count, digest),) = con.execute("SELECT count(*), sum(hash(faults)) FROM faults").fetchall()
    if not count:
        return {variant: _Faults(0, 0, {})}
    if any(each.digest == digest for each in earlier.values()):
        return {}
    example = f" {faults.select('detail').limit(1).fetchall()[0][0]}" if "detail" in faults.columns else ""
    log.warning(f"The check {check.asset}.{check.name} failed in {count} case(s){where}.{example} {check.failure}")
    return {variant: _Faults(count, digest, {f"first faults{where}": markdown_table(faults)})}


def _result(check: Check, by_variant: Mapping[str, _Faults]) -> dg.AssetCheckResult:
    count = sum(faults.number for faults in by_variant.values())
    return dg.AssetCheckResult(
        asset_key=check.asset,
        check_name=check.name,
        passed=not count,
        severity=dg.AssetCheckSeverity.ERROR if check.is_error else dg.AssetCheckSeverity.WARN,
        description=check.failure if count else check.holds,
        metadata={"faults": count} | {name: rows for each in by_variant.values() for name, rows in each.shown.items()},
    )


def _switched_off(check: Check) -> dg.AssetCheckResult:
    note = "The study is switched off, so there is nothing to check."
    return dg.AssetCheckResult(asset_key=check.asset, check_name=check.name, passed=True, description=note)
