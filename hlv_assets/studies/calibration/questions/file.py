"""The questions in a file: a user's own, or a benchmark as it is distributed."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from hlv_assets.errors import HlvError
from hlv_assets.files.records import Record, read_records
from hlv_assets.files.values import fold
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.calibration.answers.agreement import read_answer
from hlv_assets.studies.calibration.answers.forms import kind_asked
from hlv_assets.studies.calibration.answers.grading import is_correct, is_gradable, is_open
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.keys import read_keys
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.multiple_choice import (
    CHOICE_FIELDS,
    ID_FIELDS,
    QUESTION_FIELDS,
    Choices,
    choice_fields,
    mmlu_columns,
    read_choices,
)

log = logging.getLogger(__name__)

LONG_KEY_WORDS = 20

_CATEGORY_FIELDS = ("category", "subject", "high-level domain", "type", "metadata.topic")
_PART_OF_QUESTION = re.compile(
    r"(?:body|contexts?|passages?|paragraphs?|story|article|background|scenario|premise|hypothesis|text|prompt|input"
    r"|instructions?|table|image|figure|hint|candidates|endings|(?:answer)?(?:choice|option)s?[a-z]?)\d*"
)

Located = tuple[Question, Record]


def read_questions(paths: Sequence[Path], config: QuestionsConfig, taken: Sequence[Question]) -> list[Question]:
    """The files' questions in their order, or their sample. `taken` are the generated ones of the same set."""
    records = [record for path in paths for record in _records(path, config)]
    stems = [_stem(record, config) for record in records]
    choices = read_choices(records, stems, config.choices, config, config.seed)
    found = [(_question(*each, config), each[0]) for each in zip(records, stems, choices, strict=True)]
    # A plain file with ids is the user's to mend. A benchmark has to be taken with its flaws.
    is_plain = not any(choices) and all(map(_is_plain, records))
    found = _distinct(found, taken, is_plain and not config.skip_bad)
    _warn_of_unused_fields(records, config)
    if any(choices) and None in choices:
        log.warning(f"{records[choices.index(None)].where}: has no choices, unlike other questions of its set.")
    if config.limit:
        found.sort(key=lambda each: fingerprint(config.seed, each[0].question_id))
    kept: list[Located] = []
    for question, record in found:
        if len(kept) == config.limit:
            break
        if not (fault := _fault(question, is_plain)):
            kept.append((replace(question, aliases=tuple(filter(is_gradable, question.aliases))), record))
        elif config.skip_bad:
            log.warning(f"{record.where}: left out, since {fault}")
        else:
            raise record.error(f"{fault} `skip_bad: true` leaves such questions out.")
    if not kept:
        raise HlvError(f"{config.path}: no question is left.")
    _warn_of_doubtful_keys(kept, config)
    return [question for question, _ in kept]


def _records(path: Path, config: QuestionsConfig) -> list[Record]:
    named = [*_names(config.question), *_names(config.choices), *_names(config.id), *_names(config.category)]
    usual = (*ID_FIELDS, *QUESTION_FIELDS, *CHOICE_FIELDS, *_CATEGORY_FIELDS, "tempting_answer")
    known = [*named, *usual, *config.answer_fields]
    records = [record.reaching(known) for record in read_records(path, known, mmlu_columns)]
    if list(records[0].values) == mmlu_columns([*"?????A"]) and (
        name := re.fullmatch(r"(\w+)_(?:test|val|dev)", path.stem)
    ):
        return [replace(record, values=record.values | {"subject": name[1]}) for record in records]
    return records


def _names(setting: str | list[str] | None) -> list[str]:
    return [setting] if isinstance(setting, str) else setting or []


def _is_plain(record: Record) -> bool:
    has_own_fields = record.has("question") and record.has("question_id", "id") and not record.keys("body")
    return has_own_fields and not isinstance(record.get("answer"), dict | list)


def _stem(record: Record, config: QuestionsConfig) -> str:
    """The question without its choices. Of several fields, any but the last may be empty."""
    fields: list[tuple[str, ...]] = [(name,) for name in _names(config.question)] or [("body",), QUESTION_FIELDS]
    *before, last = fields
    if config.question and (absent := [names for names in before if not record.keys(*names)]):
        raise record.missing(*absent[0])
    if not config.question and not record.keys(*last):
        raise HlvError(f"{record.missing(*last)} Name the question's field in the setting `question`.")
    return "\n".join([*(record.text(*names) for names in before if record.has(*names)), record.text(*last)])


