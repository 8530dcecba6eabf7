"""The `calibration.questions` section, and each entry of `calibration.question_sets`."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from hlv_assets.config.section import Distinct
from hlv_assets.studies.file_settings import FileSettings

DEFAULT_PER_CATEGORY = 10


class QuestionsConfig(FileSettings):
    """Which questions the calibration study asks: generated ones, a file of your own, or both."""

    per_category: int | None = Field(
        None,
        ge=1,
        description="Generated questions in each category: 10 by default, or none when `path` is set. "
        "A larger number keeps the earlier questions.",
    )
    seed: int = Field(
        0, ge=0, description="Seed of the generated questions, of a file's sample, and of shuffled choices."
    )
    categories: Annotated[Distinct[str], Field(min_length=1)] | None = Field(
        None, description="The categories to generate. By default, all 21 traps and the `easy` controls."
    )
    path: str | None = Field(
        None,
        min_length=1,
        description="A file of questions or a folder of them, relative to the project, or "
        "`hf://datasets/OWNER/NAME/FILE`. With `per_category`, generated questions are asked too.",
    )
    limit: int | None = Field(
        None, ge=1, description="Ask a seeded sample of this many of the file's questions. A larger one extends it."
    )
    question: str | list[str] | None = Field(
        None,
        min_length=1,
        description="The field with the question, or several, which are joined in this order. "
        "By default `question`, `problem` or `input`, after a `passage`, a `context` or the like.",
    )
    choices: str | list[str] | None = Field(
        None,
        min_length=1,
        description="The field that lists the choices, or a column for each. By default `choices` or `options`, the "
        "columns `A`, `B` and so on, or those of incorrect answers.",
    )
    id: str | None = Field(
        None, description="The field with the id. By default `id` or the like, and else a hash of the question."
    )
    category: str | None = Field(
        None, description="The field with the category. By default `category`, `subject`, `type` or the like."
    )
    alias_separator: str | None = Field(
        None, min_length=1, description="The text between the aliases in an answer, such as `/`. Any of them is right."
    )

    @field_validator("path", mode="before")
    @classmethod
    def _takes_a_path(cls, path: object) -> object:
        return str(path) if isinstance(path, Path) else path

    @model_validator(mode="after")
    def _refuse_idle_categories(self) -> Self:
        if self.categories and not self.generated_per_category:
            raise ValueError("`categories` chooses generated questions, not a file's. Set `per_category` or remove it")
        of_files = self.model_dump(exclude_defaults=True, exclude={"per_category", "seed", "categories"})
        if of_files and not self.path:
            raise ValueError(f"`{next(iter(of_files))}` is for a file's questions. Set `path` or remove it")
        return self

    @property
    def generated_per_category(self) -> int:
        return self.per_category or (DEFAULT_PER_CATEGORY if self.path is None else 0)
