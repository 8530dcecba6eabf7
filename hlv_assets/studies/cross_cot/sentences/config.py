"""The setting `cross_cot.sentences`."""

from typing import Annotated

from pydantic import Field, field_validator

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import Section, true_takes_the_defaults
from hlv_assets.studies.cross_cot.config import CrossCotConfig


class SentencesConfig(Section):
    """Every reader reads every trace at the end of each sentence."""

    max_cuts: Annotated[int, Affects("sentences")] = Field(
        100, ge=1, le=10_000, description="A trace with more sentences is cut this often, by joining neighbours."
    )


class SentenceSettings(CrossCotConfig):
    sentences: Annotated[SentencesConfig | None, Affects("sentences")] = Field(
        None, description="If present, `sentence_effects` is built."
    )

    _sentences = field_validator("sentences", mode="before")(true_takes_the_defaults)
