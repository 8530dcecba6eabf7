"""A trial of this study's model work on a few questions, with one seed. It stores nothing."""

import time
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.studies.calibration.collect import collect, spent_tokens, units
from hlv_assets.studies.calibration.config import BudgetMode, CalibrationConfig
from hlv_assets.studies.calibration.questions import Question
from hlv_assets.studies.calibration.responses import grade_probes
from hlv_assets.studies.trial import Trial

LEAST_VALID_SHARE = 0.9
"""As in the check `responses.valid`."""


def try_answering(
    model: Model | HostedModel,
    config: CalibrationConfig,
    modes: Sequence[BudgetMode],
    questions: Sequence[Question],
    cap: int,
) -> Trial:
    limited = _limited(config, modes, cap)
    chosen = [unit for mode in modes for unit in units(limited, questions, mode)]
    start = time.perf_counter()
    probes = {rows[0]["key"]: rows for rows in collect(model, limited, chosen)}
    seconds = time.perf_counter() - start

    graded = grade_probes("trial", limited, questions, probes)["responses"]
    assert isinstance(graded, pa.Table)
    responses = graded.to_pylist()
    reasons = Counter(row["invalid_reason"] for row in responses if not row["valid"])
    n_valid, warnings = len(responses) - reasons.total(), []
    if n_valid < LEAST_VALID_SHARE * len(responses):
        why = ", ".join(f"{reason}: {count}" for reason, count in reasons.most_common())
        warnings.append(f"Many answers are invalid ({why}). See `calibration.prompts` and `calibration.answer_tokens`.")
    at_cap = any(rows[-1]["checkpoint"] == cap and not rows[-1]["trace_ended"] for rows in probes.values())
    capped = at_cap and cap < config.checkpoints[-1]
    findings = {"valid answers": f"{n_valid} of {len(responses)}"}
    return Trial("responses", len(chosen), sum(map(spent_tokens, probes.values())), seconds, capped, findings, warnings)


def _limited(config: CalibrationConfig, modes: Sequence[BudgetMode], cap: int) -> CalibrationConfig:
    longest = config.cabstop.max_budget
    return config.model_copy(
        update={
            "seeds": config.seeds[:1],
            "budget_modes": list(modes),
            "budgets": {name: min(size, cap) for name, size in config.budgets.items()},
            "cabstop": config.cabstop.model_copy(update={"max_budget": longest and min(longest, cap)}),
        }
    )
