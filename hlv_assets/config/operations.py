"""The `schedule` and `executor` sections. Neither changes a result."""

from typing import Literal

from pydantic import Field, field_validator

from hlv_assets.config.models import ENV_NAME
from hlv_assets.config.section import Section


class ScheduleConfig(Section):
    """When `hlv ui` backfills what is missing or stale."""

    cron: str = Field("0 2 * * *", description="A cron expression, in UTC.")
    max_attempts: int = Field(3, ge=1, description="Failures in a row after which the schedule leaves a model alone.")

    @field_validator("cron")
    @classmethod
    def _is_a_cron_expression(cls, cron: str) -> str:
        from croniter import croniter

        if not croniter.is_valid(cron) or len(cron.split()) > 5:
            raise ValueError("give five fields: minute, hour, day, month and weekday, such as '0 2 * * *'")
        return cron


class ExecutorConfig(Section):
    """Where steps run."""

    kind: Literal["multiprocess", "celery"] = Field(
        "multiprocess", description="On this machine, or on workers that `hlv worker` starts."
    )
    redis_url_env: str = Field(
        "HLV_REDIS_URL", pattern=ENV_NAME, description="For `celery`, the environment variable with Redis's URL."
    )
    postgres_url_env: str = Field(
        "HLV_POSTGRES_URL", pattern=ENV_NAME, description="For `celery`, the environment variable with Postgres's URL."
    )
