"""The Cross-CoT study's findings, in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from hlv_assets.report.elements import Statement
from hlv_assets.report.evidence import MIN_SAMPLE, directions
from hlv_assets.report.results import where
from hlv_assets.report.wording import Row, estimate, listed, sample_size
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step


class Verbs(NamedTuple):
    """What a figure does if it is clearly above zero, clearly below, neither, and if nothing is claimed."""

    up: str
    down: str
    neither: str
    plain: str


_CHANGE = Verbs("rises", "falls", "shows no clear change", "changes by")
_GAP = Verbs("is positive (less sure)", "is negative (surer)", "is not clearly off zero", "is")
_METRICS = {"accuracy": "accuracy", "jsd": "JS distance"}


def cross_cot_findings(results: CrossCotResults) -> Iterator[Statement]:
    one_hot = listed(dataset.name for dataset in results.datasets if dataset.one_hot)
    caveat = one_hot and (
        f" On {one_hot}, two options make linear probabilities one-hot, so JS distance only shows the top option."
    )
    yield Statement(
        "Does reasoning bring the readers closer to the labels?",
        list(_changes(results)),
        f"Paired changes from no reasoning to the whole trace. A cell is one reader with one source. "
        f"A lower JS distance is better.{caveat}",
    )
    yield Statement(
        "Which matters more, the reader or the source of the CoT?",
        [line for dataset in results.datasets if (line := _shares(results, dataset))],
        f"Shares of the variance among the cell means after the whole trace. They describe these models only.{caveat}",
    )
    yield Statement(
        "Do the readers follow what the trace says?",
        list(_controls(results)),
        "Paired changes from the original trace. No clear change is no proof that there is none.",
    )
    yield Statement(
        "Does reasoning make the readers sure where the labels are split?",
        list(_sureness(results)),
        "Items whose majority label has a share under 0.6, from no reasoning to the whole trace. "
        "Entropy is in bits, on softmax probabilities.",
    )


def _tally(
    subject: str, cells: pd.DataFrame, figure: str, sample: str, comparisons: int, verbs: Verbs = _CHANGE
) -> str:
    """In how many cells a figure is clearly above and below zero, and its value in the median cell."""
    median = cells.sort_values(figure, kind="stable").to_dict("records")[(len(cells) - 1) // 2]
    value, alone = estimate(median, figure, signed=True), len(cells) == 1
    if cells[sample].max() < MIN_SAMPLE:
        return f"{subject} {verbs.plain} {value}{'' if alone else ' in the median cell'}."
    signs = directions(cells, figure, sample, comparisons)
    counts = {verb: n for verb, sign in ((verbs.up, 1), (verbs.down, -1)) if (n := int((signs == sign).sum()))}
    if alone:
        return f"{subject} {next(iter(counts), verbs.neither)}: {value}."
    found = listed(f"{verb} in {n}" for verb, n in counts.items()) or f"{verbs.neither} in any"
    return f"{subject} {found} of {len(cells)} cells; the median cell has {value}."


def _line(dataset: Dataset, sizes: pd.Series, sentences: list[str], topic: str = "") -> str:
    size = sample_size(sizes, "item") + (": the sample is too small to tell" if sizes.max() < MIN_SAMPLE else "")
    return " ".join([f"{dataset.title}{topic}, {size}.", *sentences])


def _changes(results: CrossCotResults) -> Iterator[str]:
    last = at_last_step(results.metrics)
    last = last[last["step"] > 0].dropna(subset="delta_accuracy")
    for dataset in results.datasets:
        if len(cells := where(last, dataset=dataset.name)):
            sentences = [
                _tally(subject, cells, figure, "delta_n", 2 * len(last))
                for subject, figure in (("Accuracy", "delta_accuracy"), ("JS distance", "delta_jsd"))
            ]
            yield _line(dataset, cells["delta_n"], sentences)


def _shares(results: CrossCotResults, dataset: Dataset) -> str | None:
    rows = at_last_step(where(results.anova, dataset=dataset.name))
    if rows.empty:
        return None
    if rows["contribution_pct"].isna().all():
        return f"{dataset.title}. There is no ANOVA: {rows['reason'].iloc[0]}."
    sentences = []
    for metric, name in _METRICS.items():
        factors = where(rows, metric=metric).set_index("factor").to_dict("index")
        model, source = factors["model"], factors["cot_source"]
        if pd.isna(model["contribution_pct"]):
            sentences.append(f"For {name} there are no shares: {model['reason']}.")
            continue
        shares = [estimate(row, "contribution_pct", 0, unit="%") for row in (model, source)]
        sentences.append(f"For {name}, the reader has {shares[0]} and the source {shares[1]}{_larger(model, source)}.")
    if rows["unbalanced"].any():
        sentences.append("The grid is unbalanced.")
    return _line(dataset, rows["n"], sentences)


def _larger(model: Row, source: Row) -> str:
    if model["n"] < MIN_SAMPLE:
        return ""
    for name, one, other in (("reader", model, source), ("source", source, model)):
        if one["contribution_pct_lo"] > other["contribution_pct_hi"]:
            return f": the {name} matters more"
    return ": the intervals overlap"


def _controls(results: CrossCotResults) -> Iterator[str]:
    effects = where(results.control_effects, metric="accuracy")
    topics = {"mismatched": " with another item's trace", "redacted": " with the answer statements removed"}
    for dataset in results.datasets:
        for control, cells in where(effects, dataset=dataset.name).groupby("control"):
            yield _line(dataset, cells["n"], [_tally("Accuracy", cells, "effect", "n", len(effects))], topics[control])


def _sureness(results: CrossCotResults) -> Iterator[str]:
    last = at_last_step(where(results.step_calibration, agreement="low"))
    last = last[last["step"] > 0]
    for dataset in results.datasets:
        if len(cells := where(last, dataset=dataset.name)):
            subject = f"Its final gap to the {dataset.labels} entropy"
            sentences = [
                _tally("Entropy", cells, "delta_entropy", "n", 2 * len(last)),
                _tally(subject, cells, "entropy_gap", "n", 2 * len(last), _GAP),
            ]
            yield _line(dataset, cells["n"], sentences)
