"""The Cross-CoT study's findings, in sentences."""

from collections.abc import Iterator

import pandas as pd

from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import Row, estimate, listed, number, share
from hlv_assets.stats.evidence import LEVEL, MIN_SAMPLE, directions
from hlv_assets.studies.cross_cot.choices import CHANGES_PER_CELL, JUDGED_MODES
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step
from hlv_assets.studies.cross_cot.report.wording import Verbs, left_out, line, quote, tally

_GAP = Verbs(
    "is above a perfect reader's (less sure)",
    "is below a perfect reader's (surer)",
    "is not clearly off a perfect reader's",
    "is",
)
_AGAINST_MEAN = Verbs(
    "is worse than that guess's", "is better than that guess's", "is not clearly off that guess's", "is"
)
READER_OR_SOURCE = "Which matters more, the reader or the source of the CoT?"
CLOSER = "Does reasoning bring the readers closer to the labels?"
_INCOMPLETE = "where some items have no score"
_FACTORS = {"model": "reader", "cot_source": "source"}


def cross_cot_findings(results: CrossCotResults) -> Iterator[Statement]:
    caveat = ""
    if results.mode not in JUDGED_MODES:
        caveat = (
            f" {results.mode.capitalize()} probabilities cannot show a reader growing surer, so they support no claim."
        )
    if results.mode == "linear" and (one_hot := listed(each.name for each in results.datasets if each.one_hot)):
        caveat += f" On {one_hot}, two options make linear probabilities one-hot, so they only show the top option."
    distance = {"probability_mode": results.judged_mode, "metric": "jsd"}
    at_the_end = max((each.at_the_end for each in results.datasets), default="")
    ranks, accuracy = ({"probability_mode": "softmax", "metric": name} for name in ("spearman", "accuracy"))
    yield Statement(
        READER_OR_SOURCE,
        list(_shares(results)),
        "Shares of the variance after the whole trace, each beside the share that the luck of the items alone would "
        f"give (noise). They describe these models only.{caveat}",
        ["anova"],
        distance,
    )
    yield Statement(
        "Which decides how the options are ranked, the reader or the source?",
        list(_rank_shares(results)),
        "Shares of the variance after the whole trace, each beside what item noise alone would give.",
        ["anova"],
        ranks,
    )
    yield Statement(
        CLOSER,
        list(_changes(results)),
        "Each figure is the change from no reasoning to the whole trace, on the same items. Accuracy is how often the "
        f"reader's top option is the labels' top option. A lower JS distance is better.{caveat}",
        ["steps", "changes"],
        distance,
    )
    yield Statement(
        "Does reasoning help the readers to rank the options?",
        list(_rank_changes(results)),
        "Each figure is the change from no reasoning to the whole trace, on the same items. Higher is better.",
        ["steps", "changes"],
        ranks,
    )
    yield Statement(
        "How close do the readers get?",
        list(_closeness(results)),
        f"Of the cells that have scored every item{at_the_end}. The noise floor is what knowing each "
        "item's true distribution would score.",
        ["grid", "tempering"],
        distance,
    )
    yield Statement(
        "Do the readers follow what the trace says?",
        list(_controls(results)),
        "A control is an altered trace. Each figure is its change from the original, on the same items. No clear "
        "change is no proof that there is none.",
        ["controls"],
        accuracy,
    )
    yield Statement(
        "Does reasoning make the readers sure where the labels are split?",
        list(_sureness(results)),
        "Items whose majority label has a share under 0.6, from no reasoning to the whole trace. Entropy is in bits, "
        "on softmax probabilities. Even a perfect reader has a gap, since a few labels give only a rough entropy.",
        ["entropy_gap", "agreement"],
    )


def final_changes(results: CrossCotResults) -> tuple[pd.DataFrame, int]:
    """Each cell's rows after the whole trace, and how many of their changes from step 0 are tested."""
    last = at_last_step(results.metrics_by_mode)
    last = last[last["step"] > 0].dropna(subset="delta_accuracy")
    return last, CHANGES_PER_CELL * len(where(last, probability_mode="softmax"))


def _tested_on_ranks(last: pd.DataFrame) -> pd.DataFrame:
    """The final rows whose change in Spearman is tested."""
    return where(last, probability_mode="softmax").dropna(subset="delta_spearman")


def change_families(results: CrossCotResults) -> dict[str, int]:
    """For each metric whose change is judged, the number of comparisons that its verdict allows for."""
    last, comparisons = final_changes(results)
    return {"accuracy": comparisons, "jsd": comparisons, "spearman": len(_tested_on_ranks(last))}


