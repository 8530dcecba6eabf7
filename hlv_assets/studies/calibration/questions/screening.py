"""Which of a file's questions are asked: its sample, without repeats, and none whose key could not be graded."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hlv_assets.errors import HlvError
from hlv_assets.files.records import Record
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.calibration.answers.agreement import read_answer
from hlv_assets.studies.calibration.answers.forms import kind_asked
from hlv_assets.studies.calibration.answers.grading import is_correct, is_gradable, is_open
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.studies.choice_fields import possible_choices
from hlv_assets.studies.multiple_choice import Choices

log = logging.getLogger(__name__)

LONG_KEY_WORDS = 20

_LETTER_KEY = re.compile(r"\(?[A-Za-z]\)?")


class Found(NamedTuple):
    """A question as its record has it. `fault` says why it cannot be asked, where the rest of the file shows that."""

    question: Question
    record: Record
    choices: Choices | None
    fault: str | None = None


def screened(found: Sequence[Found], config: QuestionsConfig, taken: Sequence[Question]) -> list[Question]:
    # A plain file with ids is the user's to mend. A benchmark has to be taken with its flaws.
    found = _with_missing_choices(found, config)
    is_plain = all(not each.choices and not each.fault and _is_plain(each.record) for each in found)
    distinct = _distinct(found, taken, is_plain and not config.skip_bad)
    if config.limit:
        distinct.sort(key=lambda each: fingerprint(config.seed, each.question.question_id))
    kept: list[Found] = []
    faults = []
    for each in distinct:
        if len(kept) == config.limit:
            break
        if not (fault := _fault(each, is_plain)):
            kept.append(each)
        elif config.skip_bad:
            faults.append(f"{each.record.where}: {fault}")
        else:
            raise each.record.error(f"{fault} `skip_bad: true` leaves such questions out.")
    if faults:
        log.warning(f"{len(faults)} bad question(s) are left out. The first is at {faults[0]}")
    if not kept:
        raise HlvError(f"{config.path}: no question is left.")
    _warn_of_doubtful_keys(kept, config)
    return [replace(each, aliases=tuple(filter(is_gradable, each.aliases))) for each, *_ in kept]


def _with_missing_choices(found: Sequence[Found], config: QuestionsConfig) -> list[Found]:
    """A letter or a digit may be an answer in itself. The file shows when it stands for a choice instead."""
    bare = [each for each in found if not each.choices and not _offers_letters(each.question.question)]
    if not bare or config.answer_is == "text":
        return list(found)
    fields = None
    if all(re.fullmatch(r"\(?[A-Za-z\d]\)?", each.question.expected_answer) for each in bare):
        keys = bare[0].record.keys(*config.answer_fields, "aliases")
        fields = next((each for each in possible_choices(bare[0].record) if each[0] not in keys), None)
    lettered = [each for each in bare if _LETTER_KEY.fullmatch(each.question.expected_answer)]
    is_multiple_choice = 2 * (len(found) - len(bare)) >= len(found) or len(lettered) == len(bare) > 1
    lacking = {id(each) for each in (bare if fields else lettered if is_multiple_choice else ())}
    example = f", as in `choices: [{', '.join(fields)}]`" if fields else ""
    fault = (
        f"its answer seems to name a choice, but the question has none. Name their field in `choices`{example}, "
        "or set `answer_is: text` if that is the answer itself."
    )
    return [each._replace(fault=fault) if id(each) in lacking else each for each in found]


def _offers_letters(question: str) -> bool:
    return all(re.search(rf"\b(?:{letter}\b|{letter.lower()}[).:])", question) for letter in "AB")


def _is_plain(record: Record) -> bool:
    has_own_fields = record.has("question") and record.has("question_id", "id") and not record.keys("body")
    return has_own_fields and not isinstance(record.get("answer"), dict | list)


def _distinct(found: Sequence[Found], taken: Sequence[Question], refuse_repeats: bool) -> list[Found]:
    ids = {each.question_id: "a generated question" for each in taken}
    texts = {each.question: f"the generated question {each.question_id}" for each in taken}
    kept, repeats = dict[str, Found](), []
    for each in found:
        question, record = each.question, each.record
        if (first := kept.get(question.question)) and not _share_a_key(first.question, question):
            fault = f"the same question has another answer at {record.where}. List what tells them apart in `question`."
            kept[question.question] = first._replace(fault=first.fault or fault)
        elif question.question in texts and not refuse_repeats:
            repeats.append(f"{record.where} repeats {texts[question.question]}")
        elif other := ids.get(question.question_id):
            raise record.error(f"the id '{question.question_id}' is taken by {other}. Give each question its own id.")
        elif other := texts.get(question.question):
            raise record.error(f"repeats {other}, so it would count twice. Remove it, or set `skip_bad: true`.")
        else:
            ids[question.question_id] = texts[question.question] = f"the question at {record.where}"
            kept[question.question] = each
    if repeats:
        log.warning(f"{len(repeats)} repeated question(s) are left out. The first: {repeats[0]}.")
    return list(kept.values())


def _share_a_key(one: Question, other: Question) -> bool:
    return any(key == given or is_correct(key, given) for key in one.keys for given in other.keys)


def _fault(found: Found, is_plain: bool) -> str | None:
    """Why a question could not be graded."""
    key, text, tempting = found.question.expected_answer, found.question.question, found.question.tempting_answer
    if found.choices and found.choices.fault:
        return found.choices.fault
    if found.fault:
        return found.fault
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


def _warn_of_doubtful_keys(found: Sequence[Found], config: QuestionsConfig) -> None:
    """One warning of each kind, with its first case."""
    doubts: dict[str, list[Found]] = {}
    for each in found:
        if is_open(key := each.question.expected_answer) and len(key.split()) > LONG_KEY_WORDS:
            doubt = "is long, and a reply must hold all of it. End a worked solution with `#### ANSWER`"
        elif re.fullmatch(r"\d+([./])\d+\1\d+", key):
            doubt = "is a date whose month is in doubt, or a fraction that became one. Write a date as 2024-01-31"
        elif is_open(key) and not config.alias_separator and re.search(r"\w ?[/|;] ?\w| or ", key):
            doubt = "may list aliases, but is taken whole. If it does, set `alias_separator`"
        else:
            continue
        doubts.setdefault(doubt, []).append(each)
    for doubt, (first, *others) in doubts.items():
        more = f" {len(others)} more are like it." if others else ""
        log.warning(f"{first.record.where}: the answer {first.question.expected_answer[:80]!r} {doubt}.{more}")
