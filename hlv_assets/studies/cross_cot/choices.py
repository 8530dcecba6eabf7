"""Choices that are both settings and flags. They are apart from the settings so that `hlv --help` starts at once."""

from typing import Literal

Method = Literal["token", "sentence", "char"]
ProbabilityMode = Literal["linear", "softmax", "proportional"]

MOST_CHUNKS = 10_000
