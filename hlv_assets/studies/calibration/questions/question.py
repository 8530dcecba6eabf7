"""A question with one right answer, and its row in the table `questions`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from hlv_assets.store.rows import as_table
from hlv_assets.studies.calibration.sql import TABLES

CONTROL_CATEGORY = "easy"
TRAPS = "traps"
"""The name of the set under `calibration.questions`."""


@dataclass(frozen=True)
class Question:
    """`tempting_answer` is the wrong one that the trap invites. `form` names the generator, if there was one.

    `aliases` are other answers that count as right.
    """

    question_id: str
    category: str
    question: str
    expected_answer: str
    tempting_answer: str | None = None
    form: str | None = None
    question_set: str = TRAPS
    aliases: tuple[str, ...] = ()

    @property
    def keys(self) -> tuple[str, ...]:
        return self.expected_answer, *self.aliases


def question_table(questions: Sequence[Question]) -> pa.Table:
    rows = [asdict(question) | {"is_control": question.category == CONTROL_CATEGORY} for question in questions]
    return as_table(TABLES["questions"], rows)
