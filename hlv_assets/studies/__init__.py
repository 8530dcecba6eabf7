"""The studies. Each is a folder here whose `study.py` defines `STUDY`."""

NAMES = ("cross_cot", "calibration")
