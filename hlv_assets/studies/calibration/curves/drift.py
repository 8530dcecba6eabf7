"""The verdict on the shape of ECE over the budgets."""

from itertools import combinations, permutations
from typing import TypeAlias

import duckdb
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.report.wording import listed, share
from hlv_assets.stats.calibration import DIFFERENCE_SHRINK, MIN_QUESTIONS, Bounded, Resamples
from hlv_assets.stats.evidence import LEVEL, MIN_SAMPLE
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.analysis.points import point_ece, unsure_share
from hlv_assets.studies.calibration.budgets import IMPORTED
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.sql import TABLES, query

Pair: TypeAlias = tuple[str, str]

_CURVE = ["model", "budget_mode", "signal"]
_ROUNDING = 1e-9


def drift_tables(con: duckdb.DuckDBPyConnection, config: CalibrationConfig, bootstrap: BootstrapConfig) -> Tables:
    """`drift`: one verdict per budget mode and signal. Responses that were imported at one budget have no curve."""
    signals = query(con, "signals.sql", n_bins=config.ece_bins)
    blank = dict.fromkeys(column.name for column in TABLES["drift"].columns)
    verdicts = [
        blank | dict(zip(_CURVE, key, strict=True)) | _judge(rows, bootstrap)
        for key, rows in signals[~signals["is_control"]].groupby(_CURVE, sort=False)
        if rows["budget"].nunique() > 1 or key[1] != IMPORTED
    ]
    return {"drift": as_table(TABLES["drift"], verdicts)}


def _judge(rows: pd.DataFrame, bootstrap: BootstrapConfig) -> Row:
    """The verdict on one curve. All its budgets are scored on the same questions and seeds."""
    trace = rows.groupby(["question_id", "seed"]).ngroup().to_numpy()
    budget, names = pd.factorize(rows["budget"])
    valid = np.zeros((trace.max() + 1, len(names)), dtype=bool)
    valid[trace, budget] = rows["confidence"].notna()
    question = np.zeros(len(valid), dtype=int)
    question[trace] = pd.factorize(rows["question_id"])[0]

    compared = _comparable_budgets(valid, question)
    common = np.asarray(valid[:, compared].all(axis=1))
    n_questions = len(set(question[common]))
    row: Row = {"n_questions": n_questions, "n_common": common.sum(), "n_responses": len(common)}
    if len(compared) < 2:
        reason = f"No two budgets share enough valid responses: a verdict takes at least {MIN_QUESTIONS} questions."
        row["n_common"] = valid.all(axis=1).sum()
        n_budgets = int(n_questions >= MIN_QUESTIONS)
        return row | {"n_budgets": n_budgets, "n_comparisons": 0, "verdict": "inconclusive", "reason": reason}

    row |= _compare(rows[common[trace] & np.isin(budget, compared)], bootstrap)
    row["reason"] += f" It rests on the {share(row['n_common'], len(common))} responses valid at every budget"
    left_out = names.delete(compared)
    row["reason"] += f" but {listed(left_out)}, where too few are." if len(left_out) else "."
    return row


def _comparable_budgets(valid: NDArray[np.bool_], question: NDArray[np.int_]) -> list[int]:
    """The columns of `valid[trace, budget]` to compare.

    A budget with hardly any valid responses would leave the others nothing to be judged on. So the one with the fewest
    is dropped until the rest share `MIN_SAMPLE` questions, or half of those that were answered.
    """
    answered = len(set(question[valid.any(axis=1)]))
    enough = max(MIN_QUESTIONS, min(MIN_SAMPLE, answered / 2))
    budgets = list(range(valid.shape[1]))
    while len(budgets) > 1 and len(set(question[valid[:, budgets].all(axis=1)])) < enough:
        budgets.remove(min(budgets, key=lambda budget: valid[:, budget].sum()))
    return budgets


