"""The sections of `hlv.yaml` that belong to no study. Each study extends this class with its own."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.config.models import Alias, ModelConfig
from hlv_assets.config.operations import ExecutorConfig, ScheduleConfig
from hlv_assets.config.section import Section, distinct, present_if_empty
from hlv_assets.errors import suggestion


class Config(Section):
    """A project's settings."""

    models: dict[Alias, ModelConfig] = Field({}, description="The models, by alias.")
    bootstrap: BootstrapConfig = Field(BootstrapConfig.model_validate({}), description="The intervals.")
    schedule: ScheduleConfig | None = Field(None, description="If present, the backfill schedule starts switched on.")
    executor: ExecutorConfig = Field(ExecutorConfig.model_validate({}), description="Where steps run.")
    extensions: Annotated[list[Annotated[str, Field(min_length=1)]], AfterValidator(distinct)] = Field(
        [], description="Your own Python files, relative to the project, or modules. They add assets, metrics or rules."
    )

    _general_sections = field_validator("models", "schedule", mode="before")(present_if_empty)

    @field_validator("extensions", mode="before")
    @classmethod
    def _one_extension_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else [] if names is None else names

    def check_aliases(self, field: str, aliases: list[str]) -> None:
        """Validate that a setting names only models of the project."""
        for alias in aliases:
            if alias not in self.models:
                raise ValueError(f"{field}: no model is named '{alias}'. {suggestion(alias, self.models)}")
