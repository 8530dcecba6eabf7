"""A trace that grows in segments and can be probed at any cut. The study and the live rules both run on it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from os.path import commonprefix

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.markers import end_of_reasoning
from hlv_assets.engine.protocol import GenerateRequest, Generation, Program
from hlv_assets.hashing import seed_for
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.probes.probe import Probe, Use


def user_turn(config: CalibrationConfig, question: str, instruction: str | None = None) -> str:
    """What the model is asked."""
    text = config.prompts.question.replace("{question}", question)
    return text if instruction is None else f"{text}\n\n{instruction}"


class Reasoning:
    """Every request starts with the trace's own tokens, so the engine branches it from their cache."""

    def __init__(
        self, chat: ChatFormat, config: CalibrationConfig, question: str, seed: int, instruction: str | None = None
    ) -> None:
        user = user_turn(config, question, instruction)
        # A model with no reasoning block tends to answer at once, which would leave the budgets nothing to cut.
        unprompted = instruction is None and chat.markers is None
        self.tokens = chat.encode_text(config.prompts.trace_start) if unprompted else []
        self._chat, self._config, self._identity = chat, config, (seed, user)
        self._prompt = chat.reasoning_prompt(user)
        self._closing = chat.closing(config.prompts.answer_cue)
        self._sampling = replace(chat.sampling, temperature=config.temperature)
        self._stop = (end_of_reasoning(chat.markers),) if chat.markers else ()
        self._ended = False

    def grow(self, target: int) -> Program[None]:
        """Reason on until the trace has `target` tokens or ends."""
        while not self._ended and (missing := target - len(self.tokens)) > 0:
            # Segments share a seed. The engines draw by position, so they go on as one generation would.
            (new,) = yield [self._request("trace", 0, self.tokens, missing, self._stop)]
            written = [*self.tokens, *new.tokens]
            # The whole trace is searched, since a marker of several tokens may begin in the segment before.
            self.tokens = written[: self._chat.reasoning_length(written)]
            if new.finish_reason in ("stop", "marker") or len(self.tokens) < len(written):
                nudge = self._chat.encode_text(self._config.prompts.nudge) if self._config.extend else []
                self.tokens += nudge
                self._ended = not nudge
            else:
                self._ended = len(new.tokens) < missing

    def has_ended(self, checkpoint: int) -> bool:
        return self._ended and len(self.tokens) <= checkpoint

    def probe(
        self, checkpoint: int, lookahead: int = 0, uses: Collection[Use] = ("confidence", "samples")
    ) -> Program[Probe]:
        """Close the reasoning at a checkpoint and get an answer, with its confidence and samples if `uses` says so."""
        trace, config = self.tokens[:checkpoint], self._config
        cut, ended = len(trace), self.has_ended(checkpoint)
        ahead: Sequence[Generation] = []
        starts = [trace] * config.cabstop.self_consistency_k if "samples" in uses else []
        if lookahead and starts and not ended:
            ahead = yield [self._request(f"ahead {i}", cut, trace, lookahead, self._stop) for i in range(len(starts))]
            starts = [[*trace, *new.tokens[: self._chat.reasoning_length(new.tokens)]] for new in ahead]
        answer, *samples = yield [
            replace(self._ask("answer", cut, trace), logprobs=True),
            *(self._ask(f"sample {i}", cut, start) for i, start in enumerate(starts)),
        ]
        stated = Generation([], "stop")
        if "confidence" in uses:
            follow_up = self._chat.follow_up(config.prompts.confidence_request, config.prompts.confidence_cue)
            answered = [*trace, *self._closing, *answer.tokens, *follow_up]
            (stated,) = yield [self._request("confidence", cut, answered, config.confidence_tokens, ("%",))]

        decode = self._chat.decode
        return Probe(
            checkpoint=checkpoint,
            reasoning_tokens=cut,
            trace_ended=ended,
            answer=decode(answer.tokens),
            answer_finish=answer.finish_reason,
            answer_ends=[len(decode(answer.tokens[: n + 1])) for n in range(len(answer.tokens))],
            answer_logprobs=None if answer.logprobs is None else list(answer.logprobs),
            confidence_text=decode(stated.tokens),
            confidence_finish=stated.finish_reason,
            samples=[decode(sample.tokens) for sample in samples],
            sample_finishes=[sample.finish_reason for sample in samples],
            answer_tokens=len(answer.tokens),
            confidence_tokens=len(stated.tokens),
            sample_tokens=sum(len(new.tokens) for new in (*ahead, *samples)),
        )

    def text(self, cut: int | None = None) -> str:
        """The reasoning up to a cut. A character that the cut splits is left out."""
        texts = [self._chat.decode(self.tokens[:cut]), self._chat.decode(self.tokens)]
        return commonprefix(texts)  # noqa: RUF071 (these are texts, not paths)

    def _ask(self, role: str, cut: int, trace: Sequence[int]) -> GenerateRequest:
        ends = tuple(self._config.prompts.answer_end)
        return self._request(role, cut, [*trace, *self._closing], self._config.answer_tokens, ends)

    def _request(self, role: str, cut: int, after: Sequence[int], limit: int, stop: tuple[str, ...]) -> GenerateRequest:
        seed = seed_for(*self._identity, cut, role)
        return GenerateRequest([*self._prompt, *after], limit, self._sampling, seed, stop)
