"""Reads a file of a model's outputs: plain records, or the sample log of an evaluation harness.

A log's samples become records with the fields that a plain file would have:

    id, question, choices   what was asked. `document` has the sample's record of the dataset, if the log keeps it.
    model, dataset, seed    who answered, in which task, and in which repeat. Some also have a `budget`.
    answer, expected_answer, correct, confidence, reasoning, reasoning_tokens
    logits                  the log-probability of each of the `choices`, and None for one that the log leaves out.
    prediction              the one of the `choices` that was chosen.
"""

import math
import re
from collections.abc import Collection
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hlv_assets.files import inspect_logs, lm_eval_logs
from hlv_assets.files.records import MAX_FILE_BYTES, Record, read_records, stream_records
from hlv_assets.files.text import check_size

_STATES_CONFIDENCE = re.compile(r"(?i)confiden|% (?:sure|certain)")


def read_outputs(path: Path, expect: Collection[str], encoding: str | None = None) -> list[Record]:
    check_size(path, MAX_FILE_BYTES)
    if inspect_logs.is_log(path):
        return _as_records(inspect_logs.samples(path))
    records = read_records(path, expect, encoding)
    return _as_records(lm_eval_logs.samples(path, records)) if lm_eval_logs.is_sample(records[0]) else records


def first_output(path: Path, expect: Collection[str], encoding: str | None = None) -> Record | None:
    """The first record of a plain file, which may be too large to be read whole. None for a log."""
    check_size(path, MAX_FILE_BYTES)
    if inspect_logs.is_log(path) or lm_eval_logs.is_sample(first := next(stream_records(path, expect, encoding))):
        return None
    return first


def is_from_a_log(record: Record) -> bool:
    return "document" in record.values


def name_of_file(name: str) -> str:
    """A file's name without its ending, as that of a model or a dataset."""
    return as_name(Path(name.removesuffix(".gz")).stem)


def as_name(text: str) -> str:
    """A checkpoint's name as that of a model: `org/Model:7b` becomes `Model-7b`."""
    return re.sub(r"[^A-Za-z0-9_.]+|\.\.+", "-", text.rstrip("/").rpartition("/")[2]).strip("._-")[:64]


def _as_records(samples: dict[str, dict[str, Any]]) -> list[Record]:
    """A log has one kind of confidence: what its replies state, if most do, or else the chosen option's probability."""
    stated = {where: _stated(sample) for where, sample in samples.items()}
    most_state_it = 2 * sum(each is not None for each in stated.values()) >= len(stated)
    has_logits = any(sample["logits"] for sample in samples.values())
    records = []
    for where, sample in samples.items():
        choices, chosen = sample["choices"], sample.pop("chosen")
        sample["confidence"] = stated[where] if most_state_it or not has_logits else _share(sample["logits"], chosen)
        sample["prediction"] = None if chosen is None else choices[chosen]
        if choices and choices != list(ascii_uppercase[: len(choices)]):
            _spell_out(sample, dict(zip(ascii_uppercase, choices, strict=False)))
        records.append(Record(sample | {"model": as_name(sample["model"] or "")}, where))
    return records


def _spell_out(sample: dict[str, Any], choices: dict[str, str]) -> None:
    """List the choices below the question. Another log may have another order, so letters give way to their texts."""
    sample["question"] += "".join(f"\n{letter}. {text}" for letter, text in choices.items())
    if sample.get("correct") is None:
        return
    if (key := str(sample["expected_answer"])) not in choices.values():
        sample["expected_answer"] = choices.get(key, sample["expected_answer"])
    if sample["prediction"] not in (None, sample["answer"]):
        reasoning = "\n\n".join(filter(None, [sample.get("reasoning"), sample["answer"]]))
        sample |= {"answer": sample["prediction"], "reasoning": reasoning}


def _stated(sample: dict[str, Any]) -> Any:
    """The confidence that the log has, or else the reply's last words on one."""
    if sample.get("confidence") is not None:
        return sample["confidence"]
    lines = (sample["answer"] or "").splitlines()
    about = [n for n, line in enumerate(lines) if _STATES_CONFIDENCE.search(line)]
    return "\n".join(lines[about[-1] :]) if about else None


def _share(logits: list[float | None] | None, chosen: int | None) -> float | None:
    if not logits or chosen is None or (own := logits[chosen]) is None:
        return None
    known = [each for each in logits if each is not None]
    return math.exp(own - max(known)) / sum(math.exp(each - max(known)) for each in known)
