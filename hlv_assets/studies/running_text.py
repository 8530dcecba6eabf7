"""A record's running text: what a default prompt shows before its question, and what it must not drop in silence."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from hlv_assets.files.record import Record, as_prose
from hlv_assets.files.values import fold, is_blank, parse_nested

PASSAGE_FIELDS: tuple[str, ...] = ("task_prefix", "instruction", "background", "scenario", "story", "article")
PASSAGE_FIELDS += ("paragraph", "passage", "context", "body")

FEWEST_WORDS = 4

_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|\S*[^\W\d_]\S*")
_NO_PART_OF_A_PROMPT = re.compile(
    r"answer|alias|solution|explanation|rationale|reasoning|justification|^cot|^(?:notes?|remarks?|source|meta.*)$"
    r"|canary|parse$|^(?:entitypages|searchresults)$"
)
"""Fields that give the answer away or tell where a record came from. Any other name is asked about."""


def passage_fields(record: Record, question: str, used: Collection[str]) -> list[str]:
    """The usual fields that stand before a question, as far as they add to it. `used` ones have another part."""
    texts = {name: record.get(name) for name in PASSAGE_FIELDS if name not in map(fold, used)}
    return [name for name, text in texts.items() if _is_prose(text) and as_prose(text).strip() not in question]


def unshown_field(records: Sequence[Record], prompts: Sequence[str], used: Collection[str]) -> str | None:
    """A field that mostly holds running text which the prompts lack."""
    if records[0].keys("Pre-Revision Question"):  # GPQA's further columns are its drafts and its validators' notes.
        return None
    skipped, filled, unshown = set(map(fold, used)), Counter[str](), Counter[str]()
    for record, prompt in zip(records, prompts, strict=True):
        for name, text in _texts(record.values, "", skipped):
            filled[name] += 1
            unshown[name] += text not in prompt and len(_WORD.findall(text[:500])) >= FEWEST_WORDS
    return next((name for name, count in filled.items() if 2 * unshown[name] >= count), None)


def _texts(value: Any, name: str, skipped: set[str]) -> Iterator[tuple[str, str]]:
    """Each text in a value, however deep, under its dotted name."""
    if isinstance(nested := parse_nested(value), dict):
        for key, part in nested.items():
            inner = f"{name}.{key}".lstrip(".")
            if fold(inner) not in skipped and not _NO_PART_OF_A_PROMPT.search(fold(str(key))):
                yield from _texts(part, inner, skipped)
    elif isinstance(nested, list):
        yield from (found for part in nested for found in _texts(part, name, skipped))
    elif _is_prose(nested):
        yield name, nested.strip()


def _is_prose(value: Any) -> bool:
    texts = value if isinstance(value, list) else [value]
    return all(isinstance(text, str) for text in texts) and not all(map(is_blank, texts))
