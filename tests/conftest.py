import functools
import json
import os
import subprocess
from pathlib import Path

import pytest
from support.task_checkpoints import assemble

TESTS = Path(__file__).parent


class Clearhead:
    """Runs the program as a user would."""

    def __init__(self, build):
        self.program = build / "clearhead"
        self.env = dict(os.environ)

    def run(self, *args, stdin=b"", **options):
        command = [self.program, *(a if isinstance(a, bytes) else str(a) for a in args)]
        return subprocess.run(
            command, input=stdin, env=self.env, capture_output=True, timeout=600, **options
        )

    def __call__(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options))

    def error(self, *args, status=1, **options):
        """The one line that a failure prints."""
        done = self.run(*args, **options)
        lines = done.stderr.decode().splitlines()
        assert (done.returncode, done.stdout, len(lines)) == (status, b"", 1), done.stderr
        return lines[0]


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("CLEARHEAD_BUILD", TESTS.parent / "build")).resolve()


@pytest.fixture
def clearhead(build):
    return Clearhead(build)


@pytest.fixture(scope="session")
def fixtures():
    return TESTS / "fixtures"


@pytest.fixture(scope="session")
def task_folder(tmp_path_factory):
    """The folder of one of task_checkpoints.py's models."""
    parent = tmp_path_factory.mktemp("tasks")
    return functools.cache(lambda name: assemble(name, parent))


@pytest.fixture
def public_data():
    if not os.environ.get("CLEARHEAD_TEST_DATA"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("CLEARHEAD_TEST_DATA is not set")
    return Path(os.environ["CLEARHEAD_TEST_DATA"])
