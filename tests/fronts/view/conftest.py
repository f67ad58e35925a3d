import json
import os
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
def serving(build, tmp_path_factory):
    """Runs `clearhead view`, gives its address, and checks that it ends cleanly."""
    empty = tmp_path_factory.mktemp("cache")

    @contextmanager
    def serve(*args, cache=None):
        command = [build / "clearhead", "view", "--port", "0", "--json", *map(str, args)]
        # The page offers the cache's models, so only a test of a real model sees the real cache.
        is_real = "-m" in args and not os.path.isabs(args[args.index("-m") + 1])
        env = os.environ | ({} if is_real else {"HF_HUB_CACHE": str(cache or empty)})
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
            try:
                yield json.loads(process.stdout.readline())["url"]
            finally:
                process.terminate()
        assert process.returncode == 0

    return serve


@pytest.fixture
def live(serving):
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(serving(*args, **options))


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
