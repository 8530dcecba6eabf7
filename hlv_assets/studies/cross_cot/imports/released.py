"""Reads the trace, chunk and logit files of the released CoT-HLV scripts."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from hlv_assets.files.record import Record, verbatim
from hlv_assets.files.records import stream_records
from hlv_assets.files.values import fold, parse_list, parse_nested, shown
from hlv_assets.studies.cross_cot.items.build import ID_FIELDS
from hlv_assets.studies.cross_cot.items.config import MAX_OPTIONS, canonical_name
from hlv_assets.studies.cross_cot.items.labels import by_option, normalised, read_origin
from hlv_assets.studies.cross_cot.options.names import NLI, Options, listed_in

FIELDS = {
    "uid": ID_FIELDS,
    "dataset": ("dataset",),
    "replicate": ("replicate",),
    "model": ("model",),
    "cot_source": ("cot_source",),
    "label_dist": ("HJD", "label_dist"),
    "label_origin": ("label_origin",),
    "prompt": ("InputQ", "prompt"),
    "reasoning": ("ReasoningQ", "reasoning"),
    "chunks": ("chunks",),
    "logits": ("logits", "logits_start", "logits_last"),
}
"""Each attribute's names in a file."""


@dataclass(frozen=True)
class ReleasedRecord:
    """What a file does not have is None. `logits` has a list per step, in which an unknown logit is None."""

    uid: str
    dataset: str | None
    replicate: int
    model: str | None
    cot_source: str | None
    label_dist: tuple[float, ...] | None
    label_origin: Literal["human", "model"] | None
    prompt: str | None
    reasoning: str | None
    chunks: list[str] | None
    logits: list[list[float | None]] | None
    record: Record


def holds_traces(record: Record) -> bool:
    """Whether a record has reasoning or logits by step, and so is no plain prediction."""
    if record.has("logits"):
        return isinstance(steps := record.nested("logits"), list) and any(isinstance(each, list) for each in steps)
    is_prediction = record.has("probabilities", "probs", "counts", "votes", "prediction")
    return bool(
        record.keys("ReasoningQ", "InputQ", "chunks", "logits_start")
        or (record.keys("reasoning") and not is_prediction)
    )


def stream_released(
    path: Path, *, need: Collection[str], dataset: str | None = None, encoding: str | None = None
) -> Iterator[ReleasedRecord]:
    """A file's records. Each must have the attributes in `need`. `dataset` serves those that name none.

    Only hashes of names are kept, so the file is read again to say where two clash.
    """

    def rows() -> Iterator[ReleasedRecord]:
        expected = [name for names in FIELDS.values() for name in names]
        return (_read(record, dataset) for record in stream_records(path, expected, encoding))

    seen, sizes = set[int](), dict[int, int]()
    for number, row in enumerate(rows()):
        for attribute in need:
            if getattr(row, attribute) is None:
                raise row.record.missing(*FIELDS[attribute])
        key, size, earlier = _key(row), _option_count(row), islice(rows(), number)
        if hash(key) in seen and (first := next((other for other in earlier if _key(other) == key), None)):
            raise row.record.error(
                f"the uid {shown(row.uid)} is also at {first.record.where}. "
                "Remove one, or tell them apart by dataset, model, cot_source or replicate."
            )
        seen.add(hash(key))
        if size and sizes.setdefault(hash(key[:2]), size) != size:
            for other in islice(rows(), number):
                if _key(other)[:2] == key[:2] and (theirs := _option_count(other)) not in (None, size):
                    raise row.record.error(f"the item has {size} options here, but {theirs} at {other.record.where}.")
        yield row


def _key(row: ReleasedRecord) -> tuple[object, ...]:
    return row.dataset, row.uid, row.model, row.cot_source, row.replicate


def _read(record: Record, dataset: str | None) -> ReleasedRecord:
    def optional(parser: Any, attribute: str) -> Any:
        return record.parse(parser, *FIELDS[attribute]) if record.has(*FIELDS[attribute]) else None

    def name(attribute: str) -> str | None:
        return record.text(attribute) if record.has(attribute) else None

    dataset, prompt = name("dataset") or dataset, optional(verbatim, "prompt")
    replicate = optional(record.as_integer, "replicate") or 0
    if replicate < 0:
        raise record.error(f"field 'replicate' is {replicate}. Count replicates from 0.")
    return ReleasedRecord(
        uid=record.text(*ID_FIELDS),
        dataset=canonical_name(dataset) if dataset else None,
        replicate=replicate,
        model=name("model"),
        cot_source=name("cot_source"),
        label_dist=optional(lambda value: _label_dist(value, record, prompt), "label_dist"),
        label_origin=read_origin(record),
        prompt=prompt,
        reasoning=_reasoning(record),
        chunks=optional(_chunks, "chunks"),
        logits=_logits(record),
        record=record,
    )


def _label_dist(value: Any, record: Record, prompt: str | None) -> tuple[float, ...]:
    value = parse_nested(value)
    if not isinstance(value, dict):
        return normalised([record.as_number(part) for part in parse_list(value)])
    names = [verbatim(name) for name in record.parse(parse_list, "options")] if record.has("options") else []
    names = names or listed_in(prompt or "")
    if not names and {fold(str(label)) for label in value} <= {*NLI, "e", "n", "c"}:
        names = list(NLI)
    if not names:
        raise ValueError("the shares have names, but the options' order is unknown. Give them as a list")
    return normalised(by_option(value, Options(names), record.as_number))


def _reasoning(record: Record) -> str | None:
    """A blank trace is a trace: the model wrote nothing."""
    for key in record.keys(*FIELDS["reasoning"]):
        if record.values[key] is not None:
            return record.parse(verbatim, key) if record.has(key) else record.values[key]
    return None


def _chunks(value: Any) -> list[str]:
    chunks = parse_nested(value)
    if not isinstance(chunks, list) or not chunks or not all(isinstance(chunk, str) for chunk in chunks):
        raise ValueError(f"{shown(value)} is not a JSON list of texts, one per step")
    return chunks


def _logits(record: Record) -> list[list[float | None]] | None:
    def step(value: Any) -> list[float | None]:
        return [None if part is None else record.as_number(part) for part in parse_list(value)]

    def steps(value: Any) -> list[list[float | None]]:
        rows = parse_nested(value)
        if not isinstance(rows, list) or not rows or not all(isinstance(row, list) for row in rows):
            raise ValueError(f"{shown(value)} is not a JSON list that has a list of finite numbers per step")
        return [step(row) for row in rows]

    if record.has("logits"):
        return record.parse(steps, "logits")
    if record.has("logits_start", "logits_last"):
        return [record.parse(step, "logits_start"), record.parse(step, "logits_last")]
    return None


def _option_count(row: ReleasedRecord) -> int | None:
    """The number of options on which the record's lists agree."""
    sizes = {f"step {step} of the logits": len(logits) for step, logits in enumerate(row.logits or ())}
    if row.label_dist is not None:
        sizes = {"the label distribution": len(row.label_dist)} | sizes
    if not sizes:
        return None
    first, size = next(iter(sizes.items()))
    if not 2 <= size <= MAX_OPTIONS:
        raise row.record.error(f"{first} has {size} values, but an item has 2 to {MAX_OPTIONS} options.")
    for name, other in sizes.items():
        if other != size:
            raise row.record.error(f"{name} has {other} values, but {first} has {size}. Give one per option.")
    return size
