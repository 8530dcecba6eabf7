"""Whether the logits of the option letters are a sound instrument: the option orders, and the other estimators."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from hlv_assets.report.elements import Section, Statement, Table, filled
from hlv_assets.report.results import where
from hlv_assets.report.wording import number
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import CELL_HEADINGS, dataset_table
from hlv_assets.studies.cross_cot.report.sentences import Verbs, line, quote, tally

_BIAS = Verbs("is favoured", "is shunned", "is not clearly favoured or shunned", "is off its even share by")
_SHARE = Verbs("", "", "", "is")
_DISTANCE = Verbs(
    "is above the logits'", "is below the logits'", "is not clearly off the logits'", "is off the logits' by"
)
_TRACE_IN = {"reasoning": "its reasoning", "own_turn": "its own earlier turn", "prompt": "the prompt"}
_CELL = ["dataset", "model", "cot_source"]


def instrument_findings(results: CrossCotResults) -> Iterator[Statement]:
    yield Statement(
        "Do the readers favour a letter, whatever it stands for?",
        list(_letter_bias(results)),
        "Each item is asked under several orders of its options. A figure is a letter's mean softmax probability minus "
        "what it would get if only the options counted. After the whole trace, the source's own bias and the chance in "
        "its traces add to the reader's. The estimator over_orders averages the orders.",
        ["letters", "orders"],
    )
    yield Statement(
        "Do other estimators fit the labels better than the logits?",
        list(_estimators(results)),
        "Paired differences from the softmax of one trace's logits, at each estimator's last step, on the items with a "
        "valid estimate. A lower JS distance is better. A finite number of samples raises it by itself, and any "
        "average is flatter than its parts, which lowers it for a reader that is too sure.",
        ["estimators"],
    )


def instrument_section(results: CrossCotResults, dataset: Dataset) -> Section:
    text = "Whether the scores depend on the order of the options, or on how a reader's probabilities are obtained."
    tables = filled(_tables(results, dataset))
    return Section("instruments", "Orders and estimators", text, tables, {"dataset": dataset.name})


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    letters = _at_both_ends(where(results.letter_probabilities, dataset=dataset.name))
    headings = {**CELL_HEADINGS, "step": "Step", "letter": "Letter", "probability": "Mean probability", "bias": "Bias"}
    yield dataset_table(dataset, "softmax", "letters", "Each letter over the option orders", letters, headings=headings)

    changes = _at_both_ends(where(results.order_effects, dataset=dataset.name))
    headings = {**CELL_HEADINGS, "step": "Step", "share_changed": "Share of items whose answer changes"}
    yield dataset_table(dataset, "softmax", "orders", "Answers that depend on the order", changes, headings=headings)

    scores = where(results.estimate_metrics, dataset=dataset.name)
    scores = scores[scores["progress"].isin((0, 1)) | scores["estimator"].isin(("sampled", "verbalised"))]
    scores = scores.assign(trace_in=scores["trace_in"].map(_TRACE_IN))
    headings = {**CELL_HEADINGS, "step": "Step", "estimator": "Estimator", "trace_in": "Prefix given in"}
    headings |= {
        "valid_share": "Valid",
        "accuracy": "Accuracy",
        "jsd": "JS distance",
        "difference_jsd": "Minus the logits'",
    }
    yield dataset_table(
        dataset, "softmax", "estimators", "Scores by estimator", scores, headings=headings, words={"estimator": {}}
    )


def _letter_bias(results: CrossCotResults) -> Iterator[str]:
    letters, changes = _at_both_ends(results.letter_probabilities), _at_both_ends(results.order_effects)
    # Step 0 is one reading for all of a reader's sources.
    letters = letters[(letters["step"] > 0) | ~letters.duplicated(["dataset", "model", "step", "letter"])]
    changes = changes[(changes["step"] > 0) | ~changes.duplicated(["dataset", "model", "step"])]
    for dataset in _datasets(results):
        for progress, topic in ((0, " with no reasoning"), (1, " after the whole trace")):
            if len(own := where(letters, dataset=dataset.name, progress=progress)):
                sentences = [
                    tally(f"The letter {name}", rows, "bias", "n", len(letters), _BIAS)
                    for name, rows in own.groupby("letter")
                ]
                changed = where(changes, dataset=dataset.name, progress=progress)
                subject = "The share of items whose answer changes with the order"
                yield line(
                    dataset, own["n"], [*sentences, quote(subject, changed, "share_changed", _SHARE, False)], topic
                )


def _estimators(results: CrossCotResults) -> Iterator[str]:
    rows = results.estimate_metrics
    rows = rows[(rows["estimator"] != "logits") & (rows["trace_in"] == "reasoning")]
    last = rows[rows["step"] == rows.groupby([*_CELL, "estimator"])["step"].transform("max")]
    for dataset in _datasets(results):
        for name, cells in where(last, dataset=dataset.name).groupby("estimator"):
            paired, valid = cells[cells["difference_n"] > 0], cells["valid_share"].mean()
            sentences = (
                [tally("JS distance", paired, "difference_jsd", "difference_n", len(last), _DISTANCE)]
                if len(paired)
                else []
            )
            sentences += (
                [f"Of its replies or readings, {number(min(100 * valid, 99.9), 1)}% are valid."] if valid < 1 else []
            )
            yield line(dataset, cells["difference_n"], sentences, f" under {name}")


def _at_both_ends(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["progress"].isin((0, 1))]


def _datasets(results: CrossCotResults) -> list[Dataset]:
    """Without the warning of one letter, which is about the logits in the order as given."""
    return [replace(dataset, one_letter="") for dataset in results.datasets]
