"""The study's findings cell by cell, so that those of different variants can be held against each other."""

from collections.abc import Iterator

from hlv_assets.report.elements import Claim
from hlv_assets.report.results import where
from hlv_assets.stats.evidence import MIN_SAMPLE, directions
from hlv_assets.studies.cross_cot.choices import JUDGED_MODES
from hlv_assets.studies.cross_cot.report import findings
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, at_last_step
from hlv_assets.studies.cross_cot.report.wording import cell_name

HEADLINES = """
    progress IN (0, 1) AND (metric IN ('accuracy', 'jsd') OR metric LIKE 'jsd gap%') AND probability_mode = 'softmax'
"""

_CHANGE = ("rises", "falls")
_LARGER = ("the reader matters more than the source", "the source matters more than the reader")


def claims_of(results: CrossCotResults) -> Iterator[Claim]:
    last, comparisons = findings.final_changes(results)
    for name, metric, mode in [
        ("accuracy", "accuracy", "softmax"),
        *((f"JS distance ({m})", "jsd", m) for m in JUDGED_MODES),
    ]:
        rows, figure = where(last, probability_mode=mode), f"delta_{metric}"
        for row, sign in zip(rows.to_dict("records"), directions(rows, figure, "delta_n", comparisons), strict=True):
            keys = {key: row[key] for key in ("dataset", "model", "cot_source", "probability_mode")}
            topic = f"On {row['dataset']}, with reasoning, {name}"
            contrast, basis = keys | {"metric": figure, "progress": 1}, f"{row['jsd']} {row['delta_jsd']}"
            yield Claim(topic, _CHANGE, cell_name(row["model"], row["cot_source"]), sign, contrast, basis)

    effects = findings.accuracy_effects(results)
    bases = results.control_effects_by_mode.groupby(["dataset", "model", "cot_source"])["effect"].sum()
    for row, sign in zip(effects.to_dict("records"), directions(effects, "effect", "n", len(effects)), strict=True):
        topic = f"On {row['dataset']}, {results.control_labels[row['control']]}, accuracy"
        basis = str(bases[row["dataset"], row["model"], row["cot_source"]])
        yield Claim(topic, _CHANGE, cell_name(row["model"], row["base_source"]), sign, basis=basis)

    last, (tables, level) = at_last_step(results.anova_by_mode), findings.judged_tables(results)
    for name, metric, mode in tables:
        for dataset, table in where(last, metric=metric, probability_mode=mode).groupby("dataset"):
            factors = table.set_index("factor").to_dict("index")
            larger = findings.larger_factor(factors, level) if factors["model"]["n"] >= MIN_SAMPLE else None
            sign, cells = {"reader": 1, "source": -1, None: 0}[larger], where(results.metrics_by_mode, dataset=dataset)
            yield Claim(f"On {dataset}, for {name},", _LARGER, "", sign, basis=str(cells["jsd"].tolist()))
