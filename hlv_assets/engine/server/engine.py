"""The `Engine` for servers that take token ids."""

import asyncio
import logging
import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import (
    TOP_TOKENS,
    FinishReason,
    GenerateRequest,
    Generation,
    Program,
    Reading,
    ReadRequest,
    RequestError,
    T,
)
from hlv_assets.engine.server.client import Client, Overflow
from hlv_assets.engine.server.dialect import SENTINEL, Completion, Dialect
from hlv_assets.engine.server.kinds import DIALECTS
from hlv_assets.engine.server.session import Session
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets.hashing import seed_for

log = logging.getLogger(__name__)

SEGMENT_TOKENS = 4096
"""A long reply is asked for in segments, so that an interruption costs no more than the last."""


_Known = dict[tuple[tuple[int, ...], tuple[int, ...]], Reading]
"""A group's readings so far, by prompt and options."""


@dataclass
class _Tally:
    """The tokens of finished replies, and of those under way. The event loop writes it, and any thread may read it."""

    finished: int = 0
    under_way: dict[object, int] = field(default_factory=dict)
    warned_of_rounding: bool = False


@dataclass(frozen=True)
class ServerEngine:
    server: ServerSpec
    chat: ChatFormat
    dialect: Dialect
    _tally: _Tally = field(default_factory=_Tally, compare=False)

    @classmethod
    def connect(cls, spec: ModelSpec, server: ServerSpec, chat: ChatFormat) -> Self:
        """Check that the server has the checkpoint, and learn its limits."""
        with Session(server) as session:
            connecting = DIALECTS[server.kind].connect(session.client, spec.checkpoint, server, chat)
            dialect = session.start(connecting).result()
        if dialect.context and chat.context_length and dialect.context < chat.context_length:
            log.warning(
                "%s holds %d tokens, where the model can hold %d. Longer prompts are flagged too_long.",
                *(server.url, dialect.context, chat.context_length),
            )
        return cls(server, chat, dialect)

    @property
    def tokens_computed(self) -> int:
        """The tokens that the server has written for this engine, those of unfinished replies included."""
        return self._tally.finished + sum(self._tally.under_way.copy().values())

    def read(self, groups: Iterable[Sequence[ReadRequest]]) -> Iterator[list[Reading]]:
        with self._session() as session:
            yield from session.map(partial(self._read_group, session), groups)

    def run(self, programs: Iterable[Program[T]]) -> Iterator[T]:
        with self._session() as session:
            yield from session.run(partial(self._generate_all, session.client), programs)

    def _session(self) -> Session:
        return Session(self.server, min(self.server.concurrency, self.dialect.slots or self.server.concurrency))

    async def _read_group(self, session: Session, group: Sequence[ReadRequest], lane: int) -> list[Reading]:
        """In sorted order, each prompt shares as much with the one before as with any, so no token is read twice."""
        known: _Known = {}
        order = sorted(range(len(group)), key=lambda i: tuple(group[i].prompt))
        readings = {i: await self._read_and_follow(session, group[i], lane, known) for i in order}
        return [readings[i] for i in range(len(group))]

    async def _read_and_follow(self, session: Session, request: ReadRequest, lane: int, known: _Known) -> Reading:
        """Depth first, while the server still has the prompt's cache."""
        failed = Reading([None] * len(request.option_ids), None, "failed", raw=False)
        if (key := (tuple(request.prompt), tuple(request.option_ids))) not in known:
            try:
                known[key] = await self._read(session.client, request, lane)
                session.failures.note_success()
            except RequestError as error:
                session.failures.note(error)
                known[key] = failed
        reading, followed = known[key], []
        if request.follow and reading.status in ("ok", "unknown_option"):
            for further in request.follow(reading):
                followed.append(await self._read_and_follow(session, further, lane, known))
                if followed[-1].status == "failed":
                    return failed
        return replace(reading, followed=followed) if followed else reading

    async def _read(self, client: Client, request: ReadRequest, lane: int) -> Reading:
        too_long = Reading([None] * len(request.option_ids), None, "too_long", raw=False)
        if self._room(request.prompt, 1) < 1:
            return too_long
        try:
            found = await self.dialect.next_logprobs(client, request, lane)
        except Overflow:
            return too_long
        if any(logprob > 1e-3 for logprob in found.values()):
            raise HlvError(f"{self.server.url} sends logits for log-probabilities. Start it without --logprobs-mode.")
        logits = [found[token] if found.get(token, SENTINEL) > SENTINEL else None for token in request.option_ids]
        top = sorted((pair for pair in found.items() if pair[1] > SENTINEL), key=lambda pair: -pair[1])[:TOP_TOKENS]
        if self.dialect.float32_head and not self._tally.warned_of_rounding and _in_bfloat16(top):
            self._tally.warned_of_rounding = True
            log.warning(
                f"{self.server.url} rounds its logits to bfloat16, which can move an option's probability by a few "
                f"percent. Start it with {self.dialect.float32_head}, or set server.read_locally."
            )
        return Reading(logits, 0.0, "unknown_option" if None in logits else "ok", raw=False, top=top)

    async def _generate_all(self, client: Client, requests: Sequence[GenerateRequest], lane: int) -> list[Generation]:
        """Longest first: a slot forgets all that follows a branch, and shorter prompts branch off earlier."""
        order = sorted(range(len(requests)), key=lambda i: -len(requests[i].prompt))
        if self.dialect.slots is None:
            generations = await asyncio.gather(*(self._generate(client, requests[i], lane) for i in order))
        else:
            generations = [await self._generate(client, requests[i], lane) for i in order]
        by_index = dict(zip(order, generations, strict=True))
        return [by_index[i] for i in range(len(requests))]

    async def _generate(self, client: Client, request: GenerateRequest, lane: int) -> Generation:
        if request.read is not None:
            reading = await self._read(client, ReadRequest(request.prompt, request.read), lane)
            if reading.status == "too_long":
                return Generation([], "too_long")
            return Generation([], "stop", None, reading, _entropy_at_least(reading.top))
        tokens = [] if request.draft is None else request.draft
        logprobs: list[float] = []
        room = self._room(request.prompt, request.max_new_tokens)
        reason: FinishReason = "too_long" if self._room(request.prompt, 1) < 1 else "length"
        while reason == "length" and len(tokens) < room:
            prompt, wanted = [*request.prompt, *tokens], min(room - len(tokens), SEGMENT_TOKENS)
            # A server starts its noise afresh from the seed, so a trace's next segment would reuse the last one's.
            sent = replace(request, prompt=prompt, max_new_tokens=wanted, seed=seed_for(request.seed, len(prompt)))
            try:
                segment = await self._complete(client, sent, lane)
            except Overflow:
                reason = "length" if tokens else "too_long"
                break
            whole = replace(segment, tokens=[*tokens, *segment.tokens])
            n, reason = self._ending(whole, request.stop)
            logprobs += segment.logprobs or ()
            if reason != "length" or len(segment.tokens) < wanted:
                return Generation(whole.tokens[:n], reason, logprobs[:n] if request.logprobs else None)
            tokens += segment.tokens
        return Generation(list(tokens), reason, logprobs if request.logprobs else None)

    async def _complete(self, client: Client, request: GenerateRequest, lane: int) -> Completion:
        under_way, own = self._tally.under_way, object()
        try:
            completion = await self.dialect.complete(client, request, lane, partial(under_way.__setitem__, own))
        finally:
            under_way.pop(own, None)
        self._tally.finished += len(completion.tokens)
        return completion

    def _room(self, prompt: Sequence[int], wanted: int) -> int:
        """How many of the wanted new tokens fit."""
        limits = (self.dialect.context, self.chat.context_length)
        return min([wanted, *(limit - len(prompt) for limit in limits if limit)])

    def _ending(self, completion: Completion, stop: Sequence[str]) -> tuple[int, FinishReason]:
        """How many tokens to keep, and why. Judged here, so that every backend ends a reply by the same rule."""
        tokens = completion.tokens
        own_end = max(len(tokens) - (completion.ended_by == "token"), 0)
        end = next((i for i, token in enumerate(tokens) if token in self.chat.eos_ids), own_end)

        def has_stop(n: int) -> bool:
            text = self.chat.decode(tokens[:n])
            return any(marker in text for marker in stop)

        if stop and has_stop(end):
            return bisect_left(range(end), True, key=has_stop), "marker"
        return end, "length" if end == len(tokens) and completion.ended_by == "limit" else "stop"


def _entropy_at_least(top: Sequence[tuple[int, float]]) -> float:
    """The entropy if all the probability outside the likeliest tokens lay on one."""
    shares = [math.exp(logprob) for _, logprob in top]
    return -sum(share * math.log(share) for share in (*shares, 1 - sum(shares)) if share > 0)


def _in_bfloat16(top: Sequence[tuple[int, float]]) -> bool:
    """Whether the tokens' distances are all whole 64ths, as those between bfloat16 numbers above 2 are."""
    distances = {(top[0][1] - value) * 64 for _, value in top}
    return len(distances) >= 5 and all(abs(distance - round(distance)) < 1e-3 for distance in distances)
