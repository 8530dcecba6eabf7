"""The findings on when to stop: the cheapest rule, the risk-controlled threshold, and where CABStop cannot fire."""

from collections.abc import Iterator

import pandas as pd

from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import counted, estimate, number, share
from hlv_assets.stats.evidence import directions
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.unsure import NEEDS_JUDGE, accuracy_leeway

_VERDICTS = {
    "holds": "It keeps the limit",
    "fails": "It breaks the limit",
    "unclear": "It is unclear whether it keeps the limit",
    "needs_judge": f"{NEEDS_JUDGE} whether it keeps the limit",
    "too_few_questions": "The sample is too small to tell whether it keeps the limit",
}


def stopping_findings(results: CalibrationResults) -> Iterator[Statement]:
    yield Statement(
        "What is the cheapest way to stop that loses little accuracy?",
        cheapest_sentences(results),
        "The rule is chosen on half of the questions, and its figures are from the other half. The loss is the full "
        "trace's accuracy minus the rule's, and the limit is calibration.stopping.max_accuracy_loss. A verdict is for "
        "its model alone.",
        ["stopping"],
    )
    yield Statement(
        "Can a threshold promise the full trace's answer?",
        risk_sentences(results),
        "The risk-controlled rule takes the loosest threshold that a binomial test shows to change the answer of "
        "under a share epsilon of the traces. Each question is scored at a threshold that was chosen without it.",
        ["thresholds"],
    )
    yield Statement(
        "How often can CABStop not fire?",
        cannot_fire_sentences(results),
        "It needs a valid check before the trace ends, and samples that disagree there. Where they all agree, no "
        "confidence is too high, even for a wrong answer.",
        ["cannot_fire"],
    )


def cheapest_sentences(results: CalibrationResults) -> list[str]:
    sentences = []
    rows = results.frame("FROM stopping_choice ORDER BY model")
    # The held-out half may have all of the unsure verdicts.
    for row, leeway in zip(rows.to_dict("records"), 2 * accuracy_leeway(results, rows), strict=True):
        start = f"{row['model']}, for a loss of at most {row['max_accuracy_loss']:g}:"
        if row["verdict"] == "none_cheaper":
            sentences.append(
                f"{start} no rule is cheaper than the full trace, on {counted(row['n_chosen_on'], 'question')}."
            )
            continue
        rule = f"{results.rule_labels.get(row['rule'], row['rule'])} {row['parameter']:.10g}"
        tokens = f"{number(row['mean_tokens'], 0)} tokens to the full trace's {number(row['full_trace_tokens'], 0)}"
        loss = f"a loss of {estimate(row, 'accuracy_loss')} and an accuracy of {number(row['accuracy'])}"
        loss += f" on {counted(row['n_held_out'], 'held-out question')}"
        limit = row["max_accuracy_loss"]
        margin = {"holds": limit - row["accuracy_loss_hi"], "fails": row["accuracy_loss_lo"] - limit}.get(
            row["verdict"]
        )
        verdict = "needs_judge" if leeway and margin is not None and margin < leeway else row["verdict"]
        sentences.append(f"{start} {rule}, at {tokens}. {_VERDICTS[verdict]}, with {loss}.")
    return sentences


def risk_sentences(results: CalibrationResults) -> list[str]:
    rows = where(results.stopping_thresholds, configured=True)
    limits = rows.assign(epsilon_lo=rows["epsilon"], epsilon_hi=rows["epsilon"])
    broken = directions(limits, "share_differing", "n_questions", len(rows), against="epsilon") > 0
    sentences = []
    for row, is_broken in zip(rows.to_dict("records"), broken, strict=True):
        start = f"{row['model']}, at epsilon {row['epsilon']:g} on {counted(row['n_questions'], 'question')}:"
        if pd.isna(row["threshold"]):
            sentences.append(f"{start} no threshold on {row['signal']} is shown to be safe.")
            continue
        rule = where(results.stopping, model=row["model"], rule="risk_controlled", parameter=row["epsilon"])
        if not (early := rule["share_stopped_early"].max()) > 0:
            sentences.append(f"{start} no safe threshold on {row['signal']} stops a held-out trace early.")
            continue
        held_out = f"Of the held-out traces, a share of {number(early)} stops early"
        held_out += f", and {estimate(row, 'share_differing')} gets another answer"
        verdict = ", which is clearly more than promised." if is_broken else "."
        sentences.append(f"{start} stop at a threshold of {row['threshold']:g} on {row['signal']}. {held_out}{verdict}")
    return sentences


def cannot_fire_sentences(results: CalibrationResults) -> list[str]:
    return [
        f"{model}: in {share(cannot, n)} traces. The samples agree in {agree:,}, of which {wrong:,} end in a wrong "
        f"answer; {short:,} end before a check, and {invalid:,} have no valid one."
        if cannot
        else f"{model}: it could fire in all {counted(n, 'trace')}."
        for model, n, cannot, agree, wrong, short, invalid in results.cannot_fire.drop(
            columns="budget_mode"
        ).itertuples(index=False)
    ]
