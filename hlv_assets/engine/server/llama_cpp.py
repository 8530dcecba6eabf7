"""llama.cpp's /completion."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import GREEDY, GenerateRequest, ReadRequest, Sampling, T
from hlv_assets.engine.server.client import Client
from hlv_assets.engine.server.dialect import SENTINEL, Completion, EndedBy, Written, as_flags, logprob, not_served
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError

TOP_LOGPROBS = 40
WHOLE_VOCABULARY = 2**20
WATCH_SECONDS = 2.0
_FORCING_BIAS = 1000.0
_SENTENCE = "Two readers weigh the same reasoning."
_ENDED_BY: dict[str, EndedBy] = {"eos": "token", "word": "string", "limit": "limit"}
_TAG = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")


@dataclass(frozen=True)
class LlamaCpp:
    model: str
    chat: ChatFormat
    context: int
    slots: int

    program: ClassVar[str] = "llama-server"
    subcommand: ClassVar[Sequence[str]] = ()
    socket_flag: ClassVar[str | None] = "--host"
    float32_head: ClassVar[str | None] = None

    @staticmethod
    def flags(spec: ModelSpec, server: ServerSpec, weights: Path | None, gpus: int) -> list[str]:
        """llama.cpp spreads over all the GPUs that it sees, and divides its context among its slots."""
        context = spec.context_length or ChatFormat.load(spec).context_length
        return as_flags(
            model=weights,
            alias=server.model or spec.checkpoint,
            parallel=server.concurrency,
            ctx_size=context and context * server.concurrency,
        )

    @classmethod
    async def connect(cls, client: Client, checkpoint: str, server: ServerSpec, chat: ChatFormat) -> Self:
        served = await client.call("/v1/models", None, _ids_by_name)
        if (name := server.model or checkpoint) not in served:
            raise not_served(server.url, name, served)
        # A GGUF file's name is all that says what it holds, but the wrong vocabulary at least can be seen.
        tokens = await client.call("/tokenize", {"content": _SENTENCE}, lambda reply: list(reply["tokens"]))
        if chat.decode(tokens).strip() != _SENTENCE:
            raise HlvError(f"The model at {server.url} lacks the vocabulary of '{checkpoint}'. Serve that checkpoint.")
        context, slots = await client.call("/props", None, _context_and_slots)
        return cls(served[name], chat, context, slots)

    async def next_logprobs(self, client: Client, request: ReadRequest, lane: int) -> Mapping[int, float]:
        """The server lists only the top tokens and the drawn one, so an option outside them is forced to be drawn."""
        found: dict[int, float] = {}
        for option in request.option_ids or self.chat.encode_text("A")[-1:]:
            if option not in found:
                found = await self._peek(client, request.prompt, lane, option, TOP_LOGPROBS) | found
        return found

    async def complete(self, client: Client, request: GenerateRequest, lane: int, written: Written) -> Completion:
        turn_ends = [self.chat.decode([token]) for token in sorted(self.chat.eos_ids)]
        stop = [*request.stop, *turn_ends]
        body = self._body(request.prompt, request.sampling, request.max_new_tokens, lane) | {
            "seed": request.seed,
            "stop": stop,
            # Special tokens have no text for a stop string to match, unless they are named here.
            "preserved_tokens": sorted({*stop, *(tag for text in stop for tag in _TAG.findall(text))}),
            "n_probs": int(request.logprobs),
            "return_tokens": True,
        }
        watching = asyncio.create_task(_watch(client, lane, written))
        try:
            tokens, reported, ended_by = await self._post(client, body, _generated)
        finally:
            watching.cancel()
        if not request.logprobs:
            return Completion(tokens, None, ended_by)
        return Completion(tokens, await self._logprobs(client, request.prompt, tokens, reported, lane), ended_by)

    async def _logprobs(
        self, client: Client, prompt: Sequence[int], tokens: list[int], reported: list[tuple[int, float]], lane: int
    ) -> list[float]:
        """The server reports none for a stop string or for a token that ends inside a character: look those up."""
        if len(reported) == len(tokens):
            return [value for _, value in reported]
        logprobs = []
        for i, token in enumerate(tokens):
            inside_character = self.chat.decode(tokens[: i + 1]).endswith("\N{REPLACEMENT CHARACTER}")
            if reported and reported[0][0] == token and not inside_character:
                logprobs.append(reported.pop(0)[1])
            else:
                logprobs.append(await self._look_up(client, [*prompt, *tokens[:i]], token, lane))
        return logprobs

    async def _look_up(self, client: Client, prompt: Sequence[int], token: int, lane: int) -> float:
        partial = "\N{REPLACEMENT CHARACTER}" in self.chat.decode([token])
        forced = self.chat.encode_text("A")[-1] if partial else token
        for top in (TOP_LOGPROBS, WHOLE_VOCABULARY):
            if token in (found := await self._peek(client, prompt, lane, forced, top)):
                return found[token]
        return SENTINEL

    async def _peek(self, client: Client, prompt: Sequence[int], lane: int, forced: int, top: int) -> dict[int, float]:
        """The top next tokens and the forced one. The bias decides the draw, but is not in what is reported."""
        body = self._body(prompt, GREEDY, 1, lane) | {"n_probs": top, "logit_bias": [[forced, _FORCING_BIAS]]}
        return await self._post(client, body, _next_tokens)

    async def _post(self, client: Client, body: Mapping[str, Any], parse: Callable[[Any], T]) -> T:
        model, parsed = await client.call("/completion", body, lambda reply: (reply["model"], parse(reply)))
        # The server answers with whatever it has loaded, and a retry can outlast a restart.
        if model != self.model:
            raise HlvError(f"The server changed from '{self.model}' to '{model}'. Restore it, and run again.")
        return parsed

    def _body(self, prompt: Sequence[int], sampling: Sampling, n_predict: int, lane: int) -> dict[str, Any]:
        return {
            "prompt": list(prompt),
            "n_predict": n_predict,
            "id_slot": lane,
            "cache_prompt": True,
            # The order of transformers. The server's own applies the temperature last.
            "samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"],
            "temperature": sampling.temperature,
            "top_k": sampling.top_k,
            "top_p": sampling.top_p,
            "min_p": sampling.min_p,
            "repeat_penalty": sampling.repetition_penalty,
            "repeat_last_n": len(prompt) + n_predict,  # Current builds refuse -1, which once meant all.
            "presence_penalty": 0.0,
            "frequency_penalty": 0.0,
            "dynatemp_range": 0.0,
            "mirostat": 0,
            "ignore_eos": False,
            "post_sampling_probs": False,
        }


async def _watch(client: Client, lane: int, written: Written) -> None:
    """Follow a slot's own count. A streamed reply would not do: it omits the tokens that end inside a character."""
    with suppress(LookupError, TypeError):  # A server with `--no-slots` has no count to give.
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            slot = (await client.glance("/slots"))[lane]
            if slot["is_processing"]:
                written(slot["next_token"][0]["n_decoded"])


def _ids_by_name(reply: Any) -> dict[str, str]:
    return {name: card["id"] for card in reply["data"] for name in (card["id"], *card.get("aliases", ()))}


def _context_and_slots(reply: Any) -> tuple[int, int]:
    return int(reply["default_generation_settings"]["n_ctx"]), int(reply["total_slots"])


def _generated(reply: Any) -> tuple[list[int], list[tuple[int, float]], EndedBy]:
    reported = [(step["id"], logprob(step["logprob"])) for step in reply.get("completion_probabilities", ())]
    return list(reply["tokens"]), reported, _ENDED_BY[reply["stop_type"]]


def _next_tokens(reply: Any) -> dict[int, float]:
    steps = reply.get("completion_probabilities", [])[:1]
    return {entry["id"]: logprob(entry["logprob"]) for step in steps for entry in (step, *step["top_logprobs"])}
