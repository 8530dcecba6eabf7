"""An experiment, for the tests and the manual: a reader gives each trace a title."""

from typing import Annotated

import pyarrow as pa
from pydantic import Field

from hlv_assets.config.affects import Affects
from hlv_assets.engine.protocol import GenerateRequest
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.plan import READ
from hlv_assets.studies.cross_cot.sources.source import SourceTrace, with_traces
from hlv_assets.work.assets import model_asset
from hlv_assets.work.model_work import ModelWork
from hlv_assets.work.study import Part
from hlv_assets.work.units import Done, Unit


class TitleSettings(CrossCotConfig):
    title_tokens: Annotated[int, Affects("titles")] = Field(4, description="Tokens allowed for a title.")


class Titling(ModelWork):
    name, role, activity = "titles", "reader", "titling"
    schema = pa.schema({"key": pa.string(), "title": pa.string()})

    def plan(self, work):
        source, tokens = self.study.source_of(work.partition), self.study.config.title_tokens
        for trace in source.traces:
            yield Unit(fingerprint(trace.digest), SourceTrace(source, trace), f"a title of {trace.item.label}", tokens)

    def compute(self, units, model):
        def ask(unit, text):
            prompt = model.chat.reasoning_prompt(f"Give this a title: {text}")
            (reply,) = yield [GenerateRequest(prompt, self.study.config.title_tokens)]
            return Done([{"key": unit.key, "title": model.chat.decode(reply.tokens)}], len(reply.tokens))

        return model.engine.run(ask(unit, row["reasoning"]) for (unit,), row in with_traces(units))


@model_asset(READ, Titling, deps=("traces",), only_if=lambda plan, cell: cell.model in plan.readers)
def titles(plan, cell, con):
    """A reader's title for each trace of a source."""
    (work,) = plan.of(Titling).works(cell)
    rows = [row | cell.where | {"uid": work.units[row["key"]].input.trace.item.uid} for row in work.rows().to_pylist()]
    return {"titles": pa.Table.from_pylist(rows)}


PART = Part([titles], settings=TitleSettings)
