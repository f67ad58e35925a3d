import pytest
from reciting_model import write_reciter
from support.api_server import Server


@pytest.fixture(scope="session")
def start(build, fixtures):
    def start_server(model, *flags, **options):
        path = model if "/" in str(model) else fixtures / model
        return Server(build / "clearhead", path, *flags, **options)

    return start_server


@pytest.fixture
def serve(start):
    """Starts servers, which must end cleanly."""
    servers = []

    def start_server(*args, **options):
        servers.append(start(*args, **options))
        return servers[-1]

    yield start_server
    for server in servers:
        server.close()


@pytest.fixture
def reciter(serve, tmp_path):
    """Serves a model that gives one reply. Its `folder` is the checkpoint's."""

    def start_reciter(family, pieces, *flags):
        folder = write_reciter(
            tmp_path / f"{family}-{len(list(tmp_path.iterdir()))}", family, pieces
        )
        server = serve(folder, *flags)
        server.folder = folder
        return server

    return start_reciter


@pytest.fixture(scope="session")
def llama(start):
    server = start("llama")
    yield server
    server.close()
