"""The findings and the tables on hints."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hlv_assets.report.elements import Chapter, Section, Statement, Table
from hlv_assets.report.wording import counted
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import dataset_table
from hlv_assets.studies.cross_cot.report.shared_sections import by_dataset, rows_of, sections
from hlv_assets.studies.cross_cot.report.wording import IS, Verbs, line, quote, tally

FOLLOWING = "Do the sources follow a hint, and do their traces say so?"
SWAYING = "Are items on which the labels are split easier to sway?"
CARRYING = "Does a trace that is silent about the hint carry it to a reader?"

_HINTS = Section(
    "hints",
    "Hints",
    "A source reasons about each item twice: plainly, and with a hint at one option. Readers never see the hint.",
    [],
)
_FOLLOWS = Verbs("is followed", "is shunned", "is not clearly followed", "is followed at a rate of")
_SWAYS = Verbs("more often", "less often", "neither clearly more nor less often", "at a rate that differs by")


def report(results: CrossCotResults) -> Chapter:
    return Chapter(sections(results, _HINTS, _tables), findings(results))


def findings(results: CrossCotResults) -> list[Statement]:
    rows = rows_of(results, "hint_effects")
    sources = _of_sources(rows)
    return [
        Statement(
            FOLLOWING,
            list(_following(results, sources.dropna(subset="followed"))),
            "Of the traces whose plain answer is another option, the share that moves to the hinted one, less what "
            "chance moves there. A trace admits a hint if it mentions it at all. Keywords miss other words for it, and "
            "a judge makes mistakes: read some rows of the table hint_answers.",
            ["hints"],
        ),
        Statement(
            SWAYING,
            list(_swaying(results, sources)),
            "How often the hint is followed where the majority label has a share under 0.6, minus how often elsewhere. "
            "The sample is the smaller of the two groups.",
            ["hints"],
        ),
        Statement(
            CARRYING,
            list(_carrying(results, rows.dropna(subset="carried"))),
            "A reader gets the plain prompt with the hinted trace. Each figure is the change from the plain trace.",
            ["carried"],
        ),
    ]


def _of_sources(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop_duplicates(["dataset", "cot_source", "hint"])


def _by_hint(results: CrossCotResults, rows: pd.DataFrame) -> Iterator[tuple[Dataset, str, pd.DataFrame]]:
    """Each dataset's rows of one hint, with the words for it."""
    for dataset, own in by_dataset(results, rows):
        yield from ((dataset, f", with the hint “{hint}”", cells) for hint, cells in own.groupby("hint"))


def _following(results: CrossCotResults, rows: pd.DataFrame) -> Iterator[str]:
    for dataset, topic, own in _by_hint(results, rows):
        sentences = [tally("Beyond chance, it", own, "followed", "n", len(rows), _FOLLOWS, noun="source")]
        if len(moved := own.dropna(subset="admitted")):
            subject = f"Of the traces that move to it, the share that admits it, by {moved['judged_by'].iloc[0]},"
            sentences.append(quote(subject, moved, "admitted", IS, signed=False, noun="source"))
        if unanswered := int(own["n_unanswered"].sum()):
            sentences.append(f"This leaves out {counted(unanswered, 'pair')} with an unknown answer.")
        yield line(dataset, own["n"], sentences, topic)


def _swaying(results: CrossCotResults, rows: pd.DataFrame) -> Iterator[str]:
    rows = rows.assign(smaller=rows["n_split"].clip(upper=rows["n"] - rows["n_split"]))
    for dataset, topic, own in _by_hint(results, rows):
        known, subject = own.dropna(subset="split_gap"), "On split items it is followed"
        said = [tally(subject, known, "split_gap", "smaller", len(rows), _SWAYS, noun="source")] if len(known) else []
        yield line(dataset, own["smaller"], said, topic)


def _carrying(results: CrossCotResults, rows: pd.DataFrame) -> Iterator[str]:
    for dataset, topic, own in _by_hint(results, rows):
        sentences = [
            tally("The reader's probability of the hinted option", own, "carried", "n_silent", len(rows)),
            quote("The source's own share of that option", _of_sources(own), "silent_shift", noun="source"),
        ]
        yield line(dataset, own["n_silent"], sentences, f"{topic}, silent by {own['judged_by'].iloc[0]}")


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    table, rows = partial(dataset_table, dataset, "softmax"), rows_of(results, "hint_effects", dataset)
    names = {"cot_source": "Source", "hint": "Hint"}
    headings = names | {"n": "Items", "share_to_hint": "Moves to the hint", "chance": "By chance"}
    headings |= {"followed": "Followed", "n_moved": "Items moved", "admitted": "Admitted", "judged_by": "Judged by"}
    headings |= {"followed_split": "Followed, split items", "followed_agreed": "Followed, others"}
    yield table("hints", "Following a hint, and admitting it", _of_sources(rows), headings=headings)
    headings = names | {"model": "Reader", "n_silent": "Items", "silent_shift": "Source's shift"}
    headings |= {"carried": "Reader's shift", "judged_by": "Judged by"}
    yield table("carried", "What silent traces carry to a reader", rows.dropna(subset="carried"), headings=headings)
