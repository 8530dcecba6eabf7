"""Builds items from a file's records."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from hlv_assets.errors import HlvError
from hlv_assets.files.record import Record, verbatim
from hlv_assets.files.values import fold, is_blank, shown
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items import labels
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.find_options import OptionFinder
from hlv_assets.studies.cross_cot.items.formats import OPTION_FIELDS, Entry, infer_format, read_entries
from hlv_assets.studies.cross_cot.items.prompts import TASK_PROMPT, TEXT_PROMPT, has_letters, render, template_fields
from hlv_assets.studies.cross_cot.options.names import Options, listed_in
from hlv_assets.studies.cross_cot.options.prompt_order import completed, is_reordered, order_in
from hlv_assets.studies.multiple_choice import ANSWER_FIELDS

log = logging.getLogger(__name__)

ID_FIELDS = ("uid", "id")
ANNOTATOR_FIELDS = ("annotator", "annotator_id", "worker_id")


def expected_columns(config: DatasetConfig) -> list[str]:
    usual = [*ID_FIELDS, *labels.DIST_FIELDS, *labels.COUNT_FIELDS, *OPTION_FIELDS, "annotations", "InputQ", "prompt"]
    return [*usual, *ANSWER_FIELDS, *_named_fields(config)]


def _named_fields(config: DatasetConfig) -> list[str]:
    names, options = template_fields(config.prompt or ""), config.options
    for setting in (config.id, config.label_dist, config.label_counts, config.annotations, config.label, config.answer):
        names += [setting] if isinstance(setting, str) else setting or []
    wordings = options.values() if isinstance(options, dict) else options or ()
    return names + ([options] if isinstance(options, str) else [n for each in wordings for n in template_fields(each)])


class Naming(NamedTuple):
    """Where the items of a file without ids get theirs: from the `fields` that a prompt shows, or from its text."""

    by: Literal["fields", "prompt"]
    prompt: str | None
    options: list[str] | dict[str, str] | str | None


def id_of_prompt(prompt: str) -> str:
    return fingerprint(prompt)[:16]


def build_items(name: str, config: DatasetConfig, records: list[Record], naming: Naming | None = None) -> list[Item]:
    """By default, items without ids are named by the fields that their own prompt shows."""
    naming = naming or Naming("fields", config.prompt, config.options)
    naming_config = config.model_copy(update={"prompt": naming.prompt, "options": naming.options})
    named = list(dict.fromkeys([*_named_fields(config), *_named_fields(naming_config)]))
    records = [record.reaching(named) for record in records]
    format = config.format or infer_format(records[0], config)
    entries = read_entries(records, format, config)
    if entries[0].options:
        _check_fixed_options(name, config, format, Options(entries[0].options))
    _check_named_columns(config, records)
    namer = _Builder(name, naming_config, entries, has_warned=True)
    builder = _Builder(name, config, entries, namer.id_by_fields if naming.by == "fields" else namer.id_by_prompt)
    return builder.long_items(config.label) if config.label else builder.items()


def _check_fixed_options(name: str, config: DatasetConfig, format: str, options: Options) -> None:
    """A format's options have an order of their own, with which a list in the settings must not be mixed up."""
    if config.options:
        raise HlvError(
            f"datasets.{name}.options: the format {format} fixes this file's options and their order. "
            "Remove the setting and word the options in `prompt`, or set `format: table`."
        )
    columns = config.label_dist or config.label_counts
    if isinstance(columns, list) and all(options.find(label) is None for label in labels.column_labels(columns)):
        raise HlvError(
            f"datasets.{name}: the columns {', '.join(columns)} are not named after the options "
            f"{', '.join(options.names)}. Set `options` to their meanings, in the same order."
        )


