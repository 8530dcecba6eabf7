"""The resources: the project that our assets work on, and its results for users' own assets."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dagster as dg
import pandas as pd

from hlv_assets.errors import HlvError
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import read_inputs
from hlv_assets.planning.project import Project
from hlv_assets.results import Results


class ProjectResource(dg.ConfigurableResource):
    """The folder with `hlv.yaml`. Its settings are read anew by each step and tick."""

    folder: str

    def open(self) -> Project:
        return Project.open(self.folder)

    def plan(self) -> Plan:
        """A plan whose settings and inputs have all been read without an error, for a tick, which is short."""
        plan = Plan(replace(self.open(), defer_checksums=True))
        read_inputs(plan)
        return plan

    @contextmanager
    def step(self, log: logging.Logger) -> Iterator[Project]:
        """The project, with our messages going to a step's log. An error is its message, after any traceback."""
        logger, handler = logging.getLogger("hlv_assets"), _Forward(log)
        logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
        logger.addHandler(handler)
        try:
            yield self.open()
        except HlvError as error:
            for traceback in getattr(error, "__notes__", ()):
                log.error(traceback)
            raise dg.Failure(str(error)) from None
        finally:
            logger.removeHandler(handler)


class ResultsResource(dg.ConfigurableResource):
    """A project's published tables, read-only. An extension's asset gets it as its parameter `results`."""

    folder: str

    def open(self) -> Results:
        """One snapshot for several queries."""
        return Results(self.folder)

    def sql(self, query: str, parameters: Sequence[Any] | dict[str, Any] = (), **frames: pd.DataFrame) -> pd.DataFrame:
        """A query's rows. It takes the arguments of `Results.sql`."""
        with self.open() as results:
            return results.sql(query, parameters, **frames)

    def table(self, name: str) -> pd.DataFrame:
        """A whole table, such as `metrics`."""
        with self.open() as results:
            return results.table(name)


class _Forward(logging.Handler):
    def __init__(self, target: logging.Logger) -> None:
        super().__init__()
        self._target = target

    def emit(self, record: logging.LogRecord) -> None:
        self._target.log(record.levelno, record.getMessage())
