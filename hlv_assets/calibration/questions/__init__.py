"""The questions of the calibration study."""

from hlv_assets.calibration.questions.question import CONTROL_CATEGORY, Question

__all__ = ["CONTROL_CATEGORY", "Question"]
