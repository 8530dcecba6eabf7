"""The project that the assets work on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from hlv_assets.config.root import Config
from hlv_assets.errors import HlvError
from hlv_assets.pipeline.project import Project
from hlv_assets.store.layout import Layout


def config_or_defaults(layout: Layout) -> Config:
    """The graph loads without a usable project. Steps and ticks then say what is wrong with it."""
    try:
        return Project.open(layout.root).config
    except HlvError:
        return Config.model_validate({})


class ProjectResource(dg.ConfigurableResource):
    """The folder with `hlv.yaml`. Its settings are read anew by each step and tick."""

    folder: str

    def open(self) -> Project:
        return Project.open(self.folder)

    @contextmanager
    def step(self, log: logging.Logger) -> Iterator[Project]:
        """The project, with the pipeline's messages going to a step's log, and its errors shown without a traceback."""
        logger, handler = logging.getLogger("hlv_assets"), _Forward(log)
        logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
        logger.addHandler(handler)
        try:
            yield self.open()
        except HlvError as error:
            raise dg.Failure(str(error)) from None
        finally:
            logger.removeHandler(handler)


class _Forward(logging.Handler):
    def __init__(self, target: logging.Logger) -> None:
        super().__init__()
        self._target = target

    def emit(self, record: logging.LogRecord) -> None:
        self._target.log(record.levelno, record.getMessage())
