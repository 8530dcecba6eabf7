"""What a model does for the estimators: it answers after a prefix. The raw replies are stored."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

import pyarrow as pa

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import ChatProgram, ChatRequest, GenerateRequest, Program, Sampling
from hlv_assets.hashing import fingerprint, seed_for
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.estimates.config import Asking, estimators_of
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.reader_work import TOKENS_PER_PROMPT, TOKENS_PER_WORD, ReaderWork
from hlv_assets.studies.cross_cot.sources.source import (
    Source,
    TraceRef,
    studied,
    studied_to_come,
    with_traces,
)
from hlv_assets.studies.cross_cot.text.prefixes import prefixes
from hlv_assets.work.model_work import Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Awaited, Done, Unit

TraceIn = Literal["reasoning", "own_turn", "prompt"]

REPLY_SCHEMA = pa.schema(
    {"key": pa.string(), "replies": pa.list_(pa.string()), "finish_reasons": pa.list_(pa.string())}
)


class Query(NamedTuple):
    """What one estimator asks at one step of a trace. `trace_in` is where the model finds the prefix."""

    source: Source
    trace: TraceRef
    estimator: str
    step: int
    trace_in: TraceIn
    asking: Asking


Prefixed = list[tuple[Unit[Query], str]]
"""The units of one trace, each with its prefix."""


class Replying(ReaderWork[Query]):
    """A unit is one estimator's replies at one step of an item's first trace. Step 0 has one key for all sources."""

    name, role, activity, unit = "replies", "estimator", "replying", "estimates"
    schema = REPLY_SCHEMA
    tokens_are_caps = True

    def __init__(self, study: CrossCotPlan) -> None:
        super().__init__(study)
        self.estimators = estimators_of(study.config)
        self._units = cache(self._units_of)

    def needed(self, cell: Partition) -> Iterable[Work[Query]]:
        """Only a hosted API goes by the model's own `sampling`. Controls are not asked about."""
        is_asked = self.estimators.asked and cell.model in self.study.settings.chosen_readers
        if is_asked and not self.study.source_of(cell).control:
            model = self.reader(cell.owner)
            yield self.work(cell, model, self.settings(model, () if model.config.hosted else ("sampling",)))

    def plan(self, work: Work[Query]) -> Iterable[Unit[Query]]:
        model, source = work.partition
        trace_in = "own_turn" if model == source else "prompt"
        return self._units(source, trace_in if work.model.config.hosted else "reasoning")

    def awaited(self, work: Work[Query]) -> Awaited:
        unwritten = studied_to_come(self.study.source_of(work.partition))
        n_traces = sum(not replicate for _, replicate in unwritten)
        n_steps = sum(len(each.steps) for each in self.estimators.asked.values())
        return Awaited(n_traces * n_steps, TOKENS_PER_PROMPT + self.study.config.max_new_tokens)

    def compute(self, units: Sequence[Unit[Query]], model: Model) -> Iterator[Done]:
        return model.engine.run(_branch(model.chat, self.study.config, trace) for trace in self._prefixed(units))

    def compute_hosted(self, units: Sequence[Unit[Query]], model: HostedModel) -> Iterator[Done]:
        asked = (each for trace in self._prefixed(units) for each in trace)
        return model.engine.run(_ask_hosted(self.study.config, *each) for each in asked)

    def remarks(self) -> Iterable[str]:
        if self.estimators.over_traces and self.study.config.replicates == 1:
            yield "`over_traces` equals the logits wherever an item has one trace. Raise `cross_cot.replicates`."

    def _prefixed(self, units: Sequence[Unit[Query]]) -> Iterator[Prefixed]:
        config = self.study.config
        for own, row in with_traces(units):
            texts = prefixes(row["reasoning"], config.num_chunks, config.method, config.protocol)
            yield [(unit, texts[unit.input.step]) for unit in own]

    def _units_of(self, name: str, trace_in: TraceIn) -> list[Unit[Query]]:
        config, source = self.study.config, self.study.sources[name]
        first: dict[tuple[str, str], TraceRef] = {}
        for trace in sorted(studied(source.traces), key=lambda trace: trace.replicate):
            if trace.item.prompt:
                first.setdefault((trace.item.dataset, trace.item.uid), trace)
        units = []
        for trace in first.values():
            for kind, estimator in self.estimators.asked.items():
                asking = estimator.asking(trace.item, config.cue)
                # A hosted model cannot be kept from thinking again, so its replies get the allowance of a trace.
                hosted = asking._replace(cue="", max_new_tokens=config.max_new_tokens)
                asking = asking._replace(request="") if trace_in == "reasoning" else hosted
                steps = estimator.chosen(config.num_chunks) or ()
                units += [self._unit(Query(source, trace, kind, step, trace_in, asking)) for step in steps]
        return units

    def _unit(self, query: Query) -> Unit[Query]:
        """Its tokens are as if it shared no prefix with others, and every reply used its allowance."""
        trace, asking, progress = query.trace, query.asking, query.step / self.study.config.num_chunks
        shown_as = self.estimators.trace_prompt if query.trace_in == "prompt" else query.trace_in
        prefix = (trace.cut_digest, progress, shown_as) if query.step else None
        key = fingerprint(trace.item.prompt_key, prefix, query.estimator, asking)
        label = f"`{query.estimator}` at step {query.step} of {query.source.name}'s trace of {trace.item.label}"
        tokens = TOKENS_PER_PROMPT + TOKENS_PER_WORD * trace.n_words * progress + asking.n * asking.max_new_tokens
        return Unit(key, query, label, tokens, trace.item.prompt_key)


