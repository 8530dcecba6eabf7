"""The sections of `hlv.yaml` that belong to no study. Each study extends this class with its own."""

from typing import Any, Self

from pydantic import Field, ValidationError
from pydantic_core import PydanticCustomError

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.config.loading import first_problem
from hlv_assets.config.models import Alias, ModelConfig
from hlv_assets.config.operations import ExecutorConfig, ScheduleConfig
from hlv_assets.config.section import Heading, OneOrMore, Section, Text
from hlv_assets.config.variants import BASE, overlaid
from hlv_assets.errors import suggestion


class Config(Section):
    """A project's settings."""

    models: Heading[dict[Alias, ModelConfig]] = Field({}, description="The models, by alias.")
    bootstrap: BootstrapConfig = Field(BootstrapConfig.model_validate({}), description="The intervals.")
    schedule: Heading[ScheduleConfig | None] = Field(
        None, description="If present, the backfill schedule starts switched on."
    )
    executor: ExecutorConfig = Field(ExecutorConfig.model_validate({}), description="Where steps run.")
    extensions: OneOrMore[Text] = Field(
        [],
        description="Your own Python files, relative to the project, or modules. They add controls, rewrites, metrics, "
        "stopping rules or assets.",
    )
    variants: Heading[dict[Alias, Heading[dict[str, Any]]]] = Field(
        {}, description="Named overlays on `models`, `datasets` and the studies' sections, which run beside `base`."
    )

    def variant(self, name: str) -> Self:
        """The settings of one variant, which have no variants themselves."""
        if name == BASE:
            return self
        return self.model_validate(overlaid(self, {**self.variants[name], "variants": None}))

    @property
    def aliases(self) -> list[str]:
        """The aliases of the models in all variants."""
        return list(dict.fromkeys(alias for name in (BASE, *self.variants) for alias in self.variant(name).models))

    def check_variants(self) -> Self:
        """Validate each variant's settings. It has to come after every other validator."""
        for name, overlay in self.variants.items():
            if name.lower() == BASE:
                raise _in_variant(name, [], "`base` stands for the settings without an overlay. Choose another name")
            for key in overlay.keys() & Config.model_fields.keys() - {"models"}:
                raise _in_variant(name, [key], "all variants share this section. Set it outside `variants`")
            try:
                self.variant(name)
            except ValidationError as error:
                raise _in_variant(name, *first_problem(error)) from None
        return self

    def check_aliases(self, field: str, aliases: list[str]) -> None:
        """Validate that a setting names only models of the project."""
        for alias in aliases:
            if alias not in self.models:
                raise ValueError(f"{field}: no model is named '{alias}'. {suggestion(alias, self.models)}")


def _in_variant(name: str, keys: list[str], message: str) -> PydanticCustomError:
    return PydanticCustomError("variant", "{message}", {"keys": ["variants", name, *keys], "message": message})
