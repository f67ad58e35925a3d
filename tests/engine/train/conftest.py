import json
import random
import shutil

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


def sentence(rng, *words):
    return " ".join(rng.choices(words or ("the", "dog", "bit", "man", "bank"), k=rng.randint(1, 6)))


@pytest.fixture(scope="session")
def conversations(tmp_path_factory):
    rng = random.Random(0)
    roles = [["user", "assistant"], ["system", "user", "assistant", "user", "assistant", "user"]]
    rows = [[{"role": r, "content": sentence(rng)} for r in roles[i % 2]] for i in range(10)]
    path = tmp_path_factory.mktemp("data") / "chats.jsonl"
    path.write_text("".join(json.dumps({"messages": row}) + "\n" for row in rows))
    return path


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """Sorted by label, which a text's words give away."""
    rng = random.Random(0)
    words = {"pet": ("dog", "bit"), "cash": ("bank", "money"), "water": ("river",)}
    rows = [
        f"{sentence(rng, *words[label])},{sentence(rng)},{label}\n"
        for label in words
        for _ in range(20)
    ]
    path = tmp_path_factory.mktemp("data") / "labelled.csv"
    path.write_text("text,other,label\n" + "".join(rows))
    return path


@pytest.fixture(scope="session")
def chat_model(fixtures, tmp_path_factory):
    """A copy of a fixture, with Llama's tokenizer and a chat template."""

    def copy(name, template=None):
        folder = shutil.copytree(fixtures / name, tmp_path_factory.mktemp("chat") / name)
        for file in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
            shutil.copy(fixtures / "llama" / file, folder)
        if template:
            (folder / "chat_template.jinja").write_text(template)
        return folder

    return copy


@pytest.fixture(scope="session")
def base_model(fixtures, tmp_path_factory):
    """A fixture. One with no tokenizer borrows BERT's or, if it writes text, BART's."""

    def find(name):
        if (fixtures / name / "tokenizer_config.json").exists() or name in ("bert", "gpt2"):
            return fixtures / name
        folder = shutil.copytree(fixtures / name, tmp_path_factory.mktemp("base") / name)
        for file in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(fixtures / ("bart" if name == "t5" else "embedder") / file, folder)
        return folder

    return find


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
