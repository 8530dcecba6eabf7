"""A source finishes one of its traces again and again, from each of some cuts, and answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import Any

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.markers import end_of_reasoning
from hlv_assets.engine.protocol import GenerateRequest, Generation, Program, Sampling
from hlv_assets.hashing import seed_for
from hlv_assets.studies.cross_cot.text.segments import SentenceCut

ANSWER_TOKENS = 8

MOST_AT_ONCE = 16
TOKENS_AT_ONCE = 32_768
"""A trace's rollouts share one cache. The longer the trace, the fewer run side by side, so that they fit into it."""


@dataclass(frozen=True)
class Brancher:
    """`max_new_tokens` caps a prefix and its rollout together."""

    chat: ChatFormat
    cue: str
    max_new_tokens: int
    temperature: float | None = None

    @property
    def sampling(self) -> Sampling:
        """The source's own. Greedy rollouts would all be alike, and every change of the answer would look certain."""
        return replace(self.chat.sampling, temperature=self.temperature or self.chat.sampling.temperature or 1.0)

    def roll_out(
        self,
        prompt: Sequence[int],
        reasoning: str,
        cuts: Sequence[SentenceCut],
        seeds: Mapping[str, int],
        *,
        truncated: bool = False,
    ) -> Program[list[dict[str, Any]]]:
        """A row of `ROLLOUT_SCHEMA` for each cut and each unit in `seeds`.

        It goes from the last cut back to the first, so the trace is computed once, and its cache only shrinks.
        """
        tokens, keys, rows = self.chat.encode_text(reasoning), list(seeds), []
        at_once = min(max(TOKENS_AT_ONCE // max(len(tokens), 1), 1), MOST_AT_ONCE)
        for cut in reversed(cuts):
            length = token_cut(self.chat, tokens, reasoning[: cut.end_offset])
            # After its last sentence the trace has ended, and only the answer is left to chance.
            room = 0 if cut == cuts[-1] else max(self.max_new_tokens - length, 0)
            for some in (keys[first : first + at_once] for first in range(0, len(keys), at_once)):
                own_seeds = [seed_for(seeds[key], cut.end_offset) for key in some]
                found = yield from self._finish([*prompt, *tokens[:length]], room, own_seeds)
                ended = {"finish_reason": "length" if truncated else "stop"} if cut == cuts[-1] else {}
                rows += [{"key": key, **cut._asdict(), **row, **ended} for key, row in zip(some, found, strict=True)]
        return rows

    def _finish(self, start: list[int], room: int, seeds: Sequence[int]) -> Program[list[dict[str, Any]]]:
        chat = self.chat
        stop = (end_of_reasoning(chat.markers),) if chat.markers else ()
        request = GenerateRequest(start, room, self.sampling, stop=stop, forget_branches=True)
        rollouts: Sequence[Generation] = yield [replace(request, seed=seed) for seed in seeds]
        written = [each.tokens[: chat.reasoning_length(each.tokens)] for each in rollouts]
        closing = chat.closing(self.cue.rstrip(" "))
        answers = yield [
            GenerateRequest([*start, *tokens, *closing], ANSWER_TOKENS, self.sampling, seed_for(seed, "answer"))
            for tokens, seed in zip(written, seeds, strict=True)
        ]
        return [
            {
                "continuation": chat.decode(tokens),
                "n_tokens": len(tokens) + len(answer.tokens),
                "finish_reason": "stop" if rollout.finish_reason == "marker" else rollout.finish_reason,
                "reply": chat.decode(answer.tokens),
            }
            for rollout, tokens, answer in zip(rollouts, written, answers, strict=True)
        ]


def token_cut(chat: ChatFormat, tokens: Sequence[int], prefix: str) -> int:
    """How many of a trace's tokens it takes to hold a prefix.

    A full stop and the line breaks after it are often one token. After the stop alone, a model would seldom start the
    new paragraph that it started in the trace.
    """
    own = chat.encode_text(prefix)
    shared = len(commonprefix([own, list(tokens)]))  # noqa: RUF071 (these are tokens, not paths)
    rest = chat.decode(own[shared:])
    ends = range(shared, len(tokens))
    return next((end for end in ends if len(chat.decode(tokens[shared:end])) >= len(rest)), len(tokens))
