"""A Celery worker for Dagster's steps. It needs the extra `celery`."""

import json
import os
from typing import Any

from celery import Task
from dagster import deserialize_value
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from hlv_assets.assets.executors import CELERY_SETTINGS
from hlv_assets.assets.liveness import step_alive
from hlv_assets.planning.project import Project


def run_worker(project: Project, queue: str, name: str, concurrency: int) -> None:
    """Serve a queue until stopped."""

    class WatchedTask(Task):
        """A task takes seconds to reach its step. If the worker died then, its run would wait for ever."""

        def __call__(self, **arguments: Any) -> Any:
            step: Any = deserialize_value(json.dumps(arguments["execute_step_args_packed"]))
            with step_alive(project.layout, step.run_id, step.step_keys_to_execute[0], holder="task"):
                return self.run(**arguments)

    url = os.environ[project.config.executor.redis_url_env]
    app = make_app({"broker": url, "backend": url})
    app.conf.update(CELERY_SETTINGS)
    create_task(app, base=WatchedTask)
    app.worker_main(["worker", f"--queues={queue}", f"--hostname={name}", f"--concurrency={concurrency}", "-l", "INFO"])
