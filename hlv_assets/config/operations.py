"""The `schedule` and `executor` sections. Neither changes a result."""

import re
from typing import Literal

from pydantic import Field, field_validator

from hlv_assets.config.models import ENV_NAME
from hlv_assets.config.section import Section

_WORD = r"^[^\s\x00]+$"
_OWN_OPTIONS = {"array", "error", "nodes", "ntasks", "output", "parsable", "quiet", "requeue", "signal", "wait", "wrap"}
"""Options of `sbatch` that decide how a job is started, followed and stopped."""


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

    kind: Literal["multiprocess", "celery", "slurm"] = Field(
        "multiprocess", description="On this machine, on workers that `hlv worker` starts, or the models in Slurm jobs."
    )
    redis_url_env: str = Field(
        "HLV_REDIS_URL", pattern=ENV_NAME, description="For `celery`, the environment variable with Redis's URL."
    )
    postgres_url_env: str = Field(
        "HLV_POSTGRES_URL", pattern=ENV_NAME, description="For `celery`, the environment variable with Postgres's URL."
    )
    partition: str | None = Field(None, pattern=_WORD, description="For `slurm`, the partition. By default Slurm's.")
    account: str | None = Field(None, pattern=_WORD, description="For `slurm`, the account to charge.")
    time_minutes: int = Field(240, ge=2, description="For `slurm`, a job's time limit. Work goes on in the next job.")
    gpu_type: str | None = Field(
        None,
        pattern=_WORD,
        description="For `slurm`, a type of GPU, such as `a100`. A job asks for its model's `gpus` times `replicas`.",
    )
    cpus: int = Field(4, ge=1, description="For `slurm`, a job's CPUs.")
    memory_gb: int | None = Field(None, ge=1, description="For `slurm`, a job's memory. By default Slurm's.")
    max_jobs: int = Field(8, ge=1, le=1000, description="For `slurm`, the most jobs that are queued or running.")
    options: dict[str, str | bool] = Field(
        {}, description="For `slurm`, more options of `sbatch`, such as `{qos: long, exclusive: true}`."
    )
    setup: list[str] = Field(
        [], description="For `slurm`, shell lines that start each job, such as `module load cuda`."
    )

    @field_validator("options")
    @classmethod
    def _are_open_to_users(cls, options: dict[str, str | bool]) -> dict[str, str | bool]:
        for name in options:
            if not re.fullmatch("[a-z][a-z0-9-]+", name):
                raise ValueError(f"'{name}' is not the long name of an option, such as 'mail-type' for --mail-type")
            if name in _OWN_OPTIONS:
                raise ValueError(f"'{name}' cannot be set, since hlv-assets needs it to start and follow its jobs")
        return options
