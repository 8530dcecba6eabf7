"""A model's settings as plain data, so that the engine needs no configuration library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
Template = Literal["think", "gpt-oss", "plain"]
ProtocolName = Literal["standard", "cot-hlv"]
ServerKind = Literal["vllm", "sglang", "llama.cpp", "openai"]


@dataclass(frozen=True)
class Markers:
    """The text that opens and closes a model's reasoning."""

    open: str
    close: str


@dataclass(frozen=True)
class ServerSpec:
    """Where a served model is. `model` is its name on the server, by default the checkpoint.

    A server that is yet to be launched has no `url`. Once it runs, it is reached through the Unix socket
    `socket`, or with the key `api_key`.
    """

    kind: ServerKind
    url: str
    api_key_env: str | None = None
    model: str | None = None
    concurrency: int = 8
    timeout: float = 3600.0
    retries: int = 5
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    api_key: str | None = field(default=None, repr=False)
    socket: str | None = None


@dataclass(frozen=True)
class ModelSpec:
    """A checkpoint and how to run it. `sampling` overrides fields of its own generation config."""

    checkpoint: str
    revision: str | None = None
    dtype: Dtype = "auto"
    device_map: str | Mapping[str, int | str] = "auto"
    cache_dir: str | None = None
    trust_remote_code: bool = False
    context_length: int | None = None
    batch_tokens: int | None = None
    batch_size: int | None = None
    sampling: Mapping[str, float] = field(default_factory=dict)
    system_prompt: str | None = None
    template_args: Mapping[str, Any] = field(default_factory=dict)
    template: Template | None = None
    markers: Markers | None = None
    option_token_ids: tuple[int, ...] | None = None
    server: ServerSpec | None = None
