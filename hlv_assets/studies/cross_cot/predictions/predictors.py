"""Reads files of predictions: for each predictor and item, logits in the order of the item's options."""

import logging
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import numpy as np

from hlv_assets.errors import HlvError
from hlv_assets.files.outputs import as_name, name_of_file
from hlv_assets.files.record import Record
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.options.names import Options
from hlv_assets.studies.cross_cot.predictions import values
from hlv_assets.studies.cross_cot.predictions.fields import USUAL, Flags, Place, find_place
from hlv_assets.studies.cross_cot.predictions.matching import ID_FIELDS, Matcher
from hlv_assets.studies.cross_cot.predictions.order import misfit

log = logging.getLogger(__name__)

EXPECTED_COLUMNS = (*ID_FIELDS, *(name for names in USUAL.values() for name in names))

Matched = list[tuple[Record, Item]]


class File(NamedTuple):
    """`name` is the predictor's, if the user gave one, and `origin` is the file's."""

    name: str | None
    origin: str
    records: list[Record]


@dataclass
class Prediction:
    """`record` is the first that it comes from."""

    item: Item
    record: Record
    numbers: list[float | None]
    is_named: bool
    logits: list[float] = field(default_factory=list)


Predictors = dict[str, list[Prediction]]


def read_predictors(
    files: Sequence[File], items: Sequence[Item], flags: Flags, orders: Mapping[str | None, Sequence[str]]
) -> Predictors:
    """`orders` names the options of lists, by predictor, and under None for all. Files of one name are joined."""
    for flag, names in asdict(flags).items():
        for name in names:
            if not any(record.keys(name) for file in files for record in file.records):
                raise HlvError(f"--{flag}: no file has a field '{name}'. {files[0].records[0].missing(name)}")
    matcher, parts = Matcher(items, flags.id), defaultdict[str, list[Matched]](list)
    for file in files:
        for name, matched in _by_predictor(file, matcher).items():
            parts[name].append(matched)
    if unknown := orders.keys() - {*parts, None}:
        raise HlvError(f"--options: no predictor is named '{unknown.pop()}'. They are {', '.join(parts)}.")
    predictors = {}
    for name, own in parts.items():
        order = orders.get(name, orders.get(None, ()))
        predictors[name] = found = _joined([each for part in own for each in _predictions(part, flags, order)])
        if not found:
            raise own[0][0][0].error(f"no record of {name} has a prediction for one of the items.")
        # One order for all is easily meant for only one of them.
        if name not in orders and not (order and len(parts) == 1):
            _refuse_misfit(name, found, order)
        datasets = {each.item.dataset for each in found}
        if missing := sum(item.dataset in datasets for item in items) - len(found):
            log.warning(f"{name} has no prediction for {missing:,} of the items, and is scored on {len(found):,}.")
        for each in found:
            places = each.item.file_places or range(len(each.logits))
            each.logits = [logit for _, logit in sorted(zip(places, each.logits, strict=True))]
    return predictors


def _by_predictor(file: File, matcher: Matcher) -> dict[str, Matched]:
    """A file holds several predictors if a field tells them apart."""
    matched = [(record, item) for record in file.records if (item := matcher.item_of(record))]
    if not matched:
        raise matcher.no_match(file.records[0])
    if extra := len(file.records) - len(matched):
        log.info(f"{file.origin}: {extra:,} of its {len(file.records):,} records are about other items, and left out.")
    groups: dict[str, Matched] = defaultdict(list)
    for record, item in matched:
        groups[record.text("predictor", "model") if record.has("predictor", "model") else ""].append((record, item))
    named = {}
    for own, group in groups.items():
        name = as_name(own) or name_of_file(file.origin) or "predictor"
        name = name if not file.name else file.name if len(groups) == 1 else f"{file.name}-{name}"
        if name in named:
            raise group[0][0].error(
                f"two predictors would be named '{name}'. Give them names that differ in their end."
            )
        named[name] = group
    return named


def _predictions(matched: Matched, flags: Flags, order: Sequence[str]) -> Iterator[Prediction]:
    place = find_place(matched, flags, values.filed_options(matched[0][1]))
    found = _votes(matched, place, order) if place.kind == "answer" else _numbers(matched, place, order)
    for each in found:
        with _at(each.record, place):
            if logits := values.as_logits(each.numbers, place.kind):
                each.logits = logits
                yield each


