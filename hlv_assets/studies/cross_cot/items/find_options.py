"""Where an item's options come from: the settings, the record, its format, its prompt, or its labels' names."""

from functools import cached_property
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

from hlv_assets.files.record import Record, as_text
from hlv_assets.files.values import is_blank, parse_list, parse_nested
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.formats import OPTION_FIELDS, Entry
from hlv_assets.studies.cross_cot.items.labels import COUNT_FIELDS, DIST_FIELDS, column_labels, has_labels, no_labels
from hlv_assets.studies.cross_cot.items.prompts import has_letters, render, template_fields
from hlv_assets.studies.cross_cot.options.names import Options, in_order, label_key, listed_in


class OptionFinder:
    """Finds the options of one file's items. `own_prompt` is the prompt that a record brings, if it is used."""

    def __init__(self, config: DatasetConfig, entries: list[Entry]) -> None:
        self.config, self.entries = config, entries
        self._fixed: dict[tuple[tuple[str, ...], tuple[str, ...]], Options] = {}

    def find(self, entry: Entry, own_prompt: str | None) -> Options:
        record, setting = entry.record, self.config.options
        if isinstance(setting, str):
            return record.parse(_own_options, setting)
        if isinstance(setting, dict) and entry.options:  # A list of labels keeps the order of its format.
            setting = dict(sorted(setting.items(), key=lambda pair: format_options(entry).index(pair[0])))
        if setting:
            return self._from_templates(setting, record)
        if record.keys(*OPTION_FIELDS):
            return record.parse(_own_options, *OPTION_FIELDS)
        if entry.options:
            return self._from_templates(entry.options, record)
        if own_prompt and (names := listed_in(own_prompt)):
            return Options(names, per_item=True)
        if self.config.cuts:
            return self._from_templates(list(dict.fromkeys(self.config.cuts[::2])), record)
        if not self.config.label and not has_labels(record, self.config):
            record = self._first_labelled or record
        return self._from_labels(record, own_prompt or self.config.prompt)

    def _from_templates(self, setting: list[str] | dict[str, str], record: Record) -> Options:
        labels, templates = (tuple(setting), tuple(setting.values())) if isinstance(setting, dict) else ((), setting)
        names = tuple(render(template, record).strip() for template in templates)
        if any(map(template_fields, templates)):
            return Options(names, labels, per_item=True)
        if (names, labels) not in self._fixed:
            self._fixed[names, labels] = Options(names, labels)
        return self._fixed[names, labels]

    def _from_labels(self, record: Record, prompt: str | None) -> Options:
        """Raw labels never define the options: a typing error would become one, and an unused one would be lost."""
        config = self.config
        source = config.label if isinstance(config.label, list) else config.label_dist or config.label_counts
        are_raw = config.annotations or isinstance(config.label, str)
        if are_raw or not (source or record.has(*DIST_FIELDS, *COUNT_FIELDS)):
            if are_raw or record.has("annotations"):
                raise ValueError("raw labels need the options. List them in `options`")
            raise no_labels(record)
        if isinstance(source, list):
            names, size = column_labels(source), len(source)
        elif isinstance(record.nested(*self._label_fields), dict):
            names, size = self._label_names, len(self._label_names)
            if config.ordinal:
                _check_scale(names)
        else:
            names, size = [], len(record.parse(parse_list, *self._label_fields))
        options = Options(names or [ascii_uppercase[index % 26] for index in range(size)])
        lettered = prompt is not None and has_letters(prompt, options.letters)
        named = "".join(options.names).upper() != options.letters
        if lettered and named and not isinstance(source, list):
            raise ValueError("cannot tell which of the prompt's letters each label means. List them in `options`")
        if not lettered and not names:
            raise ValueError("the options have no names, and the prompt does not list them. List them in `options`")
        return options

    @cached_property
    def _first_labelled(self) -> Record | None:
        return next((entry.record for entry in self.entries if has_labels(entry.record, self.config)), None)

    @cached_property
    def _label_fields(self) -> tuple[str, ...]:
        source = self.config.label_dist or self.config.label_counts
        return (source,) if isinstance(source, str) else (*DIST_FIELDS, *COUNT_FIELDS)

    @cached_property
    def _label_names(self) -> list[str]:
        """From the whole file, since a record may leave out the options that nobody chose."""
        values = (parse_nested(entry.record.get(*self._label_fields)) for entry in self.entries)
        return in_order(str(label).strip() for value in values if isinstance(value, dict) for label in value)


def format_options(entry: Entry) -> Options:
    """The options that an entry's format gives it, with the labels that its records use."""
    own = entry.options or ()
    return Options(own.values(), own) if isinstance(own, dict) else Options(own)


def _check_scale(labels: list[str]) -> None:
    """Labels that name the options are sorted, which only puts letters and evenly spaced numbers in a scale's order."""
    numbers = [key for key in map(label_key, labels) if isinstance(key, float | int)]
    is_even = len(numbers) == len(labels) and len({round(b - a, 9) for a, b in pairwise(numbers)}) == 1
    if not is_even and "".join(labels).upper() != ascii_uppercase[: len(labels)]:
        raise ValueError(
            f"the dataset is ordinal, but its labels ({', '.join(labels)}) do not show the scale. "
            "List all of its points in `options`, from one end to the other"
        )


def _own_options(value: Any) -> Options:
    value = parse_nested(value)
    if isinstance(value, dict):
        named = {str(label).strip(): as_text(name) for label, name in value.items() if not is_blank(name)}
        labels = in_order(named)
        if len(labels) < len(value) - sum(map(is_blank, value.values())):
            raise ValueError("two options have the same label")
        return Options([named[label] for label in labels], labels, per_item=True)
    return Options(["" if name is None else as_text(name) for name in parse_list(value)], per_item=True)
