"""The verdict on the shape of ECE over the budgets."""

from collections import defaultdict
from itertools import combinations, permutations

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.curves import point_ece, points
from hlv_assets.studies.calibration.figures import Bounded
from hlv_assets.studies.calibration.sql import TABLES, query

MIN_QUESTIONS = 10
"""A budget with valid responses to fewer questions is left out: its resamples would understate the noise."""

# A difference already takes the cautious end of both ECEs, so it needs less shrinking than one interval does.
_SHRINK = 1.0
_ROUNDING = 1e-9


def drift_tables(con: duckdb.DuckDBPyConnection, config: CalibrationConfig, bootstrap: BootstrapConfig) -> Tables:
    """`drift`: one verdict per budget mode and signal."""
    signals = query(con, "signals.sql", n_bins=config.ece_bins)
    curves: dict[tuple[str, str, str], dict[str, Bounded]] = defaultdict(dict)
    answered: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for key, rows, resamples in points(signals[~signals["is_control"]], bootstrap):
        curve = key["model"], key["budget_mode"], key["signal"]
        question_ids = set(rows.loc[rows["confidence"].notna(), "question_id"])
        answered[curve] |= question_ids
        if len(question_ids) >= MIN_QUESTIONS:
            curves[curve][key["budget"]] = point_ece(rows, resamples, _SHRINK)
    verdicts = [
        {"model": model, "budget_mode": mode, "signal": signal, "n_questions": len(question_ids)}
        | _judge(curves[model, mode, signal], len(question_ids))
        for (model, mode, signal), question_ids in answered.items()
    ]
    return {"drift": as_table(TABLES["drift"], verdicts)}


def _judge(curve: dict[str, Bounded], n_questions: int) -> Row:
    """The verdict on the ECEs of some budgets, smallest first."""
    row: Row = {"n_budgets": len(curve), "n_comparisons": len(list(combinations(curve, 2))), "turning_budget": None}
    if len(curve) < 2:
        reason = f"Fewer than two budgets have valid responses to {MIN_QUESTIONS} questions or more."
        no_change = dict.fromkeys(["ece_change", "ece_change_lo", "ece_change_hi"])
        return row | no_change | {"verdict": "inconclusive", "reason": reason}
    first, *_, last = curve.values()
    return row | (last - first).estimate("ece_change", least=-1) | _shape(curve, _clearly_above(curve, n_questions))


def _clearly_above(curve: dict[str, Bounded], n_questions: int) -> set[tuple[str, str]]:
    """The pairs (a, b) in which a has the higher ECE, at 95% confidence for all pairs at once."""
    from scipy.stats import norm, t

    pairs = list(permutations(curve, 2))
    differences = [curve[a] - curve[b] for a, b in pairs]
    draws = np.column_stack([difference.low for difference in differences])
    centre, spread = np.nanmean(draws, axis=0), np.maximum(np.nanstd(draws, axis=0), _ROUNDING)
    critical = np.quantile(np.nan_to_num((centre - draws) / spread).max(axis=1), 0.95)
    # The bootstrap takes the spread as known. Student's t allows for its being estimated from few questions.
    critical = t.isf(norm.sf(critical), n_questions - 1) * np.sqrt(n_questions / (n_questions - 1))
    bounds = np.minimum(centre - critical * spread, [difference.value for difference in differences])
    return {pair for pair, bound in zip(pairs, bounds, strict=True) if bound > _ROUNDING}


def _shape(curve: dict[str, Bounded], above: set[tuple[str, str]]) -> Row:
    triples, pairs = list(combinations(curve, 3)), list(combinations(curve, 2))
    dips = [(a, b, c) for a, b, c in triples if {(a, b), (c, b)} <= above]
    humps = [(a, b, c) for a, b, c in triples if {(b, a), (b, c)} <= above]
    dips.sort(key=lambda triple: curve[triple[1]].value)
    humps.sort(key=lambda triple: -curve[triple[1]].value)
    if dips or humps:
        evidence = [f"lower at {b} than at {a} and {c}" for a, b, c in dips[:1]]
        evidence += [f"higher at {b} than at {a} and {c}" for a, b, c in humps[:1]]
        verdict = "mixed" if dips and humps else "u_shaped" if dips else "hump"
        reason = f"ECE is {', and '.join(evidence)}."
        return {"verdict": verdict, "reason": reason, "turning_budget": (dips or humps)[0][1]}
    rises = [f"from {a} to {b}" for a, b in pairs if (b, a) in above]
    falls = [f"from {a} to {b}" for a, b in pairs if (a, b) in above]
    if rises and falls:
        return {"verdict": "inconclusive", "reason": f"ECE rises {rises[0]} and falls {falls[0]}, with no clear turn."}
    if rises or falls:
        verdict, verb = ("rising", "rises") if rises else ("falling", "falls")
        return {"verdict": verdict, "reason": f"ECE {verb} {', '.join(rises or falls)}."}
    return {"verdict": "inconclusive", "reason": "No two budgets differ in ECE by more than the noise."}
