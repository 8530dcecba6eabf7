"""Who gets into `hlv ui` and `hlv explore`."""

import json
import stat
from pathlib import Path

import httpx
import psutil
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from hlv_assets.cli.access import TokenGuard
from hlv_assets_tests.assets.dagster_ui import LOCATION, launch, runs, signed_in
from hlv_assets_tests.projects import OWN_FORK_SERVERS, free_port, wait_until
from hlv_assets_tests.stranger import status_for_stranger

URL = "http://127.0.0.1:3000"
HANDSHAKE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
HANDSHAKE |= {"Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Protocol": "graphql-ws"}


@pytest.fixture
def guard():
    async def greet(socket):
        await socket.accept()
        await socket.send_text("in")
        await socket.close()

    page = Route("/{path:path}", lambda _: PlainTextResponse("in"), methods=["GET", "POST"])
    return TokenGuard(Starlette(routes=[page, WebSocketRoute("/graphql", greet)]), ["Node-7"], ["/graphql"])


def gets_in(client, headers):
    """By GET, by POST and by websocket."""
    try:
        with client.websocket_connect("ws://127.0.0.1:3000/graphql", headers=dict(headers)) as socket:
            greeting = socket.receive_text()
    except WebSocketDisconnect:
        greeting = None
    replies = client.get("/report.html", headers=headers).text, client.post("/graphql", headers=headers).text, greeting
    return {reply == "in" for reply in replies}


@pytest.mark.parametrize(
    ("headers", "admitted"),
    [
        ({}, True),
        ({"Origin": URL}, True),
        ({"Host": "localhost:8888", "Origin": "http://localhost:8888"}, True),
        ({"Host": "node-7:3000"}, True),
        ({"Host": "[::1]:3000"}, True),
        *(({"Host": host}, False) for host in ("evil.example", "127.0.0.1.evil.example", "localhost:x", "[", "")),
        *(({"Origin": origin}, False) for origin in ("http://evil.example", "http://127.0.0.1:3001", "null")),
        *(({"Authorization": text}, False) for text in ("", "token", "token wrong")),
    ],
)
def test_a_request_needs_the_token_this_host_and_no_other_origin(guard, headers, admitted):
    assert gets_in(TestClient(guard, URL), {"Authorization": f"token {guard.token}"} | headers) == {admitted}


def test_the_link_sets_a_cookie_and_leaves_the_address(guard):
    browser = TestClient(guard, URL, headers={"Accept": "text/html"})
    assert browser.get("/?token=wrong").status_code == browser.get("/?token=é").status_code == 403
    assert gets_in(browser, {}) == {False}
    opened = browser.get(f"/runs?tab=all&token={guard.token}")
    assert (opened.text, opened.url) == ("in", f"{URL}/runs?tab=all")
    assert "HttpOnly" in opened.history[0].headers["set-cookie"]
    assert gets_in(browser, {}) == {True}
    assert gets_in(browser, {"Origin": "http://127.0.0.1:3001"}) == {False}
    assert browser.get("/graphql?query=mutation").status_code == 403  # As an image on another site's page would ask.

    script = TestClient(guard, URL, follow_redirects=False)
    assert script.get(f"/?token={guard.token}").text == "in" and gets_in(script, {}) == {True}


@pytest.mark.slow
def test_another_user_gets_nothing_from_the_ui_and_a_long_tmpdir_does_no_harm(finished, tmp_path):
    (long := tmp_path / ("long" * 30)).mkdir()
    with finished.start("ui", "--port", free_port(), TMPDIR=str(long), **OWN_FORK_SERVERS) as ui:
        url = signed_in(ui)
        query = (
            f'mutation {{launchRun(executionParams: {{selector: {{{LOCATION}, jobName: "publish"}}}}) {{__typename}}}}'
        )
        post = ("-H", "Content-Type: application/json", "-d", json.dumps({"query": query}))
        upgrade = [flag for pair in HANDSHAKE.items() for flag in ("-H", ": ".join(pair))]
        for path, flags in (("", ()), ("report.html", ()), ("graphql", post), ("graphql", upgrade)):
            assert status_for_stranger(f"{url}/{path}", *flags) == 403
        assert "publish" not in {run["jobName"] for run in runs(url)}

        token = ui.output().partition("token=")[2].split()[0]
        with httpx.stream("GET", f"{url}/graphql?token={token}", headers=HANDSHAKE, trust_env=False) as upgraded:
            assert upgraded.status_code == 101
        family = [psutil.Process(ui.pid), *psutil.Process(ui.pid).children(recursive=True)]
        servers = [each.cmdline() for each in family if "grpc" in each.cmdline()]
        folders = {Path(command[command.index("--socket") + 1]).parent for command in servers}
        assert {stat.S_IMODE(folder.stat().st_mode) for folder in folders} == {0o700}

        finished.set(cross_cot={"cue": "So:"})
        run = launch(url, "backfill")
        wait_until(lambda: {each["id"]: each["status"] for each in runs(url)}[run] in ("SUCCESS", "FAILURE"), "it ends")
        assert {each["status"] for each in runs(url) if each["id"] == run} == {"SUCCESS"}
