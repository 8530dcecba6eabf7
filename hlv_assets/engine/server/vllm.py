"""vLLM's /v1/completions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import GenerateRequest, ReadRequest, Sampling
from hlv_assets.engine.server.client import BadReply, Client
from hlv_assets.engine.server.dialect import Completion, EndedBy, first_choice, logprob, not_served
from hlv_assets.engine.spec import ServerSpec

log = logging.getLogger(__name__)

TOP_LOGPROBS = 20
"""vLLM's default limit. Versions that ignore `logprob_token_ids` answer with this many instead."""


@dataclass(frozen=True)
class Vllm:
    model: str
    eos_ids: frozenset[int]
    context: int | None
    slots: None = None

    @classmethod
    async def connect(cls, client: Client, checkpoint: str, server: ServerSpec, chat: ChatFormat) -> Self:
        cards = await client.call("/v1/models", None, lambda reply: {card["id"]: card for card in reply["data"]})
        # `root` is what the server loaded, whatever name it gives it.
        by_root = next((name for name, card in cards.items() if card.get("root") == checkpoint), checkpoint)
        name = server.model or by_root
        if name not in cards:
            raise not_served(server.url, name, cards)
        if (root := cards[name].get("root", checkpoint)) != checkpoint:
            log.warning("%s loaded '%s' from '%s'. Its results are filed as '%s'.", server.url, name, root, checkpoint)
        return cls(name, chat.eos_ids, cards[name].get("max_model_len"))

    async def next_logprobs(self, client: Client, request: ReadRequest, lane: int) -> Mapping[int, float]:
        body = self._body(request.prompt, Sampling(), 1) | {
            "logprobs": TOP_LOGPROBS,
            "logprob_token_ids": list(request.option_ids),
            "return_tokens_as_token_ids": True,
        }
        return await client.call("/v1/completions", body, _top_logprobs)

    async def complete(self, client: Client, request: GenerateRequest, lane: int) -> Completion:
        body = self._body(request.prompt, request.sampling, request.max_new_tokens) | {
            "seed": request.seed,
            "stop": list(request.stop),
            "stop_token_ids": sorted(self.eos_ids),
            "logprobs": 0 if request.logprobs else None,
            "return_token_ids": True,
        }
        return await client.call("/v1/completions", body, lambda reply: _completion(reply, request.logprobs))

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


def _completion(reply: Any, with_logprobs: bool) -> Completion:
    choice = first_choice(reply)
    if choice["finish_reason"] not in ("stop", "length"):
        raise BadReply("a reply that it did not finish")
    logprobs = list(map(logprob, choice["logprobs"]["token_logprobs"])) if with_logprobs else None
    # `stop_reason` is the stop string, the stop token's id, or None for the model's own end-of-turn token.
    stopped_by: EndedBy = "string" if isinstance(choice.get("stop_reason"), str) else "token"
    return Completion(list(choice["token_ids"]), logprobs, stopped_by if choice["finish_reason"] == "stop" else "limit")
