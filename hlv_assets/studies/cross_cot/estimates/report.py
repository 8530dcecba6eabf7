"""The finding and the table on the estimators."""

from collections.abc import Iterator

from hlv_assets.report.elements import Chapter, Statement, Table
from hlv_assets.report.results import where
from hlv_assets.report.wording import number
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import CELL_HEADINGS, dataset_table
from hlv_assets.studies.cross_cot.report.shared_sections import (
    INSTRUMENTS,
    sections,
)
from hlv_assets.studies.cross_cot.report.wording import Verbs, left_out, line, tally

_DISTANCE = Verbs(
    "is above the logits'", "is below the logits'", "is not clearly off the logits'", "is off the logits' by"
)
_TRACE_IN = {"reasoning": "its reasoning", "own_turn": "its own earlier turn", "prompt": "the prompt"}
_CELL = ["dataset", "model", "cot_source"]

_SCORES = """
    FROM estimate_metrics WHERE cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control') ORDER BY ALL
"""
"""Without the controls, but with an estimator whose every reply is invalid."""


def report(results: CrossCotResults) -> Chapter:
    finding = Statement(
        "Do other estimators fit the labels better than the logits?",
        list(_estimators(results)),
        "Paired differences from the softmax of one trace's logits, at each estimator's last step, on the items with a "
        "valid estimate. A lower JS distance is better. A finite number of samples raises it by itself, and any "
        "average is flatter than its parts, which lowers it for a reader that is too sure.",
        ["estimators"],
    )
    return Chapter(sections(results, INSTRUMENTS, _tables), [finding])


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    scores = where(results.frame(_SCORES), dataset=dataset.name)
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


def _estimators(results: CrossCotResults) -> Iterator[str]:
    rows = results.frame(_SCORES)
    rows = rows[(rows["estimator"] != "logits") & (rows["trace_in"] == "reasoning")]
    last = rows[rows["step"] == rows.groupby([*_CELL, "estimator"])["step"].transform("max")]
    for dataset in results.datasets:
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
            sentences += left_out(cells, paired, "which have no valid estimate or no logits") if len(paired) else []
            yield line(dataset, cells["difference_n"], sentences, f" under {name}")
