"""The study's chapter of the report."""

from importlib.resources import files

from duckdb import DuckDBPyConnection
from markupsafe import Markup

from hlv_assets.report.elements import Chapter, Section, Table, View, element_name, filled
from hlv_assets.report.page import template
from hlv_assets.report.wording import listed
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.report.cautions import cautions
from hlv_assets.studies.cross_cot.report.findings import cross_cot_findings
from hlv_assets.studies.cross_cot.report.inside import inside_cautions, inside_findings, inside_section
from hlv_assets.studies.cross_cot.report.instruments import instrument_findings, instrument_tables
from hlv_assets.studies.cross_cot.report.item_view import MAX_STEP_CHARACTERS, item_view
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.report.scores import score_elements
from hlv_assets.studies.cross_cot.report.step_calibration import step_calibration_elements

_CREDIT = Markup(
    "The Cross-CoT method is from Chen, Hu, Zhang, Litschko, Korhonen and Plank, <cite>Decoupling the Effect of "
    "Chain-of-Thought Reasoning: A Human Label Variation Perspective</cite> (arXiv 2601.03154)."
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


def chapter(plan: CrossCotPlan, con: DuckDBPyConnection) -> Chapter:
    return chapter_of(CrossCotResults(con, plan.config.probability_mode, plan.metrics))


def chapter_of(results: CrossCotResults) -> Chapter:
    """A section for each dataset that has results, and a view of single items."""
    sections = [
        Section(
            element_name("dataset", dataset.name),
            f"Cross-CoT: {dataset.title}",
            "Each reader reads growing prefixes of each source's trace. Its probabilities for the options are "
            f"scored against the {dataset.labels} distribution.",
            filled(
                [
                    *score_elements(results, dataset),
                    *step_calibration_elements(results, dataset),
                    *instrument_tables(results, dataset),
                ]
            ),
        )
        for dataset in results.datasets
    ]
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
        sections=[*sections, *(inside_section(results, dataset) for dataset in results.datasets)],
        findings=[*cross_cot_findings(results), *instrument_findings(results), *inside_findings(results)],
        cautions=[*cautions(results), *inside_cautions(results)],
        provenance=[
            Table("datasets", "Datasets", results.frame(_COUNTS), counts, "Traces and readings include the controls.")
        ],
        notice=notice if by_model else "",
        note=f"Cross-CoT figures use {results.mode} probabilities unless they name others." if results.datasets else "",
        credits=[_CREDIT, licence] if chaosnli else [_CREDIT],
        view=_items(results),
    )


def _items(results: CrossCotResults) -> View | None:
    view = item_view(results)
    if not view.items:
        return None
    html = template(__package__, "item_view.html").render(view=view, step_characters=MAX_STEP_CHARACTERS)
    script = files(__package__).joinpath("templates/item_view.js").read_text(encoding="utf-8")
    return View("items", "Items", Markup(html), Markup(script))
