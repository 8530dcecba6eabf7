"""The setting `calibration.judge`."""

from typing import Annotated

from pydantic import Field, field_validator, model_validator

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import Section
from hlv_assets.studies.calibration.config import CalibrationConfig, Text


class JudgeConfig(Section):
    """A model that grades open answers in place of the rules."""

    model: Annotated[str, Affects()] = Field(description="The judge: one of `models`.")
    prompt: Annotated[Text, Affects("verdicts")] = Field(
        "Question: {question}\nRight answer: {expected}\nGiven answer: {answer}\n\n"
        "Does the given answer mean the same as the right answer? Spelling, wording and further detail do not matter. "
        "An answer that offers several alternatives does not count. Reply with yes or no.",
        description="What the judge is asked. It must reply with yes or no. `{expected}` has the aliases too.",
    )
    max_new_tokens: Annotated[int, Affects("verdicts")] = Field(
        1024, ge=1, description="Tokens allowed to a hosted judge, which may reason first. Any other replies at once."
    )

    @model_validator(mode="before")
    @classmethod
    def _takes_an_alias(cls, data: object) -> object:
        return {"model": data} if isinstance(data, str) else data

    @field_validator("prompt")
    @classmethod
    def _holds_both_answers(cls, template: str) -> str:
        if "{expected}" not in template or "{answer}" not in template:
            raise ValueError("must contain {expected} and {answer}")
        return template


class JudgeSettings(CalibrationConfig):
    judge: Annotated[JudgeConfig | None, Affects("verdicts")] = Field(
        None, description="A model that grades open answers, or just its alias."
    )

    @property
    def other_models(self) -> dict[str, str]:
        return super().other_models | ({"calibration.judge.model": self.judge.model} if self.judge else {})
