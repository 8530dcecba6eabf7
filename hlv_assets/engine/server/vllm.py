"""vLLM's /v1/completions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import GenerateRequest, ReadRequest, Sampling
from hlv_assets.engine.server.client import BadReply, Client
from hlv_assets.engine.server.dialect import (
    SENTINEL,
    STREAM_TOKENS,
    Completion,
    EndedBy,
    Written,
    as_flags,
    first_choice,
    logprob,
    served_card,
    split_gpus,
)
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError

TOP_LOGPROBS = 20
"""vLLM's default limit. Versions that ignore `logprob_token_ids` answer with this many instead."""

_WITH_TOP_TOKENS = {"logprobs": TOP_LOGPROBS, "return_tokens_as_token_ids": True}

STOP_STRINGS = 4
"""vLLM refuses more. The engine cuts a reply at the others."""


@dataclass
class Vllm:
    model: str
    eos_ids: frozenset[int]
    context: int | None
    slots: None = None
    gives_raw_logprobs: bool = False

    program: ClassVar[str] = "vllm"
    subcommand: ClassVar[Sequence[str]] = ("serve",)
    socket_flag: ClassVar[str | None] = "--uds"
    float32_head: ClassVar[str | None] = """--hf-overrides '{"head_dtype": "float32"}'"""

    @staticmethod
    def flags(spec: ModelSpec, server: ServerSpec, weights: Path | None, gpus: int) -> list[str]:
        tensor, pipeline = split_gpus(gpus)
        flags = as_flags(
            served_model_name=server.model or spec.checkpoint,
            revision=spec.revision,
            tokenizer_revision=spec.revision,
            download_dir=spec.cache_dir,
            trust_remote_code=spec.trust_remote_code,
            # Without `auto`, vLLM refuses to start where the model's whole context does not fit the memory.
            max_model_len=spec.context_length or "auto",
            tensor_parallel_size=tensor,
            pipeline_parallel_size=pipeline,
        )
        return [spec.checkpoint, *flags]

    @classmethod
    async def connect(cls, client: Client, checkpoint: str, server: ServerSpec, chat: ChatFormat) -> Self:
        card = await served_card(client, checkpoint, server)
        return cls(card["id"], chat.eos_ids, card.get("max_model_len"))

    async def next_logprobs(self, client: Client, request: ReadRequest, lane: int) -> Mapping[int, float]:
        """vLLM lists either the top tokens or some named ones, so an option outside the top takes a second request."""
        body = self._body(request.prompt, Sampling(), 1) | _WITH_TOP_TOKENS
        found = await client.call("/v1/completions", body, _top_logprobs)
        if missing := [option for option in request.option_ids if option not in found]:
            found = await client.call("/v1/completions", body | {"logprob_token_ids": missing}, _top_logprobs) | found
        return found

    async def complete(self, client: Client, request: GenerateRequest, lane: int, written: Written) -> Completion:
        if request.logprobs and not self.gives_raw_logprobs:
            await self._check_logprobs(client, request.prompt)
        body = self._body(request.prompt, request.sampling, request.max_new_tokens) | {
            "seed": request.seed,
            "stop": list(request.stop[:STOP_STRINGS]),
            "stop_token_ids": sorted(self.eos_ids),
            "logprobs": 0 if request.logprobs else None,
            "return_token_ids": True,
            "stream": True,
            "stream_interval": STREAM_TOKENS,
        }
        return await client.stream("/v1/completions", body, lambda: _Streamed(written, request.logprobs))

    async def _check_logprobs(self, client: Client, prompt: Sequence[int]) -> None:
        """Under `top_k` 1, processed values leave a single token. Logits give probabilities that sum to over 1."""
        body = self._body(prompt, Sampling(top_k=1), 1) | _WITH_TOP_TOKENS
        known = [
            each for each in (await client.call("/v1/completions", body, _top_logprobs)).values() if each > SENTINEL
        ]
        if len(known) < 2 or np.logaddexp.reduce(known) > 0.01:
            raise HlvError("vLLM does not send the model's own log-probabilities. Start it without --logprobs-mode.")
        self.gives_raw_logprobs = True

    def _body(self, prompt: Sequence[int], sampling: Sampling, max_tokens: int) -> dict[str, Any]:
        """A setting that is left out would come from the server's flags or the model's generation config."""
        return {
            "model": self.model,
            "prompt": list(prompt),
            "max_tokens": max_tokens,
            **asdict(sampling),
            "presence_penalty": 0.0,
            "frequency_penalty": 0.0,
            "add_special_tokens": False,
            "skip_special_tokens": False,
            "spaces_between_special_tokens": False,
        }


def _top_logprobs(reply: Any) -> dict[int, float]:
    steps = first_choice(reply)["logprobs"]["top_logprobs"]
    if not steps or not steps[0]:
        raise BadReply("no log-probabilities")
    return {int(token.split("token_id:")[1]): logprob(value) for token, value in steps[0].items()}


class _Streamed:
    """Each event holds the new tokens, and the last one says what ended them."""

    def __init__(self, written: Written, with_logprobs: bool) -> None:
        self._written = written
        self._tokens: list[int] = []
        self._logprobs: list[float] | None = [] if with_logprobs else None
        self._last: Any = {}

    def add(self, event: Any) -> None:
        if not event["choices"]:  # Some servers are set to add an event that only counts the usage.
            return
        self._last = first_choice(event)
        self._tokens += self._last["token_ids"]
        if self._logprobs is not None and self._last["token_ids"]:
            self._logprobs += map(logprob, self._last["logprobs"]["token_logprobs"])
        self._written(len(self._tokens))

    def result(self) -> Completion:
        if (reason := self._last.get("finish_reason")) not in ("stop", "length"):
            raise BadReply("a reply that it did not finish")
        # `stop_reason` is the stop string, the stop token's id, or None for the model's own end-of-turn token.
        stopped_by: EndedBy = "string" if isinstance(self._last.get("stop_reason"), str) else "token"
        return Completion(self._tokens, self._logprobs, stopped_by if reason == "stop" else "limit")
