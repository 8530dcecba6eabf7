"""A probe as it is stored: what a model wrote at one cut of its reasoning, before any grading."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

Use = Literal["answer", "confidence", "samples", "entropy", "p_true"]
"""What a stopping rule needs at each check, and so pays for."""


@dataclass(frozen=True)
class Probe:
    """`answer_ends` and `answer_logprobs` give each answer token's end in the text, and its log-probability."""

    checkpoint: int
    reasoning_tokens: int | None
    trace_ended: bool
    answer: str
    answer_finish: str
    answer_ends: list[int] | None
    answer_logprobs: list[float] | None
    confidence_text: str
    confidence_finish: str
    samples: list[str]
    sample_finishes: list[str]
    answer_tokens: int | None
    confidence_tokens: int | None
    sample_tokens: int | None


PROBE_SCHEMA = pa.schema(
    [
        ("key", pa.string()),
        ("checkpoint", pa.int32()),
        ("reasoning_tokens", pa.int32()),
        ("trace_ended", pa.bool_()),
        ("answer", pa.string()),
        ("answer_finish", pa.string()),
        ("answer_ends", pa.list_(pa.int32())),
        ("answer_logprobs", pa.list_(pa.float64())),
        ("confidence_text", pa.string()),
        ("confidence_finish", pa.string()),
        ("samples", pa.list_(pa.string())),
        ("sample_finishes", pa.list_(pa.string())),
        ("answer_tokens", pa.int32()),
        ("confidence_tokens", pa.int32()),
        ("sample_tokens", pa.int32()),
        ("end_offset", pa.int32()),
        ("trace", pa.string()),
        ("trace_tokens", pa.int32()),
    ]
)
"""A unit's key, a `Probe`, and where it cuts the trace's text. Only a unit's last probe has `trace` and `trace_tokens`.

That probe also stands for every later checkpoint. Stores hold this format, so it must not change.
"""
