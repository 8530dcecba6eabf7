"""The asset `stopping`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.plan import ANSWER, CalibrationPlan
from hlv_assets.studies.calibration.report import key_charts
from hlv_assets.studies.calibration.sets import by_set
from hlv_assets.studies.calibration.stopping.replay import stopping_tables
from hlv_assets.studies.calibration.stopping.rules import StoppingRule, all_rules
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Part
from hlv_assets.work.study_plan import Assumptions


def _added_rules(plan: CalibrationPlan, partition: Partition) -> Assumptions:
    """A digest of the code of each stopping rule that an extension adds."""
    extensions = plan.project.extensions()
    added = {each.value.name: each.digest for each in extensions.find(StoppingRule)}
    return {"stopping rules of extensions": {rule.name: added.get(rule.name) for rule in all_rules(extensions)}}


@table_asset(
    ANSWER,
    deps=("responses",),
    also_fills=("stopping_comparison", "stopping_decisions", "stopping_thresholds", "stopping_choice"),
    settings=("calibration.cabstop", "calibration.stopping", "calibration.ece_bins", "bootstrap"),
    assumes=_added_rules,
    preview="""
        SELECT
            concat_ws(' ', nullif(question_set, 'traps'), rule, parameter) AS row, accuracy, mean_tokens, ece,
            ece_floor, share_stopped_early, n_valid, n_total
        FROM stopping ORDER BY NOT configured, question_set, rule <> 'fixed_budget', rule, parameter
    """,
    plot=key_charts.stopping,
)
def stopping(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """CABStop and the other stopping rules, replayed on the stored traces and compared, and the cheapest of them."""
    return by_set(con, stopping_tables, plan.config, plan.bootstrap, all_rules(plan.project.extensions()))


PART = Part([stopping])
