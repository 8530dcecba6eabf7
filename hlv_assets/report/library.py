"""Vega-Lite, as `vl-convert` runs it here, and as the one script that the page carries so that it works offline."""

import logging
import resource
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from types import ModuleType

from hlv_assets.errors import HlvError
from hlv_assets.files.write import write_file
from hlv_assets.store.layout import cache_folder

log = logging.getLogger(__name__)

ADDRESS_SPACE_GB = 80
"""Its JavaScript engine reserves 64 GB of addresses, without using them, and aborts the process if it cannot."""

_TOO_LOW = (
    f"Charts need a limit on virtual memory (`ulimit -v`) of {ADDRESS_SPACE_GB} GB or more, though they use little of "
    "it. Raise the limit, or run `hlv report` in a job."
)


def can_draw() -> bool:
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return limit == resource.RLIM_INFINITY or limit >= ADDRESS_SPACE_GB * 2**30


def converter() -> ModuleType:
    if not can_draw():
        raise HlvError(f"{_TOO_LOW} All results are stored.")
    return import_module("vl_convert")


@cache
def chart_library() -> str:
    """Bundling takes seconds, so the result is kept in the user's cache folder, if that can be written.

    It is empty where there is none yet and none can be made. The page then has everything but its figures.
    """
    path = cache_folder() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return str(path.read_text(encoding="utf-8"))
    if not can_draw():
        log.warning(f"The report has no figures. {_TOO_LOW}")
        return ""
    script: str = converter().javascript_bundle()
    with suppress(HlvError):
        write_file(path, script)
    return script
