"""What a reader does for `sentence_effects`: it reads a trace at the end of every sentence."""

from collections.abc import Iterator, Sequence
from itertools import tee

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.planning.work import Work
from hlv_assets.studies.base import Cost, Done, ModelWork, Partition
from hlv_assets.studies.cross_cot.inside.cuts import SentenceCut, sentence_cuts
from hlv_assets.studies.cross_cot.model_work import TOKENS_PER_PROMPT, TOKENS_PER_WORD, Reading, missing_traces, named
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.prefixes import as_read
from hlv_assets.studies.cross_cot.reading import ItemPrefixes, option_mass, read_prefixes
from hlv_assets.studies.cross_cot.shard_schemas import SENTENCE_SCHEMA
from hlv_assets.studies.cross_cot.sources import TraceRef

WORDS_PER_SENTENCE = 15
TOKENS_PER_CUE = 8
"""Rough figures, for the estimate."""


class SentenceReading(ModelWork[CrossCotPlan]):
    """A unit is all the cuts of one trace, the empty one included."""

    role = "reader"
    kind = "sentences"
    schema = SENTENCE_SCHEMA
    as_fast_as = "logits"

    def units(self, plan: CrossCotPlan, partition: Partition) -> list[Work]:
        model, source = partition.owner, plan.sources[partition.source or ""]
        if source.control:
            return []
        unwritten = sum(not item.order for item, _ in source.unwritten)
        keys = list(plan.readings_as_given(source.name))
        return [Work(plan.identity(model), plan.sentence_shards[model], keys, unwritten)]

    def compute(
        self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        assert isinstance(model, Model)
        config, (to_ask, to_store) = plan.config, tee(_cut_traces(plan, partitions, set(work.keys)))

        def prefixes(trace: TraceRef, text: str, cuts: Sequence[SentenceCut]) -> ItemPrefixes:
            texts = [as_read(text[: cut.end_offset], config.method, config.protocol) for cut in cuts]
            return ItemPrefixes(trace.item.prompt, tuple(trace.item.letters), [texts])

        items = (prefixes(trace, text, cuts) for _, trace, text, cuts in to_ask)
        readings = read_prefixes(model, items, config.cue, config.protocol, config.reading)
        for (steps,), (key, _, _, cuts) in zip(readings, to_store, strict=True):
            if all(step.reading.status != "failed" for step in steps):
                rows = [
                    {"key": key, **cut._asdict(), "logits": list(step.reading.logits), "status": step.reading.status}
                    | {"option_mass": option_mass(step.reading)}
                    for cut, step in zip(cuts, steps, strict=True)
                ]
                yield Done(rows, len(steps[-1].request.prompt) + TOKENS_PER_CUE * len(steps))

    def cost(self, plan: CrossCotPlan, partitions: Sequence[Partition], missing: int) -> Cost:
        """From the mean length of the traces that are written, or else from the longest that one may have."""
        assert plan.config.sentences
        sizes = [same[0].n_words for cell in partitions for same in plan.readings_as_given(cell.source).values()]
        words = sum(sizes) / len(sizes) if sizes else plan.config.max_new_tokens / TOKENS_PER_WORD
        cues = TOKENS_PER_CUE * min(words / WORDS_PER_SENTENCE + 1, plan.config.sentences.max_cuts)
        return Cost(round(missing * (TOKENS_PER_PROMPT + TOKENS_PER_WORD * words + cues)), not sizes)

    def name(self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, key: str) -> str:
        traces = ((cell.source, plan.readings_as_given(cell.source).get(key)) for cell in partitions)
        return next(
            f"the sentences of {source}'s trace of item {named(same[0].item)}" for source, same in traces if same
        )

    def refusal(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        return Reading().refusal(plan, partition)

    def obstacle(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        return missing_traces(plan, partition)


def _cut_traces(
    plan: CrossCotPlan, partitions: Sequence[Partition], left: set[str]
) -> Iterator[tuple[str, TraceRef, str, list[SentenceCut]]]:
    assert plan.config.sentences
    for source in (cell.source or "" for cell in partitions):
        keys = {same[0]: key for key, same in plan.readings_as_given(source).items() if key in left}
        left.difference_update(keys.values())
        for trace, row in plan.sources[source].stream(list(keys)):
            yield keys[trace], trace, row["reasoning"], sentence_cuts(row["reasoning"], plan.config.sentences.max_cuts)
