import functools
from pathlib import Path

import pytest

import clearhead

TESTS = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def tiny():
    return functools.cache(lambda name: clearhead.load(TESTS / "fixtures" / name))


@pytest.fixture(scope="session")
def gpt2():
    return clearhead.load("openai-community/gpt2", bos=True)


@pytest.fixture(scope="session")
def recorded():
    """What tests/reference/make_hooks.py recorded."""
    from safetensors.numpy import load_file

    return lambda name: load_file(TESTS / f"expected/hooks/{name}.safetensors")
