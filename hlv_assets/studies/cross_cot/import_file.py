"""`hlv import`: traces become a source with no model behind it, and logits become cells."""

import json
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hlv_assets.config.models import check_alias
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.project import Project
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.datasets import load_items, read_items
from hlv_assets.studies.cross_cot.datasets.config import DatasetConfig
from hlv_assets.studies.cross_cot.import_store import Imports
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.released import FIELDS, ReleasedRecord, read_released

log = logging.getLogger(__name__)

LABEL_TOLERANCE = 0.011
"""Distributions that are rounded to two decimals still match."""


def import_file(
    project: Project, path: Path, *, source: str | None, model: str | None, dataset: str | None, replace: bool
) -> list[Row]:
    """Store the whole file or nothing. Returns the rows that were new. Names given here override the records' own."""
    records = read_released(path, need=("dataset",), dataset=dataset)
    with project.tables_lock():
        imports = Imports(project.layout)
        items = _known_items(project, imports, {record.dataset or "" for record in records})
        new: dict[tuple[Any, ...], Row] = {}
        for record in records:
            for row in _rows(project, record, _item(project, items, record), source, model):
                owner, slot = (row["model"], row["cot_source"]), (row["dataset"], row["uid"], row["replicate"])
                what = f"{'logits' if row['model'] else 'reasoning'} for '{row['uid']}'"
                number = imports.rows.get(owner, {}).get(slot)
                if number is not None and imports.digests[number] == row["digest"]:
                    continue
                if number is not None and not replace:
                    raise record.record.error(
                        f"other {what} came with an earlier import. Use --replace, or a new name."
                    )
                if new.setdefault((*owner, *slot), row)["digest"] != row["digest"]:
                    raise record.record.error(f"an earlier record has other {what} under the same names.")
        if new:
            imports.add(list(new.values()))
    _warn_of_limits(project, records)
    return list(new.values())


def _listed(project: Project) -> dict[str, DatasetConfig]:
    assert isinstance(project.config, CrossCotSettings)
    return project.config.datasets


def _warn_of_limits(project: Project, records: list[ReleasedRecord]) -> None:
    for name, dataset in _listed(project).items():
        if dataset.limit and (uids := {record.uid for record in records if record.dataset == name}):
            sample = {item.uid for item in load_items(name, dataset, project.layout.root)}
            if outside := len(uids - sample):
                log.warning(f"{outside:,} of the items lie outside datasets.{name}.limit. They show once it is raised.")


def _known_items(project: Project, imports: Imports, names: set[str]) -> dict[tuple[str, str], Item]:
    listed = _listed(project)
    found = (read_items(n, listed[n], project.layout.root) if n in listed else imports.items.get(n, []) for n in names)
    return {(item.dataset, item.uid): item for items in found for item in items}


def _item(project: Project, items: dict[tuple[str, str], Item], record: ReleasedRecord) -> Item:
    """The item that a record is about. It must agree with what is known, or its options may be in another order."""
    dataset, error = record.dataset or "", record.record.error
    item = items.get((dataset, record.uid))
    if item is None:
        if dataset in _listed(project):
            raise error(f"the dataset '{dataset}' of hlv.yaml has no item '{record.uid}'.")
        if record.label_dist is None:
            raise record.record.missing(*FIELDS["label_dist"])
        letters = tuple(ascii_uppercase[: len(record.label_dist)])
        item = Item(
            dataset, record.uid, record.prompt or "", letters, record.label_dist, None, record.label_origin or "human"
        )
        items[dataset, record.uid] = item
    for values in (record.label_dist, *(record.logits or ())):
        if values and len(values) != len(item.options):
            raise error(f"has {len(values)} options, but the item '{item.uid}' has {len(item.options)}.")
    pairs = zip(record.label_dist or item.label_dist, item.label_dist, strict=True)
    if not all(math.isclose(own, known, abs_tol=LABEL_TOLERANCE) for own, known in pairs):
        raise error(f"its labels differ from the item's, {list(item.label_dist)}. Are the options in the same order?")
    return item


def _rows(project: Project, record: ReleasedRecord, item: Item, source: str | None, model: str | None) -> Iterator[Row]:
    if record.reasoning is None and record.logits is None:
        raise record.record.error("has neither `ReasoningQ` nor `logits`, so there is nothing to import.")
    ours = set(record.record.keys(*(name for names in FIELDS.values() for name in names)))
    others = {key: value for key, value in record.record.values.items() if key not in ours}
    row = {
        "dataset": item.dataset,
        "uid": item.uid,
        "replicate": record.replicate,
        "cot_source": _name(project, record, source or record.cot_source, "cot_source", "--source"),
        "prompt": record.prompt,
        "options": item.options,
        "label_dist": item.label_dist,
        "label_origin": item.label_origin,
        "other_fields": json.dumps(others, default=str),
    }
    if (text := record.reasoning) is not None:
        yield row | {"model": None, "reasoning": text, "digest": fingerprint(text), "n_words": len(text.split())}
    if record.logits is not None:
        reader = _name(project, record, model or record.model, "model", "--model")
        yield row | {"model": reader, "logits": record.logits, "digest": fingerprint(record.logits)}


def _name(project: Project, record: ReleasedRecord, name: str | None, field: str, flag: str) -> str:
    if not name:
        raise record.record.error(f"has no field '{field}'. Give the name with {flag}.")
    if name in project.config.models:
        raise HlvError(f"'{name}' is a model in hlv.yaml, whose results are computed. Give another name with {flag}.")
    try:
        return check_alias(name)
    except ValueError as error:
        raise HlvError(f"{error}. Give one with {flag}.") from None
