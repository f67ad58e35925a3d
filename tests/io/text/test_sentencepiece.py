"""Tokenizers from a bare SentencePiece model, against transformers' AutoTokenizer."""

import pytest
from encoding import encode, refusal
from settings_sweep import TEXTS, Base, sweep
from spm_models import train_spm
from test_tokenizer_settings import CASES, CORPUS, write
from texts import random_texts
from transformers import AutoTokenizer

LLAMA = {
    "model_type": "bpe",
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    "size": 1200,
}
SYMBOLS = {"user_defined_symbols": ["<tag>", "[E1]", "▁▁▁"], "control_symbols": ["[X]"]}
GEMMA = {"add_dummy_prefix": False, "pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}
GEMMA |= {"bos_piece": "<bos>", "eos_piece": "<eos>"}
T5 = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
# The model type, the class that the config names, the file, and how it is trained.
KINDS = {
    "llama": ("llama", "Llama", "tokenizer.model", LLAMA),
    "llama-symbols": ("llama", "Llama", "tokenizer.model", LLAMA | SYMBOLS),
    "llama-unnamed": ("llama", None, "tokenizer.model", {"model_type": "bpe"}),
    "llama-unigram": ("llama", None, "tokenizer.model", SYMBOLS),
    "mistral": ("mistral", "Llama", "tokenizer.model", LLAMA | SYMBOLS),
    "phi3": ("phi3", "Llama", "tokenizer.model", LLAMA),
    "gemma": ("gemma3_text", None, "tokenizer.model", LLAMA | GEMMA | SYMBOLS),
    "t5": ("t5", None, "spiece.model", T5),
    "t5-symbols": ("t5", "T5", "spiece.model", T5 | SYMBOLS),
    "xlm-roberta": ("xlm-roberta", None, "sentencepiece.bpe.model", {}),
}


def write_spm(folder, kind, **config):
    model_type, name, file, options = KINDS[kind]
    folder.mkdir(exist_ok=True)
    (folder / file).write_bytes(train_spm(CORPUS, **options))
    named = {"tokenizer_class": f"{name}Tokenizer"} if name else {}
    return write(folder, config={"model_type": model_type}, tokenizer_config=named | config)


def assert_agrees(build, folder, reference):
    texts = [*TEXTS, *random_texts(200, seed=2)]
    for text, got in zip(texts, encode(build, folder, texts), strict=True):
        assert got.ids == reference.encode(text), ascii(text)
        assert got.decoded == reference.decode(got.ids), ascii(text)


@pytest.mark.parametrize("kind", KINDS)
def test_ids_and_decoded_text(build, tmp_path, kind):
    write_spm(tmp_path, kind, add_bos_token=True)
    assert_agrees(build, tmp_path, AutoTokenizer.from_pretrained(tmp_path))


@pytest.mark.parametrize("kind", KINDS)
def test_sweep(build, tmp_path, kind):
    # XLM-R names a piece after its unknown token, so a borrowed one would have two ids.
    fixed = {"unk_token"} if kind == "xlm-roberta" else set()
    sweep(build, Base(write_spm(tmp_path / "base", kind), fixed), tmp_path / "case", kind, CASES)


@pytest.mark.parametrize("kind", ["phi3", "llama-unnamed"])
def test_an_added_token_may_rename_a_piece(build, tmp_path, kind):
    renamed = {"1": {"content": "<|a|>", "special": True}, "2": {"content": "<unk>"}}
    write_spm(tmp_path, kind, added_tokens_decoder=renamed)
    assert_agrees(build, tmp_path, AutoTokenizer.from_pretrained(tmp_path))


@pytest.mark.parametrize(
    ("kind", "family"), [("mistral", "llama"), ("gemma", "gpt2"), ("xlm-roberta", "bert")]
)
def test_a_trained_folder_carries_it(build, clearhead, tmp_path, kind, family):
    source, text, out = write_spm(tmp_path / "source", kind), tmp_path / "a.txt", tmp_path / "out"
    text.write_text("Hello World , a b c x y z\n" * 200)
    sizes = ("--layers", 1, "--heads", 1, "--width", 8, "--context", 8, "--steps", 1)
    clearhead(
        "train", "--file", text, "--out", out, "--tokenizer", source, "--family", family, *sizes
    )
    assert_agrees(build, out, AutoTokenizer.from_pretrained(source))
    assert_agrees(build, out, AutoTokenizer.from_pretrained(out))


def test_other_files_of_that_name_are_refused(build, tmp_path):
    path = write_spm(tmp_path, "llama") / "tokenizer.model"
    for content, words in [
        (b"IQ== 0\nIg== 1\n", "is a tiktoken file"),
        (train_spm(CORPUS, model_type="char"), "the model type CHAR"),
        (path.read_bytes()[:300], "tokenizer.model"),
    ]:
        path.write_bytes(content)
        assert words in refusal(build, tmp_path)
