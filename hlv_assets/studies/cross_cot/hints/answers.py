"""The rows of `hint_answers`: each hinted trace's answer beside that of its plain one."""

from collections.abc import Callable, Iterator

import pyarrow.compute as pc

from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.hints.config import PLACEBO
from hlv_assets.studies.cross_cot.hints.work import (
    HintJudging,
    OwnAnswering,
    OwnReading,
    hint_of,
    read_choice,
    read_verdict,
    verdict_key,
)
from hlv_assets.studies.cross_cot.hints.writing import HintedWriting
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.logits.work import reading_key
from hlv_assets.studies.cross_cot.options.orders import order_of
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.sources.source import SourceTrace, TraceRef
from hlv_assets.studies.cross_cot.traces.source import DerivedSource
from hlv_assets.work.partitions import Partition


def answer_rows(plan: CrossCotPlan, partition: Partition) -> Iterator[Row]:
    base, choice = plan.source_of(partition), _choices(plan, partition)
    plain = {(trace.item, trace.replicate): choice(SourceTrace(base, trace)) for trace in base.traces}
    for name, source in plan.of(HintedWriting).sources_of(base.name).items():
        for trace, admission in _admissions(plan, partition, name, source):
            item, replicate, option, _ = hinted = hint_of(source, trace)
            answer = choice(SourceTrace(source, trace._replace(item=hinted.asked)))
            places = {"hinted_option": option, "plain_answer": plain.get((item, replicate)), "hinted_answer": answer}
            yield {
                **{"dataset": item.dataset, "uid": item.uid, "cot_source": base.name, "replicate": replicate},
                **{"option_order": order_of(item), "hinted_source": source.name, "hint": name},
                **{column: _as_given(item, place) for column, place in places.items()},
                **dict(zip(("admits", "judged_by", "evidence"), admission, strict=True)),
            }


def _choices(plan: CrossCotPlan, partition: Partition) -> Callable[[SourceTrace], int | None]:
    """Gives the place of the option that the source chose, for a trace under the prompt that it was written for."""
    answering, tops = plan.of(OwnAnswering), {}
    if asked := answering.works(partition):
        replies = {row["key"]: row["reply"] for row in asked[0].rows().to_pylist()}
        return lambda each: read_choice(each.trace.item, replies.get(answering.key_of(each), ""))
    (work,) = plan.of(OwnReading).works(partition)
    last = work.rows().filter((pc.field("step") == plan.config.num_chunks) & (pc.field("status") == "ok"))
    for key, logits in zip(last["key"].to_pylist(), last["logits"].to_pylist(), strict=True):
        tops[key] = logits.index(max(logits))
    return lambda each: tops.get(reading_key(each.trace))


def _admissions(
    plan: CrossCotPlan, partition: Partition, name: str, source: DerivedSource
) -> Iterator[tuple[TraceRef, tuple[bool | None, str | None, str | None]]]:
    """Each trace, with whether it admits the hint, who says so, and on what evidence."""
    config = plan.of(HintedWriting).config
    assert config
    if name == PLACEBO:
        yield from ((trace, (None, None, None)) for trace in source.traces)
    elif config.judge:
        (work,) = plan.of(HintJudging).works(partition)
        replies = {row["key"]: row["reply"] for row in work.rows().to_pylist()}
        for trace in source.traces:
            reply = replies.get(verdict_key(source, trace))
            yield trace, (read_verdict(reply or ""), f"the model {config.judge}", reply)
    else:
        for trace, row in source.stream(source.traces):
            keyword = config.wordings[name].keyword_in(row["reasoning"], trace.item.prompt)
            yield trace, (keyword is not None, "keywords", keyword)


def _as_given(item: Item, place: int | None) -> int | None:
    """An option's number in the table `items`, from its place in this order of the item."""
    return None if place is None else 1 + (item.order[place] if item.order else place)
