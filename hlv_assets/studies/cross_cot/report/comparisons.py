"""The ranking of the models and predictors, and of the sources."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from hlv_assets.report import panels, ranking
from hlv_assets.report.elements import Answer, Chart, Drawing, Statement, Table, Verdict, element_name
from hlv_assets.report.results import where
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step
from hlv_assets.studies.cross_cot.report.score_tables import dataset_table
from hlv_assets.studies.cross_cot.report.scores import metric_choice, yardstick_lines
from hlv_assets.studies.cross_cot.report.wording import line

_QUESTIONS = {
    "model": "Which model is closest to the labels?",
    "cot_source": "Whose reasoning brings the readers closest to the labels?",
}
_FACTORS = {"model": "Model", "cot_source": "Source"}
_NOTES = {
    "model": "A reader counts after the whole trace, with its mean over the sources.",
    "cot_source": "A source counts after its whole trace, with its mean over the readers.",
}
_HEADLINES = {"jsd": "lower", "accuracy": "higher"}


def comparison_findings(results: CrossCotResults) -> Iterator[Statement]:
    results, has_traces = _judged(results), any(dataset.has_traces for dataset in results.datasets)
    for factor, question in _QUESTIONS.items():
        lines = [
            line(dataset, pairs["n"], list(_sentences(results, pairs)))
            for dataset in results.datasets
            if len(pairs := where(results.comparisons, dataset=dataset.name, factor=factor))
        ]
        choices = {"probability_mode": results.mode, "metric": "jsd"}
        yield Statement(question, lines, f"{_NOTES[factor]} " * has_traces + ranking.HOW, ["ranking", "pairs"], choices)


def comparison_answers(results: CrossCotResults) -> Iterator[Answer]:
    """For the first screen, where there are predictors to compare."""
    results = _judged(results)
    for dataset in results.datasets:
        pairs = where(results.comparisons, dataset=dataset.name, factor="model")
        if len(pairs) and len(where(results.metrics, dataset=dataset.name, last_step=0)):
            lines = [
                [
                    Verdict(
                        ranking.verdict(where(pairs, metric=metric), side),
                        f"{_label(results, metric)}, on {dataset.name}",
                    )
                ]
                for metric, side in _HEADLINES.items()
            ]
            yield Answer(_QUESTIONS["model"], lines, _chart(results, dataset, only="jsd"))


def comparison_elements(results: CrossCotResults, dataset: Dataset) -> Iterator[Chart | Table | None]:
    table, pairs = partial(dataset_table, dataset, results.mode), where(results.comparisons, dataset=dataset.name)
    if len(where(results.metrics, dataset=dataset.name, last_step=0)):
        yield _chart(results, dataset)
    ranks = [
        ranking.ranking(own, metric.better).assign(factor=factor)
        for factor in _FACTORS
        for metric in results.scored_by
        if metric.better and len(own := where(pairs, factor=factor, metric=metric.name))
    ]
    words, first = {"metric": results.labels, "factor": _FACTORS}, {"factor": "Among"}
    if ranks:
        yield table("ranking", "Ranking", pd.concat(ranks), headings=first | ranking.HEADINGS, words=words)
    headings = first | ranking.PAIR_HEADINGS | {"n": "Items"}
    yield table("pairs", "Paired differences", pairs, headings=headings, words=words)


def _judged(results: CrossCotResults) -> CrossCotResults:
    return results if results.mode == results.judged_mode else results.in_mode(results.judged_mode)


def _label(results: CrossCotResults, metric: str) -> str:
    return f"JS distance ({results.mode})" if metric == "jsd" else "accuracy"


def _sentences(results: CrossCotResults, pairs: pd.DataFrame) -> Iterator[str]:
    for metric, side in _HEADLINES.items():
        label = _label(results, metric)
        yield from ranking.sentences(label[0].upper() + label[1:], where(pairs, metric=metric), side)


def _chart(results: CrossCotResults, dataset: Dataset, only: str | None = None) -> Chart:
    """Each predictor, and each reader after each source's whole trace, between the yardsticks."""

    def draw() -> Drawing:
        rows = at_last_step(where(results.metrics, dataset=dataset.name))
        names = rows["model"].where(rows["last_step"] == 0, rows["model"] + " reading " + rows["cot_source"])
        groups = []
        for metric in (each for each in results.scored_by if only in (None, each.name)):
            found = panels.points(rows, metric.name, panel="", model=rows["model"], at=names)
            order = found.sort_values("value", ascending=metric.better != "higher")["at"].tolist()
            layers = panels.ranked_dots(panels.number_axis(None), order, yardstick_lines(results, dataset, metric.name))
            size: dict[str, Any] = {"width": 150, "height": {"step": 12}, "margin": panels.width_of(names) + 8}
            groups += [
                panels.Panels(metric.heading, found, layers, **size, **({} if only else metric_choice(metric)))
            ] * bool(order)
        return Drawing(groups)

    caption = (
        "Mean scores with 95% intervals, the best first. Intervals may overlap although a paired difference holds."
    )
    name = element_name("closest" if only else "ranking", dataset.name)
    return Chart(name, "Ranking", "" if only else caption, dataset.note(results.mode), draw)
