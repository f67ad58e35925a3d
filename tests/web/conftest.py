import subprocess
from pathlib import Path

import pytest
from fake_hub import FakeHub
from fronts.view.conftest import browser, live, serving  # noqa: F401
from site_server import SiteServer, SiteTab

SCRIPT = Path(__file__).parents[2] / "scripts/site"


@pytest.fixture(scope="session")
def write_site():
    def write(folder, *flags):
        return subprocess.run([SCRIPT, folder, *map(str, flags)], capture_output=True, text=True)

    return write


@pytest.fixture(scope="session")
def site_of(write_site, tmp_path_factory):
    def make(*models, flags=("--dtype", "f32")):
        folder = tmp_path_factory.mktemp("site")
        # Until a test names its own Hub, nothing may go anywhere else.
        flags = [*flags, "--hub", "http://127.0.0.1/no-hub"]
        done = write_site(folder, *flags, *(f"--model={model}" for model in models))
        assert done.returncode == 0, done.stderr
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_site(site_of, fixtures):
    return site_of(*(fixtures / name for name in ["gpt2", "bert", "bart", "embedder"]))


@pytest.fixture
def hub():
    fake = FakeHub({})
    yield fake
    fake.stop()


@pytest.fixture
def host(hub):
    """Serves a site whose Hub is the mock."""
    servers = []

    def start(folder):
        servers.append(SiteServer(folder, hub.url(hub.hub)))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def server(host, tiny_site):
    return host(tiny_site)


@pytest.fixture
def visit(browser):  # noqa: F811
    """Opens pages. None may throw, though a failed request may be logged."""
    tabs = []

    def open_tab(url, script="", **state):
        tabs.append(SiteTab(browser, url, state, script))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
        assert [each for each in tab.complaints if not isinstance(each, str)] == []
