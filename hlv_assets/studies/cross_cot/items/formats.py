"""What each format knows about its records: their fields, their options and their default prompt."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from hlv_assets.files.record import Record, as_text
from hlv_assets.files.values import fold, parse_list, parse_nested
from hlv_assets.studies.choice_fields import choice_fields
from hlv_assets.studies.cross_cot.items import prompts
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.labels import COUNT_FIELDS, DIST_FIELDS
from hlv_assets.studies.cross_cot.options.names import NLI
from hlv_assets.studies.file_settings import ID_FIELDS, QUESTION_FIELDS
from hlv_assets.studies.multiple_choice import key_fields, read_choices
from hlv_assets.studies.running_text import passage_fields

log = logging.getLogger(__name__)

NLI_FIELDS = {
    "premise": ("premise", "context", "sentence1"),
    "hypothesis": ("hypothesis", "statement", "sentence2"),
}
ABDUCTIVE_FIELDS = {
    "obs1": ("obs1", "observation_1", "beginning"),
    "obs2": ("obs2", "observation_2", "ending"),
    "hyp1": ("hyp1", "hypothesis_1"),
    "hyp2": ("hyp2", "hypothesis_2"),
}
OPTION_FIELDS = ("options", "choices")

_TABLE_PROMPTS = (
    prompts.PAIR_PROMPT,
    prompts.TEXT_QUESTION_PROMPT,
    prompts.QUESTION_PROMPT,
    prompts.TEXT_PROMPT,
)


@dataclass(frozen=True)
class Entry:
    """A record with flat fields, and the defaults that its format has for the settings `prompt` and `options`.

    `places` has each option's position in the file, if the format may have moved them.
    """

    record: Record
    prompt: str | None = None
    options: list[str] | dict[str, str] | None = None
    strip: bool = True
    places: tuple[int, ...] = ()


def infer_format(record: Record, config: DatasetConfig) -> str:
    if record.keys("label_count_round_1", "label_count_round_2"):
        return "varierr"
    if record.keys("annotation task") and record.keys("soft_label"):
        return "lewidi"
    if config.answer or _has_only_a_key(record, config):
        return "multiple_choice"
    nested = _example(record)
    if not nested and (config.options or record.keys(*OPTION_FIELDS)):
        return "table"
    flat = _with(record, nested)
    return "chaosnli" if _is_abductive(flat) or (flat.keys("premise") and flat.keys("hypothesis")) else "table"


def read_entries(records: list[Record], format: str, config: DatasetConfig) -> list[Entry]:
    if format == "multiple_choice":
        return _multiple_choice(records, config)
    if format == "lewidi":
        return [_lewidi(record, as_given=bool(config.annotations)) for record in records]
    readers = {"chaosnli": _chaosnli, "demo": _chaosnli, "varierr": _varierr, "table": _table}
    return [readers[format](record) for record in records]


def _has_only_a_key(record: Record, config: DatasetConfig) -> bool:
    labelled = config.label_dist or config.label_counts or config.annotations or config.label
    has_labels = labelled or record.keys(*DIST_FIELDS, *COUNT_FIELDS, "annotations")
    has_key = record.keys(*key_fields(config), "target_scores", "mc1_targets")
    return not has_labels and bool(has_key and choice_fields(record, None))


def _multiple_choice(records: list[Record], config: DatasetConfig) -> list[Entry]:
    """The key is an item's one label. Benchmarks repeat some of their questions, and a repeat is left out."""
    if isinstance(config.options, list | dict):
        raise records[0].error("with `answer`, set `options` to the field that lists the choices, or use `label`.")
    records = [_aliased(_with_stem(record), {"question": QUESTION_FIELDS, "id": ID_FIELDS}) for record in records]
    questions = [str(record.get("question")) for record in records]
    alike = defaultdict[str, dict[frozenset[str], Entry]](dict)
    for record, choices in zip(
        records, read_choices(records, questions, config.options, config, config.seed), strict=True
    ):
        if not choices:
            raise record.missing(*OPTION_FIELDS)
        if choices.fault and not config.skip_bad:
            raise record.error(f"{choices.fault} `skip_bad: true` leaves such questions out.")
        if choices.fault:
            continue
        counts = [int(index in choices.right) for index in range(len(choices.texts))]
        field = config.options or record.key(*OPTION_FIELDS) or "options"
        record = _with(_with(record, {}, without=field), {field: choices.texts, "label_counts": counts})
        entry = replace(_table(record), places=choices.places)
        shown = [record.get(name) for name in prompts.template_fields(config.prompt or entry.prompt or "")]
        # An id that is made from the fields is the same in any order of the choices.
        texts = choices.texts if config.id or record.has("id") else sorted(choices.texts)
        alike[repr([shown or record.values, texts])].setdefault(
            frozenset(choices.texts[n] for n in choices.right), entry
        )
    entries = [entry for keys in alike.values() if len(keys) == 1 or not config.skip_bad for entry in keys.values()]
    if not entries:
        raise records[0].error("no question is left.")
    if left_out := len(records) - len(entries):
        log.warning(f"{config.path}: {left_out} repeated {'or bad ' * config.skip_bad}question(s) are left out.")
    return entries


