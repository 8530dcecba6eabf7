"""What a few traces tell `hlv doctor`: whether a model thinks, and whether its traces fit."""

from statistics import median_low

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.markers import markers_in_reply
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.traces.writing import is_truncated
from hlv_assets.work.units import Diagnosis


def diagnose_traces(traces: list[Row], chat: ChatFormat | None, cut: bool) -> Diagnosis:
    """A hosted model has no `chat`. `cut` says that the trial's cap is below the project's."""
    verdict, warnings = _thinks(traces, chat)
    if unfit := sum(trace["finish_reason"] == "too_long" for trace in traces):
        warnings.append(f"{unfit} of {len(traces)} prompts do not fit its context.")
    if refused := sum(trace["finish_reason"] == "refused" for trace in traces):
        warnings.append(f"The API refuses {refused} of {len(traces)} prompts.")
    if not cut and (long := sum(is_truncated(trace["finish_reason"], trace["answer"]) for trace in traces)):
        warnings.append(f"{long} of {len(traces)} traces hit `cross_cot.max_new_tokens`. Raise it.")
    return Diagnosis({"thinks": verdict}, warnings, cut and any(trace["finish_reason"] == "length" for trace in traces))


def _thinks(traces: list[Row], chat: ChatFormat | None) -> tuple[str, list[str]]:
    """A model thinks if it writes some reasoning, and then closes it."""
    closed = [trace for trace in traces if trace["answer"] is not None or trace["finish_reason"] == "marker"]
    if thought := [trace for trace in closed if trace["reasoning"]]:
        words = median_low(trace["n_words"] for trace in thought)
        return f"yes, in {len(thought)} of {len(traces)} traces, for a median of {words:,} words", []
    if chat and not chat.markers:
        if written := next(filter(None, (markers_in_reply(trace["reasoning"]) for trace in traces)), None):
            warning = f"It writes the marker {written.open} or {written.close}, but was given none. Set `markers`."
            return "yes, but with markers that it was not given", [warning]
        return "no: it has no markers, so its whole reply is the trace", []
    if not closed and all(trace["finish_reason"] in ("length", "too_long") for trace in traces):
        return "unknown: no trace ended within the cap. Try a larger --max-new-tokens", []
    if not chat:
        return "the API shows no reasoning apart from the reply, so the whole reply is the trace", []
    fault = "closes its reasoning at once" if closed else "ends its turn without closing its reasoning"
    return f"no: it {fault}", [f"It {fault}. Check its markers and its thinking switch with `hlv inspect`."]
