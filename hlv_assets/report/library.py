"""Vega, Vega-Lite and Vega-Embed as one script, which the page carries so that it works offline."""

from contextlib import suppress
from functools import cache
from importlib.metadata import version

from hlv_assets.errors import HlvError
from hlv_assets.files.write import atomic


@cache
def chart_library() -> str:
    """Bundling takes seconds, so the result is kept in the user's cache folder, if that can be written."""
    import pooch
    import vl_convert

    path = pooch.os_cache("hlv-assets") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return str(path.read_text(encoding="utf-8"))
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(HlvError), atomic(path) as temporary:
        temporary.write_text(script, encoding="utf-8")
    return script
