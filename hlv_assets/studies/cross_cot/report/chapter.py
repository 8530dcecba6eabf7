"""The start of the study's chapter: the scores of the logits."""

from collections.abc import Iterator

from markupsafe import Markup

from hlv_assets.report.elements import Chapter, Section, Table, filled
from hlv_assets.report.wording import listed
from hlv_assets.studies.cross_cot.analysis.cells import PROBABILITY_MODES
from hlv_assets.studies.cross_cot.report.answer import answers
from hlv_assets.studies.cross_cot.report.cautions import cautions
from hlv_assets.studies.cross_cot.report.comparisons import comparison_answers, comparison_elements, comparison_findings
from hlv_assets.studies.cross_cot.report.findings import cross_cot_findings
from hlv_assets.studies.cross_cot.report.items import Items
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import score_tables, tempering_table
from hlv_assets.studies.cross_cot.report.scores import score_charts, tempering_chart
from hlv_assets.studies.cross_cot.report.step_calibration import step_calibration_elements
from hlv_assets.studies.cross_cot.report.terms import TERMS

_CREDIT = Markup(
    "The Cross-CoT method is from Chen, Hu, Zhang, Litschko, Korhonen and Plank, <cite>Decoupling the Effect of "
    "Chain-of-Thought Reasoning: A Human Label Variation Perspective</cite> (Findings of ACL 2026; arXiv 2601.03154)."
)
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


def report(results: CrossCotResults) -> Chapter:
    """Each dataset's sections, and the catalogue of items."""
    counts = {"dataset": "Dataset", "labels": "Labels", "n_items": "Items"}
    counts |= {"n_traces": "Traces", "n_readings": "Readings"}
    by_model = listed(dataset.name for dataset in results.datasets if dataset.model_labelled)
    chaosnli = listed(dataset.name for dataset in results.datasets if dataset.chaosnli)
    licence = (
        f"The items and human labels of {chaosnli} are from ChaosNLI (Nie, Zhou and Bansal 2020), under CC BY-NC 4.0. "
        "That licence allows non-commercial use only, and it covers the items shown on this page."
    )
    notice = f"The items of {by_model} are model-labelled. Scores on them say nothing about agreement with people."
    return Chapter(
        answers=[*answers(results), *comparison_answers(results)],
        findings=[*cross_cot_findings(results), *comparison_findings(results)],
        cautions=list(cautions(results)),
        sections=[section for dataset in results.datasets for section in _sections(results, dataset)],
        provenance=[
            Table("datasets", "Datasets", results.frame(_COUNTS), counts, "Traces and readings include the controls.")
        ],
        notice=notice if by_model else "",
        credits=[_CREDIT, licence] if chaosnli else [_CREDIT],
        catalogue=Items(results),
        defaults={"probability_mode": results.mode, "metric": "jsd"},
        terms=TERMS,
    )


def _sections(results: CrossCotResults, dataset: Dataset) -> Iterator[Section]:
    when = {"dataset": dataset.name}
    text = (
        "Each reader is given more and more of each source's trace. Its probabilities for the options are "
        f"scored against the {dataset.labels} distribution."
    )
    if not dataset.has_traces:
        text = f"Each predictor's probabilities for the options are scored against the {dataset.labels} distribution."
    for each in map(results.in_mode, PROBABILITY_MODES):
        elements = filled(
            [*score_charts(each, dataset), *score_tables(each, dataset), *comparison_elements(each, dataset)]
        )
        yield Section("scores", "Scores", text, elements, when | {"probability_mode": each.mode})
    tempering = filled([tempering_chart(results, dataset), tempering_table(results, dataset)])
    yield Section("scores", "Scores", text, tempering, when)
    subject = "reasoning makes a reader" if dataset.has_traces else "a predictor is"
    text = f"Whether {subject} surer than the {dataset.labels} distribution warrants."
    yield Section("confidence", "Confidence", text, filled(step_calibration_elements(results, dataset)), when)
