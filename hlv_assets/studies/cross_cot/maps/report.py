"""The findings, the learning curves and the tables on the maps."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.elements import (
    Answer,
    Chapter,
    Chart,
    Drawing,
    Section,
    Statement,
    Verdict,
    element_name,
    filled,
)
from hlv_assets.report.results import where
from hlv_assets.report.robustness import NEGLIGIBLE
from hlv_assets.report.wording import Row, counted, estimate, listed, number, share
from hlv_assets.stats.evidence import LEVEL, MIN_SAMPLE
from hlv_assets.studies.cross_cot.choices import MAPS
from hlv_assets.studies.cross_cot.imports.store import NO_TRACE
from hlv_assets.studies.cross_cot.maps.learning import FRESH_LABELS
from hlv_assets.studies.cross_cot.maps.readings import POOL
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import FACTORS, cell_headings, dataset_table
from hlv_assets.studies.cross_cot.report.scores import yardstick_lines
from hlv_assets.studies.cross_cot.report.shared_sections import by_dataset, rows_of
from hlv_assets.studies.cross_cot.report.wording import cell_name, line

_TERMS = {
    r"\b[Mm]aps?\b": (
        "Map",
        "A correction of a model's probabilities that is fitted on labelled items. Temperature removes being too "
        "sure, bias also a liking for an option, and matrix also the confusion of options.",
    )
}
_SOFT_LABELS = """
    SELECT * EXCLUDE (uid, options, probabilities), count(*) AS n FROM soft_labels
    GROUP BY ALL ORDER BY dataset, expected_jsd
"""
_MOST_OF_THE_GAIN = 0.8


def report(results: CrossCotResults) -> Chapter:
    if not len(scores := results.frame("FROM maps ORDER BY dataset, jsd, model, cot_source, map")):
        return Chapter()
    datasets, soft = list(by_dataset(results, scores)), results.frame(_SOFT_LABELS)
    curves, anova = rows_of(results, "learning_curves"), rows_of(results, "map_anova")
    n_anovas = anova["dataset"].nunique()
    findings = [
        Statement(
            "How close to the labels do fitted maps come?",
            [line(each, own["n"], [*closest(own), *_soft(where(soft, dataset=each.name))]) for each, own in datasets],
            "Each item is scored by a fit on other items. The best of many maps is chosen on those same scores, which "
            "flatters it a little.",
            ["maps"],
        ),
        Statement(
            "Does a map do harm?",
            [line(each, own["n"], found) for each, own in datasets if (found := harms(own))],
            "A map lowers the cross-entropy on the items that it is fitted on. It can still raise the JS distance.",
            ["maps"],
            alert=True,
        ),
        Statement(
            "How many labels does it take?",
            [line(each, own["n"], found) for each, own in datasets if (found := labels_needed(own, curves))],
            "A model does as well as some fresh labels if their shares would be as far from an item's own labels. The "
            "gain is that over the best model without a map.",
            ["learning"],
        ),
        Statement(
            "Does the reader still matter once its liking for an option is removed?",
            [line(each, own["n"], _what_is_left(own, n_anovas)) for each, own in by_dataset(results, anova)],
            "The ANOVA of JS distance after the whole trace, before and after the map bias.",
            ["map_anova"],
        ),
    ]
    sections = [_section(results, each, own, curves, anova) for each, own in datasets]
    answers = [Answer("Can the soft labels be used?", list(_usable(soft)), None)] if len(soft) else []
    return Chapter(sections, findings, terms=_TERMS, answers=answers)


def closest(scores: pd.DataFrame) -> Iterator[str]:
    """From one dataset's rows of `maps`."""
    best, as_given = _best(scores), _best(where(scores, map="none"))
    against = "" if best["map"] == "none" else f", against {number(as_given['jsd'])} for the best without a map"
    yield f"The lowest JS distance is that of {_named(best)}: {estimate(best, 'jsd')}{against}."
    if best["n"] >= MIN_SAMPLE:
        yield f"It {'beats' if best['beats_mean'] else 'does not clearly beat'} the mean distribution."
        if n := len(fitted := scores[(scores["map"] != "none") & scores["jsd_change"].notna()]):
            yield f"Of the fitted maps, {share(len(where(fitted, effect='helps')), n)} clearly help."


def harms(scores: pd.DataFrame) -> list[str]:
    rows = where(scores, effect="harms").sort_values("jsd_change", ascending=False).to_dict("records")
    cases = [f"{_named(row)} ({estimate(row, 'jsd_change', signed=True)})" for row in rows]
    return [f"A map raises the JS distance of {listed(cases, 4)}."] if cases else []


def labels_needed(scores: pd.DataFrame, curves: pd.DataFrame) -> list[str]:
    best, found = _best(scores), []
    if pd.notna(worth := best["worth_labels"]):
        amount = "less than one label" if worth < 1 else f"{number(worth, 1)} labels"
        amount = f"{FRESH_LABELS[-1]} or more labels" if worth >= FRESH_LABELS[-1] else amount
        found.append(f"The best, {_named(best)}, does as well as {amount} per item.")
    gain = _best(where(scores, map="none"))["jsd"] - best["jsd"]
    curve = where(curves, dataset=best["dataset"], model=best["model"], map=best["map"]).sort_values("n_fitted")
    if best["beats_mean"] and len(enough := curve[curve["jsd"] <= best["jsd"] + (1 - _MOST_OF_THE_GAIN) * gain]):
        size, score = counted(int(enough["n_fitted"].iloc[0]), "labelled item"), number(enough["jsd"].iloc[0])
        reached = f"{_MOST_OF_THE_GAIN:.0%} of its gain or more"
        found.append(f"Fitted on {size}, {_named(best)} has a JS distance of {score}, which is {reached}.")
    return found


