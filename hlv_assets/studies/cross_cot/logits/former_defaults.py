"""The defaults under which earlier releases stored this study's work. `CHANGELOG.md` has the same list."""

import json
from collections.abc import Iterator

from hlv_assets.files.record import Record
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.cross_cot.items.prompts import QUESTION_PROMPT
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.running_text import passage_fields
from hlv_assets.work.units import FormerDefault


def former_defaults(study: CrossCotPlan) -> Iterator[FormerDefault]:
    """In the order of the work that they decide. Trying one takes a plan, so unlikely ones are left out."""
    config, items = study.config, study.datasets
    may_have_unspaced = any(trace.n_unspaced for source in study.sources.values() for trace in source.traces)
    for name, dataset in study.settings.datasets.items():
        if dataset.prompt and any(field.lower() == "inputq" for item in items[name] for field in item.fields):
            may_have_unspaced = True  # The former prompt has other traces.
            change = f"`datasets.{name}.prompt` comes before the records' own InputQ"
            yield FormerDefault({"datasets": {name: {"prompt": None}}}, change, "Removing that setting")
        if not dataset.prompt and (
            passages := passage_fields(Record(dict(items[name][0].fields), ""), "", ["context"])
        ):
            change = f"The default prompt of `datasets.{name}` shows the field {passages[0]}"
            yield FormerDefault(
                {"datasets": {name: {"prompt": QUESTION_PROMPT}}}, change, f"`prompt: {json.dumps(QUESTION_PROMPT)}`"
            )
    stored = {shards.settings.get("reading") for shards in ShardSet.all(study.project.layout.shards, "logits")}
    if config.reading == "through_formatting" and "reading" not in config.model_fields_set and None in stored:
        yield _setting("reading", "first_token", "The default of `cross_cot.reading` is `through_formatting`")
    if config.reading == "through_formatting" and "through_formatting" in stored:
        yield _setting("reading", "through_formatting_1", "`through_formatting` does not count the word 'A'")
    if config.splits_unspaced_text and may_have_unspaced and stored:
        yield _setting("method", "whitespace", "The method `token` counts characters of Chinese and the like as words")
    if "redacted" in config.controls and "redaction" not in config.model_fields_set and stored:
        yield _setting("redaction", 1, "The default of `cross_cot.redaction` is 2")


def _setting(name: str, value: object, change: str) -> FormerDefault:
    return FormerDefault({"cross_cot": {name: value}}, change, f"`{name}: {value}` under `cross_cot`")
