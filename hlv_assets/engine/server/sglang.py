"""SGLang's /generate."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import TOP_TOKENS, GenerateRequest, ReadRequest, Sampling
from hlv_assets.engine.server.client import BadReply, Client
from hlv_assets.engine.server.dialect import (
    STREAM_TOKENS,
    Completion,
    EndedBy,
    Written,
    as_flags,
    logprob,
    served_card,
    split_gpus,
)
from hlv_assets.engine.spec import ModelSpec, ServerSpec

STOP_STRINGS = 32
"""SGLang refuses more. The engine cuts a reply at the others."""


@dataclass(frozen=True)
class Sglang:
    eos_ids: frozenset[int]
    context: int | None
    slots: None = None

    program: ClassVar[str] = "sglang"
    subcommand: ClassVar[Sequence[str]] = ("serve",)
    socket_flag: ClassVar[str | None] = None
    float32_head: ClassVar[str | None] = "--enable-fp32-lm-head"

    @staticmethod
    def flags(spec: ModelSpec, server: ServerSpec, weights: Path | None, gpus: int) -> list[str]:
        tensor, pipeline = split_gpus(gpus)
        return as_flags(
            model_path=spec.checkpoint,
            served_model_name=server.model or spec.checkpoint,
            revision=spec.revision,
            download_dir=spec.cache_dir,
            trust_remote_code=spec.trust_remote_code,
            context_length=spec.context_length,
            tp_size=tensor,
            pp_size=pipeline,
        )

    @classmethod
    async def connect(cls, client: Client, checkpoint: str, server: ServerSpec, chat: ChatFormat) -> Self:
        await served_card(client, checkpoint, server)
        # The model's card has the context that was asked for. This is what the server's memory holds of it.
        context = await client.call("/server_info", None, lambda reply: int(reply["max_req_input_len"]))
        return cls(chat.eos_ids, context)

    async def next_logprobs(self, client: Client, request: ReadRequest, lane: int) -> Mapping[int, float]:
        body = _body(request.prompt, Sampling(), 1) | {
            "return_logprob": True,
            "top_logprobs_num": TOP_TOKENS,
            "token_ids_logprob": list(request.option_ids) or None,
        }
        return await client.call("/generate", body, _next_tokens)

    async def complete(self, client: Client, request: GenerateRequest, lane: int, written: Written) -> Completion:
        body = _body(request.prompt, request.sampling, request.max_new_tokens)
        body["stream"] = True
        body["sampling_params"] |= {
            "sampling_seed": request.seed,
            "stop": list(request.stop[:STOP_STRINGS]),
            "stop_token_ids": sorted(self.eos_ids),
            "stream_interval": STREAM_TOKENS,
        }
        completion = await client.stream("/generate", body, lambda: _Streamed(written))
        if not request.logprobs:
            return completion
        # What SGLang reports while it samples is scaled by the temperature, so each token is read again.
        logprobs = []
        for i, token in enumerate(completion.tokens):
            reading = ReadRequest([*request.prompt, *completion.tokens[:i]], [token])
            logprobs.append((await self.next_logprobs(client, reading, lane))[token])
        return replace(completion, logprobs=logprobs)


def _body(prompt: Sequence[int], sampling: Sampling, max_new_tokens: int) -> dict[str, Any]:
    settings = asdict(sampling) | {
        "top_k": sampling.top_k or -1,
        "max_new_tokens": max_new_tokens,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "no_stop_trim": True,
        "skip_special_tokens": False,
        "spaces_between_special_tokens": False,
    }
    return {"input_ids": list(prompt), "sampling_params": settings}


def _ended_by(finish: Any) -> EndedBy:
    if not finish or finish["type"] not in ("stop", "length"):
        raise BadReply("a reply that it did not finish")
    return "limit" if finish["type"] == "length" else "string" if isinstance(finish["matched"], str) else "token"


def _next_tokens(reply: Any) -> dict[int, float]:
    about = reply["meta_info"]
    _ended_by(about["finish_reason"])
    steps = [*about["output_top_logprobs"][:1], *about.get("output_token_ids_logprobs", [])[:1]]
    if not (found := {token: logprob(value) for step in steps for value, token, _ in step or ()}):
        raise BadReply("no log-probabilities")
    return found


class _Streamed:
    """An event holds all the tokens so far or, as a flag of the server's has it, only the new ones."""

    def __init__(self, written: Written) -> None:
        self._written = written
        self._tokens: list[int] = []
        self._finish: Any = None

    def add(self, event: Any) -> None:
        ids, about = event["output_ids"], event["meta_info"]
        self._tokens[max(about["completion_tokens"] - len(ids), 0) :] = ids
        self._finish = about["finish_reason"]
        self._written(len(self._tokens))

    def result(self) -> Completion:
        return Completion(self._tokens, None, _ended_by(self._finish))