def reader_matters(anova: pd.DataFrame, n_datasets: int) -> bool:
    """From one dataset's rows of `map_anova`."""
    (row,) = where(anova, map="bias", factor="model").to_dict("records")
    return bool(row["n"] >= MIN_SAMPLE and row["p_value"] < LEVEL / n_datasets and _effect(row) >= NEGLIGIBLE)


def _what_is_left(anova: pd.DataFrame, n_datasets: int) -> list[str]:
    before, after = (where(anova, map=name, factor="model").to_dict("records")[0] for name in ("none", "bias"))
    verdict = "It still matters." if reader_matters(anova, n_datasets) else "It has no clear effect left."
    return [verdict] * (after["n"] >= MIN_SAMPLE) + [
        f"Its typical effect on JS distance goes from {number(_effect(before))} to {number(_effect(after))}, and its "
        f"share from {estimate(before, 'contribution_pct', 0, unit='%')} to "
        f"{estimate(after, 'contribution_pct', 0, unit='%')}."
    ]


def _effect(row: Row) -> float:
    return float(np.sqrt(row["sum_sq"] / row["n_cells"]))


def _soft(made: pd.DataFrame) -> Iterator[str]:
    for row in made.to_dict("records"):
        yield f"soft_labels has {counted(row['n'], 'item')} from {_named(row)}."


def _usable(made: pd.DataFrame) -> Iterator[list[Verdict]]:
    for row in made.to_dict("records"):
        words = f"They {'beat' if row['beats_mean'] else 'do not clearly beat'} the mean distribution"
        about = (
            f"{counted(row['n'], 'item')} of {row['dataset']}, at a JS distance of about {number(row['expected_jsd'])}"
        )
        yield [Verdict(words if row["n_labelled"] >= MIN_SAMPLE else "Too few items have labels to tell", about)]


def _best(scores: pd.DataFrame) -> Row:
    return scores.sort_values("jsd", kind="stable").to_dict("records")[0]


def _named(row: Row) -> str:
    is_alone = pd.isna(row["cot_source"]) or row["cot_source"] == NO_TRACE
    name = row["model"] if is_alone else cell_name(row["model"], row["cot_source"])
    return (
        "the pool" if name == POOL else f"{name} {'without a map' if row['map'] == 'none' else 'under ' + row['map']}"
    )


def _section(
    results: CrossCotResults, dataset: Dataset, scores: pd.DataFrame, curves: pd.DataFrame, anova: pd.DataFrame
) -> Section:
    table, curves = partial(dataset_table, dataset, ""), where(curves, dataset=dataset.name)
    headings = cell_headings(dataset) | {"map": "Map", "jsd": "JS distance", "jsd_change": "Change", "effect": "Effect"}
    headings |= {"beats_mean": "Beats the mean", "worth_labels": "Worth in labels", "accuracy": "Accuracy"}
    shares = {"map": "Map", "factor": "Factor", "contribution_pct": "Share (%)", "p_value": "p over items"}
    shares |= {"sum_sq": "Sum of squares", "n": "Items"}
    caption = (
        "A map is fitted on random items and scored on the rest. Bands hold 18 of the 20 draws. A reader is shown with "
        "its best source."
    )
    draw = partial(_draw_curves, results, dataset, curves)
    elements = [
        table("maps", f"Maps{dataset.at_the_end}", scores, headings=headings, digits={"worth_labels": 1}),
        Chart(element_name("learning", dataset.name), "Learning curves", caption, dataset.note(""), draw)
        if len(curves)
        else None,
        table(
            "map_anova",
            "ANOVA of JS distance, before and after bias",
            where(anova, dataset=dataset.name),
            headings=shares,
            digits={"contribution_pct": 1, "sum_sq": 5},
            words={"factor": FACTORS},
        ),
    ]
    text = f"How close a few labelled items bring a model to the {dataset.labels} distribution."
    return Section("maps", "Fitted maps", text, filled(elements), {"dataset": dataset.name})


def _draw_curves(results: CrossCotResults, dataset: Dataset, curves: pd.DataFrame) -> Drawing:
    sizes = curves["n_fitted"]
    found = panels.points(curves, "jsd", panel=curves["model"], series=curves["map"], x=sizes, at=sizes.astype(str))
    x = panels.number_axis("Labelled items", values=sorted({10, 100, 1000, int(sizes.max())} & set(sizes)))
    x["scale"] = {"type": "log", "nice": False, "padding": 5}
    lines = [each for each in yardstick_lines(results, dataset, "jsd") if each.dash != panels.DOTTED]
    return Drawing([panels.Panels("JS distance ↓", found, panels.curves(x, lines=lines))], panels.looks_of(MAPS))
