"""The questions in a file: a user's own, or a benchmark as it is distributed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from hlv_assets.errors import HlvError
from hlv_assets.files.record import as_prose
from hlv_assets.files.records import Record
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.keys import read_keys
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.calibration.questions.screening import Found, screened
from hlv_assets.studies.choice_fields import CHOICE_FIELDS, choice_fields
from hlv_assets.studies.file_settings import ID_FIELDS, QUESTION_FIELDS, as_list, mmlu_columns
from hlv_assets.studies.multiple_choice import Choices, key_fields, read_choices
from hlv_assets.studies.running_text import PASSAGE_FIELDS, passage_fields, unshown_field

_CATEGORY_FIELDS = ("category", "subject", "high-level domain", "type", "metadata.topic")


def read_questions(paths: Sequence[Path], config: QuestionsConfig, taken: Sequence[Question]) -> list[Question]:
    """The files' questions in their order, or their sample. `taken` are the generated ones of the same set."""
    records = [record for path in paths for record in _records(path, config)]
    stems = ["\n".join(record.parse(as_prose, name).strip() for name in _shown(record, config)) for record in records]
    choices = read_choices(records, stems, config.choices, config, config.seed)
    found = [
        Found(_question(record, stem, own, config), record, own)
        for record, stem, own in zip(records, stems, choices, strict=True)
    ]
    if not config.question:
        _refuse_unshown_text(found, config)
    return screened(found, config, taken)


def _records(path: Path, config: QuestionsConfig) -> list[Record]:
    known = [*as_list(config.question), *QUESTION_FIELDS, *PASSAGE_FIELDS, *_other_fields(config)]
    records = [record.reaching(known) for record in config.read(path, known)]
    if list(records[0].values) == mmlu_columns([*"?????A"]) and (
        name := re.fullmatch(r"(\w+)_(?:test|val|dev)", path.stem)
    ):
        return [replace(record, values=record.values | {"subject": name[1]}) for record in records]
    return records


def _other_fields(config: QuestionsConfig) -> list[str]:
    """The fields that have a part to play, apart from the question's text."""
    named = [*as_list(config.choices), *as_list(config.id), *as_list(config.category)]
    return [*named, *ID_FIELDS, *CHOICE_FIELDS, *_CATEGORY_FIELDS, *key_fields(config), "tempting_answer"]


def _shown(record: Record, config: QuestionsConfig) -> list[str]:
    """The fields of the question without its choices. Of several, any but the last may be empty."""
    if not (named := as_list(config.question)):
        if not (last := record.key(*QUESTION_FIELDS)):
            raise HlvError(
                f"{record.missing(*QUESTION_FIELDS[1:])} Name the question's field in the setting `question`."
            )
        return [*passage_fields(record, record.text(last), _other_fields(config)), last]
    if absent := [name for name in named if not record.keys(name)]:
        raise record.missing(absent[0])
    return [*filter(record.has, named[:-1]), named[-1]]


def _refuse_unshown_text(found: Sequence[Found], config: QuestionsConfig) -> None:
    records = [each.record for each in found]
    used = [*_other_fields(config), *choice_fields(records[0], config.choices)]
    if field := unshown_field(records, [each.question.question for each in found], used):
        shown = ", ".join(_shown(records[0], config))
        raise records[0].error(
            f"the field '{field}' holds running text that no model would see. "
            f"Set `question: [{field}, {shown}]` to show it, or `question: [{shown}]` to leave it out. "
            "If it holds the choices, name it in `choices`."
        )


def _question(record: Record, stem: str, choices: Choices | None, config: QuestionsConfig) -> Question:
    if choices:
        lettered = zip(ascii_uppercase, map(re.escape, choices.texts), strict=False)
        is_listed = all(re.search(rf"\b{letter}[).:] ?{choice}", stem) for letter, choice in lettered)
        text = stem if is_listed else f"{stem}\n{choices.lettered}\nAnswer with the letter."
        keys = [ascii_uppercase[place] for place in choices.right] or [""]
    else:
        names = config.answer_fields if config.answer or record.keys(*config.answer_fields) else ("answer", "solution")
        if not record.keys(*names):
            raise HlvError(f"{record.missing(*names)} Name the answer's field in the setting `answer`.")
        text, keys = stem, read_keys(record, names, stem, config.alias_separator)
    question_id = (
        record.text(*(as_list(config.id) or ID_FIELDS))
        if config.id or record.keys(*ID_FIELDS)
        else fingerprint(text)[:16]
    )
    tempting = read_keys(record, ("tempting_answer",), stem, None)[0] if record.has("tempting_answer") else None
    if config.category and not record.keys(config.category):
        raise record.missing(config.category)
    fields = as_list(config.category) or _CATEGORY_FIELDS
    category = record.text(*fields).lower() if record.has(*fields) else "other"
    return Question(question_id, category, text, keys[0], tempting, aliases=tuple(keys[1:]))
