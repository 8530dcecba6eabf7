"""`hlv ui`: Dagster's webserver and daemons in one process, with the report served beside them.

`dagster dev` would start five processes that each import Dagster, and it can serve no file of ours.
"""

import json
import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dagster as dg
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from hlv_assets.assets.automation import SENSOR_SECONDS
from hlv_assets.assets.internals import webserver
from hlv_assets.assets.liveness import runs_end_with_block
from hlv_assets.assets.shown import Graph, current_graph
from hlv_assets.errors import HlvError
from hlv_assets.execution.private import socket_folder
from hlv_assets.report.figures import render
from hlv_assets.store.edits import stamp
from hlv_assets.store.layout import Layout

ACTING_PATHS = ("/graphql",)
"""Dagster runs a mutation that comes as a GET too."""


class _EachMessageOnce(logging.Filter):
    """A sensor fails at every tick for as long as `hlv.yaml` has a typo. Its last line says all there is to say."""

    def __init__(self) -> None:
        super().__init__()
        self._last = ""

    def filter(self, record: logging.LogRecord) -> bool:
        cause = str(record.exc_info[1]) if record.exc_info else ""
        failures = [line for line in cause.splitlines() if ".Failure: " in line]
        if failures:
            record.msg, record.args, record.exc_info = failures[-1].partition(".Failure: ")[2], None, None
        is_new, self._last = record.getMessage() != self._last, record.getMessage()
        return is_new


@contextmanager
def running_app(instance: dg.DagsterInstance, layout: Layout, level: str) -> Iterator[Starlette]:
    """The web app, once the definitions have been loaded. The daemons run for as long as the block lasts."""
    # The socket of Dagster's code server is made there, and whoever can write to it can start any code.
    # Child processes find `TMPDIR` as it was, and so share their leases with the user's other commands.
    tempfile.tempdir = str(socket_folder())
    _log_to_terminal(level)
    graph, own_runs = current_graph(layout), runs_end_with_block(instance, layout)
    with (
        webserver(instance, "hlv_assets.definitions", str(layout.root), level, own_runs) as (app, reload),
        _following(layout, graph, reload),
    ):
        app.router.routes.insert(0, Route(f"/{layout.report.name}", lambda request: _report(request, layout.report)))
        app.router.routes.insert(0, Route("/plots/{name}.png", partial(plot, layout)))
        yield app


@contextmanager
def _following(layout: Layout, loaded: Graph | None, reload: Callable[[], None]) -> Iterator[None]:
    """Load the definitions again whenever the settings switch an asset on or off."""
    has_ended = threading.Event()

    def watch(shown: Graph | None) -> None:
        planned_at = None
        while not has_ended.wait(SENSOR_SECONDS):
            # A large project takes seconds to plan. An import shows in the database.
            stamps = [stamp(path) for path in (layout.config, layout.database) if path.exists()]
            if stamps != planned_at and (graph := current_graph(layout)):
                if graph != shown:
                    reload()
                planned_at, shown = stamps, graph

    (thread := threading.Thread(target=watch, args=[loaded], daemon=True)).start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def plot(layout: Layout, request: Request) -> Response:
    try:
        spec = json.loads((layout.plots / f"{request.path_params['name']}.json").read_bytes())
        return Response(render(spec, ["png"])[0], media_type="image/png")
    except (OSError, ValueError):
        return PlainTextResponse("There is no such plot.", 404)
    except HlvError as error:
        return PlainTextResponse(str(error), 503)


def _report(_: Request, path: Path) -> Response:
    if not path.is_file():
        return PlainTextResponse("There is no report yet. Launch the job `backfill`, or run `hlv run`.", 404)
    return HTMLResponse(path.read_bytes(), headers={"Cache-Control": "no-store"})


def _log_to_terminal(level: str) -> None:
    logger, handler = logging.getLogger("dagster"), logging.StreamHandler()
    handler.addFilter(_EachMessageOnce())
    handler.setLevel(level.upper())
    logger.handlers, logger.propagate = [handler], False
