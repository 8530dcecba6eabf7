"""The listed studies, loaded, and the settings that they accept together."""

from importlib import import_module

from pydantic import model_validator

from hlv_assets.config.root import Config
from hlv_assets.studies import NAMES
from hlv_assets.work.study import Study

STUDIES: list[Study] = [import_module(f"hlv_assets.studies.{name}.study").STUDY for name in NAMES]

ProjectConfig: type[Config] = type(
    "ProjectConfig",
    tuple(study.config for study in reversed(STUDIES)),
    {
        "__module__": __name__,
        "__doc__": "The whole of `hlv.yaml`: the general sections, and each study's own.",
        "_variants_are_valid": model_validator(mode="after")(Config.check_variants),
    },
)
