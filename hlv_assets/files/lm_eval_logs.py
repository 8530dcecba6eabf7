"""The files that lm-evaluation-harness writes with `--log_samples`, as the samples that `outputs.py` describes."""

import json
import logging
import re
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.files.record import Record
from hlv_assets.files.text import read_text

log = logging.getLogger(__name__)

_FILE_NAME = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl(\.gz)?")
_QUESTION_FIELDS = ("question", "problem", "query", "input", "text")


def is_sample(record: Record) -> bool:
    return {"doc_id", "doc", "arguments", "filtered_resps"} <= record.values.keys()


def samples(path: Path, records: list[Record]) -> dict[str, dict[str, Any]]:
    """Each sample by its place. A task logs it once for each filter, which is a way to find the answer in a reply."""
    first, *others = dict.fromkeys(str(record.get("filter")) for record in records)
    if others:
        log.info(f"{path}: the verdicts are those of the filter {first}. For {others[0]}, keep only its lines.")
    records = [record for record in records if str(record.get("filter")) == first]
    name = _FILE_NAME.fullmatch(path.name)
    found = {}
    try:
        model = _model_in(path.with_name(f"results_{name['date']}.json")) if name else None
        about = {"model": model, "dataset": name and name["task"], "seed": 0}
        verdict = _verdict_field([record.values for record in records])
        for record in records:
            correct = bool(record.values[verdict]) if verdict else None
            found[record.where] = about | _sample(record.values) | {"correct": correct}
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        where = records[len(found)].where
        raise HlvError(f"{where}: is not a sample as lm-evaluation-harness writes it ({error!r}).") from None
    return found


def _model_in(results: Path) -> str | None:
    """Only the run's results, which lie beside its samples, name the model."""
    return json.loads(read_text(results)).get("model_name") if results.is_file() else None


def _verdict_field(rows: list[dict[str, Any]]) -> str | None:
    """The first metric that is 0 or 1 throughout. `acc` comes first, since it judges the likeliest choice."""
    names = ["acc", *(rows[0].get("metrics") or ["exact_match"])]
    return next((name for name in names if all(row.get(name) in (0, 1) for row in rows)), None)


def _sample(row: dict[str, Any]) -> dict[str, Any]:
    doc, given = Record(row["doc"], ""), row["arguments"]
    requests = [list(each.values()) for each in given.values()] if isinstance(given, dict) else given
    question = doc.get(*_QUESTION_FIELDS)
    sample = {
        "id": row["doc_id"],
        "document": row["doc"],
        "question": question if isinstance(question, str) else requests[0][0],
        "expected_answer": str(row["target"]),
    }
    if not isinstance(requests[0][-1], str) or len(requests) == 1:
        reply = row["resps"][0][0]
        return (
            sample
            | {"answer": reply if isinstance(reply, str) else None}
            | dict.fromkeys(("choices", "logits", "chosen"))
        )
    # For mutual information, each choice is also scored after no context.
    requests = [each for each in requests if each[0]] or requests
    # Some tasks vary the context, and score one ending after each.
    choices = [each[len({ending for _, ending in requests}) > 1].strip() for each in requests]
    logits = [float(result[0]) for result in row["filtered_resps"][: len(requests)]]
    chosen, target = logits.index(max(logits)), sample["expected_answer"]
    if target.isdecimal() and target not in choices and int(target) < len(choices):
        sample["expected_answer"] = choices[int(target)]
    if choices == list(ascii_uppercase[: len(choices)]) and len(doc.get("choices") or ()) == len(choices):
        sample["question"] += "".join(map("\n{}. {}".format, ascii_uppercase, doc.get("choices")))
    return sample | {"choices": choices, "logits": logits, "chosen": chosen, "answer": choices[chosen]}
