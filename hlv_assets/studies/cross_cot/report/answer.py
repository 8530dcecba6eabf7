"""The study's answer on the first screen: reader or CoT, or without an ANOVA, what reasoning does to the scores."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.elements import Answer, Chart, Drawing, Verdict
from hlv_assets.report.results import where
from hlv_assets.report.wording import listed
from hlv_assets.stats.evidence import MIN_SAMPLE, directions
from hlv_assets.studies.cross_cot.report import findings
from hlv_assets.studies.cross_cot.report.results import CHAOSNLI_CREDIT, CrossCotResults, at_last_step
from hlv_assets.studies.cross_cot.report.score_tables import FACTORS
from hlv_assets.studies.cross_cot.report.wording import cell_name

_TOO_FEW = "too few items to tell"


def answers(results: CrossCotResults) -> list[Answer]:
    """The verdicts are those of the findings, by the same rules."""
    tables, level = findings.judged_tables(results)
    judged = {metric: (mode, level) for _, metric, mode in tables}
    judged["spearman"] = "softmax", findings.share_level(results, 1)
    modes = {metric: mode for metric, (mode, _) in judged.items()}
    last = at_last_step(results.anova_by_mode)
    if last["contribution_pct"].isna().all():
        return _changes(results, modes)
    rows = pd.concat(where(last, metric=metric, probability_mode=mode) for metric, mode in modes.items())
    lines = [
        _line(metric, mode, {str(name): _on_shares(own, level) for name, own in found.groupby("dataset")})
        for metric, (mode, level) in judged.items()
        if len(found := where(rows, metric=metric))
    ]
    rows = pd.concat(where(rows, factor=factor) for factor in ("model", "cot_source"))
    rows = rows.assign(series=rows["factor"].map(FACTORS))
    axis = panels.number_axis("Share of the variance (%)", (0, 100))
    chart = _chart(results, "Shares after the whole trace", rows, "contribution_pct", axis, 1)
    return [Answer(findings.READER_OR_SOURCE, lines, chart)]


def _on_shares(table: pd.DataFrame, level: float) -> str:
    factors = table.set_index("factor").to_dict("index")
    if pd.isna(factors["model"]["contribution_pct"]):
        return str(factors["model"]["reason"])
    return findings.share_verdict(factors, level) if factors["model"]["n"] >= MIN_SAMPLE else _TOO_FEW


def _changes(results: CrossCotResults, modes: Mapping[str, str]) -> list[Answer]:
    (last, _), lines, drawn = findings.final_changes(results), [], []
    for metric, comparisons in findings.change_families(results).items():
        figure = f"delta_{metric}"
        if len(rows := where(last, probability_mode=modes[metric]).dropna(subset=figure)):
            closer = directions(rows, figure, "delta_n", comparisons) * (-1 if metric == "jsd" else 1)
            said = {str(name): _on_changes(own) for name, own in rows.assign(closer=closer).groupby("dataset")}
            lines.append(_line(metric, modes[metric], said))
            change = {f"change{end}": rows[figure + end] for end in ("", "_lo", "_hi")}
            drawn.append(rows[["dataset", "model", "cot_source"]].assign(metric=metric, **change))
    if not lines:
        return []
    rows = pd.concat(drawn, ignore_index=True)
    rows["series"] = list(map(cell_name, rows["model"], rows["cot_source"]))
    axis = panels.number_axis("Change with the whole trace")
    return [Answer(findings.CLOSER, lines, _chart(results, "Changes from no reasoning", rows, "change", axis, 3))]


def _on_changes(cells: pd.DataFrame) -> str:
    if cells["delta_n"].max() < MIN_SAMPLE:
        return _TOO_FEW
    counts = {word: n for word, sign in (("closer", 1), ("further", -1)) if (n := (cells["closer"] == sign).sum())}
    if not counts or len(cells) == 1:
        return next(iter(counts), "no clear change")
    return f"{listed(f'{word} in {n}' for word, n in counts.items())} of {len(cells)} cells"


def _line(metric: str, mode: str, by_dataset: Mapping[str, str]) -> list[Verdict]:
    """Datasets with the same verdict share it."""
    alike = defaultdict(list)
    for dataset, words in by_dataset.items():
        alike[words.capitalize()].append(dataset)
    name = {"accuracy": "accuracy", "jsd": f"JS distance ({mode})"}.get(metric, "the options' ranks (Spearman)")
    return [Verdict(words, f"{name}, on {listed(names, 4)}") for words, names in alike.items()]


def _chart(results: CrossCotResults, title: str, rows: pd.DataFrame, figure: str, x: panels.Spec, digits: int) -> Chart:
    place = {"panel": rows["dataset"], "series": rows["series"], "at": rows["metric"].map(results.labels)}
    layers = panels.dots(x, "", [panels.Line(0)])
    dots = panels.Panels("", panels.points(rows, figure, **place), layers, 58, {"step": 9}, 52, digits=digits)
    note = "Whiskers are 95% intervals." + f" {CHAOSNLI_CREDIT}" * any(each.chaosnli for each in results.datasets)
    return Chart("answer", title, "", note, partial(Drawing, [dots], panels.looks_of(rows["series"].unique().tolist())))
