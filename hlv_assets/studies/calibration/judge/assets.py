"""The judge has no asset of its own. It works in `responses`, once the answers are there."""

from hlv_assets.studies.calibration.judge.report import report
from hlv_assets.studies.calibration.judge.work import JudgeSettings, Judging
from hlv_assets.work.study import LaterWork, Part

PART = Part(later_work=[LaterWork("responses", Judging, ("judgements",))], settings=JudgeSettings, report=report)
