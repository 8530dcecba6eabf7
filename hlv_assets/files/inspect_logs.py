"""The logs of inspect_ai, as `.eval` or as JSON, as the samples that `outputs.py` describes."""

import json
import logging
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.files.text import reading

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:  # Its members are compressed with Zstandard.
    from backports.zstd import ZstdError, zipfile

log = logging.getLogger(__name__)

Json = dict[str, Any]

_JSON_START = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
_VERDICTS = {"c": True, "i": False, "n": False, "yes": True, "no": False, "true": True, "false": False}
_VERDICTS |= {"1": True, "1.0": True, "0": False, "0.0": False}
_AROUND_A_LETTER = " \n*()[]$.Ġ▁Ċ"
"""Local models' tokens come as in their vocabularies, where the last three stand for a space or a line's end."""


def is_log(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        return path.suffix.lower() == ".eval" or bool(_JSON_START.match(file.read(200)))


def samples(path: Path) -> dict[str, Json]:
    """Each sample by its place. One that ended in an error has no answer to count, and is left out."""
    found, scores, n_failed = {}, {}, 0
    try:
        with reading(path):
            header = next(parts := _parts(path))
            for sample in parts:
                if sample.get("error"):
                    n_failed += 1
                    continue
                where = f"{path}:sample {sample['id']}, epoch {sample['epoch']}"
                found[where], scores[where] = _sample(header, sample), sample.get("scores") or {}
    except (zipfile.BadZipFile, ZstdError, KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise HlvError(f"{path}: is not a whole log of inspect_ai ({error!r}).") from None
    if not found:
        raise HlvError(f"{path}: this log has no finished samples. Run the task again, without --no-log-samples.")
    if n_failed:
        log.warning(f"{path}: {n_failed:,} sample(s) that ended in an error are left out.")
    _add_verdicts(found, scores)
    return found


def _parts(path: Path) -> Iterator[Json]:
    """The header, and then each sample. A run that was cut short has its header only in its journal."""
    if path.suffix.lower() != ".eval":
        whole = json.loads(path.read_bytes())
        yield from (whole, *(whole.get("samples") or ()))
        return
    with zipfile.ZipFile(path) as archive:
        names = dict.fromkeys(archive.namelist())
        yield json.loads(archive.read("header.json" if "header.json" in names else "_journal/start.json"))
        yield from (json.loads(archive.read(name)) for name in names if name.startswith("samples/"))


def _add_verdicts(found: dict[str, Json], scores: dict[str, Json]) -> None:
    """The verdicts are those of the first scorer that gives no partial credit. Without one, our rules will grade."""
    for scorer in dict.fromkeys(name for own in scores.values() for name in own):
        given = {where: str(own[scorer]["value"]).lower() for where, own in scores.items() if scorer in own}
        if _VERDICTS.keys() >= set(given.values()):
            for where, verdict in given.items():
                found[where]["correct"] = _VERDICTS[verdict]
            return


def _sample(header: Json, sample: Json) -> Json:
    task, plan, output = header["eval"], header.get("plan") or {}, sample.get("output") or {}
    config = (task.get("model_generate_config") or {}) | (plan.get("config") or {})
    reply = (output.get("choices") or [{"message": {"content": ""}}])[0]
    scores, choices, target = list((sample.get("scores") or {}).values()), sample.get("choices"), sample["target"]
    letters = list(ascii_uppercase[: len(choices or ())])
    chosen = next((letters.index(score["answer"]) for score in scores if score.get("answer") in letters), None)
    # Where the solver shuffles, it puts the reply back in order, but not the letters of the log-probabilities.
    is_shuffled = any((step.get("params") or {}).get("shuffle") for step in plan.get("steps") or ())
    tokens = [] if is_shuffled else (reply.get("logprobs") or {}).get("content") or []
    notes = [each.get("metadata") or {} for each in (*scores, sample)]
    asked = sample["input"]
    return {
        "id": sample["id"],
        "document": (sample.get("metadata") or {}) | {"id": sample["id"]},
        "question": asked if isinstance(asked, str) else _text([m for m in asked if m["role"] == "user"][-1], "text"),
        "choices": choices,
        "chosen": chosen,
        "logits": _letter_logits(tokens, letters, _text(reply["message"], "text")),
        "model": task["model"],
        "dataset": task["task"].rpartition("/")[2],
        "seed": sample["epoch"],
        "budget": config.get("reasoning_tokens") or config.get("reasoning_effort"),
        "answer": _text(reply["message"], "text"),
        "expected_answer": target,
        "confidence": next((each["confidence"] for each in notes if "confidence" in each), None),
        "reasoning": _text(reply["message"], "reasoning"),
        "reasoning_tokens": (output.get("usage") or {}).get("reasoning_tokens"),
    }


def _text(message: Json, kind: str) -> str:
    """A message's `text` or its `reasoning`."""
    content = message["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return "\n".join(part[kind] for part in parts if part["type"] == kind and not part.get("redacted"))


def _letter_logits(tokens: list[Json], letters: list[str], reply: str) -> list[float | None] | None:
    """Each letter's log-probability where the reply names its answer: after its last colon, or at its very start."""
    texts = [token["token"].strip(_AROUND_A_LETTER) for token in tokens]
    places = [0] if tokens and re.match(r"\W*[A-Z](?:[).:]|\W*$)", reply) else []
    places += [n for n, text in enumerate(texts) if text in letters and "".join(texts[max(n - 4, 0) : n])[-1:] == ":"]
    masses = dict.fromkeys(letters, 0.0)
    for rival in (tokens[places[-1]].get("top_logprobs") or ()) if places else ():
        if (letter := rival["token"].strip(_AROUND_A_LETTER)) in masses:
            masses[letter] += math.exp(rival["logprob"])
    return [math.log(mass) if mass else None for mass in masses.values()] if any(masses.values()) else None