def clear_changes(results: CrossCotResults, cells: pd.DataFrame) -> list[str]:
    """For each of these cells' last rows, in a judged mode, the changes from step 0 that the findings count."""
    families = change_families(results)
    signs = pd.DataFrame({name: directions(cells, f"delta_{name}", "delta_n", n) for name, n in families.items()})
    return [
        ", ".join(
            f"{results.labels[str(name)]} {'rises' if sign > 0 else 'falls'}" for name, sign in row.items() if sign
        )
        or "none"
        for row in signs.to_dict("records")
    ]


def judged_tables(results: CrossCotResults) -> tuple[list[tuple[str, str, str]], float]:
    """The name, metric and mode of each ANOVA that gets a verdict, and the level of its tests."""
    judged = results.judged_mode
    tables = [("accuracy", "accuracy", "softmax"), (f"JS distance ({judged})", "jsd", judged)]
    return tables, share_level(results, len(tables))


def share_level(results: CrossCotResults, n_tables: int) -> float:
    """Each dataset's table has three claims to offer: the two effects, and which is larger."""
    n_datasets = at_last_step(results.anova_by_mode).dropna(subset="contribution_pct")["dataset"].nunique()
    return LEVEL / (3 * n_tables * max(n_datasets, 1))


def larger_factor(factors: Row, level: float) -> str | None:
    """The factor of an ANOVA that has an effect, and a clearly larger one than the other."""
    rows = ((name, factors[factor]) for factor, name in _FACTORS.items())
    return next((name for name, row in rows if row["p_value"] < level and row["p_value_larger"] < level / 2), None)


def accuracy_effects(results: CrossCotResults) -> pd.DataFrame:
    return where(results.control_effects_by_mode, metric="accuracy", probability_mode="softmax")


def _left_out(results: CrossCotResults, dataset: Dataset, used: pd.DataFrame, reason: str) -> list[str]:
    return left_out(where(results.metrics_by_mode, dataset=dataset.name), used, reason)


def _changes(results: CrossCotResults) -> Iterator[str]:
    last, comparisons = final_changes(results)
    for dataset in results.datasets:
        by_mode = dict(list(where(last, dataset=dataset.name).groupby("probability_mode")))
        if "softmax" not in by_mode:
            continue
        sentences = [tally("Accuracy", by_mode["softmax"], "delta_accuracy", "delta_n", comparisons)]
        sentences += [
            tally(f"JS distance ({mode})", by_mode[mode], "delta_jsd", "delta_n", comparisons)
            for mode in JUDGED_MODES
            if mode in by_mode
        ]
        if results.mode in by_mode.keys() - JUDGED_MODES:
            sentences.append(quote(f"JS distance ({results.mode})", by_mode[results.mode], "delta_jsd"))
        sentences += _left_out(results, dataset, by_mode["softmax"], "where no item has a score at every step")
        yield line(dataset, by_mode["softmax"]["delta_n"], sentences)


def _rank_changes(results: CrossCotResults) -> Iterator[str]:
    last = _tested_on_ranks(final_changes(results)[0])
    for dataset in results.datasets:
        if len(cells := where(last, dataset=dataset.name)):
            change = tally("Spearman", cells, "delta_spearman", "delta_n", len(last))
            yield line(
                dataset, cells["delta_n"], [change, *_left_out(results, dataset, cells, "which have no such change")]
            )


def _rank_shares(results: CrossCotResults) -> Iterator[str]:
    last = where(at_last_step(results.anova_by_mode), metric="spearman", probability_mode="softmax")
    for dataset in results.datasets:
        if (rows := where(last, dataset=dataset.name))["contribution_pct"].notna().any():
            factors = rows.set_index("factor").to_dict("index")
            yield line(dataset, rows["n"], [_split("Spearman", factors, share_level(results, 1))])


