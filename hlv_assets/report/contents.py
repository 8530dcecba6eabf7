"""The report's sections, in order."""

from collections.abc import Iterable

from hlv_assets.report.bridge import bridge_parts
from hlv_assets.report.calibration import calibration_parts
from hlv_assets.report.cross_cot import score_parts
from hlv_assets.report.parts import Chart, Section, Table, part_name
from hlv_assets.report.results import Results
from hlv_assets.report.stopping import stopping_parts

_BUDGET_MODES = {
    "forced": "One trace per question and seed is cut at each budget, and the model is made to answer there.",
    "prompted": "Each budget has its own instruction and token cap.",
}
_COUNTS = """
    SELECT *
    FROM (
        SELECT dataset, if(bool_or(label_origin = 'model'), 'model-labelled', 'human') AS labels, count(*) AS n_items
        FROM items GROUP BY dataset
    )
    LEFT JOIN (SELECT dataset, count(*) AS n_traces FROM traces GROUP BY dataset) USING (dataset)
    LEFT JOIN (SELECT dataset, count(*) AS n_readings FROM logits GROUP BY dataset) USING (dataset)
    ORDER BY dataset
"""
_RESPONSES = """
    SELECT
        model, budget_mode, count(DISTINCT question_id) AS n_questions, count(DISTINCT seed) AS n_seeds,
        count(*) FILTER (valid) AS n_valid, count(*) AS n_total
    FROM responses GROUP BY ALL ORDER BY ALL
"""


def study_sections(results: Results) -> list[Section]:
    """A section per dataset and per budget mode, for those that have results."""
    sections = [
        Section(
            part_name("dataset", dataset.name),
            f"Cross-CoT: {dataset.title}",
            "Each reader reads growing prefixes of each source's trace. Its probabilities for the options are "
            f"scored against the {dataset.labels} distribution.",
            _filled([*score_parts(results, dataset), *bridge_parts(results, dataset)]),
        )
        for dataset in results.datasets
    ]
    sections += [
        Section(
            part_name("calibration", mode),
            f"Calibration: {mode} budgets",
            text,
            _filled([*calibration_parts(results, mode), *stopping_parts(results, mode)]),
        )
        for mode, text in _BUDGET_MODES.items()
    ]
    return [section for section in sections if section.parts]


def provenance_tables(results: Results) -> list[Chart | Table]:
    models = {"model": "Model", "role": "Role", "checkpoint": "Checkpoint", "revision": "Revision", "dtype": "Dtype"}
    models |= {"backend": "Backend", "library_versions": "Libraries"}
    counts = {"dataset": "Dataset", "labels": "Labels", "n_items": "Items"}
    counts |= {"n_traces": "Traces", "n_readings": "Readings"}
    responses = {"model": "Model", "budget_mode": "Budget mode", "n_questions": "Questions", "n_seeds": "Seeds"}
    responses |= {"n_valid": "Valid responses", "n_total": "All responses"}
    tables = [
        Table("models", "Models", results.frame("FROM models ORDER BY ALL"), models),
        Table("datasets", "Datasets", results.frame(_COUNTS), counts, "Traces and readings include the controls."),
        Table("responses", "Responses", results.frame(_RESPONSES), responses, "The easy controls are included."),
    ]
    return _filled(tables)


def _filled(parts: Iterable[Chart | Table | None]) -> list[Chart | Table]:
    return [part for part in parts if isinstance(part, Chart) or (part and len(part.rows))]
