"""An item's labels, from shares, counts or raw annotations. A bad value raises ValueError with the reason."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, Literal, TypeVar

from hlv_assets.files.records import Record
from hlv_assets.files.values import fold, is_blank, parse_list, parse_nested, parse_number, shown
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.options.names import Options, as_setting, label_key, paired
from hlv_assets.studies.file_settings import as_list

N = TypeVar("N", int, float)
Labels = tuple[tuple[float, ...], tuple[int, ...] | None]
"""The shares, and the counts where they are known."""

DIST_FIELDS = ("label_dist", "HJD", "soft_label")
COUNT_FIELDS = ("label_counter", "label_counts", "label_count")

FLOAT_ERROR = 3e-7
ROUNDING_ERROR = 0.00501
"""How far a share that is rounded to two decimals, or to a whole percent, can be off."""


UNLABELLED: Labels = (), None


def has_labels(record: Record, config: DatasetConfig) -> bool:
    """Whether any field that may hold a record's labels has something in it."""
    named = as_list(config.label_dist or config.label_counts or config.annotations)
    fields = columns_like(record, named or [*DIST_FIELDS, *COUNT_FIELDS, "annotations"])
    values = (parse_nested(record.get(name)) for name in fields)
    return any(value not in ([], {}) and not is_blank(value) for value in values)


def read_labels(record: Record, config: DatasetConfig, options: Options) -> Labels:
    if config.label_dist:
        return _dist(record, config.label_dist, options), None
    if config.label_counts:
        return from_counts(_counts(record, config.label_counts, options))
    if config.annotations:
        return from_counts(_annotations(record, config.annotations, config, options))
    dist_key = record.key(*DIST_FIELDS)
    if count_key := record.key(*COUNT_FIELDS):
        shares, counts = from_counts(_counts(record, count_key, options))
    elif count_key := record.key("annotations"):
        shares, counts = from_counts(_annotations(record, count_key, config, options))
    elif dist_key:
        return _dist(record, dist_key, options), None
    else:
        raise no_labels(record)
    stated = _dist(record, dist_key, options) if dist_key else shares
    if any(abs(a - b) > ROUNDING_ERROR * (1 + a * len(options)) for a, b in zip_longest(stated, shares, fillvalue=0)):
        raise ValueError(
            f"'{dist_key}' and '{count_key}' disagree. Mend one, or choose with `label_dist`, `label_counts` "
            "or `annotations`"
        )
    return shares, counts


def no_labels(record: Record) -> Exception:
    if record.keys(*DIST_FIELDS, *COUNT_FIELDS, "annotations"):
        return record.missing(*DIST_FIELDS, *COUNT_FIELDS, "annotations")
    return ValueError(
        f"found no labels among the fields {', '.join(map(shown, record.values))}. "
        "Say where they are with `label_dist`, `label_counts`, `annotations`, `label` or `answer`"
    )


def from_counts(counts: Sequence[int]) -> Labels:
    if min(counts) < 0:
        raise ValueError(f"a count is negative in {list(counts)}")
    if not (total := sum(counts)):
        return UNLABELLED
    return tuple(count / total for count in counts), tuple(counts)


def is_whole(total: float, n_shares: int) -> bool:
    """Whether a sum of shares is 1 or 100, but for their rounding."""
    return min(abs(total - 1), abs(total / 100 - 1)) <= ROUNDING_ERROR * n_shares


def normalised(shares: Sequence[float]) -> tuple[float, ...]:
    """Shares or percentages that sum to 1 again after rounding. Those that already do are not touched."""
    if any(not 0 <= share <= 100 for share in shares):
        raise ValueError(f"a share is negative or above 100% in {list(shares)}")
    total = math.fsum(shares)
    if abs(total - 1) <= FLOAT_ERROR:
        return tuple(shares)
    if not is_whole(total, len(shares)):
        raise ValueError(f"the shares sum to {total:g}, not to 1 or 100. Mend them, or give counts as `label_counts`")
    return tuple(share / total for share in shares)


def read_origin(record: Record) -> Literal["human", "model"] | None:
    if not record.has("label_origin"):
        return None
    origin = record.text("label_origin").lower()
    if origin not in ("human", "model"):
        raise record.error(f"field 'label_origin' is {shown(origin)}. Write human or model.")
    return "human" if origin == "human" else "model"


def column_labels(columns: Sequence[str]) -> list[str]:
    """Column names without the words that they all share: `n_yes` and `n_no` are `yes` and `no`."""
    words = [re.split(r"[\s_.:]+", column.strip()) for column in columns]
    for end in (0, -1):
        while all(len(parts) > 1 and parts[end] == words[0][end] for parts in words):
            for parts in words:
                parts.pop(end)
    return [" ".join(parts) for parts in words]


