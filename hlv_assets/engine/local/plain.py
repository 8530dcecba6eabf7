"""The slow path, for any causal model: one sequence at a time, with the model's own attention and cache."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from hlv_assets.engine.local.head import float32_head
from hlv_assets.engine.local.limits import does_not_fit, is_out_of_memory
from hlv_assets.engine.local.loading import input_device
from hlv_assets.engine.local.requests import Row, Rules, choose, follow_ups, reading, too_long
from hlv_assets.engine.protocol import GenerateRequest, Generation, Program, Reading, ReadRequest

T = TypeVar("T")

CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")


def rope_switch_length(config: Any) -> int | None:
    """The length past which a model rotates every token differently, if it has one."""
    parameters = getattr(config, "rope_parameters", None) or {}
    for rope in [parameters, *(each for each in parameters.values() if isinstance(each, dict))]:
        if "dynamic" in rope.get("rope_type", ""):
            return config.max_position_embeddings
        if rope.get("rope_type") == "longrope":
            return rope.get("original_max_position_embeddings", config.max_position_embeddings)
    return None


class PlainModel:
    """Runs one sequence."""

    def __init__(self, model: Any) -> None:
        self.tokens_computed = 0
        self._model = model
        self._device = input_device(model)
        parameters = inspect.signature(model.forward).parameters
        self._arguments = {"logits_to_keep": 1} if "logits_to_keep" in parameters else {}
        self._cache_argument = next((name for name in CACHE_ARGUMENTS if name in parameters), None)
        self._switch_length = rope_switch_length(model.config.get_text_config())

    def logits(self, tokens: Sequence[int]) -> Tensor:
        """The logits after a whole sequence, as one row."""
        if self._is_past_switch(tokens):
            # A dynamic rotary embedding keeps the frequencies of its longest input until it sees a short one.
            self._forward(tokens[:1], 0, use_cache=False)
        return self._forward(tokens, 0, use_cache=False)[0]

    def step(self, tokens: Sequence[int], cache: Any) -> tuple[Tensor, Any]:
        """The logits after a sequence, and its cache. A cache that is passed in holds all but the last token."""
        if self._cache_argument is None or self._is_past_switch(tokens):
            return self.logits(tokens), None
        start = 0 if cache is None else len(tokens) - 1
        logits, output = self._forward(tokens, start, use_cache=True, **{self._cache_argument: cache})
        return logits, next((output[name] for name in output if name in CACHE_ARGUMENTS), None)

    def _is_past_switch(self, tokens: Sequence[int]) -> bool:
        return self._switch_length is not None and len(tokens) > self._switch_length

    @torch.inference_mode()
    def _forward(self, tokens: Sequence[int], start: int, **arguments: Any) -> tuple[Tensor, Any]:
        ids = torch.tensor([list(tokens[start:])], device=self._device)
        try:
            with float32_head(self._model):
                output = self._model(input_ids=ids, **self._arguments, **arguments)
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise does_not_fit(len(tokens)) from error
            raise
        self.tokens_computed += ids.shape[1]
        return output.logits[:, -1].float(), output


def read_plainly(model: PlainModel, rules: Rules, groups: Iterable[Sequence[ReadRequest]]) -> Iterator[list[Reading]]:
    """One pass for each distinct prompt of a group."""
    return (_read(model, rules, requests) for requests in groups)


def _read(model: PlainModel, rules: Rules, requests: Sequence[ReadRequest]) -> list[Reading]:
    prompts = dict.fromkeys(tuple(request.prompt) for request in requests if rules.fits(request))
    logits = {prompt: model.logits(prompt)[0].cpu() for prompt in prompts}

    def answer(request: ReadRequest) -> Reading:
        if (row := logits.get(tuple(request.prompt))) is None:
            return too_long(request)
        made = reading(request, row)
        return replace(made, followed=tuple(_read(model, rules, follow_ups(request, made))))

    return list(map(answer, requests))


def run_plainly(model: PlainModel, rules: Rules, programs: Iterable[Program[T]]) -> Iterator[T]:
    """One program after another."""
    for program in programs:
        try:
            requests = next(program)
            while True:
                requests = program.send(_generate(model, rules, requests))
        except StopIteration as stop:
            yield stop.value


def _generate(model: PlainModel, rules: Rules, requests: Sequence[GenerateRequest]) -> list[Generation]:
    """Requests with the same prompt each start from a copy of its cache."""
    rows = [Row(request, rules) for request in requests]
    alike: dict[tuple[int, ...], list[Row]] = {}
    for row in rows:
        if row.finish_reason is None:
            alike.setdefault(tuple(row.tokens), []).append(row)
    for prompt, sharing in alike.items():
        start = model.step(prompt, None)
        for row in sharing:
            with torch.inference_mode():
                logits, cache = start if row is sharing[-1] else deepcopy(start)
            row.accept(*choose([row], logits)[0])
            while row.finish_reason is None:
                logits, cache = model.step(row.tokens, cache)
                row.accept(*choose([row], logits)[0])
    return [row.generation() for row in rows]
