"""A running Dagster webserver and daemon, seen through GraphQL."""

import re
from contextlib import contextmanager, suppress

import httpx

from hlv_assets_tests.projects import free_port, wait_until

LOCATION = 'repositoryLocationName: "hlv_assets.definitions", repositoryName: "__repository__"'


TOKENS = {}
"""Those of the servers that have one, by their addresses."""


def signed_in(process):
    """Waits for the link that `hlv ui` or `hlv explore` prints, and returns its address."""

    def link():
        assert process.poll() is None, process.output()
        return re.search(r"(http://\S+)/\?token=(\w+)\s", process.output())

    url, TOKENS[url] = wait_until(link, "it prints its link").groups()
    return url


def link_to(url):
    return f"{url}/?token={TOKENS[url]}"


def request(method, url, path, **more):
    headers = {"Authorization": f"token {TOKENS.get(url)}"} | more.pop("headers", {})
    return httpx.request(method, f"{url}/{path}", headers=headers, timeout=60, trust_env=False, **more)


def ask(url, query):
    return request("POST", url, "graphql", json={"query": query}).json()["data"]


def served_assets(url):
    """Waits until the server has loaded the definitions."""

    def assets():
        with suppress(httpx.TransportError):
            return {
                "/".join(node["assetKey"]["path"]) for node in ask(url, "{assetNodes {assetKey {path}}}")["assetNodes"]
            }
        return None

    return wait_until(assets, "the UI serves the assets", pause=1)


def runs(url):
    """Oldest first."""
    query = "{runsOrError {... on Runs {results {id jobName status assetSelection {path} tags {key value}}}}}"
    found = reversed(ask(url, query)["runsOrError"]["results"])
    return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in found]


def launch(url, job):
    """Returns the run's id."""
    selector = f'{{selector: {{{LOCATION}, jobName: "{job}"}}}}'
    query = f"mutation {{launchRun(executionParams: {selector}) {{... on LaunchRunSuccess {{run {{id}}}}}}}}"
    return ask(url, query)["launchRun"]["run"]["id"]


@contextmanager
def hlv_ui(lab, **environment):
    with lab.start("ui", "--port", free_port(), **environment) as process:
        served_assets(url := signed_in(process))
        yield url
