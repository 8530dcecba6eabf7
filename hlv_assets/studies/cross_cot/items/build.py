"""Builds items from a file's records."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import add
from typing import Literal, NamedTuple

from hlv_assets.errors import HlvError
from hlv_assets.files.record import Record, verbatim
from hlv_assets.files.values import fold, is_blank, shown
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.choice_fields import CHOICE_FIELDS, choice_fields
from hlv_assets.studies.cross_cot.item import Item, Vote
from hlv_assets.studies.cross_cot.items import labels
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.find_options import OptionFinder, format_options
from hlv_assets.studies.cross_cot.items.formats import OPTION_FIELDS, Entry, infer_format, read_entries
from hlv_assets.studies.cross_cot.items.groups import Groups
from hlv_assets.studies.cross_cot.items.prompts import has_letters, render, template_fields
from hlv_assets.studies.cross_cot.items.wording import (
    order_of_letters,
    refuse_bare_numbers,
    refuse_blind_default,
    whole_order,
)
from hlv_assets.studies.cross_cot.options.names import Options
from hlv_assets.studies.cross_cot.options.prompt_order import is_reordered
from hlv_assets.studies.file_settings import ANSWER_FIELDS, QUESTION_FIELDS, as_list
from hlv_assets.studies.running_text import PASSAGE_FIELDS

NO_PROMPT = "{options}"
"""For items that are only scored, and that no model will read."""

ID_FIELDS = ("uid", "id")
ANNOTATOR_FIELDS = ("annotator", "annotator_id", "rater_id", "worker_id")


def expected_columns(config: DatasetConfig) -> list[str]:
    usual = [*ID_FIELDS, *labels.DIST_FIELDS, *labels.COUNT_FIELDS, *CHOICE_FIELDS, "annotations", "InputQ", "prompt"]
    return [*usual, *ANSWER_FIELDS, *QUESTION_FIELDS, *PASSAGE_FIELDS, "text", "data", *_named_fields(config)]


def _named_fields(config: DatasetConfig) -> list[str]:
    names, options = template_fields(config.prompt or ""), config.options
    for setting in (config.id, config.label_dist, config.label_counts, config.annotations, config.label, config.answer):
        names += as_list(setting)
    wordings = options.values() if isinstance(options, dict) else options or ()
    return names + ([options] if isinstance(options, str) else [n for each in wordings for n in template_fields(each)])


class Naming(NamedTuple):
    """Where the items of a file without ids get theirs: from the `fields` that a prompt shows, or from its text."""

    by: Literal["fields", "prompt"]
    prompt: str | None
    options: list[str] | dict[str, str] | str | None


def id_of_prompt(prompt: str) -> str:
    return fingerprint(prompt)[:16]


def build_items(
    name: str, config: DatasetConfig, records: list[Record], naming: Naming | None = None, *, are_read: bool = True
) -> list[Item]:
    """By default, items without ids are named by the fields that their own prompt shows.

    Unless they `are_read` by a model, their prompt may leave out what their labels rest on.
    """
    naming = naming or Naming("fields", config.prompt, config.options)
    naming_config = config.model_copy(update={"prompt": naming.prompt, "options": naming.options})
    named = list(
        dict.fromkeys([*_named_fields(config), *_named_fields(naming_config), "question.stem", "question.choices"])
    )
    records = [record.reaching(named) for record in records]
    format = config.format or infer_format(records[0], config)
    entries = read_entries(records, format, config)
    if entries[0].options:
        _check_fixed_options(name, config, format, format_options(entries[0]))
    _check_named_columns(config, records)
    namer = _Builder(name, naming_config, entries)
    builder = _Builder(name, config, entries, namer.id_by_fields if naming.by == "fields" else namer.id_by_prompt)
    has_annotators = any(record.keys(*builder.annotator_fields) for record in records)
    is_long = config.label or (isinstance(config.label_counts, list) and has_annotators)
    built = builder.long_items() if is_long else builder.items()
    if not any(item.label_dist for _, item in built):
        raise records[0].error("no item has any labels.")
    has_default_prompt = not config.prompt and not records[0].has("InputQ")
    if are_read and has_default_prompt and format in ("table", "multiple_choice", "chaosnli"):
        refuse_blind_default(built, _fields_in_use(built[0][0].record, config))
    return [item for _, item in built]


def _fields_in_use(record: Record, config: DatasetConfig) -> list[str]:
    """The fields with an item's id, labels and options."""
    annotators = labels.columns_like(record, as_list(config.annotations))
    usual = [*ID_FIELDS, *ANNOTATOR_FIELDS, *ANSWER_FIELDS, *CHOICE_FIELDS, "annotations", "label", "dataset"]
    return [*usual, *_named_fields(config), *config.groups, *annotators, *choice_fields(record, None)]


