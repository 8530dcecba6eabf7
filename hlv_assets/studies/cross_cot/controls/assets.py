"""Controls have no asset of their own. Each is a source, and so a partition of `traces`."""

from hlv_assets.studies.cross_cot.controls.finishing import Finishing
from hlv_assets.studies.cross_cot.controls.listed import ControlSettings
from hlv_assets.studies.cross_cot.controls.report import report
from hlv_assets.studies.cross_cot.controls.work import Altering
from hlv_assets.work.study import LaterWork, Part

PART = Part(
    later_work=[LaterWork("traces", Altering), LaterWork("traces", Finishing)], settings=ControlSettings, report=report
)
