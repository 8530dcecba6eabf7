"""The findings and the tables on sentence effects."""

from collections.abc import Iterator
from functools import partial

from hlv_assets.report.elements import Chapter, Statement, Table
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import CELL_HEADINGS, dataset_table
from hlv_assets.studies.cross_cot.report.shared_sections import (
    INSIDE,
    SHORT_TEXT,
    TOP_ROWS,
    by_dataset,
    rows_of,
    sections,
    trace_address,
)
from hlv_assets.studies.cross_cot.report.wording import IS, Verbs, line, quote, tally

_LATE = Verbs("moves the reader more", "moves the reader less", "is not clearly different", "differs by")
_ALIKE = Verbs("is above 0", "is below 0", "is not clearly off 0", "is")
_TOP_SENTENCES = f"""
    SELECT dataset, model, cot_source, uid, replicate, sentence, {SHORT_TEXT}, tvd_shift, delta_jsd, flipped
    FROM sentence_effects
    WHERE dataset = $dataset AND tvd_shift IS NOT NULL
    ORDER BY tvd_shift DESC, model, cot_source, uid, replicate, sentence LIMIT {TOP_ROWS}
"""


def report(results: CrossCotResults) -> Chapter:
    movers = Statement(
        "Which sentences move the readers?",
        list(_sentences(results)),
        "A sentence's effect is the total variation between the reader's softmax before and after it, and a trace's "
        "movement is the sum of its sentences' effects. If all moved the reader alike, it would take just over half "
        "of them to carry half of it.",
        ["spread", "sentences"],
    )
    agreement = Statement(
        "Are different readers moved by the same sentences?",
        list(_agreement(results)),
        "A cell here is two readers with one source. First sentences are left out. Readers also agree if both are "
        "merely moved more by long sentences, or by early ones.",
        ["reader_pairs"],
    )
    return Chapter(sections(results, INSIDE, _tables), [movers, agreement])


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    table = partial(dataset_table, dataset, "softmax")
    cell = {**CELL_HEADINGS, "n": "Items"}
    spread = cell | {"sentences": "Sentences", "carrying": "Sentences that carry half", "top_share": "Top one's share"}
    spread |= {"early_share": "First third", "middle_share": "Second third", "late_share": "Last third"}
    digits = {"sentences": 1, "carrying": 1} | {name: 2 for name in spread if name.endswith("_share")}
    yield table(
        "spread",
        "How movement is spread over sentences",
        rows_of(results, "sentence_summary", dataset),
        headings=spread,
        digits=digits,
    )

    top = {"model": "Reader", "cot_source": "Source", "uid": "Item", "sentence": "Sentence", "text": "Text"}
    top |= {"tvd_shift": "Effect", "delta_jsd": "Change in JS distance", "flipped": "Flips the answer"}
    rows = results.frame(_TOP_SENTENCES, dataset=dataset.name)
    yield table("sentences", "The sentences with the largest effects", rows, headings=top, links={"uid": trace_address})

    pairs = {"cot_source": "Source", "model": "Reader", "other_model": "Other reader", "n": "Items"}
    pairs |= {"spearman": "Rank correlation", "same_top": "Same top sentence", "same_top_by_chance": "By chance"}
    yield table(
        "reader_pairs", "Two readers' sentence effects", rows_of(results, "sentence_agreement", dataset), headings=pairs
    )


def _sentences(results: CrossCotResults) -> Iterator[str]:
    rows = rows_of(results, "sentence_summary")
    for dataset, cells in by_dataset(results, rows):
        sentences = [
            quote("The share of sentences that carries half of the movement", cells, "share_carrying", IS, False),
            tally("Against the first third of a trace, the last", cells, "late_minus_early", "n", len(rows), _LATE),
        ]
        yield line(dataset, cells["n"], sentences)


def _agreement(results: CrossCotResults) -> Iterator[str]:
    rows = rows_of(results, "sentence_agreement")
    for dataset, cells in by_dataset(results, rows):
        subject = "The rank correlation of two readers' effects"
        yield line(dataset, cells["n"], [tally(subject, cells, "spearman", "n", len(rows), _ALIKE)])