def _with_stem(record: Record) -> Record:
    """CommonsenseQA and ARC keep a question's text and its choices under `question`."""
    if not record.has("question.stem"):
        return record
    return _with(record, {"question": record.get("question.stem")}, without="question")


def _table(record: Record) -> Entry:
    fitting = (text for text in _TABLE_PROMPTS if all(map(record.keys, prompts.template_fields(text))))
    if not (template := next(fitting, None)):
        return Entry(record)
    own = " ".join(str(record.get(name)) for name in prompts.template_fields(template))
    return Entry(record, "".join(f"{{{name}}}\n\n" for name in passage_fields(record, own, ())) + template)


def _chaosnli(record: Record) -> Entry:
    """Spaces around a text stay, as in the released CoT-HLV code, so that its wording gives its very prompts."""
    if nested := _example(record):
        record = _with(record, nested, without="example")
    if _is_abductive(record):
        options = {"1": "{hyp1}", "2": "{hyp2}"}
        return Entry(_aliased(record, ABDUCTIVE_FIELDS), prompts.ABDUCTIVE_PROMPT, options, strip=False)
    return _nli(record, strip=False)


def _varierr(record: Record) -> Entry:
    """The second round's counts leave out the labels that their own annotators withdrew as errors."""
    key = record.key("label_count_round_2")
    return _nli(_with(record, {"label_counts": record.values[key]}) if key else record)


def _lewidi(record: Record, as_given: bool) -> Entry:
    text = record.nested("text")
    if isinstance(text, dict):
        record = _with(record, text)
    if key := record.key("annotations"):
        record = replace(record, values=record.values | {key: record.parse(_lewidi_annotations, key)})
    soft_label = record.nested("soft_label")
    if isinstance(soft_label, dict) and {fold(str(label)) for label in soft_label} == set(NLI):
        # An annotator may give several labels here, and `soft_label` has a yes-or-no share for each.
        return _nli(_with(record, {}, without="soft_label"))
    task = fold(str(record.get("annotation task")))
    if key and task == fold(prompts.CONVABUSE_TASK) and not as_given:
        # Its annotations are severities, and its `soft_label` counts those below 0 as abusive.
        abusive = record.parse(lambda given: [int(record.as_number(each) < 0) for each in given], key)
        record = replace(record, values=record.values | {key: abusive})
    return Entry(record, prompts.LEWIDI_PROMPTS.get(task, None if isinstance(text, dict) else prompts.TASK_PROMPT))


def _lewidi_annotations(value: Any) -> list[str]:
    value = parse_nested(value)
    given = value.values() if isinstance(value, dict) else parse_list(value)
    return [label for labels in given if labels is not None for label in as_text(labels).split(",")]


def _nli(record: Record, *, strip: bool = True) -> Entry:
    return Entry(_aliased(record, NLI_FIELDS), prompts.NLI_PROMPT, list(NLI), strip)


def _is_abductive(record: Record) -> bool:
    return bool(record.keys(*ABDUCTIVE_FIELDS["obs1"]) and record.keys(*ABDUCTIVE_FIELDS["hyp1"]))


def _example(record: Record) -> dict[str, Any]:
    example = record.nested("example") if record.has("example") else None
    return example if isinstance(example, dict) else {}


def _aliased(record: Record, fields: Mapping[str, tuple[str, ...]]) -> Record:
    missing = {name: others for name, others in fields.items() if not record.keys(name)}
    return _with(record, {name: record.get(*others) for name, others in missing.items() if record.keys(*others)})


def _with(record: Record, more: dict[str, Any], without: str = "") -> Record:
    """The record with more fields. Its own values come first."""
    if not more and not without:
        return record
    dropped = record.keys(without)
    own = {key: value for key, value in record.values.items() if key not in dropped}
    return Record(
        own | {str(key): value for key, value in more.items() if key not in own}, record.where, record.decimal
    )
