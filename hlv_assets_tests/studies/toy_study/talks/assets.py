import pyarrow as pa

from hlv_assets.engine.protocol import GenerateRequest
from hlv_assets.report.elements import Chapter, Statement
from hlv_assets.work.assets import model_asset, table_asset
from hlv_assets.work.model_work import ModelWork
from hlv_assets.work.partitions import SUMMARY, Stage
from hlv_assets.work.study import Part
from hlv_assets.work.units import Done, Unit

TALK = Stage("talk_about_words", "Has a model talk about each word.", models="hlv_talkers")


class Talking(ModelWork):
    name, role, activity = "talk", "talker", "talking"
    schema = pa.schema({"key": pa.string(), "n_tokens": pa.int32()})
    tokens_are_caps = True

    def plan(self, work):
        return [Unit(word, word, f"the talk on {word}", self.study.config.tokens) for word in self.study.config.words]

    def compute(self, units, model):
        def talk(unit):
            (output,) = yield [GenerateRequest(model.chat.reasoning_prompt(unit.input), self.study.config.tokens)]
            return Done([{"key": unit.key, "n_tokens": len(output.tokens)}], len(output.tokens))

        return model.engine.run(map(talk, units))


@model_asset(TALK, Talking, settings=("toy.words",))
def talks(plan, partition, con):
    """How much a model says about each word."""
    rows = plan.of(Talking).works(partition)[0].rows().rename_columns(["word", "n_tokens"])
    return {"talks": rows.append_column("model", pa.repeat(partition.model, len(rows)))}


@table_asset(SUMMARY, deps=("talks",))
def talk_totals(plan, partition, con):
    """How much all models say."""
    return {"talk_totals": con.sql("SELECT sum(n_tokens) AS n_tokens FROM talks")}


def report(con):
    ((total,),) = con.sql("FROM talk_totals").fetchall()
    return Chapter(findings=[Statement("How much do the models talk?", [f"They wrote {total} tokens."])])


PART = Part([talks, talk_totals], report=report)
