"""The cost of all work that is left: from measured figures where there are any, and else from assumptions."""

from collections.abc import Iterable
from typing import NamedTuple

from hlv_assets.planning.status import Line

BYTES_PER_UNIT = 8_000
BYTES_PER_WRITTEN_TOKEN = 8
"""Shards, tables and the database together. A unit's figure is that of a trace's 11 readings with their scores."""


class Assumed(NamedTuple):
    """The tokens in a trace, and the tokens that one GPU writes and reads in a second."""

    trace_tokens: int
    writing_rate: int
    reading_rate: int


class Cost(NamedTuple):
    """`assumed` names the fields of `Assumed` that it rests on."""

    tokens: float
    gpu_seconds: float
    n_bytes: float
    assumed: set[str]


def total_cost(lines: Iterable[Line], given: Assumed) -> Cost:
    all_tokens, gpu_seconds, n_bytes, assumed = 0.0, 0.0, 0.0, set[str]()
    for line in lines:
        if not (line.work and line.tokens):
            continue
        tokens, cap = float(line.tokens), line.work.kind.study.trace_cap
        if line.at_most and cap and cap > given.trace_tokens:
            # The bound takes every trace that a unit holds to be as long as the cap.
            n_traces = line.left * (line.tokens // (line.left * cap))
            tokens -= n_traces * (cap - given.trace_tokens)
            assumed |= {"trace_tokens"} if n_traces else set()
        reads, model = line.work.kind.role == "reader", line.work.model.config
        all_tokens += tokens
        n_bytes += line.left * BYTES_PER_UNIT + (0 if reads else tokens * BYTES_PER_WRITTEN_TOKEN)
        if not (model.uses_devices and model.gpus):
            continue
        if line.seconds is None:
            gpu_seconds += tokens / (given.reading_rate if reads else given.writing_rate)
            assumed.add("reading_rate" if reads else "writing_rate")
        else:
            gpu_seconds += model.gpus * line.seconds * tokens / line.tokens
    return Cost(all_tokens, gpu_seconds, n_bytes, assumed)
