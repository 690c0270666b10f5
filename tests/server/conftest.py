import pytest

from tests.support.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all the tests that keep to their own ids and agents."""
    folder = tmp_path_factory.mktemp("server")
    flags = "--trace-timeout", 1, "--allow-host", "Collector.test", "--keep", "team"
    shared = Server(folder / "store", folder / "serve.log", *flags)
    yield shared
    assert shared.stop() == 0
    assert "Traceback" not in shared.log
