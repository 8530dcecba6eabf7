"""A question with one right answer."""

from dataclasses import dataclass

CONTROL_CATEGORY = "easy"


@dataclass(frozen=True)
class Question:
    """`tempting_answer` is the wrong one that the trap invites. `form` names the generator, if there was one."""

    question_id: str
    category: str
    question: str
    expected_answer: str
    tempting_answer: str | None = None
    form: str | None = None
