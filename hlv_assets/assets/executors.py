"""Where steps run: in processes on this machine, or on Celery workers. With Slurm, a step here submits the jobs."""

import os
from importlib.util import find_spec
from typing import Any

import dagster as dg

from hlv_assets.config.operations import ExecutorConfig
from hlv_assets.errors import HlvError

CPU_QUEUE = "dagster"
"""dagster-celery's default queue."""

CELERY_SETTINGS: dict[str, Any] = {
    # By default Redis hands a task to a second worker after an hour, and a worker reserves tasks that it cannot start.
    "broker_transport_options": {"visibility_timeout": 90 * 86400, "max_retries": 3},
    "worker_prefetch_multiplier": 1,
    "worker_disable_prefetch": True,
}


def executor(config: ExecutorConfig) -> dg.ExecutorDefinition:
    if config.kind != "celery":
        # Each run and each model has a process already, and steps take turns on the tables. A process for each step
        # would only add seconds to it.
        return dg.in_process_executor
    check_celery(config)
    from dagster_celery import celery_executor

    url = {"env": config.redis_url_env}
    return celery_executor.configured({"broker": url, "backend": url, "config_source": CELERY_SETTINGS}, name="celery")


def check_celery(config: ExecutorConfig) -> None:
    if not all(map(find_spec, ("dagster_celery", "dagster_postgres", "redis"))):
        raise HlvError("executor.kind: `celery` needs an extra. In the checkout, run: pip install '.[celery]'")
    for field in ("redis_url_env", "postgres_url_env"):
        if not os.environ.get(name := getattr(config, field)):
            raise HlvError(f"executor.{field}: the environment has no {name}. Set it to the service's URL.")
