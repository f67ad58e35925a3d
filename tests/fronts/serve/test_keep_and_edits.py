"""Activations beside an answer, and edits to them."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer

TESTS = Path(__file__).parents[2]
LLAMA = load_file(TESTS / "fixtures/llama/expected.safetensors")
PATTERN = "blocks.1.attn.hook_pattern"


def assert_recorded(recorded, case, name, kept):
    sample = np.array(kept[name]).flat[recorded[f"{case}/{name}/at"]]
    assert sample == pytest.approx(recorded[f"{case}/{name}/values"], abs=1e-4)


def test_what_is_kept_is_what_transformers_has(llama):
    keep = ["blocks.*.attn.hook_pattern", "blocks.1.hook_resid_pre"]
    (choice,) = llama.complete(LLAMA["83/ids"].tolist(), max_tokens=0, keep=keep)["choices"]
    assert (len(choice["kept"]), len(choice["tokens"]), choice["text"]) == (3, 83, "")
    for name in choice["kept"]:
        assert_recorded(LLAMA, 83, name, choice["kept"])


def test_chosen_heads_come_with_a_streams_last_chunk(llama):
    options = {"model": "m", "prompt": [5, 6, 7], "max_tokens": 4, "temperature": 0}
    (whole,) = llama.post("completions", **options, keep=PATTERN)["choices"]
    pattern = np.array(whole["kept"][PATTERN])
    assert pattern.shape == (6, 6, 6)
    assert pattern.sum(-1) == pytest.approx(1, abs=1e-5)
    part = {"hook": PATTERN, "heads": [4, 1], "positions": [-1, 5]}
    *_, last = llama.client.completions.create(**options, stream=True, extra_body={"keep": [part]})
    assert last.choices[0].tokens == whole["tokens"]
    assert last.choices[0].kept == {PATTERN: pattern[[4, 1]][:, [2, 5]].tolist()}
    assert whole["text"] == llama.post("completions", **options)["choices"][0]["text"]


def test_edits_do_what_pytorch_hooks_do(llama):
    def ramp(*shape):
        return np.linspace(-2, 2, np.prod(shape)).reshape(shape).tolist()

    edits = [
        {"op": "zero", "hook": "blocks.1.attn.hook_z", "heads": [4]},
        {"op": "add", "hook": "blocks.0.hook_resid_post", "value": ramp(36), "positions": [8]},
        {"op": "replace", "hook": "blocks.0.attn.hook_k", "value": ramp(2, 10), "positions": [11]},
        {"op": "scale", "hook": "blocks.0.mlp.hook_pre_linear", "value": -1.5},
    ]
    new = load_file(TESTS / "expected/hooks/edits.safetensors")["llama/new"].tolist()
    expected = Tokenizer.from_file(str(TESTS / "fixtures/llama/tokenizer.json")).decode(new)

    def text(**extra):
        return llama.complete(list(range(10, 19)), max_tokens=20, **extra)["choices"][0]["text"]

    # In this order, a cache that passed either way between plain and edited runs would show.
    assert text(edits=edits) == expected
    assert text() == text(keep="hook_embed") != expected
    assert text(edits=edits) == expected


def test_an_encoder_decoder_keeps_its_cross_attention(serve):
    recorded = load_file(TESTS / "fixtures/bart/expected.safetensors")
    keep = ["encoder.1.attn.hook_pattern", "decoder.0.cross_attn.hook_pattern"]
    server = serve("bart")
    (choice,) = server.complete(recorded["17/ids"].tolist(), max_tokens=5, keep=keep)["choices"]
    assert_recorded(recorded, 17, keep[0], choice["kept"])
    assert (len(choice["tokens"]), len(choice["source_tokens"])) == (5, 17)
    assert np.array(choice["kept"][keep[1]]).shape[1:] == (5, 17)
    assert server.refusal("embeddings", {"input": "a", "keep": keep})[:2] == (400, "keep")


def test_embeddings_and_reranking_keep_and_edit_too(serve):
    recorded = load_file(TESTS / "fixtures/bert-classifier/expected.safetensors")
    server = serve("bert-classifier")
    (item,) = server.post("embeddings", input=recorded["17/ids"].tolist(), keep=PATTERN)["data"]
    assert_recorded(recorded, 17, PATTERN, item["kept"])

    def rerank(**extra):
        return server.post("rerank", query="the dog", documents=["the man"], **extra)["results"][0]

    edited = rerank(keep=PATTERN, edits=[{"op": "zero", "hook": PATTERN, "heads": [0]}])
    assert edited["tokens"] == ["[CLS]", "the", "dog", "[SEP]", "the", "man", "[SEP]"]
    assert np.array(edited["kept"][PATTERN]).sum((1, 2)) == pytest.approx([0, 7, 7])
    assert edited["relevance_score"] != rerank()["relevance_score"]


def test_a_long_prompt_with_an_edited_pattern_is_cut_where_the_library_cuts_it(llama):
    edits = [{"op": "replace", "hook": PATTERN, "heads": [0], "value": 1}]
    keep = [{"hook": PATTERN, "heads": [0], "positions": [0, 511, 512]}]
    (choice,) = llama.complete([7] * 600, max_tokens=0, edits=edits, keep=keep)["choices"]
    assert np.sum(choice["kept"][PATTERN], -1).tolist() == [[512, 512, 600]]
