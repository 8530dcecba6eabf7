"""The questions of the calibration study."""

from hlv_assets.calibration.questions.generate import CATEGORIES
from hlv_assets.calibration.questions.load import load_questions
from hlv_assets.calibration.questions.question import CONTROL_CATEGORY, Question

__all__ = ["CATEGORIES", "CONTROL_CATEGORY", "Question", "load_questions"]
