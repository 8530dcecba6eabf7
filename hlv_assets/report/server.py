"""The page over a whole database, for `hlv explore`. It answers two kinds of GET request, and writes nothing."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from hlv_assets.hashing import fingerprint
from hlv_assets.report.documents import encoded
from hlv_assets.report.page import Page

_FRESH = {"Cache-Control": "no-store"}


def explorer(page: Page, snapshot: object) -> Starlette:
    """Documents are numbered, so a page that was served from another `snapshot` of the results is told to reload."""
    stamp = fingerprint(snapshot)[:12]
    html, documents = page.as_served(stamp), page.all_documents()
    ready = {name: encoded(documents[name]()) for name in page.lists}

    # These do not await, so requests take turns, as a DuckDB connection needs.
    async def front(_: Request) -> Response:
        return HTMLResponse(html, headers=_FRESH)

    async def document(request: Request) -> Response:
        if request.path_params["stamp"] != stamp:
            return PlainTextResponse("The results have changed since this page was loaded. Reload it.", 409)
        if (name := request.path_params["name"]) not in documents:
            return PlainTextResponse("There is no such document.", 404)
        return Response(ready.get(name) or encoded(documents[name]()), media_type="application/json", headers=_FRESH)

    return Starlette(routes=[Route("/", front), Route("/documents/{stamp}/{name}", document)])
