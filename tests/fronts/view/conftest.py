import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import sync_playwright
from viewer_tab import Tab


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        # Without the system's Chromium, Playwright looks for its own.
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def serving(build):
    """Runs `clearhead view`, gives its address, and checks that it ends cleanly."""

    @contextmanager
    def serve(*args):
        command = [build / "clearhead", "view", "--port", "0", "--json", *map(str, args)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                yield json.loads(process.stdout.readline())["url"]
            finally:
                process.terminate()
        assert process.returncode == 0

    return serve


@pytest.fixture
def live(serving):
    with ExitStack() as servers:
        yield lambda *args: servers.enter_context(serving(*args))


@pytest.fixture
def visit(browser):
    """Opens pages. None may log an error, or ask for anything from elsewhere."""
    tabs = []

    def open_tab(url, **state):
        tabs.append(Tab(browser, url, state))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
        assert tab.complaints == []