def _check_fixed_options(name: str, config: DatasetConfig, format: str, options: Options) -> None:
    """A format's options have an order of their own, with which a list in the settings must not be mixed up."""
    worded = set(map(options.find, config.options)) if isinstance(config.options, dict) else None
    if config.options and (worded != set(range(len(options))) or len(config.options) != len(options)):
        raise HlvError(
            f"datasets.{name}.options: the format {format} fixes this file's options and their order. Remove the "
            f"setting, map each of {', '.join(options.labels or options.names)} to its wording, or set `format: table`."
        )


def _check_named_columns(config: DatasetConfig, records: list[Record]) -> None:
    """One record may lack an annotator, but a name that all lack is a typing error."""
    names = [*config.annotations] if isinstance(config.annotations, list) else []
    for name in filter(None, [*names, *as_list(config.label), config.annotator, *config.groups]):
        if not name.endswith("*") and not any(record.keys(name) for record in records):
            raise records[0].missing(name)


@contextmanager
def _at(record: Record) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise record.error(f"{error}.") from None


class _Builder:
    def __init__(
        self,
        name: str,
        config: DatasetConfig,
        entries: list[Entry],
        made_id: Callable[[Entry], str] | None = None,
    ) -> None:
        self.name, self.config, self.entries, self.made_id = name, config, entries, made_id or self.id_by_fields
        self.finder = OptionFinder(config, entries)
        self.has_ids = bool(config.id) or any(entry.record.keys(*ID_FIELDS) for entry in entries)
        self.annotator_fields = (config.annotator,) if config.annotator else ANNOTATOR_FIELDS
        self._groups = Groups(config.groups)

    def items(self) -> list[tuple[Entry, Item]]:
        """An item for each record."""
        built, seen = [], dict[str, Record]()
        any_labels = any(labels.has_labels(entry.record, self.config) for entry in self.entries)
        for entry in self.entries:
            record = entry.record
            with _at(record):
                prompt, options = self._question(entry)
                uid = self._uid(entry)
                if (first := seen.setdefault(uid, record)) is not record:
                    raise ValueError(
                        f"{f'the id {shown(uid)}' if self.has_ids else 'the same prompt'} is also at {first.where}. "
                        "Give each item its own id, list several columns in `id` or, if a record is one annotator's "
                        "label, name its column or columns in `label`"
                    )
                # If no record has labels, reading the first says where they were looked for.
                is_read = labels.has_labels(record, self.config) or not any_labels
                given = labels.read_labels(record, self.config, options) if is_read else labels.UNLABELLED
                built.append((entry, self._item(uid, entry, prompt, options, given)))
        return built

    def long_items(self) -> list[tuple[Entry, Item]]:
        """An item for all records with one id."""
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries:
            with _at(entry.record):
                uid = self._uid(entry)
            groups.setdefault(uid, []).append(entry)
        return [self._long_item(uid, group) for uid, group in groups.items()]

    def _long_item(self, uid: str, group: list[Entry]) -> tuple[Entry, Item]:
        """An item's text may stand in only one of its records, but they must not differ in it."""
        shared = {key: value for entry in reversed(group) for key, value in _filled(entry.record).items()}
        first = replace(group[0], record=replace(group[0].record, values=group[0].record.values | shared))
        with _at(first.record):
            prompt, options = self._question(first)
        counts, seen, grouped = [0] * len(options), dict[str, Record](), list[Vote]()
        for entry in group:
            with _at(record := entry.record):
                whole = replace(entry, record=replace(record, values=first.record.values | _filled(record)))
                if self._question(whole)[0] != prompt:
                    raise ValueError(
                        f"the item {shown(uid)} has another text at {first.record.where}. Mend the id or the text"
                    )
                votes = labels.votes(record, self.config, options)
                counts = list(map(add, counts, votes))
                annotator = record.text(*self.annotator_fields) if record.has(*self.annotator_fields) else None
                if any(votes) and annotator and (other := seen.setdefault(annotator, record)) is not record:
                    raise ValueError(f"{shown(annotator)} also labels this item at {other.where}. Remove one")
                if any(votes) and self.config.groups:
                    grouped.append(Vote(annotator, self._groups.of(record), tuple(votes)))
        with _at(first.record):
            return first, self._item(uid, first, prompt, options, labels.from_counts(counts), tuple(grouped))

    def id_by_fields(self, entry: Entry) -> str:
        """A digest of what the prompt takes from a record, and so the same under any wording."""
        record = entry.record
        if record.has("InputQ"):
            return self.id_by_prompt(entry)
        options = self._question(entry)[1]
        template = self.config.prompt or ("{prompt}" if record.keys("prompt") else entry.prompt or "")
        texts = [render(f"{{{field}}}", record) for field in sorted(set(template_fields(template)), key=fold)]
        return fingerprint(texts, sorted(options.names) if options.per_item else [])[:16]

    def id_by_prompt(self, entry: Entry) -> str:
        record = entry.record
        return id_of_prompt(record.parse(verbatim, "InputQ") if record.has("InputQ") else self._question(entry)[0])

    def _uid(self, entry: Entry) -> str:
        if names := as_list(self.config.id):
            return "/".join(map(entry.record.text, names))
        return entry.record.text(*ID_FIELDS) if self.has_ids else self.made_id(entry)

    def _question(self, entry: Entry) -> tuple[str, Options]:
        record = entry.record
        own = record.parse(verbatim, "InputQ") if record.has("InputQ") else None
        if own and not self.config.prompt:
            return own, self.finder.find(entry, own)
        if not self.config.prompt and record.keys("prompt"):
            prompt = record.text("prompt")
            options = self.finder.find(entry, prompt)
            return prompt if has_letters(prompt, options.letters) else f"{prompt}\n{options.lettered}", options
        template = self.config.prompt or entry.prompt
        if template is None:
            raise ValueError(
                f"found no prompt among the fields {', '.join(map(shown, record.values))}. "
                "Set `prompt` to a template over them, with {options} for the lettered options"
            )
        options = self.finder.find(entry, own)
        if own:
            if "".join(options.names) == options.letters:
                raise ValueError("`prompt` overrides InputQ, which alone tells the options. List them in `options`")
            self._other_order(entry, own, options, is_own=True)  # It refuses labels whose order is in doubt.
        prompt = render(template, record, options, strip=entry.strip)
        if self.config.prompt and not has_letters(prompt, options.letters):
            raise ValueError(f"the prompt does not offer the letters {', '.join(options.letters)}. Add {{options}}")
        return prompt, options

    def _item(
        self, uid: str, entry: Entry, prompt: str, options: Options, given: labels.Labels, votes: tuple[Vote, ...] = ()
    ) -> Item:
        record, (shares, counts) = entry.record, given
        if self.config.prompt != NO_PROMPT:
            refuse_bare_numbers(prompt, None if self.config.prompt or record.keys("prompt") else entry.prompt, options)
        origin = self.config.label_origin or labels.read_origin(record) or "human"
        scale = tuple(range(1, len(options) + 1)) if self.config.ordinal else None
        item = Item(
            self.name,
            uid,
            prompt,
            options.names,
            shares,
            counts,
            origin,
            record.values,
            scale_order=scale,
            has_made_id=not self.has_ids,
            file_places=tuple(sorted(range(len(entry.places)), key=entry.places.__getitem__)) or None,
            file_labels=options.labels,
            votes=votes,
        )
        is_own = not self.config.prompt and bool(record.has("InputQ") or record.keys("prompt"))
        if not (order := self._other_order(entry, prompt, options, is_own=is_own)):
            return item
        return replace(
            item,
            options=tuple(options.names[n] for n in order),
            label_dist=shares and tuple(shares[n] for n in order),
            votes=tuple(vote._replace(counts=tuple(vote.counts[n] for n in order)) for vote in votes),
            label_counts=counts and tuple(counts[n] for n in order),
            file_options=options.names,
            file_places=tuple(map(order.index, item.file_places or range(len(options)))),
            scale_order=scale and tuple(order.index(n) + 1 for n in range(len(options))),
        )

    def _other_order(self, entry: Entry, prompt: str, options: Options, *, is_own: bool) -> tuple[int, ...] | None:
        """The option behind each of the prompt's letters, if that is not the options' own order."""
        record = entry.record
        order = order_of_letters(prompt, None if is_own else self.config.prompt or entry.prompt, options)
        if is_own and entry.options and not record.keys(*OPTION_FIELDS) and not self.config.options:
            if is_reordered(order):
                raise ValueError(
                    f"the record's own prompt does not list {', '.join(map(shown, options.names))} in this order, so "
                    "the order of its labels is in doubt. If they follow the prompt, set `format: table`. If not, "
                    "remove that field and set `prompt`"
                )
            if record.has("HJD") and not isinstance(record.nested("HJD"), dict):
                return None  # The released format lists the labels in the order of its prompt's letters.
        whole = whole_order(order, prompt, options)
        return whole if is_reordered(whole) else None


def _filled(record: Record) -> dict[str, object]:
    return {key: value for key, value in record.values.items() if not is_blank(value)}
