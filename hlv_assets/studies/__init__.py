"""The studies. Each is a folder here whose `assets.py` defines `STUDY`; `base.py` says what that needs."""

NAMES = ("cross_cot", "calibration")
