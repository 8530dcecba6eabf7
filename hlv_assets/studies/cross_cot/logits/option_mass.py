"""How much of a reader's probability is on the options. A change across steps biases the measured curve."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import Reading
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.logits.reading import option_mass
from hlv_assets.work.checks import Check
from hlv_assets.work.units import Diagnosis

LOW_OPTION_MASS = 0.1
MOST_DRIFT = 0.1

DRIFTING_CELLS = sql.text("mass_drift.sql").replace("$most_drift", str(MOST_DRIFT))

DRIFT_ADVICE = (
    "A change in the scores across steps may come from how the reader words its answer. Change `cross_cot.cue` or, if "
    "these tokens are formatting and `cross_cot.reading` is `first_token`, remove that setting."
)

STEADY_MASS = Check(
    asset="logits",
    name="steady_mass",
    query=DRIFTING_CELLS,
    holds="In every cell the mean option mass stays within a tenth of the probability from step to step.",
    failure=f"The option mass drifts across steps, and the report names the tokens that took it. {DRIFT_ADVICE}",
    is_error=False,
)


def diagnose_readings(first_steps: Mapping[str, str | None], rows: list[Row], chat: ChatFormat) -> Diagnosis:
    """`first_steps` has, by each unit's key, the key of its item's step 0."""
    last = {row["key"]: row for row in sorted(rows, key=lambda row: row["step"])}
    pairs = [(last[start], last[key]) for key, start in first_steps.items() if key != start and {key, start} <= {*last}]
    verdict, warnings = _masses(pairs, chat)
    if unread := Counter(row["status"] for row in rows if row["status"] != "ok"):
        warnings.append(f"{unread.total()} readings have no logits: {', '.join(unread)}.")
    return Diagnosis({"option mass": verdict}, warnings)


def _masses(pairs: Sequence[tuple[Row, Row]], chat: ChatFormat) -> tuple[str, list[str]]:
    """From the first and the last step of each trace."""
    masses = ([option_mass(Reading(row["logits"], row["logsumexp"], row["status"])) for row in pair] for pair in pairs)
    if not (known := [(first, last) for first, last in masses if first is not None and last is not None]):
        return "unknown", []
    before, after = map(fmean, zip(*known, strict=True))
    firsts, lasts = zip(*pairs, strict=True)
    fuller, emptier = (firsts, lasts) if after < before else (lasts, firsts)
    shares, warnings = _first_tokens(emptier), []
    if min(before, after) < LOW_OPTION_MASS:
        options = {chat.token_text(token) for row in emptier for token in row["option_token_ids"]}
        others = _named({token: share for token, share in shares.items() if token not in options})
        warnings.append(
            f"The option mass is low. The likeliest other tokens are {others}. "
            "Check the cue and the option tokens with `hlv inspect`."
        )
    if abs(after - before) > MOST_DRIFT:
        earlier = _first_tokens(fuller)
        gained = _named({token: share - earlier.get(token, 0) for token, share in shares.items()})
        warnings.append(
            f"The option mass drifts across steps. The first tokens that gained most are {gained}. {DRIFT_ADVICE}"
        )
    return f"{before:.2f} at the first step, {after:.2f} at the last", warnings


def _first_tokens(rows: Sequence[Row]) -> dict[str, float]:
    """Each first token's mean probability."""
    means: dict[str, float] = defaultdict(float)
    for row in rows:
        for token, probability in zip(row["top_tokens"] or (), row["top_probabilities"] or (), strict=True):
            means[token] += probability / len(rows)
    return means


def _named(shares: Mapping[str, float]) -> str:
    """The three largest of a point or more, as `mass_drift.sql` chooses them."""
    largest = sorted(shares, key=lambda token: (-shares[token], token))[:3]
    return ", ".join(repr(token) for token in largest if shares[token] >= 0.01) or "not known"
