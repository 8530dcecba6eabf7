"""`hlv import`: traces become a source with no model behind it, and logits and predictions become cells."""

import dataclasses
import json
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hlv_assets.config.models import check_alias
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.files.record import Record
from hlv_assets.hashing import fingerprint
from hlv_assets.store.imports import ImportFile
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.imports.prompts import has_other_options, is_other_prompt
from hlv_assets.studies.cross_cot.imports.released import FIELDS, ReleasedRecord, stream_released
from hlv_assets.studies.cross_cot.imports.store import IMPORT_SCHEMA, LABEL_TOLERANCE, NO_TRACE, SUFFIX, Imports
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.build import id_of_prompt
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items, read_items
from hlv_assets.studies.cross_cot.predictions.predictors import Predictors
from hlv_assets.work.workspace import Workspace

log = logging.getLogger(__name__)

_NAMES = ("model", "cot_source", "dataset", "uid", "replicate")


def import_file(
    project: Workspace,
    path: Path,
    *,
    source: str | None,
    model: str | None,
    dataset: str | None,
    replace: bool,
    encoding: str | None = None,
) -> list[Row]:
    """Store the whole file or nothing. Names given here override the records' own.

    Returns the names of the traces and logits that were new.
    """
    with project.tables_lock():
        check = _Check(project, replace)
        records = stream_released(path, need=("dataset",), dataset=dataset, encoding=encoding)
        rows = (row for record in records for row in check.rows(record, source, model))
        new = check.store(rows, path.name)
    check.warn()
    return new


def import_predictions(
    project: Workspace, predictors: Predictors, origin: str, *, source: str | None, replace: bool
) -> list[Row]:
    """Store each prediction as a reading of no reasoning. Returns the names of those that were new."""
    unknown = dict.fromkeys(("label_dist", "label_origin", "prompt", "reasoning", "chunks"))
    with project.tables_lock():
        check = _Check(project, replace)
        records = (
            ReleasedRecord(
                each.item.uid,
                each.item.dataset,
                0,
                name,
                source or NO_TRACE,
                logits=[list(each.logits)],
                record=Record({}, each.record.where),
                **unknown,
            )
            for name, own in predictors.items()
            for each in own
        )
        new = check.store((row for record in records for row in check.rows(record, None, None)), origin)
    check.warn()
    return new


def known_items(project: Workspace, dataset: str | None) -> list[Item]:
    """The items of all of a project's datasets, or of one. Those beyond a `limit` count too."""
    listed, imported = _listed(project), Imports(project.layout).items
    if not (names := list({**listed, **imported})):
        raise HlvError(
            f"{project.layout.config}: predictions need a dataset with labels. List one under `datasets`. In a new "
            "project, give its file with --dataset."
        )
    if dataset and dataset not in names:
        raise HlvError(f"--dataset: the project has no dataset '{dataset}'. {suggestion(dataset, names)}")
    datasets = (
        read_items(name, listed[name], project.layout) if name in listed else imported[name]
        for name in ([dataset] if dataset else names)
    )
    return [item for items in datasets for item in items]


class _Check:
    """Compares a file's records with the project, with earlier imports, and with each other."""

    def __init__(self, project: Workspace, replace: bool) -> None:
        self.project, self.replace, self.imports = project, replace, Imports(project.layout)
        self._computed = _computed_names(project)
        self.new: list[tuple[Any, ...]] = []
        self._digests: dict[tuple[Any, ...], str] = {}
        self._items = cache(self._known_items)
        self._uids: dict[str, set[str]] = defaultdict(set)
        self._other_prompts: list[str] = []

    def rows(self, record: ReleasedRecord, source: str | None, model: str | None) -> Iterator[Row]:
        item = _item(self.project, self._items(record.dataset or ""), record)
        self._uids[item.dataset].add(item.uid)
        if has_other_options(record.prompt, item):
            raise record.record.error(
                f"its InputQ offers other options than the prompt of the item '{item.uid}', or the same in another "
                "order, so its letters mean something else. Import it as another dataset, or word the project's "
                "prompt as it does. If only the wording differs, leave InputQ out."
            )
        if is_other_prompt(record.prompt, item):
            self._other_prompts.append(record.record.where)
        for row in _rows(self._computed, record, item, source, model):
            key = tuple(row[name] for name in _NAMES)
            what = f"{'logits' if row['model'] else 'reasoning'} for '{row['uid']}'"
            if key in self._digests:
                if self._digests[key] != row["digest"]:
                    raise record.record.error(f"an earlier record has other {what} under the same names.")
                continue
            self._digests[key] = row["digest"]
            number = self.imports.rows.get((row["model"], row["cot_source"]), {}).get(key[2:])
            if number is None:
                self.new.append(key)
            elif change := self._change(number, row, what):
                if not self.replace:
                    raise record.record.error(f"{change} came with an earlier import. Use --replace, or a new name.")
                self.new.append(key)
            else:
                row["prompt"] = row["prompt"] or self.imports.prompts[number]
            yield row

    def store(self, rows: Iterable[Row], origin: str) -> list[Row]:
        """Records that were imported before are stored again, so that each import can be undone by itself."""
        written = ImportFile.write(self.project.layout, rows, IMPORT_SCHEMA, origin, replaces=self.replace)
        if self.new:
            written.keep(self.project.layout, SUFFIX)
        written.path.unlink(missing_ok=True)
        return [dict(zip(_NAMES, key, strict=True)) for key in self.new]

    def warn(self) -> None:
        for name, dataset in _listed(self.project).items():
            if dataset.limit and (uids := self._uids[name]):
                sample = {item.uid for item in load_items(name, dataset, self.project.layout)}
                if outside := len(uids - sample):
                    log.warning(
                        f"{outside:,} of the items lie outside datasets.{name}.limit. They show once it is raised."
                    )
        if others := self._other_prompts:
            log.warning(
                f"In {len(others):,} record(s), first at {others[0]}, InputQ is not the project's prompt. Cells "
                "under different prompts share no ANOVA. The tables mark such rows: see `other_prompt`."
            )

    def _change(self, number: int, row: Row, what: str) -> str | None:
        if self.imports.digests[number] != row["digest"]:
            return f"other {what}"
        earlier = self.imports.prompts[number]
        differs = row["prompt"] and row["prompt"] != earlier and (earlier or self.replace)
        return f"another InputQ with the {what}" if differs else None

    def _known_items(self, name: str) -> dict[str, Item]:
        listed, layout = _listed(self.project), self.project.layout
        items = read_items(name, listed[name], layout) if name in listed else self.imports.items.get(name, [])
        # Records that were made from a file without ids may go by their prompts.
        by_prompt = {id_of_prompt(item.prompt): item for item in items if name in listed}
        return by_prompt | {item.uid: item for item in items}


