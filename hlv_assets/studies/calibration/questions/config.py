"""The `calibration.questions` section."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from hlv_assets.config.section import Section, distinct

DEFAULT_PER_CATEGORY = 10


class QuestionsConfig(Section):
    """Which questions the calibration study asks: generated ones, a file of your own, or both."""

    per_category: int | None = Field(
        None,
        ge=1,
        description="Generated questions in each category: 10 by default, or none when `path` is set. "
        "A larger number keeps the earlier questions.",
    )
    seed: int = Field(0, ge=0, description="Seed of the generated questions.")
    categories: Annotated[list[str], AfterValidator(distinct), Field(min_length=1)] | None = Field(
        None, description="The categories to generate. By default, all 21 traps and the `easy` controls."
    )
    path: Path | None = Field(
        None,
        description="A file of your own questions, relative to the project. With `per_category`, both sets are asked.",
    )

    @model_validator(mode="after")
    def _refuse_idle_categories(self) -> Self:
        if self.categories and not self.generated_per_category:
            raise ValueError("`categories` chooses generated questions, not a file's. Set `per_category` or remove it")
        return self

    @property
    def generated_per_category(self) -> int:
        return self.per_category or (DEFAULT_PER_CATEGORY if self.path is None else 0)
