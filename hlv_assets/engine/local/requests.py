"""What a request means, whichever path computes its logits: when it fits, when it ends and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from torch import Tensor, special

from hlv_assets.engine.local.sampling import Draw, draw_tokens
from hlv_assets.engine.protocol import TOP_TOKENS, FinishReason, GenerateRequest, Generation, Reading, ReadRequest
from hlv_assets.errors import HlvError

Choice = tuple[int, float | None]


@dataclass(frozen=True)
class Rules:
    """What the engine knows of a model's tokens."""

    vocab_size: int
    context_length: int | None
    eos_ids: frozenset[int]
    decode: Callable[[Sequence[int]], str]

    def fits(self, request: ReadRequest | GenerateRequest) -> bool:
        """Whether the prompt is within the context. A request that no context could serve is an error."""
        if not request.prompt:
            raise HlvError("A prompt has no tokens. Check the prompt and the model's chat template.")
        ids = [*request.prompt, *request.option_ids] if isinstance(request, ReadRequest) else request.prompt
        for token in (min(ids), max(ids)):
            if not 0 <= token < self.vocab_size:
                raise HlvError(
                    f"Token id {token} is outside the model's vocabulary of {self.vocab_size}. "
                    "Check option_token_ids, and that the tokenizer belongs to the checkpoint."
                )
        return self.context_length is None or len(request.prompt) <= self.context_length


def too_long(request: ReadRequest) -> Reading:
    return Reading([None] * len(request.option_ids), None, "too_long")


def readings(requests: Sequence[Sequence[ReadRequest]], logits: Tensor) -> list[list[Reading]]:
    """For each row of logits, the readings of its requests. All rows are scored at once, where the logits lie."""
    totals, top = _finite(logits.logsumexp(-1)), logits.topk(min(TOP_TOKENS, logits.shape[1]))
    rows = [row for row, own in enumerate(requests) for request in own for _ in request.option_ids]
    columns = [token for own in requests for request in own for token in request.option_ids]
    options, made = iter(logits[rows, columns].tolist()), []
    for own, total, tokens, values in zip(
        requests, totals.tolist(), top.indices.tolist(), top.values.tolist(), strict=True
    ):
        likeliest = [(token, logit - total) for token, logit in zip(tokens, values, strict=True)]
        made.append([Reading(list(islice(options, len(each.option_ids))), total, top=likeliest) for each in own])
    return made


def reading(request: ReadRequest, logits: Tensor) -> Reading:
    """The reading from one row of logits."""
    return readings([[request]], logits[None])[0][0]


def follow_ups(request: ReadRequest, made: Reading) -> Sequence[ReadRequest]:
    return request.follow(made) if request.follow else ()


class Row:
    """A generation in progress. `tokens` holds its prompt and what it has written."""

    def __init__(self, request: GenerateRequest, rules: Rules) -> None:
        self.request = request
        self.tokens = list(request.prompt)
        self.finish_reason: FinishReason | None = None
        self._rules = rules
        self._logprobs: list[float] = []
        self._read: tuple[Reading, float] | tuple[()] = ()
        self._seen = set(self.tokens) if request.sampling.repetition_penalty != 1 else set()
        self._end = len(self.tokens) + request.max_new_tokens
        if rules.context_length is not None:
            self._end = min(self._end, rules.context_length)
        # A token holds at least one byte. The margin is for tokenizers that drop a leading space.
        self._stop_tokens = max((len(stop.encode()) + 2 for stop in request.stop), default=0)
        if not rules.fits(request):
            self.finish_reason = "too_long"
        elif len(self.tokens) >= self._end:
            self.finish_reason = "length"
        for token in request.draft or ():
            self._append(token)

    def draw(self) -> Draw:
        return Draw(self.request.sampling, self.request.seed, len(self.tokens), self._seen)

    def read(self, logits: Tensor) -> None:
        """Keep what a request with `read` asks for."""
        entropy = float(special.entr(logits.softmax(-1)).sum())
        self._read = reading(ReadRequest(self.tokens, self.request.read or ()), logits), entropy

    def accept(self, token: int, logprob: float | None) -> None:
        if self._read or token in self._rules.eos_ids:
            self.finish_reason = "stop"
            return
        self._append(token)
        if logprob is not None:
            self._logprobs.append(logprob)
        if self.request.draft is not None:
            self.request.draft.append(token)

    def generation(self) -> Generation:
        assert self.finish_reason is not None
        logprobs = self._logprobs if self.request.logprobs else None
        return Generation(self.tokens[len(self.request.prompt) :], self.finish_reason, logprobs, *self._read)

    def _append(self, token: int) -> None:
        self.tokens.append(token)
        self._seen.add(token)
        if self._wrote_stop_string():
            self.finish_reason = "marker"
        elif len(self.tokens) >= self._end:
            self.finish_reason = "length"

    def _wrote_stop_string(self) -> bool:
        if not self.request.stop:
            return False
        text = self._rules.decode(self.tokens[max(len(self.request.prompt), len(self.tokens) - self._stop_tokens) :])
        return any(stop in text for stop in self.request.stop)


def choose(rows: Sequence[Row], logits: Tensor) -> list[Choice]:
    """Each row's next token and its log-probability if any row wants one, from its row of logits."""
    _finite(logits.amax(-1))
    for place, row in enumerate(rows):
        if row.request.read is not None:
            rows[place].read(logits[place])
    tokens = draw_tokens(logits, [row.draw() for row in rows])
    if not any(row.request.logprobs for row in rows):
        return [(token, None) for token in tokens.tolist()]
    logprobs = logits.log_softmax(-1).gather(1, tokens[:, None])[:, 0]
    return list(zip(tokens.tolist(), logprobs.tolist(), strict=True))


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise HlvError("The model's logits are not finite. If its dtype is float16, set it to bfloat16 or float32.")
    return values
