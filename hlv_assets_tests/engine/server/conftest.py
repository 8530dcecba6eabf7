import pytest

from hlv_assets_tests.engine.server.stand_ins import StandIn


@pytest.fixture
def serve():
    servers = []

    def start(routes):
        servers.append(StandIn(routes))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