def _check_named_columns(config: DatasetConfig, records: list[Record]) -> None:
    """One record may lack an annotator, but a name that all lack is a typing error."""
    names = [*config.annotations] if isinstance(config.annotations, list) else []
    for name in filter(None, [*names, config.label, config.annotator]):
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
        *,
        has_warned: bool = False,
    ) -> None:
        self.name, self.config, self.entries, self.made_id = name, config, entries, made_id or self.id_by_fields
        self.finder = OptionFinder(config, entries)
        self.has_ids = bool(config.id) or any(entry.record.keys(*ID_FIELDS) for entry in entries)
        self.has_warned = has_warned

    def items(self) -> list[Item]:
        items, seen = [], dict[str, Record]()
        for entry in self.entries:
            record = entry.record
            with _at(record):
                prompt, options = self._question(entry)
                uid = self._uid(entry)
                if (first := seen.setdefault(uid, record)) is not record:
                    raise ValueError(
                        f"{f'the id {shown(uid)}' if self.has_ids else 'the same prompt'} is also at {first.where}. "
                        "Give each item its own id, list several columns in `id` or, if a record is one annotator's "
                        "label, set `label`"
                    )
                items.append(self._item(uid, entry, prompt, options, labels.read_labels(record, self.config, options)))
        return items

    def long_items(self, label_field: str) -> list[Item]:
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries:
            with _at(entry.record):
                uid = self._uid(entry)
            groups.setdefault(uid, []).append(entry)
        return [self._long_item(uid, group, label_field) for uid, group in groups.items()]

    def _long_item(self, uid: str, group: list[Entry], label_field: str) -> Item:
        """An item's text may stand in only one of its records, but they must not differ in it."""
        shared = {key: value for entry in reversed(group) for key, value in _filled(entry.record).items()}
        first = replace(group[0].record, values=group[0].record.values | shared)
        with _at(first):
            prompt, options = self._question(replace(group[0], record=first))
        counts, seen = [0] * len(options), dict[str, Record]()
        annotator_fields = (self.config.annotator,) if self.config.annotator else ANNOTATOR_FIELDS
        for entry in group:
            record = entry.record
            with _at(record):
                whole = replace(entry, record=replace(record, values=first.values | _filled(record)))
                if self._question(whole)[0] != prompt:
                    raise ValueError(
                        f"the item {shown(uid)} has another text at {first.where}. Mend the id or the text"
                    )
                if not record.has(label_field):
                    continue
                read = partial(labels.chosen, record=record, config=self.config, options=options)
                for index in record.parse(read, label_field):
                    counts[index] += 1
                if record.has(*annotator_fields):
                    annotator = record.text(*annotator_fields)
                    if (other := seen.setdefault(annotator, record)) is not record:
                        raise ValueError(f"{shown(annotator)} also labels this item at {other.where}. Remove one")
        with _at(first):
            return self._item(uid, replace(group[0], record=first), prompt, options, labels.from_counts(counts))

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
        if names := self.config.id:
            return "/".join(map(entry.record.text, [names] if isinstance(names, str) else names))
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
        if template in (TASK_PROMPT, TEXT_PROMPT) and "".join(options.names).isdigit() and not self.has_warned:
            log.warning(
                f"datasets.{self.name}: the prompt does not say what the labels {', '.join(options.names)} mean. "
                "Word them in `options`, as in {0: not hate speech, 1: hate speech}."
            )
            self.has_warned = True
        prompt = render(template, record, options, strip=entry.strip)
        if self.config.prompt and not has_letters(prompt, options.letters):
            raise ValueError(f"the prompt does not offer the letters {', '.join(options.letters)}. Add {{options}}")
        return prompt, options

    def _item(self, uid: str, entry: Entry, prompt: str, options: Options, given: labels.Labels) -> Item:
        record, (shares, counts) = entry.record, given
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
        )
        is_own = not self.config.prompt and bool(record.has("InputQ") or record.keys("prompt"))
        if not (order := self._other_order(entry, prompt, options, is_own=is_own)):
            return item
        return replace(
            item,
            options=tuple(options.names[n] for n in order),
            label_dist=tuple(shares[n] for n in order),
            label_counts=counts and tuple(counts[n] for n in order),
            file_options=options.names,
            scale_order=scale and tuple(order.index(n) + 1 for n in range(len(options))),
        )

    def _other_order(self, entry: Entry, prompt: str, options: Options, *, is_own: bool) -> tuple[int, ...] | None:
        """The option behind each of the prompt's letters, if that is not the options' own order."""
        record, template = entry.record, self.config.prompt
        if not (is_own or template) or options.lettered in prompt or "".join(options.names) == options.letters:
            return None
        # The template is free of the items' own text, in which "vitamin C." could pass for an option.
        order = order_in(prompt if is_own or options.per_item else template or "", options.names)
        if set(order) == {None} and listed_in(prompt):
            order = order_in(prompt, options.names)
        by_format = bool(entry.options) and not record.keys(*OPTION_FIELDS)
        usual = ", ".join(map("{} {}".format, options.letters, map(shown, options.names)))
        if not is_reordered(order):
            if by_format and not completed(order) and not self.has_warned:
                log.warning(f"{record.where}: the prompt does not name its options. They are taken to be {usual}.")
                self.has_warned = True
            return None
        if not completed(order):
            raise ValueError(f"the prompt's letters are not {usual}, and it does not name each option. Name them all")
        if is_own and by_format:
            raise ValueError(
                f"the record's own prompt does not list {usual}, so the order of its labels is in doubt. If they "
                "follow the prompt, set `format: table`. If not, remove that field and set `prompt`"
            )
        return completed(order)


def _filled(record: Record) -> dict[str, object]:
    return {key: value for key, value in record.values.items() if not is_blank(value)}
