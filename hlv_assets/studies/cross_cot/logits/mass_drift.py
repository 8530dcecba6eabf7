"""Option mass that changes with the step. It biases the scores along the very axis that the study measures."""

from hlv_assets.studies.cross_cot import sql
from hlv_assets.work.checks import Check

LOW_OPTION_MASS = 0.1
MOST_DRIFT = 0.1

DRIFTING_CELLS = sql.text("mass_drift.sql").replace("$most_drift", str(MOST_DRIFT))

DRIFT_ADVICE = (
    "A change in the scores across steps may come from how the reader words its answer. Change `cross_cot.cue` or, if "
    "the other tokens are formatting and `cross_cot.reading` is `first_token`, remove that setting."
)

STEADY_MASS = Check(
    asset="logits",
    name="steady_mass",
    query=DRIFTING_CELLS,
    holds="In every cell the mean option mass stays within a tenth of the probability from step to step.",
    failure=f"The option mass drifts across steps, and the report names the tokens that took it. {DRIFT_ADVICE}",
    is_error=False,
)
