"""A running Dagster webserver and daemon, seen through GraphQL."""

from contextlib import contextmanager, suppress

import httpx

from hlv_assets_tests.projects import free_port, wait_until

LOCATION = 'repositoryLocationName: "hlv_assets.definitions", repositoryName: "__repository__"'


def ask(url, query):
    return httpx.post(f"{url}/graphql", json={"query": query}, timeout=60, trust_env=False).json()["data"]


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
    port = free_port()
    with lab.start("ui", "--port", port, **environment):
        served_assets(url := f"http://127.0.0.1:{port}")
        yield url