def _numbers(matched: Matched, place: Place, order: Sequence[str]) -> Iterator[Prediction]:
    for record, item in matched:
        with _at(record, place):
            if given := values.read_numbers(record, place, options := values.filed_options(item)):
                yield Prediction(item, record, _ordered(given, order, options), given.is_named)


def _votes(matched: Matched, place: Place, order: Sequence[str]) -> list[Prediction]:
    answered = [(record, item) for record, item in matched if record.has(*place.fields)]
    notation = values.notation_of([(record, values.filed_options(item)) for record, item in answered], place)
    if blank := len(matched) - len(answered):
        log.warning(f"{matched[0][0].where.rpartition(':')[0]}: {blank:,} record(s) have no answer, and cast no vote.")
    counted: dict[tuple[str, str], Prediction] = {}
    for record, item in answered:
        with _at(record, place):
            vote = values.read_vote(record, place, options := values.filed_options(item), notation)
        own = counted.setdefault((item.dataset, item.uid), Prediction(item, record, [0.0] * len(options), True))
        own.numbers = [(a or 0) + (b or 0) for a, b in zip(own.numbers, _ordered(vote, order, options), strict=True)]
        own.is_named &= vote.is_named
    return list(counted.values())


def _ordered(given: values.Values, order: Sequence[str], options: Options) -> list[float | None]:
    """The numbers in the order of the file of items, if `order` says that a list has another."""
    if given.is_named or not order:
        return given.numbers
    places = [options.find(name) for name in order]
    if set(places) != set(range(len(options))) or len(places) != len(options):
        raise HlvError(
            f"--options: {', '.join(order)} does not name each of these options once: "
            f"{', '.join(options.labels or options.names)}. Their letters will do too."
        )
    return [given.numbers[places.index(place)] for place in range(len(options))]


def _joined(predictions: Sequence[Prediction]) -> list[Prediction]:
    found: dict[tuple[str, str], Prediction] = {}
    for each in predictions:
        if (first := found.setdefault((each.item.dataset, each.item.uid), each)).logits != each.logits:
            raise each.record.error(
                f"{each.item.label} has another prediction at {first.record.where}. Remove one, or tell them apart as "
                "NAME=FILE or in a field `predictor`."
            )
    return list(found.values())


def _refuse_misfit(name: str, predictions: Sequence[Prediction], order: Sequence[str]) -> None:
    by_size = defaultdict(list)
    for each in predictions:
        if not each.is_named and each.item.label_dist:
            by_size[len(each.logits)].append(each)
    for size, own in by_size.items():
        logits = np.array([each.logits for each in own])
        masses = np.exp(logits - logits.max(axis=1, keepdims=True))
        labels = np.array([[each.item.label_dist[n] for n in each.item.file_places or range(size)] for each in own])
        if not (found := misfit(masses / masses.sum(axis=1, keepdims=True), labels)):
            continue
        options = values.filed_options(own[0].item)
        spellings = {(o.labels or o.names) for o in (values.filed_options(each.item) for each in own)}
        names = list(spellings.pop() if len(spellings) == 1 else options.letters)
        names = list(options.letters) if "," in "".join(names) else names
        assumed = [options.index(each) for each in order] or range(size)
        better, given = ([names[n] for n in each] for each in ([found.order[n] for n in assumed], assumed))
        better_flag, given_flag = (shlex.quote(f"{name}={','.join(each)}") for each in (better, given))
        raise HlvError(
            f"{own[0].record.where.rpartition(':')[0]}: its predictions fit the labels far better in the order "
            f"{', '.join(better)}: the accuracy is then {found.reordered_accuracy:.2f}, not {found.accuracy:.2f}. "
            f"Add `--options {better_flag}` if that is their order, or else `--options {given_flag}`."
        )


@contextmanager
def _at(record: Record, place: Place) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise record.error(
            f"{'fields' if len(place.fields) > 1 else 'field'} {', '.join(map(repr, place.fields))}: {error}."
        ) from None
