"""The page over a whole database, for `hlv explore`. It answers GET requests alone, and writes nothing."""

from collections.abc import Callable
from functools import lru_cache

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from hlv_assets.errors import HlvError
from hlv_assets.report.documents import encoded
from hlv_assets.report.page import Page

_FRESH = {"Cache-Control": "no-store"}


class _Snapshot:
    """The page of the results at one time. Its documents are numbered, so they suit no page with another `stamp`."""

    def __init__(self, page: Page, stamp: str) -> None:
        self.page, self.html, self.documents = page, page.as_served(stamp), page.all_documents()
        self.ready = {name: encoded(self.documents[name]()) for name in page.lists}


def explorer(open_page: Callable[[], Page], stamp: Callable[[], str]) -> Starlette:
    """`open_page` is called again once `stamp` has changed. An open page asks for the stamp, and so learns of that."""
    snapshot = lru_cache(maxsize=1)(lambda at: _Snapshot(open_page(), at))
    snapshot(stamp())

    # These do not await, so requests take turns, as a DuckDB connection needs.
    async def front(_: Request) -> Response:
        return HTMLResponse(snapshot(stamp()).html, headers=_FRESH)

    async def latest(_: Request) -> Response:
        return PlainTextResponse(stamp(), headers=_FRESH)

    async def document(request: Request) -> Response:
        if (at := request.path_params["stamp"]) != stamp():
            return PlainTextResponse("The results have changed since this page was loaded. Reload it.", 409)
        shown, name = snapshot(at), request.path_params["name"]
        if name not in shown.documents:
            return PlainTextResponse("There is no such document.", 404)
        if name in shown.ready and (word := request.query_params.get("word")):
            return JSONResponse(shown.page.mentioning(name, word), headers=_FRESH)
        content = shown.ready.get(name) or encoded(shown.documents[name]())
        return Response(content, media_type="application/json", headers=_FRESH)

    async def unavailable(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error), 503)

    routes = [Route("/", front), Route("/stamp", latest), Route("/documents/{stamp}/{name}", document)]
    return Starlette(routes=routes, exception_handlers={HlvError: unavailable})
