"""Resampling, tests and calibration error, as pure functions of arrays."""
