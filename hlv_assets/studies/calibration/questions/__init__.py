"""The questions of the calibration study."""

from hlv_assets.studies.calibration.questions.generate import CATEGORIES
from hlv_assets.studies.calibration.questions.load import load_questions
from hlv_assets.studies.calibration.questions.question import CONTROL_CATEGORY, Question
from hlv_assets.studies.calibration.questions.table import question_table

__all__ = ["CATEGORIES", "CONTROL_CATEGORY", "Question", "load_questions", "question_table"]