def by_option(value: Any, options: Options, number: Callable[[Any], N]) -> list[N]:
    """A number per option, from a list in the options' order or a mapping in which a missing option got none."""
    value = parse_nested(value)
    if not isinstance(value, dict):
        numbers = [number(part) for part in parse_list(value)]
        if len(numbers) != len(options):
            raise ValueError(f"{len(numbers)} values for {len(options)} options. Give one per option")
        return numbers
    named = {options.index(label): number(part) for label, part in value.items() if part is not None}
    if len(named) < sum(part is not None for part in value.values()):
        raise ValueError(f"two of {shown(list(value))} name the same option")
    return [named.get(index, number(0)) for index in range(len(options))]


def _dist(record: Record, source: str | list[str], options: Options) -> tuple[float, ...]:
    if isinstance(source, str):
        return record.parse(lambda value: normalised(by_option(value, options, record.as_number)), source)
    return normalised(by_option(_cells(source, options, record.number), options, float))


def _counts(record: Record, source: str | list[str], options: Options) -> list[int]:
    if isinstance(source, str):
        return record.parse(lambda value: by_option(value, options, record.as_integer), source)
    return by_option(_cells(source, options, record.integer), options, int)


def _cells(columns: list[str], options: Options, read: Callable[[str], N]) -> dict[str, N] | list[N]:
    """Columns go by name. Only where they or the options have none do they go in the order in which they are listed."""
    numbers, short = [read(column) for column in columns], column_labels(columns)
    if len(columns) != len(options):
        return numbers
    for labels in (columns, short):
        if all(options.find(label) is not None for label in labels):
            return dict(zip(labels, numbers, strict=True))
    are_numbered = len({re.sub(r"\d+", "", column) for column in columns}) == 1
    has_numbers = any(isinstance(label_key(name), float) for name in options.labels or options.names)
    if "".join(options.names) == options.letters or (are_numbered and not has_numbers):
        return numbers
    pairs = {label: name for name, label in paired(options.names, short).items()}
    raise ValueError(
        f"the columns {', '.join(columns)} are not named after the options {', '.join(map(shown, options.names))}. "
        f"Say which is which, as in {as_setting(pairs)}, and check each pair"
    )


def votes(record: Record, config: DatasetConfig, options: Options) -> list[int]:
    """What one record of the long form gives each option: by its raw label, or by a 1 or `true` in its column."""
    if isinstance(config.label, str):
        picks = partial(chosen, record=record, config=config, options=options)
        picked = record.parse(picks, config.label) if record.has(config.label) else ()
        return [int(index in picked) for index in range(len(options))]
    columns = as_list(config.label or config.label_counts)
    if absent := [column for column in columns if not record.keys(column)]:
        raise record.missing(absent[0])

    def read(column: str) -> int:
        word = fold(str(record.get(column))) if record.has(column) else "false"
        return int(word == "true") if word in ("true", "false") else record.integer(column)

    return by_option(_cells(columns, options, read), options, int)


def chosen(label: Any, record: Record, config: DatasetConfig, options: Options) -> set[int]:
    """The options that one annotator's raw label stands for. It may be a rating, or list several, as `a|b` does."""
    if config.cuts:
        place = bisect_right([parse_number(cut) for cut in config.cuts[1::2]], record.as_number(label))
        return {options.index(config.cuts[2 * place])}
    if isinstance(label, list) or (isinstance(label, str) and options.find(label.strip()) is None):
        if record.decimal != "." and re.fullmatch(r"\s*-?\d+,\d+\s*", str(label)):
            raise ValueError(f"{shown(label)} may be a decimal or two labels. Separate labels with |")
        parts = parse_list(label)
        return {options.index(part) for part in parts}
    return {options.index(label)}


def _annotations(record: Record, source: str | list[str], config: DatasetConfig, options: Options) -> list[int]:
    read = partial(chosen, record=record, config=config, options=options)
    if isinstance(source, str) and not source.endswith("*"):
        given = record.parse(lambda value: list(map(read, _listed(value, options))), source)
    else:
        columns = matching_columns(record, as_list(source))
        given = [record.parse(read, column) for column in columns if record.has(column)]
    return [sum(index in each for each in given) for index in range(len(options))]


def _listed(value: Any, options: Options) -> list[Any]:
    value = parse_nested(value)
    if isinstance(value, str) and options.find(value.strip()) is not None:
        return [value]  # One label, even if it holds a comma.
    return [
        label for label in (value.values() if isinstance(value, dict) else parse_list(value)) if not is_blank(label)
    ]


def matching_columns(record: Record, patterns: list[str]) -> list[str]:
    """`columns_like`, of which there must be one."""
    if not (columns := columns_like(record, patterns)):
        raise record.missing(*patterns)
    return columns


def columns_like(record: Record, patterns: list[str]) -> list[str]:
    """The columns with these names, where `*` stands for any ending. Records from JSON may leave some out."""
    columns = []
    for pattern in patterns:
        if pattern.endswith("*"):
            columns += [key for key in record.values if fold(key).startswith(fold(pattern[:-1]))]
        else:
            columns += record.keys(pattern)
    return list(dict.fromkeys(columns))
