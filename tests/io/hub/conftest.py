from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from fake_hub import FakeHub, etag_of


@pytest.fixture
def serve(clearhead: Any, fixtures: Path, tmp_path: Path) -> Iterator[Callable[[str], FakeHub]]:
    """Puts a tiny checkpoint on a fake Hub, and points the program at it and at an empty cache."""
    started = []

    def start(fixture: str) -> FakeHub:
        folder = fixtures / fixture
        files = [path for path in folder.rglob("*") if path.is_file()]
        server = FakeHub({str(path.relative_to(folder)): path.read_bytes() for path in files})
        started.append(server)
        server.files = server.commits["a" * 40]
        server.weights = server.files["model.safetensors"]
        server.cache = tmp_path / "hub"
        server.folder = server.cache / "models--org--tiny"
        server.blob = server.folder / "blobs" / etag_of(server.weights)
        server.partial = server.blob.with_suffix(".incomplete")
        clearhead.env = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": server.url(server.hub)}
        return server

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def hub(serve: Callable[[str], FakeHub]) -> FakeHub:
    return serve("gpt2")