def _branch(chat: ChatFormat, config: CrossCotConfig, trace: Prefixed) -> Program[Done]:
    """One program asks all about a trace, so every step, estimator and sample branches from one cache."""
    requests = []
    for unit, prefix in trace:
        asking = unit.input.asking
        (prompt,) = chat.injected(unit.input.trace.item.prompt, [prefix], asking.cue, config.protocol)
        sampling = Sampling(temperature=asking.temperature)
        requests += [GenerateRequest(prompt, asking.max_new_tokens, sampling, seed) for seed in _seeds(config, unit)]
    outputs = yield requests
    replies = ((chat.decode(output.tokens), output.finish_reason) for output in outputs)
    rows = [_row(unit, list(islice(replies, unit.input.asking.n))) for unit, _ in trace]
    return Done(rows, max(len(request.prompt) for request in requests) + sum(len(each.tokens) for each in outputs))


def _ask_hosted(config: CrossCotConfig, unit: Unit[Query], prefix: str) -> ChatProgram[Done]:
    prompt, asking = unit.input.trace.item.prompt, unit.input.asking
    if not prefix.strip():
        messages = [("user", f"{prompt}\n\n{asking.request}")]
    elif unit.input.trace_in == "own_turn":
        messages = [("user", prompt), ("assistant", prefix), ("user", asking.request)]
    else:
        shown = estimators_of(config).trace_prompt.replace("{trace}", prefix)
        messages = [("user", f"{prompt}\n\n{shown}\n\n{asking.request}")]
    replies = yield [ChatRequest(messages, asking.max_new_tokens, asking.temperature, s) for s in _seeds(config, unit)]
    row = _row(unit, [(reply.content, reply.finish_reason) for reply in replies])
    return Done([row], sum(reply.n_tokens or 0 for reply in replies))


def _seeds(config: CrossCotConfig, unit: Unit[Query]) -> list[int]:
    return [seed_for("estimate", config.seed, unit.key, sample) for sample in range(unit.input.asking.n)]


def _row(unit: Unit[Query], replies: Sequence[tuple[str, str]]) -> Row:
    texts, finish_reasons = zip(*replies, strict=True)
    return {"key": unit.key, "replies": list(texts), "finish_reasons": list(finish_reasons)}
