"""Choices that settings, flags and the report share. They stand apart so that `hlv --help` starts at once."""

from typing import Literal

Method = Literal["token", "sentence", "char", "segment"]
Control = Literal["mismatched", "redacted", "filler", "shuffled"]
ReadingName = Literal["first_token", "through_formatting"]
ProbabilityMode = Literal["linear", "softmax", "proportional", "tempered"]

MOST_CHUNKS = 10_000

JUDGED_MODES = ("softmax", "tempered")
"""The modes in which distances support a claim. The others give the same score to logits times 20."""

CHANGES_PER_CELL = 1 + len(JUDGED_MODES)
"""The changes from step 0 that the report tests: in accuracy, and in JS distance in each of those modes."""
