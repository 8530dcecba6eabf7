"""The study's sections, findings and warnings, put together."""

from collections.abc import Iterator
from dataclasses import replace

from markupsafe import Markup

from hlv_assets.report.elements import Chapter, Section, Table, filled
from hlv_assets.studies.calibration.budgets import IMPORTED
from hlv_assets.studies.calibration.report.answer import answers
from hlv_assets.studies.calibration.report.cautions import cautions
from hlv_assets.studies.calibration.report.comparisons import comparison_elements
from hlv_assets.studies.calibration.report.curves import calibration_elements
from hlv_assets.studies.calibration.report.findings import calibration_findings
from hlv_assets.studies.calibration.report.recalibration import recalibration_elements
from hlv_assets.studies.calibration.report.responses import Responses
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.selective import selective_elements
from hlv_assets.studies.calibration.report.stopping import stopping_elements
from hlv_assets.studies.calibration.report.terms import TERMS

_CREDIT = Markup(
    "Calibration drift and CABStop are from Hiremath and Hiremath, <cite>Calibration Drift Under Reasoning</cite> "
    "(arXiv 2606.11211)."
)
_BUDGET_MODES = {
    "forced": "One trace per question and seed is cut at each budget, and the model is made to answer there.",
    "prompted": "Each budget has its own instruction and token cap.",
    IMPORTED: "These responses were collected elsewhere. The stated confidence is the one that their file gives.",
}
_SECTIONS = {
    ("calibration", "Calibration"): (
        calibration_elements,
        recalibration_elements,
        selective_elements,
        comparison_elements,
    ),
    ("stopping", "Stopping"): (stopping_elements,),
}
_RESPONSES = """
    SELECT
        model, budget_mode, count(DISTINCT question_id) AS n_questions, count(DISTINCT seed) AS n_seeds,
        count(*) FILTER (valid) AS n_valid, count(*) AS n_total
    FROM responses GROUP BY ALL ORDER BY ALL
"""


def report(results: CalibrationResults) -> Chapter:
    """Sections for each set of questions and budget mode that has results. Each set has its own findings."""
    counts = {"model": "Model", "budget_mode": "Budget mode", "n_questions": "Questions", "n_seeds": "Seeds"}
    counts |= {"n_valid": "Valid responses", "n_total": "All responses"}
    sets, note = results.sets, "Any easy controls are included."
    return Chapter(
        sections=[section for each in sets for mode in _BUDGET_MODES for section in _sections(each, mode)],
        answers=[answer for each in sets for answer in answers(each)],
        findings=[
            replace(finding, heading=each.titled(finding.heading), choices={"question_set": each.question_set})
            for each in sets
            for finding in calibration_findings(each)
        ],
        cautions=[replace(s, heading=each.titled(s.heading)) for each in sets for s in cautions(each)],
        provenance=[
            Table(each.named("responses"), each.titled("Responses"), each.frame(_RESPONSES), counts, note)
            for each in sets
        ],
        credits=[_CREDIT],
        catalogue=Responses(results),
        terms=TERMS,
    )


def _sections(results: CalibrationResults, mode: str) -> Iterator[Section]:
    when = {"question_set": results.question_set, "budget_mode": mode}
    for (name, title), parts in _SECTIONS.items():
        elements = filled(element for part in parts for element in part(results, mode))
        named = [replace(element, name=results.named(element.name)) for element in elements]
        yield Section(name, title, _BUDGET_MODES[mode], named, when)