def _compare(rows: pd.DataFrame, bootstrap: BootstrapConfig) -> Row:
    """The shape of the ECE over the budgets of `rows`, and its change from the first to the last."""
    resamples = Resamples(rows["question_id"], bootstrap)
    curve, floors, leeway = dict[str, Bounded](), [], dict[str, float]()
    for budget, of_budget in rows.groupby("budget", sort=False):
        curve[str(budget)], floor = point_ece(of_budget, resamples, DIFFERENCE_SHRINK)
        floors.append(floor)
        leeway[str(budget)] = unsure_share(of_budget)
    first, *_, last = curve.values()
    counts = {"n_budgets": len(curve), "n_comparisons": len(list(combinations(curve, 2)))}
    change = (last - first).estimate("ece_change", least=-1) | {"ece_floor_change": floors[-1] - floors[0]}
    shape = _shape(curve, _clearly_above(curve, leeway))
    if shape["verdict"] != _shape(curve, _clearly_above(curve, dict.fromkeys(curve, 0)))["verdict"]:
        shape = {"verdict": "needs_judge", "reason": "The shape depends on verdicts of which the rules are unsure."}
    return counts | change | shape


def _clearly_above(curve: dict[str, Bounded], leeway: dict[str, float]) -> dict[Pair, float]:
    """The pairs (a, b) in which a has the clearly higher ECE, each with a p-value that allows for all pairs.

    That has to hold even if each budget's ECE is off by its `leeway`.
    """
    differences = {(a, b): curve[a] - curve[b] for a, b in permutations(curve, 2)}
    draws = np.column_stack([each.low - leeway[a] - leeway[b] for (a, b), each in differences.items()])
    centre, spread = np.nanmean(draws, axis=0), np.maximum(np.nanstd(draws, axis=0), _ROUNDING)
    largest_by_chance = np.nan_to_num((centre - draws) / spread).max(axis=1)
    as_large = (largest_by_chance[:, None] >= centre / spread).sum(axis=0)
    p_values = dict(zip(differences, (as_large + 1) / (len(draws) + 1), strict=True))
    return {pair: p for pair, p in p_values.items() if p <= LEVEL and differences[pair].value > _ROUNDING}


def _shape(curve: dict[str, Bounded], above: dict[Pair, float]) -> Row:
    triples, pairs = list(combinations(curve, 3)), list(combinations(curve, 2))
    # A turn is as doubtful as its weaker side.
    dips = {(a, b, c): max(above[a, b], above[c, b]) for a, b, c in triples if {(a, b), (c, b)} <= above.keys()}
    humps = {(a, b, c): max(above[b, a], above[b, c]) for a, b, c in triples if {(b, a), (b, c)} <= above.keys()}
    if dips or humps:
        lowest = sorted(dips, key=lambda triple: curve[triple[1]].value)[:1]
        highest = sorted(humps, key=lambda triple: -curve[triple[1]].value)[:1]
        evidence = [f"lower at {b} than at {a} and {c}" for a, b, c in lowest]
        evidence += [f"higher at {b} than at {a} and {c}" for a, b, c in highest]
        return {
            "verdict": "mixed" if dips and humps else "u_shaped" if dips else "hump",
            "reason": f"ECE is {', and '.join(evidence)}.",
            "turning_budget": (lowest or highest)[0][1],
            "p_value": max(min(turns.values()) for turns in (dips, humps) if turns),
        }
    rises = [f"from {a} to {b}" for a, b in pairs if (b, a) in above]
    falls = [f"from {a} to {b}" for a, b in pairs if (a, b) in above]
    if rises and falls:
        return {"verdict": "inconclusive", "reason": f"ECE rises {rises[0]} and falls {falls[0]}, with no clear turn."}
    if rises or falls:
        verdict, verb = ("rising", "rises") if rises else ("falling", "falls")
        return {
            "verdict": verdict,
            "reason": f"ECE {verb} {', '.join(rises or falls)}.",
            "p_value": min(above.values()),
        }
    return {"verdict": "inconclusive", "reason": "No two budgets differ in ECE by more than the noise."}
