"""Choices that settings, flags and the report share. They stand apart so that `hlv --help` starts at once."""

from typing import Literal, get_args

from hlv_assets.engine.spec import ProtocolName

Method = Literal["token", "sentence", "char", "segment", "whitespace"]
ReadingName = Literal["first_token", "through_formatting"]
StoredReading = Literal[ReadingName, "through_formatting_1"]
"""The last counted the word "A" as an option, and only opens what was stored under it."""

ProbabilityMode = Literal["linear", "softmax", "proportional", "tempered"]

MapName = Literal["temperature", "bias", "matrix"]
MAPS: tuple[MapName, ...] = get_args(MapName)

ScoreTable = Literal["scores", "yardsticks", "comparisons", "learning_curves"]
SCORE_TABLES = get_args(ScoreTable)

BUILT_IN_CONTROLS = ("mismatched", "redacted", "filler", "shuffled")

MOST_CHUNKS = 10_000

JUDGED_MODES = ("softmax", "tempered")
"""The modes in which distances support a claim. The others give the same score to logits times 20."""

CHANGES_PER_CELL = 1 + len(JUDGED_MODES)
"""The changes from step 0 that the report tests: in accuracy, and in JS distance in each of those modes."""


def resolved(method: Method, protocol: ProtocolName) -> Method:
    """The released code splits words at whitespace alone."""
    return "whitespace" if (method, protocol) == ("token", "cot-hlv") else method
