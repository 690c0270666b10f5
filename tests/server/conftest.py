import pytest

from tests.support.server import Server


@pytest.fixture
def serve(tmp_path):
    """`serve(*flags, env={...})` starts a server. Those of one test share a store."""
    started = []

    def start(*flags, store=tmp_path / "store", env=()):
        started.append(Server(store, tmp_path / f"serve{len(started)}.log", *flags, env=env))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all the tests that keep to their own ids and agents."""
    folder = tmp_path_factory.mktemp("server")
    flags = "--trace-timeout", 1, "--allow-host", "Collector.test", "--keep", "team"
    shared = Server(folder / "store", folder / "serve.log", *flags)
    yield shared
    assert shared.stop() == 0
    assert "Traceback" not in shared.log
