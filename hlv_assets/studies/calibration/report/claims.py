"""The study's findings model by model, so that those of different variants can be held against each other."""

from collections.abc import Iterator
from dataclasses import replace

from hlv_assets.report.elements import Claim
from hlv_assets.report.results import where
from hlv_assets.stats.evidence import MIN_SAMPLE
from hlv_assets.studies.calibration.report.findings import may_be_chance
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.unsure import UNSETTLED, accuracy_directions, gap_directions

HEADLINES = """
    dataset <> 'controls' AND dataset NOT LIKE '% controls'
    AND signal = 'stated' AND metric IN ('accuracy', 'ece', 'overconfidence_gap')
"""

_SHAPES = {("rises", "falls"): {"rising": 1, "falling": -1}, ("is U-shaped", "has a hump"): {"u_shaped": 1, "hump": -1}}


def claims(all_sets: CalibrationResults) -> Iterator[Claim]:
    for results in all_sets.sets:
        yield from (replace(claim, topic=results.titled(claim.topic)) for claim in claims_of(results))


def claims_of(results: CalibrationResults) -> Iterator[Claim]:
    rows = results.at_largest_budget
    signs = gap_directions(results, rows).replace(UNSETTLED, 0)
    for row, sign in zip(rows.to_dict("records"), signs, strict=True):
        keys = {key: row[key] for key in ("model", "budget_mode", "budget", "signal")}
        keys |= {"dataset": results.question_set, "metric": "overconfidence_gap"}
        topic = f"At the largest {row['budget_mode']} budget, confidence"
        yield Claim(topic, ("exceeds accuracy", "is below accuracy"), row["model"], sign, keys)

    rows = where(results.drift, signal="stated")
    verdicts = rows["verdict"].mask(may_be_chance(rows) | (rows["n_questions"] < MIN_SAMPLE))
    for outcomes, shapes in _SHAPES.items():
        for row, verdict in zip(rows.to_dict("records"), verdicts, strict=True):
            yield Claim(f"Over the {row['budget_mode']} budgets, ECE", outcomes, row["model"], shapes.get(verdict, 0))

    rows = where(results.stopping_comparison, baseline="fixed_budget")
    signs = accuracy_directions(results, rows).replace(UNSETTLED, 0).mask(rows["verdict"] == "cheaper", 0)
    for row, sign in zip(rows.to_dict("records"), signs, strict=True):
        yield Claim(
            "Against the best fixed budget, CABStop", ("is more accurate", "is less accurate"), row["model"], sign
        )
