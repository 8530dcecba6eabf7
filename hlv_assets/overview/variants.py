"""The report's chapter on the variants: which findings survive them, and how far they move the figures."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from hlv_assets.config.portable import portable
from hlv_assets.overview.editions import Edition, WholePlan
from hlv_assets.report.elements import Chapter, Section, Statement, Table, element_name, filled
from hlv_assets.report.robustness import contrast_signs, robustness
from hlv_assets.report.wording import estimate, listed
from hlv_assets.stats.evidence import MIN_SAMPLE

_CASE = {"dataset": "Dataset", "model": "Model", "cot_source": "Source", "step": "Step"}
_CASE |= {"budget_mode": "Budget mode", "budget": "Budget"}
_KEYS = "variant, dataset, model, cot_source, step, budget_mode, budget_tokens, metric"
_WHEN = {0: " with no reasoning", 1: " after the whole trace"}
_FIGURES = {"metric": "Figure", "n": "Paired on", "base_value": "Base", "variant_value": "Variant"}
_FIGURES |= {"difference": "Difference"}


def planned_variants_chapter(plan: WholePlan, editions: Sequence[Edition]) -> Chapter:
    done = {(each.variant, study) for each in editions for study in each.plans}
    compared = (study for study in editions[0].plans if study.comparison)
    unfinished = [name for study in compared for name in plan.variants_of(study)[1:] if (name, study) not in done]
    return variants_chapter(editions, portable(plan.project.config, is_own=True)[0].get("variants"), unfinished)


def variants_chapter(
    editions: Sequence[Edition], overlays: Mapping[str, object] | None = None, unfinished: Sequence[str] = ()
) -> Chapter:
    """A study is compared over the variants that change it. `base` is the first edition."""
    verdicts: dict[str, list[str]] = defaultdict(list)
    headlines, con = dict[str, pd.DataFrame](), editions[0].con
    unpaired: list[str] = []
    for study in editions[0].plans:
        own = [each for each in editions if study in each.plans]
        if len(own) == 1 or not (comparison := study.comparison):
            continue
        contrasts = con.execute(f"FROM contrasts WHERE study = ? ORDER BY {_KEYS}", [study.name]).df()
        claims = {each.variant: list(comparison.claims(study.results(each.plans[study], each.con))) for each in own}
        for verdict, sentence in robustness(claims, contrasts):
            verdicts[verdict].append(sentence)
        for each in own[1:]:
            reasons = comparison.unpaired(con, each.con).items()
            unpaired += [f"{each.variant} on {dataset} is not compared with base: {why}." for dataset, why in reasons]
        shown = con.from_df(contrasts).filter(comparison.headlines).df() if len(contrasts) else contrasts
        headlines[study.name] = _touched(shown[shown["variant"].isin(claims)])
    rows = [
        {"variant": name, "overlay": json.dumps(each, ensure_ascii=False)} for name, each in (overlays or {}).items()
    ]
    tables = [_table(name, rows) for name, rows in headlines.items()]
    tables += [Table("variants", "Variants", pd.DataFrame(rows), {"variant": "Variant", "overlay": "Its settings"})]
    text = "A variant is the study under other settings than those of base. The other views let you choose one."
    waiting = [f"{listed(dict.fromkeys(unfinished))}: work is left, which hlv run does."] if unfinished else []
    findings = _findings(verdicts, [*(line for rows in headlines.values() for line in differences(rows)), *unpaired])
    return Chapter(
        sections=[Section("variants", "Variants", text, filled(tables))],
        findings=[replace(each, evidence=["contrasts"]) for each in findings],
        cautions=[Statement("Some variants are not finished, and are left out of the findings", waiting)],
    )


def _touched(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the cases in which a variant has the very figures of `base`."""
    same = rows.assign(same=rows["difference"] == 0).groupby(["variant", *_CASE], dropna=False)["same"]
    return rows[~same.transform("all").astype(bool)]


def _findings(verdicts: Mapping[str, list[str]], moved: list[str]) -> Iterator[Statement]:
    if verdicts or moved:
        none = ["No variant supports a finding, so there is none to compare."] if not verdicts else ["None does."]
        yield Statement(
            "Which findings hold under every variant?",
            verdicts.get("holds") or none,
            "Each variant is judged as base is. One that leaves a finding's results as they are does not count for it.",
        )
    yield Statement(
        "Which findings depend on the wording or the settings?",
        verdicts.get("depends", []),
        "The variants support opposite findings, or a paired contrast shows that they differ in this very figure.",
        alert=True,
    )
    yield Statement(
        "Which findings show under some variants only?",
        verdicts.get("unconfirmed", []),
        "A finding can miss its threshold by chance, so this is no evidence that the variants differ.",
    )
    yield Statement(
        "Do the variants change the figures?",
        moved,
        "Each variant minus base, paired by item or question: in softmax probabilities, or at each budget for "
        "the stated confidence. No clear difference is no proof that there is none.",
    )


def differences(rows: pd.DataFrame) -> Iterator[str]:
    """A line for each variant and dataset, with the figures in which it clearly differs from `base`."""
    # Step 0 is one reading for all of a reader's sources.
    rows = rows[(rows["progress"] != 0) | ~rows.duplicated(["variant", "dataset", "model", "metric", "progress"])]
    rows = rows.assign(sign=contrast_signs(rows, len(rows)), size=rows["difference"].abs())
    for (variant, dataset, when), own in rows.groupby(
        ["variant", "dataset", rows["progress"].map(_WHEN).fillna("")], sort=False
    ):
        sentences = [f"{_label(str(metric))} {_moved(cases)}." for metric, cases in own.groupby("metric", sort=False)]
        size = "" if own["n"].max() >= MIN_SAMPLE else ": the sample is too small to tell"
        yield " ".join([f"{variant} on {dataset}{when}{size}.", *sentences])


def _moved(cases: pd.DataFrame) -> str:
    """What one figure's contrasts show, and the largest of them."""
    largest = estimate(cases.sort_values("size").iloc[-1].to_dict(), "difference", signed=True)
    counts = {word: n for word, sign in (("higher", 1), ("lower", -1)) if (n := (cases["sign"] == sign).sum())}
    if cases["n"].max() < MIN_SAMPLE:
        return f"differs by {'up to ' * (len(cases) > 1)}{largest}"
    if len(cases) == 1:
        return f"is {next(iter(counts), 'not clearly different')}: {largest}"
    clear = listed(f"{word} in {count}" for word, count in counts.items()) or "not clearly different in any"
    return f"is {clear} of {len(cases)} comparisons; the largest difference is {largest}"


def _label(metric: str) -> str:
    name, space, rest = metric.partition(" ")
    return {"jsd": "JS distance", "ece": "ECE"}.get(name, name.replace("_", " ").capitalize()) + space + rest


def _table(study: str, rows: pd.DataFrame) -> Table:
    case = {column: heading for column, heading in _CASE.items() if rows[column].notna().any()}
    return Table(
        element_name("contrasts", study),
        f"Variants against base: {study.replace('_', '-')}",
        rows.assign(metric=rows["metric"].map(_label)),
        {"variant": "Variant", **case, **_FIGURES},
        "The database's table contrasts has every step, metric, probability mode, estimator and signal.",
        context={"probability_mode": modes.iloc[0]} if len(modes := rows["probability_mode"].dropna()) else {},
    )
