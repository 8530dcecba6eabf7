"""Where a file's records keep their predictions."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from hlv_assets.files.record import Record
from hlv_assets.files.values import fold, is_blank, parse_list, shown
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.labels import ROUNDING_ERROR, is_whole
from hlv_assets.studies.cross_cot.options.names import Options

log = logging.getLogger(__name__)

Kind = Literal["logits", "probabilities", "counts", "answer"]

USUAL: dict[Kind, tuple[str, ...]] = {
    "logits": ("logits", "logprobs"),
    "probabilities": ("probabilities", "probs"),
    "counts": ("counts", "votes"),
    "answer": ("prediction", "pred", "predicted_label", "vote", "choice", "answer", "label"),
}
"""The names that need no flag, best first."""

_TRIED_RECORDS = 200


@dataclass(frozen=True)
class Flags:
    """The fields that a user names. Each file takes those that it has, so one command serves files of several makes."""

    id: Sequence[str] = ()
    logits: Sequence[str] = ()
    probabilities: Sequence[str] = ()
    counts: Sequence[str] = ()
    answer: Sequence[str] = ()


class Place(NamedTuple):
    """One field with a list, a mapping or an answer, or a column for each option."""

    kind: Kind
    fields: Sequence[str]

    def entries(self, record: Record) -> dict[str, Any] | list[Any]:
        """A record's values as they stand: by name, or as a list. Of logits by step, those of the last."""
        if len(self.fields) > 1:
            return {field: value for field in self.fields if (value := record.get(field)) is not None}
        if not record.has(*self.fields):
            return []
        value = record.nested(*self.fields)
        if isinstance(value, dict):
            return {str(name): part for name, part in value.items() if not is_blank(part)}
        values = parse_list(value)
        return values[-1] if values and isinstance(values[-1], list) else values


def find_place(matched: Sequence[tuple[Record, Item]], flags: Flags, options: Options) -> Place:
    """By a flag, by a usual name, or as the only numbers for the options that are not a copy of the labels."""
    first, filled = (
        matched[0][0],
        {key for record, _ in matched for key, value in record.values.items() if not is_blank(value)},
    )
    having = Record(dict.fromkeys(filled), first.where)
    for kind in USUAL:
        if named := [name for name in getattr(flags, kind) if having.keys(name)]:
            return Place(kind, named[:1] if kind == "answer" else named)
    usual = [Place(kind, [name]) for kind, names in USUAL.items() for name in names if having.keys(name)]
    if usual and usual[0].kind != "answer":
        return usual[0]
    keys = dict.fromkeys(key for record, _ in matched[:_TRIED_RECORDS] for key in record.values)
    candidates = [*([key] for key in keys), *_column_groups(list(keys), options)]
    found = [Place(told, fields) for fields in candidates if (told := _kind_of(fields, matched[:_TRIED_RECORDS]))]
    if len(found) == 1 or (usual and not found):
        place = (found or usual)[0]
        log.info(f"{first.where.rpartition(':')[0]}: reading {', '.join(place.fields)} as {_meaning(place.kind)}.")
        return place
    what = " and in ".join(", ".join(place.fields) for place in found)
    fields = ", ".join(map(shown, list(keys)[:30]))
    raise first.error(
        (f"there are predictions in {what}. " if found else f"found no predictions among the fields {fields}. ")
        + "Name a field, or a column for each option, with --logits, --probabilities, --counts or --answer."
    )


def _meaning(kind: Kind) -> str:
    return "votes" if kind == "answer" else kind


def _column_groups(keys: Sequence[str], options: Options) -> Iterator[list[str]]:
    """Columns that differ only in the option or the number that they name, as `p_yes` and `p_no` do."""
    groups = defaultdict(list)
    for key in keys:
        words = re.findall(r"[^\W\d_]+|\d+", key)
        splits = [(words[:n], words[n:]) for n in range(len(words))]
        splits += [(words[n:], words[:n]) for n in range(1, len(words))]
        for rest, label in splits:
            if options.find(" ".join(label)) is not None or (rest and "".join(label).isdecimal()):
                groups[tuple(rest)].append(key)
                break
    return (sorted(group, key=by_number) for group in groups.values() if len(group) > 1)


def by_number(name: str) -> int:
    """The number that ends a name such as `LABEL_2`, or -1."""
    return int(found[1]) if (found := re.search(r"(\d+)$", name)) else -1


def _kind_of(fields: Sequence[str], matched: Sequence[tuple[Record, Item]]) -> Kind | None:
    """What some fields' numbers are, if they are one for each option, and if their name or their values tell."""
    rows, n_bad, copies_labels = [], 0, True
    for record, item in matched:
        if (row := _numbers_for(item, record, fields)) is None:
            n_bad += 1
        elif row:
            rows.append(row)
            shares = sorted([0.0] * (len(item.options) - len(row)) + [each / (sum(row) or 1) for each in row])
            pairs = zip(shares, sorted(item.label_dist), strict=bool(item.label_dist))
            copies_labels &= all(abs(share - label) <= ROUNDING_ERROR for share, label in pairs)

    def mostly(has_it: Callable[[list[float]], bool]) -> bool:
        """A few faulty records should get their own message, and not hide the field."""
        return sum(map(has_it, rows)) > 0.8 * (len(rows) + n_bad)

    if copies_labels or not mostly(bool):
        return None
    if re.search("logit|logp", fold(fields[0])):
        return "logits"
    if mostly(lambda row: min(row) >= 0 and are_shares(row)):
        return "probabilities"
    if mostly(lambda row: min(row) >= 0 and all(each.is_integer() for each in row)):
        return "counts"
    return None if mostly(lambda row: min(row) >= 0) else "logits"


def _numbers_for(item: Item, record: Record, fields: Sequence[str]) -> list[float] | None:
    """None if the fields hold something else than a number for each option, or for some by name."""
    try:
        entries = Place("logits", fields).entries(record)
        row = list(map(record.as_number, entries.values() if isinstance(entries, dict) else entries))
    except ValueError:
        return None
    fits = len(row) <= len(item.options) if isinstance(entries, dict) else len(row) in (0, len(item.options))
    return row if fits else None


def are_shares(row: Sequence[float]) -> bool:
    return is_whole(sum(row), len(row))
