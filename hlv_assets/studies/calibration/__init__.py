"""The calibration study: answers and confidences under a reasoning budget."""
