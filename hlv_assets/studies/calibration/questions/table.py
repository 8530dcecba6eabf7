"""The rows of the table `questions`."""

from collections.abc import Sequence
from dataclasses import asdict

import pyarrow as pa

from hlv_assets.store.rows import as_table
from hlv_assets.studies.calibration.questions.question import CONTROL_CATEGORY, Question
from hlv_assets.studies.calibration.sql import TABLES


def question_table(questions: Sequence[Question]) -> pa.Table:
    rows = [asdict(question) | {"is_control": question.category == CONTROL_CATEGORY} for question in questions]
    return as_table(TABLES["questions"], rows)
