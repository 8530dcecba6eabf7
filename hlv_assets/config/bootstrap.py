"""The `bootstrap` section."""

from pydantic import Field

from hlv_assets.config.section import Section


class BootstrapConfig(Section):
    """How the 95% intervals are drawn."""

    resamples: int = Field(1000, ge=100, le=100_000, description="Resamples of the items or questions.")
    seed: int = Field(0, ge=0, description="Seed of the resampling.")
