"""The units of an estimator that asks the model: its replies after one prefix of an item's first trace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from hlv_assets.hashing import fingerprint
from hlv_assets.studies.base import Partition
from hlv_assets.studies.cross_cot.estimators.config import Asking
from hlv_assets.studies.cross_cot.sources import Source, TraceRef, as_given

if TYPE_CHECKING:
    from hlv_assets.studies.cross_cot.plan import CrossCotPlan

TraceIn = Literal["reasoning", "own_turn", "prompt"]


class Query(NamedTuple):
    """`trace_in` is where the model finds the prefix. Step 0 has one key for all sources."""

    key: str
    estimator: str
    step: int
    source: str
    trace: TraceRef
    trace_in: TraceIn
    asking: Asking


def placement(plan: CrossCotPlan, cell: Partition) -> TraceIn | None:
    """Where a cell's model gets its prefixes. None if it is not asked, as it is not about a control."""
    if cell.model not in plan.reply_shards or plan.sources[cell.source or ""].control:
        return None
    if not plan.settings.models[cell.owner].hosted:
        return "reasoning"
    return "own_turn" if cell.model == cell.source else "prompt"


def queries(plan: CrossCotPlan, source: Source, trace_in: TraceIn) -> list[Query]:
    """What a model is asked about a source's traces. Other option orders are left out."""
    config, is_hosted = plan.config, trace_in != "reasoning"
    shown_as = config.estimators.trace_prompt if trace_in == "prompt" else trace_in
    first: dict[tuple[str, str], TraceRef] = {}
    for trace in sorted(as_given(source.traces), key=lambda trace: trace.replicate):
        if trace.item.prompt:
            first.setdefault((trace.item.dataset, trace.item.uid), trace)
    found = []
    for trace in first.values():
        for name, estimator in config.estimators.asked.items():
            asking = estimator.asking(trace.item, config.cue)
            # A hosted model cannot be kept from thinking again, so its replies get the allowance of a trace.
            hosted = asking._replace(cue="", max_new_tokens=config.max_new_tokens)
            asking = hosted if is_hosted else asking._replace(request="")
            for step in estimator.chosen(config.num_chunks) or ():
                prefix = (trace.cut_digest, step / config.num_chunks, shown_as) if step else None
                key = fingerprint(plan.item_key(trace.item), prefix, name, asking)
                found.append(Query(key, name, step, source.name, trace, trace_in, asking))
    return found
