"""`hlv generate`, `hlv chunk` and `hlv trace`: from file to file, in the released CoT-HLV format."""

import logging
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hlv_assets.cli.journal import Journal, open_journal, unfinished
from hlv_assets.config.affects import affecting
from hlv_assets.config.loading import validated
from hlv_assets.config.models import SamplingConfig
from hlv_assets.engine.model import Model, open_model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.files.text import read_text
from hlv_assets.files.write import write_jsonl
from hlv_assets.hashing import fingerprint
from hlv_assets.progress import Progress
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.imports.released import ReleasedRecord, stream_released
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.config import DatasetConfig, canonical_name
from hlv_assets.studies.cross_cot.items.load import read_items, sample
from hlv_assets.studies.cross_cot.logits.reading import ItemPrefixes, Step, greedy_answers, read_prefixes
from hlv_assets.studies.cross_cot.text.prefixes import FEW_UNITS, has_few_units, prefixes
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN, is_truncated, write_traces

log = logging.getLogger(__name__)

Window = dict[tuple[str, tuple[str, ...]], dict[str, list[str]]]
"""Some records' chunks, by prompt and options and then by key. Those of one item are read together."""

WINDOW_CHARACTERS = 100_000_000

_WRITING = ("max_new_tokens", "stop_after_reasoning", "seed")


def generate(args: Namespace) -> None:
    items = _items(args)
    config = validated(CrossCotConfig, {name: getattr(args, name) for name in _WRITING})
    sampling = validated(SamplingConfig, {"temperature": args.temperature}).model_dump(exclude_none=True)
    keys = {item.uid: fingerprint(item.dataset, item.uid, item.prompt) for item in items}

    def rows(journal: Journal) -> Iterator[Row]:
        cut = 0
        for item, written in zip(items, journal.results(keys.values()), strict=True):
            row: Row = {"uid": item.uid, "dataset": item.dataset, "HJD": item.label_dist, "InputQ": item.prompt}
            row |= {name: value for name, value in item.fields.items() if name not in row}
            row |= {"label_origin": "model"} if item.label_origin == "model" else {}
            row |= written
            cut += bool(row["truncated"]) or row["finish_reason"] in NOT_WRITTEN
            yield row
        if cut:
            log.warning(
                f"{cut} of {len(items)} traces were cut off or not written: see their `finish_reason` and `truncated`."
            )

    with unfinished(args.output) as folder:
        model = _load(args, sampling=sampling, template=args.template)
        with open_journal(folder, model, affecting(config, "traces")) as journal:
            todo = [(item, 0) for item in items if keys[item.uid] not in journal]
            with Progress("generate", len(todo), "traces", model.engine) as progress:
                for new in write_traces(journal.model, config, todo):
                    row: Row = {"ReasoningQ": new.reasoning, "finish_reason": new.finish_reason}
                    journal.add(keys[new.item.uid], row | {"truncated": is_truncated(new.finish_reason, new.answer)})
                    progress.advance()
            write_jsonl(args.output, rows(journal))


def chunk(args: Namespace) -> None:
    def rows() -> Iterator[Row]:
        short = 0
        for record in stream_released(args.input, need=("reasoning",), encoding=args.encoding):
            steps = prefixes(record.reasoning or "", args.num_chunks, args.method, args.protocol)
            short += has_few_units(steps)
            yield _fields(record) | {"chunks": steps}
        if short:
            log.warning(
                f"{args.input}: {short} trace(s) have fewer units than the {args.num_chunks} steps. {FEW_UNITS}"
            )

    write_jsonl(args.output, rows())


def trace(args: Namespace) -> None:
    def records() -> Iterator[ReleasedRecord]:
        return stream_released(args.input, need=("prompt", "chunks"), encoding=args.encoding)

    def rows(journal: Journal) -> Iterator[Row]:
        unread = 0
        for traced, record in zip(journal.results(keys), records(), strict=True):
            row = {name: value for name, value in _fields(record).items() if name != "chunks"} | traced
            unread += sum(None in logits for logits in row["logits"])
            yield row
        if unread:
            log.warning(f"{unread} prefixes are longer than the model's context. Their logits are null.")

    keys = [fingerprint(record.prompt, _options(args, record), record.chunks) for record in records()]
    study = validated(CrossCotConfig, {"protocol": args.protocol} | ({"reading": args.reading} if args.reading else {}))
    cue = args.cue or study.cue
    with unfinished(args.output) as folder:
        ids = args.option_token_ids and tuple(args.option_token_ids)
        model = _load(args, template=args.template, option_token_ids=ids)
        with open_journal(folder, model, "trace", cue, args.protocol, args.max_new_tokens, study.reading) as journal:
            todo = ((key, record) for key, record in zip(keys, records(), strict=True) if key not in journal)
            left = {key for key in keys if key not in journal}
            with Progress("trace", len(left), "traces", model.engine) as progress:
                while window := _next_window(args, todo):
                    items = [ItemPrefixes(*item, list(chunks.values())) for item, chunks in window.items()]
                    readings = read_prefixes(model, items, cue, args.protocol, study.reading)
                    for item, chunks, traces in zip(items, window.values(), readings, strict=True):
                        for key, steps in zip(chunks, traces, strict=True):
                            journal.add(key, _traced(model, item.letters, steps, args.max_new_tokens))
                            progress.advance()
            write_jsonl(args.output, rows(journal))


def _items(args: Namespace) -> list[Item]:
    """The items of the input file, in its order. `--limit` takes the same sample as a dataset's `limit`."""
    prompt = args.prompt
    if prompt and "{" not in prompt:  # A template has a field, so this is the name of a file.
        prompt = read_text(Path(prompt)).removesuffix("\n")
    name = canonical_name(args.dataset)
    settings = {"path": str(args.input), "prompt": prompt, "limit": args.limit, "encoding": args.encoding}
    config = validated(DatasetConfig, settings)
    items = [item for item in read_items(name, config, Path()) if item.label_dist]
    chosen = {item.uid for item in sample(items, config)}
    return [item for item in items if item.uid in chosen]


def _next_window(args: Namespace, records: Iterator[tuple[str, ReleasedRecord]]) -> Window:
    window, size = defaultdict[tuple[str, tuple[str, ...]], dict[str, list[str]]](dict), 0
    for key, record in records:
        window[record.prompt or "", _options(args, record)][key] = record.chunks or []
        if (size := size + sum(map(len, record.chunks or []))) >= WINDOW_CHARACTERS:
            break
    return window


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
    return open_model(ModelSpec(str(Path(args.model).expanduser()), **flags, **settings)).for_tokens("use files")
