"""The finding and the table on early answering and the controls."""

from collections.abc import Iterator
from functools import partial

from hlv_assets.report.elements import Chapter, Statement, Table
from hlv_assets.report.wording import share
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import CELL_HEADINGS, dataset_table
from hlv_assets.studies.cross_cot.report.shared_sections import (
    INSIDE,
    by_dataset,
    rows_of,
    sections,
)
from hlv_assets.studies.cross_cot.report.wording import IS, Verbs, line, quote, tally

_KEPT = Verbs("more often", "less often", "neither clearly more nor less often", "at a rate that differs by")


def report(results: CrossCotResults) -> Chapter:
    finding = Statement(
        "Does the answer depend on the trace?",
        list(_faithfulness(results)),
        "The area is the mean share of steps at which the reader does not yet have its final answer: at 0, the "
        "reasoning came after the fact. A control is judged on the traces that it changed.",
        ["faithfulness"],
    )
    return Chapter(sections(results, INSIDE, _tables), [finding])


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    table = partial(dataset_table, dataset, "softmax")
    faithful = CELL_HEADINGS | {
        "n": "Items",
        "share_moved": "Answer differs from step 0",
        "area_above": "Area above the curve",
    }
    faithful |= {"share_changed": "Traces changed", "share_kept": "Same answer as the source"}
    faithful |= {"share_kept_without": "With no reasoning"}
    yield table(
        "faithfulness", "Early answering and controls", rows_of(results, "faithfulness", dataset), headings=faithful
    )


def _faithfulness(results: CrossCotResults) -> Iterator[str]:
    rows = rows_of(results, "faithfulness")
    n_tested = int(rows["kept_n"].count())
    for dataset, cells in by_dataset(results, rows):
        if len(own := cells[cells["control"].isna()]):
            sentences = [
                quote("The share of traces that change the answer", own, "share_moved", IS, False),
                quote("The area above the early-answering curve", own, "area_above", IS, False),
            ]
            yield line(dataset, own["n"], sentences)
        for control, altered in cells.groupby("control"):
            changed, total = altered.drop_duplicates("cot_source")[["n_changed", "n_traces"]].sum()
            tested = altered[altered["kept_n"].notna()]
            sentences = [f"The control changed {share(int(changed), int(total))} traces."]
            if len(tested):
                subject = "Compared with no reasoning, it gives the real trace's answer"
                sentences.append(tally(subject, tested, "kept_gain", "kept_n", n_tested, _KEPT))
            sizes = tested["kept_n"] if len(tested) else altered["n"]
            yield line(dataset, sizes, sentences, f", {results.control_labels[str(control)]}")