def _computed_names(project: Workspace) -> dict[str, str]:
    """What each name stands for that imported data cannot have."""
    assert isinstance(project.config, CrossCotSettings)
    explanations = project.config.cross_cot and project.config.cross_cot.explanations
    return dict.fromkeys(project.config.aliases, "model") | ({explanations.name: "source"} if explanations else {})


def _listed(project: Workspace) -> dict[str, DatasetConfig]:
    assert isinstance(project.config, CrossCotSettings)
    return project.config.datasets


def _item(project: Workspace, items: dict[str, Item], record: ReleasedRecord) -> Item:
    """The item that a record is about. It must agree with what is known, or its options may be in another order."""
    dataset, error = record.dataset or "", record.record.error
    item = items.get(record.uid)
    if item is None:
        if dataset in _listed(project):
            raise error(f"the dataset '{dataset}' of hlv.yaml has no item '{record.uid}'.")
        if record.label_dist is None:
            raise record.record.missing(*FIELDS["label_dist"])
        letters = tuple(ascii_uppercase[: len(record.label_dist)])
        item = Item(
            dataset, record.uid, record.prompt or "", letters, record.label_dist, None, record.label_origin or "human"
        )
        items[record.uid] = item
    elif record.prompt and not item.prompt:
        item = items[record.uid] = dataclasses.replace(item, prompt=record.prompt)
    for values in (record.label_dist, *(record.logits or ())):
        if values and len(values) != len(item.options):
            raise error(f"has {len(values)} options, but the item '{item.uid}' has {len(item.options)}.")
    pairs = zip(record.label_dist or item.label_dist, item.label_dist, strict=bool(item.label_dist))
    if not all(math.isclose(own, known, abs_tol=LABEL_TOLERANCE) for own, known in pairs):
        raise error(f"its labels differ from the item's, {list(item.label_dist)}. Are the options in the same order?")
    return item


def _rows(
    computed: Mapping[str, str], record: ReleasedRecord, item: Item, source: str | None, model: str | None
) -> Iterator[Row]:
    if record.reasoning is None and record.logits is None:
        raise record.record.error("has neither `ReasoningQ` nor `logits`, so there is nothing to import.")
    ours = set(record.record.keys(*(name for names in FIELDS.values() for name in names)))
    others = {key: value for key, value in record.record.values.items() if key not in ours}
    row = {
        "dataset": item.dataset,
        "uid": item.uid,
        "replicate": record.replicate,
        "cot_source": _name(computed, record, source or record.cot_source, "cot_source", "--source"),
        "prompt": record.prompt,
        "options": item.options,
        "label_dist": item.label_dist,
        "label_origin": item.label_origin,
        "other_fields": json.dumps(others, default=str),
    }
    if (text := record.reasoning) is not None:
        yield row | {"model": None, "reasoning": text, "digest": fingerprint(text), "n_words": len(text.split())}
    if record.logits is not None:
        reader = _name(computed, record, model or record.model, "model", "--model")
        yield row | {"model": reader, "logits": record.logits, "digest": fingerprint(record.logits)}


def _name(computed: Mapping[str, str], record: ReleasedRecord, name: str | None, field: str, flag: str) -> str:
    if not name:
        raise record.record.error(f"has no field '{field}'. Give the name with {flag}.")
    if name in computed:
        raise HlvError(
            f"'{name}' is a {computed[name]} in hlv.yaml, whose results are computed. Give another name with {flag}."
        )
    try:
        return check_alias(name)
    except ValueError as error:
        raise HlvError(f"{error}. Give one with {flag}.") from None
