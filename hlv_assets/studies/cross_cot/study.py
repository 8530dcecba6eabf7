"""The Cross-CoT study. Sources write traces, and every reader reads growing prefixes of each."""

from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.contrasts import unlike_labels
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.report.chapter import report
from hlv_assets.studies.cross_cot.report.claims import HEADLINES, claims_of
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.work.study import Comparison, Study

STUDY = Study(
    name="cross_cot",
    part_names=[
        "items",
        "traces",
        "controls",
        "logits",
        "scores",
        "maps",
        "groups",
        "orders",
        "estimates",
        "sentences",
        "rollouts",
        "faithfulness",
        "hints",
    ],
    settings=CrossCotSettings,
    plan_class=CrossCotPlan,
    results=CrossCotResults.of,
    report=report,
    schema=lambda extensions: sql.tables(sql.metrics_of(extensions)),
    macros=sql.MACROS,
    comparison=Comparison(claims_of, HEADLINES, unlike_labels),
)