def _question(record: Record, stem: str, choices: Choices | None, config: QuestionsConfig) -> Question:
    if choices:
        lettered = zip(ascii_uppercase, map(re.escape, choices.texts), strict=False)
        is_listed = all(re.search(rf"\b{letter}[).:] ?{choice}", stem) for letter, choice in lettered)
        text = stem if is_listed else f"{stem}\n{choices.lettered}\nAnswer with the letter."
        keys = [ascii_uppercase[choices.right]]
    else:
        names = config.answer_fields if config.answer or record.keys(*config.answer_fields) else ("answer", "solution")
        if not record.keys(*names):
            raise HlvError(f"{record.missing(*names)} Name the answer's field in the setting `answer`.")
        text, keys = stem, read_keys(record, names, stem, config.alias_separator)
    question_id = (
        record.text(*(_names(config.id) or ID_FIELDS))
        if config.id or record.keys(*ID_FIELDS)
        else fingerprint(text)[:16]
    )
    tempting = read_keys(record, ("tempting_answer",), stem, None)[0] if record.has("tempting_answer") else None
    if config.category and not record.keys(config.category):
        raise record.missing(config.category)
    fields = _names(config.category) or _CATEGORY_FIELDS
    category = record.text(*fields).lower() if record.has(*fields) else "other"
    return Question(question_id, category, text, keys[0], tempting, aliases=tuple(keys[1:]))


def _distinct(found: Sequence[Located], taken: Sequence[Question], refuse_repeats: bool) -> list[Located]:
    ids = {each.question_id: "a generated question" for each in taken}
    texts = {each.question: f"the generated question {each.question_id}" for each in taken}
    kept, repeats = [], []
    for question, record in found:
        if question.question in texts and not refuse_repeats:
            repeats.append(f"{record.where} repeats {texts[question.question]}")
            continue
        if other := ids.get(question.question_id):
            raise record.error(f"the id '{question.question_id}' is taken by {other}. Give each question its own id.")
        if other := texts.get(question.question):
            raise record.error(f"repeats {other}, so it would count twice. Remove it, or set `skip_bad: true`.")
        ids[question.question_id] = texts[question.question] = f"the question at {record.where}"
        kept.append((question, record))
    if repeats:
        log.warning(f"{len(repeats)} repeated question(s) are left out. The first: {repeats[0]}.")
    return kept


def _fault(question: Question, is_plain: bool) -> str | None:
    """Why a question could not be graded."""
    key, text, tempting = question.expected_answer, question.question, question.tempting_answer
    if not is_gradable(key) or (is_open(key) and "\n" in key):
        return (
            f"the answer {key[:80]!r} cannot be graded. Give one value, expression, letter, yes or no, or short name."
        )
    if is_plain and read_answer(key, text) is None:
        return (
            f"the question seems to ask for a {kind_asked(text) or 'value'}, which its answer {key[:80]!r} is not, "
            "so a right reply would be invalid. End the question with the answer's form, such as 'Answer in words.'"
        )
    if tempting and is_correct(key, tempting):
        return f"the tempting answer {tempting[:80]!r} is the right one. Change it or leave it empty."
    return None


def _warn_of_unused_fields(records: Sequence[Record], config: QuestionsConfig) -> None:
    named = set(map(fold, [*(_names(config.question) or ["body"]), *config.answer_fields]))
    unused: dict[str, Record] = {}
    for record in records:
        alike = (key for key in record.values if key not in unused and _PART_OF_QUESTION.fullmatch(fold(key)))
        if parts := [key for key in alike if fold(key) not in named and record.values[key] not in (None, "", [])]:
            unused |= {key: record for key in parts if key not in choice_fields(record, config.choices)}
    for key, record in unused.items():
        log.warning(
            f"{record.where}: the field '{key}' looks like part of the question, but no model sees it. "
            f"To use it, set `question: [{key}, question]`, or `choices: {key}`."
        )


def _warn_of_doubtful_keys(found: Sequence[Located], config: QuestionsConfig) -> None:
    """One warning of each kind, with its first case."""
    doubts: dict[str, list[Located]] = {}
    for question, record in found:
        key, value = question.expected_answer, record.get(*config.answer_fields)
        if is_open(key) and len(key.split()) > LONG_KEY_WORDS:
            doubt = "is long, and a reply must hold all of it. End a worked solution with `#### ANSWER`"
        elif re.fullmatch(r"\d+([./])\d+\1\d+", key):
            doubt = "is a date whose month is in doubt, or a fraction that became one. Write a date as 2024-01-31"
        elif is_open(key) and not config.alias_separator and re.search(r"\w ?[/|;] ?\w| or ", key):
            doubt = "may list aliases, but is taken whole. If it does, set `alias_separator`"
        elif isinstance(value, float) and abs(value) < 1 and re.search(r"(?i)\b(?:what|a) percent", question.question):
            doubt = "is below 1, as a spreadsheet stores 50% as 0.5. If it is one, write it as text"
        else:
            continue
        doubts.setdefault(doubt, []).append((question, record))
    for doubt, ((question, record), *others) in doubts.items():
        more = f" {len(others)} more are like it." if others else ""
        log.warning(f"{record.where}: the answer {question.expected_answer[:80]!r} {doubt}.{more}")
