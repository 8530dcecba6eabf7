"""The calibration study's findings, in sentences."""

from collections.abc import Iterator

import pandas as pd

from hlv_assets.report.evidence import MIN_SAMPLE, directions, too_few
from hlv_assets.report.parts import Statement
from hlv_assets.report.results import Results, where
from hlv_assets.report.wording import Row, estimate, number, share

_VERDICTS = {
    "u_shaped": "ECE is U-shaped over the budgets.",
    "hump": "ECE has a hump over the budgets.",
    "mixed": "ECE has both a dip and a hump over the budgets.",
    "rising": "ECE rises with the budget.",
    "falling": "ECE falls with the budget.",
    "inconclusive": "The shape is inconclusive.",
}
# Invalid responses can leave far fewer questions behind a figure than were asked.
_ANSWERED = """
    SELECT model, budget_mode, budget, count(DISTINCT question_id) FILTER (valid) AS n_answered
    FROM responses JOIN questions USING (question_id) WHERE NOT is_control GROUP BY ALL
"""


def calibration_findings(results: Results) -> Iterator[Statement]:
    yield Statement(
        "Does calibration drift with the reasoning budget?",
        [_drift(row) for row in where(results.drift, signal="stated").to_dict("records")],
        "Stated confidence on the trap questions. Each model's verdict allows for its own comparisons of budgets.",
    )
    yield Statement(
        "Are the models overconfident at the largest budget?",
        list(_overconfidence(results)),
        "The gap is mean stated confidence minus accuracy, on the trap questions.",
    )
    yield Statement(
        "Does CABStop beat a fixed budget of the same cost?",
        list(_cabstop(results)),
        "At the configured delta, with CABStop's probes counted as cost.",
    )


def _who(row: Row) -> str:
    return f"{row['model']}, {row['budget_mode']} budgets."


def _drift(row: Row) -> str:
    verdict = f"{_VERDICTS[row['verdict']]} {row['reason']}"
    if row["n_questions"] < MIN_SAMPLE:
        verdict = too_few(row["n_questions"], "answered question")
        if row["verdict"] != "inconclusive":
            verdict += f" The verdict {row['verdict']} is only a hint."
    if pd.isna(row["ece_change"]):
        return f"{_who(row)} {verdict}"
    change = estimate(row, "ece_change", signed=True)
    return f"{_who(row)} {verdict} From the smallest budget compared to the largest, ECE changes by {change}."


def _claim(row: Row, sign: int, sample: str, noun: str, claims: tuple[str, str, str]) -> str:
    """`claims` are the sentences for no clear difference, for one above zero and for one below."""
    return too_few(row[sample], noun) if row[sample] < MIN_SAMPLE else claims[sign]


def _overconfidence(results: Results) -> Iterator[str]:
    rows = where(results.calibration, signal="stated").groupby(["budget_mode", "model"]).tail(1)
    if rows.empty:
        return
    rows = rows.merge(results.frame(_ANSWERED), how="left", on=["model", "budget_mode", "budget"])
    rows["n_answered"] = rows["n_answered"].fillna(0).astype(int)
    signs = directions(rows, "overconfidence_gap", "n_answered", len(rows))
    claims = ("It is not clearly over- or underconfident.", "It is overconfident.", "It is underconfident.")
    for row, sign in zip(rows.to_dict("records"), signs, strict=True):
        valid = f"{share(row['n_valid'], row['n_total'])} responses are valid"
        if not row["n_valid"]:
            yield f"{_who(row)} At {row['budget']}, {valid}, so nothing can be said."
            continue
        yield (
            f"{_who(row)} {_claim(row, sign, 'n_answered', 'answered question', claims)} At {row['budget']} the gap is "
            f"{estimate(row, 'overconfidence_gap', signed=True)}, accuracy is {number(row['accuracy'])}, and {valid}."
        )


def _cabstop(results: Results) -> Iterator[str]:
    rows = where(results.stopping_comparison, baseline="fixed_budget")
    if rows.empty:
        return
    asked = results.calibration.groupby(["model", "budget_mode"], as_index=False)["n_questions"].max()
    rows = rows.merge(asked, on=["model", "budget_mode"])
    claims = ("There is no clear difference.", "CABStop is more accurate.", "CABStop is less accurate.")
    signs = directions(rows, "accuracy_gain", "n_questions", len(rows))
    for row, sign in zip(rows.to_dict("records"), signs, strict=True):
        tokens, other = number(row["mean_tokens"], 0), number(row["baseline_tokens"], 0)
        cost = f"At {tokens} tokens each"
        if not row["equal_tokens"]:
            cost = f"No fixed budget costs the same as its {tokens} tokens; against the nearest, at {other}"
        gain = estimate(row, "accuracy_gain", signed=True)
        claim = _claim(row, sign, "n_questions", "question", claims)
        yield f"{_who(row)} {claim} {cost}, its gain in accuracy is {gain}."
