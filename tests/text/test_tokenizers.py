"""clearhead's tokenizer against the `tokenizers` library."""

import json
import random
import subprocess
import unicodedata
from pathlib import Path

import pytest
from pipelines import PIPELINES, train
from tokenizers import Tokenizer

WORDS = (
    "The animal didn't cross the street because it was too tired river bank I'M 1234 3.14 <s> "
    "</s> <mask> <mask>! naïve Ångström İstanbul ΟΔΟΣ straße ﬁn 日本語 한국어 العربية हिन्दी "
    "👩‍👩‍👧 🇫🇷 e\u0301 a\u0323\u0307 ① ½ … — ▁ Ġ"
).split()
SPACES = [" "] * 12 + ["", "", "  ", "\n", "\r\n", "\t", "\u00a0", "\u3000", "\u180e", "\u200b"]
BLOCKS = [(0, 0x80), (0x80, 0x250), (0x250, 0x3400), (0x3400, 0xD800), (0xE000, 0x20000)]


def random_character(rng):
    """Libraries differ on characters that are newer than their Unicode tables, so these are old."""
    while True:
        character = chr(rng.randrange(*rng.choice(BLOCKS)))
        if unicodedata.ucd_3_2_0.category(character) != "Cn":
            return character


def random_texts(count, seed=0):
    rng = random.Random(seed)

    def word():
        if rng.random() < 0.6:
            return rng.choice(WORDS)
        return "".join(random_character(rng) for _ in range(rng.randint(1, 4)))

    return [
        "".join(rng.choice(SPACES) + word() for _ in range(rng.randint(0, 8))).removeprefix(" ")
        + rng.choice(["", "", " "])
        for _ in range(count)
    ]


def encode(build, model, texts):
    """For each text: its ids, their offsets in characters, and the ids decoded."""
    lines = "".join(json.dumps(text) + "\n" for text in texts).encode()
    done = subprocess.run([build / "tests/encode_lines", model], input=lines, capture_output=True)
    assert done.returncode == 0, done.stderr
    for text, line in zip(texts, done.stdout.splitlines(), strict=True):
        tokens, decoded = json.loads(line)
        raw = text.encode()
        offsets = [(len(raw[:a].decode()), len(raw[:b].decode())) for _, a, b in tokens]
        yield [token[0] for token in tokens], offsets, decoded


def compare(build, model, reference, texts):
    for text, (ids, offsets, decoded) in zip(texts, encode(build, model, texts), strict=True):
        expected = reference.encode(text)
        assert ids == expected.ids, ascii(text)
        assert decoded == reference.decode(ids, skip_special_tokens=False), ascii(text)
        # Where a normaliser joins characters, clearhead's offsets cover them all.
        if reference.normalizer is None or text.isascii():
            assert offsets == expected.offsets, ascii(text)


@pytest.mark.parametrize("name", PIPELINES)
def test_stages(build, tmp_path, name):
    reference = train(name, random_texts(60, seed=1))
    reference.save(str(tmp_path / "tokenizer.json"))
    compare(build, tmp_path, reference, random_texts(1500))


@pytest.mark.parametrize("stage", ["normalizer", "pre_tokenizer", "model", "decoder"])
def test_an_unknown_stage_is_refused_by_name(clearhead, tmp_path, stage):
    data = json.loads(train("gpt2", ["a b"]).to_str()) | {stage: {"type": "Telepathy"}}
    (tmp_path / "tokenizer.json").write_text(json.dumps(data))
    assert f'{stage}.type is "Telepathy"' in clearhead.error("tokenize", "a", "-m", tmp_path)


REAL = ["openai-community/gpt2", "distilbert/distilgpt2"]
CASES = {"gpt-2": "openai-community/gpt2"}


@pytest.mark.models
@pytest.mark.parametrize("model", REAL)
def test_real_tokenizers(build, clearhead, model):
    clearhead("tokenize", "a", "-m", model)
    folder = Path(clearhead.json("info", "-m", model)["folder"])
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    compare(build, model, reference, random_texts(10_000))


@pytest.mark.models
@pytest.mark.parametrize("name", CASES)
def test_public_cases(clearhead, public_data, name):
    stem = public_data / "tokenizer-cases" / f"ggml-vocab-{name}.gguf"
    texts = Path(f"{stem}.inp").read_bytes().split(b"\n__ggml_vocab_test__\n")[:-1]
    lines = Path(f"{stem}.out").read_text().splitlines()
    assert len(texts) == 46
    flags = ["--file", "-", "--raw", "--no-special", "--offline", "-m", CASES[name]]
    clearhead("tokenize", "a", "-m", CASES[name])
    for text, line in zip(texts, lines, strict=True):
        assert clearhead.json("tokenize", *flags, stdin=text)["ids"] == list(map(int, line.split()))


@pytest.mark.models
def test_tiny_shakespeare(clearhead, public_data):
    result = clearhead.json("tokenize", "--file", public_data / "text/tinyshakespeare.txt")
    assert len(result["ids"]) == 338_025


@pytest.mark.models
def test_merges_go_by_rank_and_not_by_length(clearhead):
    result = clearhead.json("tokenize", "She danced gracefully on the stage.")
    assert result["ids"] == [3347, 39480, 11542, 2759, 319, 262, 3800, 13]
