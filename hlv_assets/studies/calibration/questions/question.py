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


def question_table(asked: Sequence[Question], imported: Sequence[Question] = ()) -> pa.Table:
    """An imported question is never a control, and may have no text or no key."""
    rows = [asdict(each) | {"is_control": each.category == CONTROL_CATEGORY} for each in asked]
    for each in imported:
        texts = {"question": each.question or None, "expected_answer": each.expected_answer or None}
        rows.append(asdict(each) | texts | {"is_control": False})
    return as_table(TABLES["questions"], rows)
