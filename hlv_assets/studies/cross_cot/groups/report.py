"""The finding and the table on groups of annotators."""

from collections.abc import Iterator

import pandas as pd

from hlv_assets.report.elements import Chapter, Section, Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import estimate, listed
from hlv_assets.stats.evidence import LEVEL, MIN_SAMPLE
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step
from hlv_assets.studies.cross_cot.report.score_tables import cell_headings, dataset_table
from hlv_assets.studies.cross_cot.report.shared_sections import by_dataset
from hlv_assets.studies.cross_cot.report.wording import cell_name, line

_HEADINGS = {"attribute": "Attribute", "name_a": "A", "name_b": "B", "labels_per_item": "Labels per item"}
_HEADINGS |= {"score_a": "JS distance to A", "score_b": "To B", "difference": "A − B", "closer": "Clearly closer"}
_MOST_CELLS = 6


def report(results: CrossCotResults) -> Chapter:
    if not results.rows("FROM group_comparisons LIMIT 1"):
        return Chapter()
    mode = results.judged_mode
    pairs = with_verdicts(at_last_step(where(results.cells("group_comparisons"), probability_mode=mode)))
    datasets = list(by_dataset(results, pairs))
    finding = Statement(
        "Which group of annotators does a model match best?",
        [
            line(dataset, own["n"], list(_sentences(own)), f" by {attribute}")
            for dataset, rows in datasets
            for attribute, own in rows.groupby("attribute")
        ],
        f"Each two groups are compared in JS distance ({mode}) at the last step, on the items that both have labelled "
        "and at equal numbers of labels. A difference holds if other items and other annotators would show it too, "
        "allowing for all pairs and cells.",
        ["groups"],
    )
    return Chapter([_section(dataset, mode, rows) for dataset, rows in datasets], [finding])


def with_verdicts(pairs: pd.DataFrame) -> pd.DataFrame:
    """`closer` is the group that is clearly matched better, allowing for all the rows that can be tested."""
    p_values = pairs["p_value"].astype(float).where(pairs["n"] >= MIN_SAMPLE)
    is_clear = p_values < LEVEL / max(p_values.count(), 1)
    return pairs.assign(closer=pairs["name_a"].where(pairs["difference"] < 0, pairs["name_b"]).where(is_clear))


def _sentences(pairs: pd.DataFrame) -> Iterator[str]:
    if pairs["n"].max() < MIN_SAMPLE:
        return
    groups, found = {*pairs["name_a"], *pairs["name_b"]}, []
    for (model, source), own in pairs.dropna(subset="closer").groupby(["model", "cot_source"]):
        name = cell_name(str(model), str(source)) if own["last_step"].max() else model
        wins = [
            f"{row['closer']} better than {row['name_b' if row['closer'] == row['name_a'] else 'name_a']} "
            f"({row['name_a']} − {row['name_b']}: {estimate(row, 'difference', signed=True)})"
            for row in own.to_dict("records")
        ]
        best = [group for group, n in own["closer"].value_counts().items() if n == len(groups) - 1 > 1]
        found.append(f"{name} matches {f'{best[0]} best' if best else listed(wins, 4)}.")
    yield from found[:_MOST_CELLS] or ["No group is clearly matched better than another."]
    if len(found) > _MOST_CELLS:
        yield f"The table has {len(found) - _MOST_CELLS} more such cells."
    if found and pairs["n_annotators_a"].isna().any():
        yield "This holds for these very annotators. Set the dataset's annotator to test it for their groups."


def _section(dataset: Dataset, mode: str, pairs: pd.DataFrame) -> Section:
    title, headings = f"Groups of annotators{dataset.at_the_end}", cell_headings(dataset) | _HEADINGS
    table = dataset_table(dataset, mode, "groups", title, pairs, headings=headings, digits={"labels_per_item": 1})
    return Section("groups", "Groups", "Whose labels a model is closest to.", [table], {"dataset": dataset.name})
