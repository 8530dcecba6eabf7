"""The finding, the warning and the tables on rollouts."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hlv_assets.report.elements import Chapter, Statement, Table
from hlv_assets.report.wording import estimate, number, share
from hlv_assets.stats.evidence import LEVEL, MIN_SAMPLE, directions
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import dataset_table
from hlv_assets.studies.cross_cot.report.shared_sections import (
    INSIDE,
    SHORT_TEXT,
    TOP_ROWS,
    by_dataset,
    rows_of,
    sections,
    trace_address,
)
from hlv_assets.studies.cross_cot.report.wording import line

_TOP_CUTS = f"""
    SELECT dataset, cot_source, uid, replicate, n_sentences, {SHORT_TEXT}, tvd_shift, q_value, jsd, n_valid
    FROM rollout_cuts
    WHERE dataset = $dataset AND changed ORDER BY tvd_shift DESC, cot_source, uid, replicate, cut LIMIT {TOP_ROWS}
"""


def report(results: CrossCotResults) -> Chapter:
    finding = Statement(
        "Does any sentence decide the source's own answer?",
        list(_rollouts(results)),
        "The source finishes its trace many times from each cut. A trace counts if the answers from two neighbouring "
        f"cuts differ by more than chance explains. With no real change, up to {LEVEL:.0%} of traces would count.",
        ["rollouts", "decisive"],
    )
    return Chapter(sections(results, INSIDE, _tables), [finding], list(cautions(results)))


def cautions(results: CrossCotResults) -> Iterator[Statement]:
    query = "SELECT cot_source, sum(n_total - n_valid), sum(n_truncated), sum(n_total) FROM rollout_cuts GROUP BY ALL"
    rows = sorted(results.rows(query))
    yield Statement(
        "Rollouts without a clean ending",
        [f"{source}: {share(invalid, n)} name no option." for source, invalid, _, n in rows if invalid]
        + [f"{source}: {share(cut, n)} were cut off." for source, _, cut, n in rows if cut],
        "Those that name no option are left out. Those that were cut off are asked for their answer all the same.",
    )


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    sampled = partial(dataset_table, dataset, "sampled")
    sources = {"cot_source": "Source", "n": "Items", "cuts": "Cuts", "share_changed": "Traces with a real change"}
    sources |= {"first_jsd": "JS distance, first cut", "last_jsd": "Last cut", "valid_share": "Valid"}
    yield sampled(
        "rollouts", "Rollouts", rows_of(results, "rollout_summary", dataset), headings=sources, digits={"cuts": 1}
    )

    cuts = {"cot_source": "Source", "uid": "Item", "n_sentences": "Up to sentence", "text": "Text"}
    cuts |= {"tvd_shift": "Shift", "q_value": "q", "jsd": "JS distance after", "n_valid": "Answers"}
    rows = results.frame(_TOP_CUTS, dataset=dataset.name)
    yield sampled(
        "decisive", "The largest real changes in the rollouts", rows, headings=cuts, links={"uid": trace_address}
    )


def _rollouts(results: CrossCotResults) -> Iterator[str]:
    rows = rows_of(results, "rollout_summary").assign(chance_lo=0, chance_hi=LEVEL)
    rows["is_real"] = directions(rows, "share_changed", "n", len(rows), against="chance") > 0
    for dataset, sources in by_dataset(results, rows):
        for row in sources.to_dict("records"):
            verdict = ", which is more than chance" if row["is_real"] else ", which chance may explain"
            sentences = [
                f"The share of traces with a real change is {estimate(row, 'share_changed')}"
                f"{verdict * (row['n'] >= MIN_SAMPLE)}.",
                f"From the first cut to the last, the answers' JS distance to the {dataset.labels} distribution goes "
                f"from {number(row['first_jsd'])} to {number(row['last_jsd'])}.",
            ]
            yield line(dataset, pd.Series([row["n"]]), sentences, f", rollouts of {row['cot_source']}")
