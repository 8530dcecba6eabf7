"""A trial of this study's model work on a few items. It stores nothing."""

import time
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median_low

from hlv_assets.engine.markers import markers_in_reply
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.mass_drift import DRIFT_ADVICE, LOW_OPTION_MASS, MOST_DRIFT
from hlv_assets.studies.cross_cot.prefixes import prefixes
from hlv_assets.studies.cross_cot.reading import ItemPrefixes, Step, option_mass, read_prefixes
from hlv_assets.studies.cross_cot.traces import Trace, is_truncated, write_traces
from hlv_assets.studies.trial import Trial

_CHECK_MARKERS = "Check its markers and its thinking switch with `hlv inspect`."


def try_writing(
    model: Model | HostedModel, config: CrossCotConfig, items: Sequence[Item], cap: int
) -> tuple[Trial, list[Trace]]:
    limited = config.model_copy(update={"max_new_tokens": min(cap, config.max_new_tokens)})
    start = time.perf_counter()
    traces = list(write_traces(model, limited, [(item, 0) for item in items]))
    seconds = time.perf_counter() - start
    verdict, warnings = _thinks(model, traces)
    if unfit := sum(trace.finish_reason == "too_long" for trace in traces):
        warnings.append(f"{unfit} of {len(traces)} prompts do not fit its context.")
    is_limited = cap < config.max_new_tokens
    if not is_limited and (cut := sum(is_truncated(trace.finish_reason, trace.answer) for trace in traces)):
        warnings.append(f"{cut} of {len(traces)} traces hit `cross_cot.max_new_tokens`. Raise it.")
    capped = is_limited and any(trace.finish_reason == "length" for trace in traces)
    tokens = sum(trace.n_tokens or 0 for trace in traces)
    return Trial("traces", len(traces), tokens, seconds, capped, {"thinks": verdict}, warnings), traces


def try_reading(model: Model, config: CrossCotConfig, traces: Sequence[Trace], *, capped: bool) -> Trial:
    """The model reads every step of the traces that it wrote in its trial."""
    cuts = (prefixes(trace.reasoning, config.num_chunks, config.method, config.protocol) for trace in traces)
    items = [ItemPrefixes(t.item.prompt, tuple(t.item.letters), [cut]) for t, cut in zip(traces, cuts, strict=True)]
    start = time.perf_counter()
    read = [steps for (steps,) in read_prefixes(model, items, config.cue, config.protocol, config.reading)]
    seconds = time.perf_counter() - start
    verdict, warnings = _masses(model, [steps[0] for steps in read], [steps[-1] for steps in read])
    if unread := Counter(step.reading.status for steps in read for step in steps if step.reading.status != "ok"):
        warnings.append(f"{unread.total()} readings have no logits: {', '.join(unread)}.")
    tokens = sum(len(steps[-1].request.prompt) for steps in read)
    return Trial("logits", len(read), tokens, seconds, capped, {"option mass": verdict}, warnings)


def _thinks(model: Model | HostedModel, traces: Sequence[Trace]) -> tuple[str, list[str]]:
    """A model thinks if it writes some reasoning, and then closes it."""
    closed = [trace for trace in traces if trace.answer is not None or trace.finish_reason == "marker"]
    if thought := [trace for trace in closed if trace.reasoning]:
        words = median_low(len(trace.reasoning.split()) for trace in thought)
        return f"yes, in {len(thought)} of {len(traces)} traces, for a median of {words:,} words", []
    if isinstance(model, Model) and not model.chat.markers:
        if written := next(filter(None, (markers_in_reply(trace.reasoning) for trace in traces)), None):
            warning = f"It writes the marker {written.open} or {written.close}, but was given none. Set `markers`."
            return "yes, but with markers that it was not given", [warning]
        return "no: it has no markers, so its whole reply is the trace", []
    if not closed and all(trace.finish_reason in ("length", "too_long") for trace in traces):
        return "unknown: no trace ended within the cap. Try a larger --max-new-tokens", []
    if isinstance(model, HostedModel):
        return "the API shows no reasoning apart from the reply, so the whole reply is the trace", []
    fault = "closes its reasoning at once" if closed else "ends its turn without closing its reasoning"
    return f"no: it {fault}", [f"It {fault}. {_CHECK_MARKERS}"]


def _masses(model: Model, first: Sequence[Step], last: Sequence[Step]) -> tuple[str, list[str]]:
    pairs = ((option_mass(a.reading), option_mass(b.reading)) for a, b in zip(first, last, strict=True))
    known = [(a, b) for a, b in pairs if a is not None and b is not None]
    if not known:
        return "unknown", []
    before, after = map(fmean, zip(*known, strict=True))
    others = f"The likeliest other tokens are {_other_tokens(model, last if after < before else first)}."
    warnings = []
    if min(before, after) < LOW_OPTION_MASS:
        warnings.append(f"The option mass is low. {others} Check the cue and the option tokens with `hlv inspect`.")
    if abs(after - before) > MOST_DRIFT:
        warnings.append(f"The option mass drifts across steps. {others} {DRIFT_ADVICE}")
    return f"{before:.2f} at the first step, {after:.2f} at the last", warnings


def _other_tokens(model: Model, steps: Sequence[Step]) -> str:
    firsts = Counter(
        next((token for token, _ in step.first.top if token not in step.request.option_ids), None) for step in steps
    )
    del firsts[None]
    return ", ".join(repr(model.chat.token_text(token or 0)) for token, _ in firsts.most_common(3)) or "not known"
