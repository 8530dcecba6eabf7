"""What a source does for `rollouts`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import Program
from hlv_assets.hashing import seed_for
from hlv_assets.planning.work import Work, tokens_per_unit
from hlv_assets.studies.base import Cost, Done, ModelWork, Partition
from hlv_assets.studies.cross_cot.inside.cuts import cut_numbers, sentence_cuts
from hlv_assets.studies.cross_cot.inside.rollout_program import ANSWER_TOKENS, Brancher
from hlv_assets.studies.cross_cot.inside.rollout_units import Sample
from hlv_assets.studies.cross_cot.model_work import missing_traces
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.shard_schemas import ROLLOUT_SCHEMA, TRACE_SCHEMA
from hlv_assets.studies.cross_cot.sources import ModelSource, TraceRef
from hlv_assets.studies.cross_cot.traces import source_prompt

TOKENS_PER_SENTENCE = 20
"""A rough figure, for the estimate."""

_LENGTHS = pa.schema(map(TRACE_SCHEMA.field, ("key", "n_tokens")))


class RollingOut(ModelWork[CrossCotPlan]):
    """A unit is one sample from each cut of a trace."""

    role = "source"
    kind = "rollouts"
    schema = ROLLOUT_SCHEMA
    unit = "samples"
    as_fast_as = "traces"

    def units(self, plan: CrossCotPlan, partition: Partition) -> list[Work]:
        return [plan.rollouts(partition.owner).work]

    def compute(
        self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        assert isinstance(model, Model) and plan.config.rollouts
        config, source, chosen, chat = plan.config, partitions[0].owner, plan.config.rollouts.cuts, model.chat
        seeds: dict[TraceRef, dict[str, int]] = defaultdict(dict)
        for key in work.keys:
            trace, number = plan.rollouts(source).samples[key]
            seeds[trace][key] = seed_for("rollout", config.seed, trace.address, number)
        brancher = Brancher(chat, config.cue, config.max_new_tokens, plan.config.rollouts.temperature)

        def program(trace: TraceRef, text: str, truncated: bool) -> Program[Done]:
            prompt, cuts = source_prompt(chat, config, trace.item), sentence_cuts(text, chosen)
            rows = yield from brancher.roll_out(prompt, text, cuts, seeds[trace], truncated=truncated)
            return Done(rows, sum(row["n_tokens"] for row in rows))

        traces = plan.sources[source].stream(list(seeds))
        return model.engine.run(program(trace, row["reasoning"], row["truncated"]) for trace, row in traces)

    def cost(self, plan: CrossCotPlan, partitions: Sequence[Partition], missing: int) -> Cost:
        """As if each rollout were as long as the rest of its trace. One that is not written counts as a typical one."""
        source, (work, samples) = plan.sources[partitions[0].owner], plan.rollouts(partitions[0].owner)
        assert isinstance(source, ModelSource) and plan.config.rollouts
        cuts, typical = plan.config.rollouts.cuts, tokens_per_unit([source.work])
        n_samples = Counter(samples[key].trace.address for key in work.missing)
        traces = source.work.shards.rows(n_samples, _LENGTHS).to_pylist()
        known = sum(n_samples[trace["key"]] * _tokens(trace["n_tokens"], cuts) for trace in traces)
        awaited = work.awaited * _tokens(typical or plan.config.max_new_tokens, cuts)
        return Cost(round(known + awaited), bool(work.awaited and not typical))

    def name(self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, key: str) -> str:
        trace, number = self._sample(plan, partitions[0], key)
        return f"rollout {number} of item {trace.item.uid} of {trace.item.dataset}"

    def group(self, plan: CrossCotPlan, partition: Partition, key: str) -> str:
        """A trace's samples stay together, to share its cache."""
        return self._sample(plan, partition, key).trace.address

    def obstacle(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        return missing_traces(plan, partition)

    def _sample(self, plan: CrossCotPlan, partition: Partition, key: str) -> Sample:
        return plan.rollouts(partition.owner).samples[key]


def _tokens(length: float, cuts: int | list[int]) -> float:
    """What one sample from each cut of a trace of this length generates."""
    n_sentences = max(round(length / TOKENS_PER_SENTENCE), 1)
    numbers = cut_numbers(n_sentences, cuts)
    return sum(length * (1 - number / n_sentences) + ANSWER_TOKENS for number in numbers)
