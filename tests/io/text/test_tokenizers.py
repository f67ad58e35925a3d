"""clearhead's tokenizer against the `tokenizers` library."""

import base64
import itertools
import json
import struct
import time
from pathlib import Path

import pytest
from encoding import compare, describe, encode, refusal
from pipelines import PIPELINES, RULES, train
from spm_models import character_map
from texts import assigned, random_texts, settled
from tokenizers import BertWordPieceTokenizer, Tokenizer
from transformers import AutoTokenizer


def trained(name):
    return json.loads(train(name, random_texts(60, seed=1)).to_str())


def save(folder, data):
    (folder / "tokenizer.json").write_text(json.dumps(data))
    return folder


@pytest.mark.parametrize("name", PIPELINES)
def test_stages(build, tmp_path, name):
    reference = Tokenizer.from_str(json.dumps(data := trained(name)))
    compare(build, save(tmp_path, data), reference, random_texts(1500))


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_where_the_shortcuts_for_ascii_end(build, tmp_path, name):
    texts = ["".join(chars) for chars in itertools.product(" \n\r'sl1.é\u00a0\x1c", repeat=4)]
    # Trained on the same texts, so that a word that is cut elsewhere gets other ids.
    data = json.loads(train(name, texts[::7]).to_str())
    compare(build, save(tmp_path, data), Tokenizer.from_str(json.dumps(data)), texts)


@pytest.mark.parametrize("name", ["gpt2", "bert", "word-level", "unigram"])
def test_old_files_name_no_model_type(build, tmp_path, name):
    reference = Tokenizer.from_str(json.dumps(data := trained(name)))
    del data["model"]["type"]
    compare(build, save(tmp_path, data), reference, random_texts(100))


