"""`hlv generate`, `hlv chunk` and `hlv trace`: from file to file, in the released CoT-HLV format."""

import logging
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hlv_assets.engine.model import Model, open_model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.files.write import write_jsonl
from hlv_assets.progress import Progress
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.datasets import read_items
from hlv_assets.studies.cross_cot.datasets.config import DatasetConfig, canonical_name
from hlv_assets.studies.cross_cot.prefixes import prefixes
from hlv_assets.studies.cross_cot.reading import ItemPrefixes, Step, greedy_answers, read_prefixes
from hlv_assets.studies.cross_cot.released import ReleasedRecord, read_released
from hlv_assets.studies.cross_cot.traces import write_traces

log = logging.getLogger(__name__)


def generate(args: Namespace) -> None:
    items = read_items(canonical_name(args.dataset), DatasetConfig.model_validate({"path": str(args.input)}), Path())
    config = CrossCotConfig.model_validate({"max_new_tokens": args.max_new_tokens})

    def rows() -> Iterator[Row]:
        model, traces = _load(args), {}
        with Progress("generate", len(items), "traces", model.engine) as progress:
            for written in write_traces(model, config, ((item, 0) for item in items)):
                traces[written.item.uid] = written
                progress.advance()
        if cut := sum(written.finish_reason in ("length", "too_long") for written in traces.values()):
            log.warning(f"{cut} of {len(items)} traces were cut off: see their `finish_reason`.")
        for item in items:
            row = {"uid": item.uid, "dataset": item.dataset, "HJD": item.label_dist, "InputQ": item.prompt}
            row |= {name: value for name, value in item.fields.items() if name not in row}
            row |= {"label_origin": "model"} if item.label_origin == "model" else {}
            yield row | {"ReasoningQ": traces[item.uid].reasoning, "finish_reason": traces[item.uid].finish_reason}

    write_jsonl(args.output, rows())  # It opens the output first, so a bad path fails before the model loads.


def chunk(args: Namespace) -> None:
    def with_chunks(record: ReleasedRecord) -> Row:
        return _fields(record) | {
            "chunks": prefixes(record.reasoning or "", args.num_chunks, args.method, args.protocol)
        }

    write_jsonl(args.output, map(with_chunks, read_released(args.input, need=("reasoning",))))


def trace(args: Namespace) -> None:
    records = read_released(args.input, need=("prompt", "chunks"))
    same_item = defaultdict(list)
    for number, record in enumerate(records):
        same_item[record.prompt or "", _options(args, record)].append(number)
    items = [ItemPrefixes(*item, [records[n].chunks or [] for n in numbers]) for item, numbers in same_item.items()]

    def rows() -> Iterator[Row]:
        ids = args.option_token_ids and tuple(args.option_token_ids)
        model, results = _load(args, template=args.template, option_token_ids=ids), {}
        readings = read_prefixes(model, items, args.cue or CrossCotConfig.model_fields["cue"].default, args.protocol)
        with Progress("trace", len(records), "traces", model.engine) as progress:
            for item, numbers, traces in zip(items, same_item.values(), readings, strict=True):
                for number, steps in zip(numbers, traces, strict=True):
                    results[number] = _traced(model, item.letters, steps, args.max_new_tokens)
                    progress.advance()
        if unread := sum(None in logits for result in results.values() for logits in result["logits"]):
            log.warning(f"{unread} prefixes are longer than the model's context. Their logits are null.")
        for number, record in enumerate(records):
            yield {name: value for name, value in _fields(record).items() if name != "chunks"} | results[number]

    write_jsonl(args.output, rows())


def _fields(record: ReleasedRecord) -> Row:
    """A record's own fields, with the labels as numbers even if a CSV file spelled them as text."""
    labels = record.record.keys("HJD", "label_dist")
    return record.record.values | {
        key: record.label_dist for key in labels if isinstance(record.record.values[key], str)
    }


def _options(args: Namespace, record: ReleasedRecord) -> tuple[str, ...]:
    size = len(record.label_dist or args.options or args.option_token_ids or "ABC")
    for flag, given in (("--options", args.options), ("--option-token-ids", args.option_token_ids)):
        if given and len(given) != size:
            raise record.record.error(f"the item has {size} options, but {flag} gives {len(given)}.")
        if given and len(set(given)) < size:
            raise HlvError(f"{flag}: an option is listed twice.")
    return tuple(args.options or ascii_uppercase[:size])


def _traced(model: Model, options: Sequence[str], steps: Sequence[Step], max_new_tokens: int | None) -> Row:
    logits = [list(step.reading.logits) for step in steps]
    if max_new_tokens:
        return {"answers": greedy_answers(model, steps, max_new_tokens), "logits": logits}
    known = ([value for value in step if value is not None] for step in logits)
    return {
        "answers": [options[row.index(max(row))] if len(row) == len(options) else None for row in known],
        "logits": logits,
    }


def _load(args: Namespace, **settings: Any) -> Model:
    flags = {name: getattr(args, name) for name in ("cache_dir", "dtype", "device_map", "trust_remote_code")}
    model = open_model(ModelSpec(str(Path(args.model).expanduser()), **flags, **settings))
    assert isinstance(model, Model)
    return model
