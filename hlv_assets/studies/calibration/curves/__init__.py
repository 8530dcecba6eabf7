"""Calibration by budget, its drift, and the signs of lock-in."""
