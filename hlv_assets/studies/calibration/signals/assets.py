"""The signals have no asset of their own. They are read in `responses`, once the probes are there."""

from hlv_assets.studies.calibration.signals.work import Measuring
from hlv_assets.work.study import LaterWork, Part

PART = Part(later_work=[LaterWork("responses", Measuring)])
