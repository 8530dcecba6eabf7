"""The settings that both studies have for a file of items or of questions."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hlv_assets.config.section import Section, Text
from hlv_assets.files.records import Record, read_records
from hlv_assets.files.text import known_encoding

ID_FIELDS = ("question_id", "id", "unique_id", "uid", "record_id")
QUESTION_FIELDS = ("question.stem", "question", "problem", "input")
ANSWER_FIELDS: tuple[str, ...] = ("expected_answer", "answer", "correct_answer", "final_answer", "answers")
ANSWER_FIELDS += ("answer_key", "answer_index", "target", "correct")


class FileSettings(Section):
    """How a file is read, and how its keys name their choices."""

    encoding: Annotated[str, AfterValidator(known_encoding)] | None = Field(
        None, description="The file's encoding, such as `cp1252` or `gbk`. UTF-8, UTF-16 and UTF-32 need no setting."
    )
    records: Text | None = Field(
        None, description="The JSON key or the sheet that holds the records. By default, the one whose fields fit best."
    )
    answer: str | None = Field(
        None, description="The field with the right answer. By default `answer`, or one of its usual other names."
    )
    answer_is: Literal["letter", "index", "index_from_1", "text"] | None = Field(
        None,
        description="How that field names a choice: its `letter`, its `index` from 0, its `index_from_1`, or its "
        "`text`. By default, the only way that fits the file.",
    )
    shuffle: bool | None = Field(
        None, description="Shuffle the choices by `seed`. By default, only if the right one nearly always comes first."
    )
    skip_bad: bool = Field(False, description="Leave out a question whose key cannot be used, with a warning.")

    @property
    def answer_fields(self) -> tuple[str, ...]:
        return (self.answer,) if self.answer else ANSWER_FIELDS

    def read(self, path: Path, expected: Collection[str]) -> list[Record]:
        return read_records(path, expected, self.encoding, self.records, mmlu_columns)


def mmlu_columns(cells: list[str]) -> list[str] | None:
    """MMLU's own files have no header. A row is a question, four choices and a letter."""
    is_row = len(cells) >= 6 and cells[5] in tuple("ABCD") and cells[2:6] != list("ABCD") and not any(cells[6:])
    return ["question", *"ABCD", "answer"] if is_row else None


def as_list(setting: str | list[str] | None) -> list[str]:
    """The names of a setting that takes one field or several."""
    return [setting] if isinstance(setting, str) else setting or []
