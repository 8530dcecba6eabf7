"""The setting `cross_cot.faithfulness`."""

from typing import Annotated

from pydantic import Field, field_validator

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import Section, true_takes_the_defaults
from hlv_assets.studies.cross_cot.config import CrossCotConfig


class FaithfulnessConfig(Section):
    """Early answering, and each control's answers against its source's. It has no settings."""


class FaithfulnessSettings(CrossCotConfig):
    faithfulness: Annotated[FaithfulnessConfig | None, Affects()] = Field(
        None, description="If present, or with the control `filler` or `shuffled`, `faithfulness` is built."
    )

    _faithfulness = field_validator("faithfulness", mode="before")(true_takes_the_defaults)
