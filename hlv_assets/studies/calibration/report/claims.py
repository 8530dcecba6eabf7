"""The study's findings model by model, so that those of different variants can be held against each other."""

from collections.abc import Iterator
from dataclasses import replace

from hlv_assets.report.elements import Claim
from hlv_assets.report.results import where
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.verdicts import judged_drift, judged_gaps, judged_stopping

HEADLINES = """
    dataset <> 'controls' AND dataset NOT LIKE '% controls'
    AND signal = 'stated' AND metric IN ('accuracy', 'ece', 'overconfidence_gap')
"""

_SIGNS = {"over": 1, "under": -1, "better": 1, "beaten": -1}
_OF_STOPPING = ("accuracy", "accuracy_gain", "mean_tokens", "ece_gain")
_SHAPES = {("rises", "falls"): {"rising": 1, "falling": -1}, ("is U-shaped", "has a hump"): {"u_shaped": 1, "hump": -1}}


def claims(all_sets: CalibrationResults) -> Iterator[Claim]:
    for results in all_sets.sets:
        yield from (replace(claim, topic=results.titled(claim.topic)) for claim in claims_of(results))


def claims_of(results: CalibrationResults) -> Iterator[Claim]:
    for row in judged_gaps(results).to_dict("records"):
        keys = {key: row[key] for key in ("model", "budget_mode", "budget", "signal")}
        keys |= {"dataset": results.question_set, "metric": "overconfidence_gap"}
        topic, sign = f"At the largest {row['budget_mode']} budget, confidence", _SIGNS.get(row["verdict"], 0)
        basis = f"{row['brier']} {row['overconfidence_gap']}"
        yield Claim(topic, ("exceeds accuracy", "is below accuracy"), row["model"], sign, keys, basis)

    curves = where(judged_drift(results), signal="stated").to_dict("records")
    for outcomes, shapes in _SHAPES.items():
        for row in curves:
            curve = where(results.calibration, model=row["model"], budget_mode=row["budget_mode"], signal="stated")
            topic, sign = f"Over the {row['budget_mode']} budgets, ECE", shapes.get(row["verdict"], 0)
            yield Claim(topic, outcomes, row["model"], sign, basis=str(curve["brier"].tolist()))

    for baseline, name in (("fixed_budget", "best fixed budget"), ("full_trace", "full trace")):
        for row in judged_stopping(results, baseline).to_dict("records"):
            basis, sign = str([row[column] for column in _OF_STOPPING]), _SIGNS.get(row["verdict"], 0)
            outcomes = ("is more accurate", "is less accurate")
            yield Claim(f"Against the {name}, CABStop", outcomes, row["model"], sign, basis=basis)
