"""GGUF's tokenizers, and files that are refused."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from support.gguf_files import Type, add_tokenizer, list_tokens, write_llama
from tokenizers import Tokenizer

import clearhead as package


@pytest.mark.models
@pytest.mark.parametrize(
    ("name", "model"),
    [("gpt-2", "openai-community/gpt2"), ("bert-bge", "google-bert/bert-base-uncased")],
)
def test_ids_are_llama_cpps(public_data, tmp_path, name, model):
    file = json.loads(Path(hf_hub_download(model, "tokenizer.json")).read_text())

    def add(writer):
        writer.add_tokenizer_model("gpt2" if name == "gpt-2" else "bert")
        if name != "gpt-2":
            return list_tokens(writer, file, lambda t: t[2:] if t.startswith("##") else "▁" + t)
        writer.add_tokenizer_pre(name)
        writer.add_token_merges(file["model"]["merges"])
        return list_tokens(writer, file)

    write_llama(tmp_path / "tiny.gguf", change=add)
    tokenizer = package.load_tokenizer(tmp_path / "tiny.gguf")
    cases = public_data / f"tokenizer-cases/ggml-vocab-{name}.gguf.inp"
    texts = cases.read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    assert len(texts) == 46
    for text, line in zip(texts, cases.with_suffix(".out").read_text().splitlines(), strict=True):
        assert tokenizer.tokenize(text, special=False) == list(map(int, line.split())), text


def test_a_chat_from_the_file_alone(clearhead, fixtures, tmp_path):
    path, text = tmp_path / "tiny.gguf", "The bank of the rivér"
    write_llama(path, Type.Q8_0, vocab=301, change=lambda writer: add_tokenizer(writer, fixtures))
    reference = Tokenizer.from_file(str(fixtures / "llama/tokenizer.json"))
    ids = [0, *reference.encode(text + "!", add_special_tokens=False).ids]
    assert clearhead.json("tokenize", text + "!", "-m", path)["ids"] == ids
    reply = clearhead.json("chat", text, "-m", path, "-n", 5)
    written = clearhead.json("generate", "--ids", ",".join(map(str, ids)), "-m", path, "-n", 5)
    assert (reply["ids"], reply["dtype"]) == (written["ids"], "Q8_0")
    assert "in Q8_0" in clearhead("info", path)


def test_scores_choose_merges_and_ties_go_left(tmp_path):
    pieces = {"<unk>": 0, "<s>": 0, "</s>": 0, "▁": -9, "a": -9, "b": -9, "aa": -2, "ab": -1}
    pieces |= {"▁a": -3, "<0x63>": 0, "<|im_end|>": 0}

    def add(writer):
        writer.add_tokenizer_model("llama")
        writer.add_token_list(list(pieces))
        writer.add_token_scores([float(score) for score in pieces.values()])
        writer.add_token_types([2, 3, 3, 1, 1, 1, 1, 1, 1, 6, 1])

    write_llama(tmp_path / "tiny.gguf", change=add)
    ids = package.load_tokenizer(tmp_path / "tiny.gguf").tokenize("aab aaac</s>a<|im_end|>")
    expected = ["<s>", "▁a", "ab", "▁", "aa", "a", "<0x63>", "</s>", "▁a", "<|im_end|>"]
    assert [list(pieces)[i] for i in ids] == expected


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda w: w.add_tensor("blk.0.ssm_in.weight", np.ones(3, "f")), "blk.0.ssm_in.weight"),
        (lambda w: w.add_tensor("x", np.zeros((1, 84), "B"), raw_dtype=Type.Q2_K), "type Q2_K"),
        (lambda w: w.add_logit_scale(2), "llama.logit_scale"),
        (lambda w: w.add_causal_attention(False), "llama.attention.causal"),
        (lambda w: w.add_clamp_kqv(8), "llama.attention.clamp_kqv"),
        (lambda w: w.add_value_length(5), "values as long as keys"),
        (lambda w: w.add_embedding_length(64), "has shape"),
        (lambda w: w.add_rope_freq_base(float("nan")), "freq_base"),
        (lambda w: w.add_type("adapter"), "general.type"),
    ],
)
def test_what_would_change_the_numbers_is_named(clearhead, tmp_path, change, words):
    write_llama(tmp_path / "tiny.gguf", change=change)
    assert words in clearhead.error("pull", tmp_path / "tiny.gguf")


def test_unknown_names(clearhead, fixtures, tmp_path):
    path = tmp_path / "tiny.gguf"
    write_llama(path, architecture="mamba")
    assert '"mamba"' in clearhead.error("pull", path)
    write_llama(path, change=lambda writer: add_tokenizer(writer, fixtures, "novel"))
    assert 'tokenizer.ggml.pre is "novel"' in clearhead.error("pull", path)


def test_damaged_files(clearhead, tmp_path):
    path = tmp_path / "tiny.gguf"
    write_llama(path, Type.Q8_0)
    whole, huge = path.read_bytes(), struct.pack("<Q", 2**60)
    for content, words in [
        (b"", "truncated"),
        (whole[:200], "truncated inside its header"),
        (whole[:-40], "before the end of tensor"),
        (b"version https://git-lfs", "Git LFS"),
        (b"GGUF\0\0\0\3" + whole[8:], "big-endian"),
        (whole[:8] + huge + whole[16:], "claims 1152921504606846976 tensors"),
        (whole[:24] + huge + whole[32:], "header claims over 100 MB"),
        (whole.replace(b"attn_k", b"attn_q"), "twice"),
        (whole[:-34] + b"\0\x7e" + whole[-32:], "a scale is not a number"),
    ]:
        path.write_bytes(content)
        assert words in clearhead.error("generate", "--ids", 1, "-m", path)