@pytest.mark.parametrize("name", ["bert", "word-level", "t5", "unigram-bytes"])
def test_a_megabyte_word_takes_linear_time(build, tmp_path, name):
    data = trained(name)
    if name == "bert":
        data["model"]["max_input_chars_per_word"] = 10**9
    save(tmp_path, data)

    def seconds(size):
        start = time.perf_counter()
        [got] = encode(build, tmp_path, ["bank" * (size // 4)])
        assert len(got.decoded) >= size or name == "word-level"
        return time.perf_counter() - start

    # Quadratic time would make it 400 times.
    assert seconds(1_000_000) < 100 * seconds(50_000)


@pytest.mark.parametrize("name", ["bert", "word-level", "unigram"])
def test_an_unknown_word_needs_a_token_for_it(build, tmp_path, name):
    data = json.loads(train(name, ["bank"]).to_str())
    data["model"] |= {"unk_token": "absent", "unk_id": None}
    assert encode(build, save(tmp_path, data), ["bank"])[0].decoded.strip("</s> ") == "bank"
    assert 'cannot spell "ᚠ"' in refusal(build, tmp_path, "ᚠ")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vocab": []}, "model.vocab is []"),
        ({"vocab": [["a"]]}, "[piece, score] is expected"),
        ({"vocab": [["a", 0]], "unk_id": 1}, "model.unk_id is 1"),
        ({"vocab": [["a" * 2000, 0]]}, "longer than 1024 bytes"),
    ],
)
def test_a_damaged_unigram_model(build, tmp_path, change, message):
    assert message in refusal(build, save(tmp_path, {"model": {"type": "Unigram"} | change}))


def trie(units, replacements=b"x\0"):
    """A character map whose 256 units are 0, but for `units`."""
    return struct.pack("<257I", 1024, *(units.get(at, 0) for at in range(256))) + replacements


def node(at, children, has_leaf=False):
    """The root's child by the byte `at`."""
    return {at: (at ^ children) << 10 | has_leaf << 8 | at}


LEAF = 1 << 31
DAMAGED_MAPS = {
    "cut short": character_map(RULES)[:500],
    "impossible size": struct.pack("<I", 2) + b"abc\0",
    "points outside itself": trie(node(ord("a"), 5000)),
    "lacks a leaf": trie(node(ord("a"), 1, True)),
    "points at no replacement": trie(node(ord("a"), 1, True) | {1: LEAF | 2}),
    "ends inside a character": trie(node(0xC3, 1, True) | {1: LEAF}),
    "not UTF-8": trie({}, b"\xff\0"),
    "replacement is too long": trie({}, b"x" * 1000 + b"\0"),
}


@pytest.mark.parametrize("message", DAMAGED_MAPS)
def test_a_damaged_character_map(build, tmp_path, message):
    encoded = base64.b64encode(DAMAGED_MAPS[message]).decode()
    data = {
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": encoded},
        "model": {"vocab": [["a", 0]], "unk_id": 0},
    }
    assert message in refusal(build, save(tmp_path, data), "aé")
    data["normalizer"]["precompiled_charsmap"] = "?" + encoded
    assert "base64 is expected" in refusal(build, save(tmp_path, data))


@pytest.mark.parametrize("stage", ["normalizer", "pre_tokenizer", "model", "decoder"])
def test_an_unknown_stage_is_refused_by_name(build, tmp_path, stage):
    data = json.loads(train("gpt2", ["a b"]).to_str()) | {stage: {"type": "Telepathy"}}
    assert f'{stage}.type is "Telepathy"' in refusal(build, save(tmp_path, data))


# The characters that each is compared on. BERT's stages lean on old Unicode tables.
REAL = {
    "openai-community/gpt2": assigned,
    "distilbert/distilgpt2": assigned,
    "google-bert/bert-base-uncased": settled,
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": settled,
    "FacebookAI/roberta-base": assigned,
    "FacebookAI/xlm-roberta-base": assigned,
    "sentence-transformers/all-MiniLM-L6-v2": settled,
    "sentence-transformers/all-mpnet-base-v2": settled,
    "cross-encoder/ms-marco-MiniLM-L6-v2": settled,
    "google-t5/t5-small": assigned,
    "google/flan-t5-base": assigned,
    "facebook/bart-large-cnn": assigned,
    "HuggingFaceTB/SmolLM2-135M-Instruct": assigned,
}
CASES = {"gpt-2": "openai-community/gpt2", "bert-bge": "google-bert/bert-base-uncased"}


def real_reference(build, model):
    folder = Path(describe(build, model)["folder"])
    if not (folder / "tokenizer.json").exists():
        return Tokenizer.from_str(BertWordPieceTokenizer(str(folder / "vocab.txt")).to_str())
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    return reference


def compare_real(build, model, texts):
    reference, auto = real_reference(build, model), AutoTokenizer.from_pretrained(model)
    cleans = auto.clean_up_tokenization_spaces and type(reference.model).__name__ != "BPE"
    compare(build, model, reference, texts, auto.clean_up_tokenization if cleans else str)


def case_texts(public_data, name):
    path = public_data / "tokenizer-cases" / f"ggml-vocab-{name}.gguf.inp"
    return path.read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]


@pytest.mark.models
@pytest.mark.parametrize("model", REAL)
def test_real_tokenizers_on_random_texts(build, model):
    compare_real(build, model, random_texts(10_000, allowed=REAL[model]))


@pytest.mark.models
@pytest.mark.parametrize("model", REAL)
def test_real_tokenizers_on_the_public_texts(build, public_data, model):
    names = ["bert-bge", "gpt-2", "qwen2", "roberta-bpe"]
    texts = sorted({text for name in names for text in case_texts(public_data, name)})
    assert len(texts) >= 46
    compare_real(build, model, texts)


@pytest.mark.models
@pytest.mark.parametrize("name", CASES)
def test_public_cases(clearhead, public_data, name):
    texts = [text.encode() for text in case_texts(public_data, name)]
    lines = (public_data / f"tokenizer-cases/ggml-vocab-{name}.gguf.out").read_text().splitlines()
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
