import json
import random

import pytest

SMALL = ["--layers", 2, "--heads", 2, "--width", 16, "--context", 16, "--batch", 4]


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    words = "the cat sat on a mat , and then it ran home ! é\n".split(" ")
    path = tmp_path_factory.mktemp("data") / "text.txt"
    path.write_text(" ".join(random.Random(0).choices(words, k=3000)))
    return path


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    rng = random.Random(0)
    sources = ["".join(rng.choices("acht", k=rng.randint(1, 9))) for _ in range(200)]
    path = tmp_path_factory.mktemp("data") / "pairs.tsv"
    path.write_text("".join(f"{source}\t{source[::-1]}\n" for source in sources))
    return path


@pytest.fixture
def small(corpus, pairs, tmp_path):
    """The arguments of a short run of a small model."""

    def arguments(out, *more, file=None, steps=10):
        file = file or (pairs if "marian" in more else corpus)
        sizes = [] if "-m" in more else SMALL
        usual = dict(zip(sizes[::2], sizes[1::2], strict=True))
        kept = [part for flag, value in usual.items() if flag not in more for part in (flag, value)]
        return ["train", "--file", file, "--out", tmp_path / out, "--steps", steps, *kept, *more]

    return arguments


@pytest.fixture
def train(clearhead, small):
    """Runs that, and gives its last line."""
    return lambda *args, **options: json.loads(
        clearhead(*small(*args, **options), "--json").splitlines()[-1]
    )