def _closeness(results: CrossCotResults) -> Iterator[str]:
    last = where(at_last_step(results.metrics_by_mode), n_excluded=0)
    last = last[last["probability_mode"].isin(JUDGED_MODES)]
    for dataset in results.datasets:
        marks = where(results.yardsticks, dataset=dataset.name).set_index("yardstick").to_dict("index")
        cells = where(last, dataset=dataset.name)
        if cells.empty or "mean" not in marks:
            yield from (f"{dataset.title}. {each}" for each in _left_out(results, dataset, cells, _INCOMPLETE))
            continue
        mean, floor = marks["mean"], marks.get("noise_floor")
        sentences = [f"Guessing the dataset's mean distribution has a JS distance of {estimate(mean, 'jsd')}."]
        sentences += [f"The noise floor is {estimate(floor, 'jsd')}."] if floor else []
        cells = cells.assign(mean_lo=mean["jsd_lo"], mean_hi=mean["jsd_hi"])
        for mode, of_mode in cells.groupby("probability_mode"):
            subject = f"The readers' JS distance ({mode})"
            sentences.append(tally(subject, of_mode, "jsd", "n", len(last), _AGAINST_MEAN, "mean", signed=False))
        yield line(dataset, cells["n"], sentences + _left_out(results, dataset, cells, _INCOMPLETE))


def _shares(results: CrossCotResults) -> Iterator[str]:
    last, (tables, level) = at_last_step(results.anova_by_mode), judged_tables(results)
    tables += [(f"JS distance ({results.mode})", "jsd", results.mode)] * (results.mode not in JUDGED_MODES)
    for dataset in results.datasets:
        if (rows := where(last, dataset=dataset.name, probability_mode="softmax")).empty:
            continue
        if rows["contribution_pct"].isna().all():
            if rows["last_step"].any():  # Predictors alone raise no such question.
                yield f"{dataset.title}. There is no ANOVA: {where(rows, metric='accuracy')['reason'].iloc[0]}."
            continue
        sentences = []
        for name, metric, mode in tables:
            table = where(last, dataset=dataset.name, metric=metric, probability_mode=mode).set_index("factor")
            if not table.empty:
                sentences.append(_split(name, table.to_dict("index"), level if mode in JUDGED_MODES else None))
        if rows["unbalanced"].any():
            sentences.append("The grid is unbalanced.")
        yield line(dataset, rows["n"], sentences)


def _split(name: str, factors: Row, level: float | None) -> str:
    """The two shares in one table, and what they support at this `level` of significance, if there is one."""
    if pd.isna(factors["model"]["contribution_pct"]):
        return f"For {name} there are no shares: {factors['model']['reason']}."
    reader, source = (_share(factors[factor]) for factor in _FACTORS)
    verdict = f"{share_verdict(factors, level)}: " if level and factors["model"]["n"] >= MIN_SAMPLE else ""
    return f"For {name}, {verdict}the reader has {reader} and the source {source}."


def _share(row: Row) -> str:
    noise = "" if pd.isna(row["noise_pct"]) else f" (noise {number(row['noise_pct'], 0)}%)"
    return estimate(row, "contribution_pct", 0, unit="%") + noise


def share_verdict(factors: Row, level: float) -> str:
    """What an ANOVA with enough items supports."""
    if larger := larger_factor(factors, level):
        return f"the {larger} matters more"
    real = [name for factor, name in _FACTORS.items() if factors[factor]["p_value"] < level]
    if not real:
        return "noise can explain both"
    effects = "both have an effect" if len(real) > 1 else f"the {real[0]} has an effect"
    return f"{effects}, but neither share is clearly larger"


def _controls(results: CrossCotResults) -> Iterator[str]:
    effects = accuracy_effects(results)
    for dataset in results.datasets:
        for control, cells in where(effects, dataset=dataset.name).groupby("control"):
            changed, total = cells.drop_duplicates("cot_source")[["n_changed", "n_traces"]].sum()
            sentences = [
                f"The control changed {share(changed, total)} traces" + ("." if changed else ", so it tests nothing.")
            ]
            sentences += [tally("Accuracy", cells, "effect", "n", len(effects))] if changed else []
            yield line(dataset, cells["n"], sentences, f", {results.control_labels[str(control)]}")


def _sureness(results: CrossCotResults) -> Iterator[str]:
    last = at_last_step(where(results.step_calibration, agreement="low"))
    last = last[last["step"] > 0]
    for dataset in results.datasets:
        if len(cells := where(last, dataset=dataset.name)):
            subject = f"Its final gap to the {dataset.labels} entropy"
            oracle = cells.sort_values("n").iloc[-1]
            sentences = [
                tally("Entropy", cells, "delta_entropy", "n", 2 * len(last)),
                tally(subject, cells, "entropy_gap", "n", 2 * len(last), _GAP, "oracle_entropy_gap"),
                f"A perfect reader's gap is {estimate(oracle, 'oracle_entropy_gap', signed=True)}.",
                *_left_out(results, dataset, cells, "which have scored no such item"),
            ]
            yield line(dataset, cells["n"], sentences)
