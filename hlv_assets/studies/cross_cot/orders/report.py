"""The finding and the tables on the order of the options."""

from collections.abc import Iterator
from functools import partial

from hlv_assets.report.elements import Chapter, Statement, Table
from hlv_assets.report.results import where
from hlv_assets.studies.cross_cot.report.over_orders import OverOrders
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import CELL_HEADINGS, dataset_table
from hlv_assets.studies.cross_cot.report.shared_sections import (
    INSTRUMENTS,
    at_both_ends,
    sections,
)
from hlv_assets.studies.cross_cot.report.wording import IS, Verbs, line, quote, tally

_BIAS = Verbs("is favoured", "is shunned", "is not clearly favoured or shunned", "is off its even share by")


def report(results: CrossCotResults) -> Chapter:
    finding = Statement(
        "Do the readers favour a letter, whatever it stands for?",
        list(_letter_bias(results)),
        "Each item is asked under several orders of its options. A figure is a letter's mean softmax probability minus "
        "what it would get if only the options counted. After the whole trace, the source's own bias and the chance in "
        "its traces add to the reader's. The estimator over_orders averages the orders.",
        ["letters", "orders"],
    )
    averaged = OverOrders(results)
    return Chapter(sections(results, INSTRUMENTS, partial(_tables, averaged)), findings=[averaged.finding(), finding])


def _tables(averaged: OverOrders, results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    rows, headings = where(averaged.changes, dataset=dataset.name), {"model": "Reader", "cot_source": "Source"}
    headings |= {"averaged_delta_n": "Items", "delta_accuracy": "Accuracy, as given"}
    headings |= {"averaged_delta_accuracy": "Over the orders", "delta_jsd": "JS distance, as given"}
    headings |= {"averaged_delta_jsd": "Over the orders"}
    title = "Changes with the whole trace, as given and over the orders"
    yield dataset_table(dataset, "softmax", "over_orders", title, rows, headings=headings)

    letters = at_both_ends(where(results.cells("letter_probabilities"), dataset=dataset.name))
    headings = {**CELL_HEADINGS, "step": "Step", "letter": "Letter", "probability": "Mean probability", "bias": "Bias"}
    yield dataset_table(dataset, "softmax", "letters", "Each letter over the option orders", letters, headings=headings)

    changes = at_both_ends(where(results.cells("order_effects"), dataset=dataset.name))
    headings = {**CELL_HEADINGS, "step": "Step", "share_changed": "Share of items whose answer changes"}
    yield dataset_table(dataset, "softmax", "orders", "Answers that depend on the order", changes, headings=headings)


def _letter_bias(results: CrossCotResults) -> Iterator[str]:
    letters, changes = at_both_ends(results.cells("letter_probabilities")), at_both_ends(results.cells("order_effects"))
    # Step 0 is one reading for all of a reader's sources.
    letters = letters[(letters["step"] > 0) | ~letters.duplicated(["dataset", "model", "step", "letter"])]
    changes = changes[(changes["step"] > 0) | ~changes.duplicated(["dataset", "model", "step"])]
    for dataset in results.datasets:
        for progress, topic in ((0, " with no reasoning"), (1, " after the whole trace")):
            if len(own := where(letters, dataset=dataset.name, progress=progress)):
                sentences = [
                    tally(f"The letter {name}", rows, "bias", "n", len(letters), _BIAS)
                    for name, rows in own.groupby("letter")
                ]
                changed = where(changes, dataset=dataset.name, progress=progress)
                subject = "The share of items whose answer changes with the order"
                yield line(dataset, own["n"], [*sentences, quote(subject, changed, "share_changed", IS, False)], topic)
