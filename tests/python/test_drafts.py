"""Speculative decoding changes no token, log-probability or kept value."""

import functools
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import clearhead

FIXTURES = Path(__file__).parent.parent / "fixtures"


@functools.cache
def load(name, dtype, draft):
    return clearhead.load(FIXTURES / name, dtype=dtype, draft=draft)


def random_case(draw, model):
    """Few tokens are likely, so that the text repeats itself and guesses come true."""
    few = draw.sample(range(5, 80), 3)
    options = {
        "max_tokens": draw.randint(1, 60),
        "temperature": draw.choice([0, 0, 0.3, 1, 2]),
        "seed": draw.randrange(1000),
        "logit_bias": dict.fromkeys(few, draw.choice([5, 30])),
        "ignore_eos": draw.random() < 0.7,
    }
    first = "decoder.0." if model.config.encoder_layers else "blocks.0."
    extras = {
        "top_p": 0.8,
        "repetition_penalty": 1.05,
        "frequency_penalty": 0.05,
        "keep": [first + "attn.hook_pattern", first + "hook_resid_post"],
        "edits": [clearhead.scale(first + "attn.hook_z", 0.5, head=1, position=slice(0, 30))],
    }
    options |= {key: value for key, value in extras.items() if draw.random() < 0.4}
    return [draw.choice(few) for _ in range(draw.randint(1, 30))], options


def assert_same(a, b):
    assert (a.ids, a.logprobs, a.text, a.finish_reason) == (
        b.ids,
        b.logprobs,
        b.text,
        b.finish_reason,
    )
    assert a.kept.keys() == b.kept.keys()
    assert all(np.array_equal(a.kept[name], b.kept[name]) for name in a.kept)


@pytest.mark.parametrize(
    ("name", "dtype", "draft"),
    [
        ("gpt2", "f32", "lookup"),
        ("llama", "int4", "lookup"),
        ("gemma3", "bf16", "lookup"),
        ("granite-moe", "int8", "lookup"),
        ("phi3", "int8", "lookup"),
        ("llama-dynamic", "f32", "lookup"),
        ("t5", "f32", "lookup"),
        ("llama", "f32", FIXTURES / "llama"),
        ("gemma3", "int8", FIXTURES / "phi3"),
    ],
)
def test_drafts_change_nothing(name, dtype, draft):
    plain, drafting = load(name, dtype, "none"), load(name, dtype, draft)
    draw, drafted, accepted = random.Random(1), 0, 0
    for _ in range(40):
        ids, options = random_case(draw, plain)
        if name == "phi3":
            options.pop("keep", None)
        expected, actual = plain.generate(ids, **options), drafting.generate(ids, **options)
        assert_same(actual, expected)
        assert expected.drafted == 0
        drafted, accepted = drafted + actual.drafted, accepted + actual.accepted
    assert 50 < accepted < drafted


LOOP = {"max_tokens": 40, "temperature": 0, "logit_bias": {7: 100}}


def test_a_batch_drafts_until_it_is_full():
    plain, drafting = load("llama", "f32", "none"), load("llama", "f32", "lookup")
    few = drafting.generate([[7, 7], [8, 7, 7]], **LOOP)
    for actual, expected in zip(few, plain.generate([[7, 7], [8, 7, 7]], **LOOP), strict=True):
        assert_same(actual, expected)
        assert actual.accepted > 20
    assert sum(each.drafted for each in drafting.generate([[7, 7]] * 8, **LOOP)) == 0


def test_a_stop_inside_a_draft_and_a_later_turn():
    chats = [load("llama", "int8", draft).chat() for draft in ("none", "lookup")]
    piece = load("llama", "int8", "none").generate([7], **LOOP | {"max_tokens": 1}).text
    for options in (LOOP | {"stop": piece * 9}, LOOP, {"max_tokens": 9, "temperature": 0}):
        expected, actual = (chat.send("hello", **options) for chat in chats)
        assert_same(actual, expected)
        assert actual.cached_tokens == expected.cached_tokens
        assert actual.accepted > 0 or "logit_bias" not in options


def test_a_callback_sees_no_guess():
    seen = []
    edit = clearhead.apply("blocks.0.hook_resid_pre", lambda _, at: seen.extend(at.positions))
    assert load("gpt2", "f32", "lookup").generate([7, 7], edits=edit, **LOOP).drafted == 0
    assert seen == list(range(41))


def test_a_guess_that_overflows_is_no_error():
    piece = load("gpt2", "f32", "none").generate([7], **LOOP | {"max_tokens": 1}).text
    edit = clearhead.add("blocks.0.hook_resid_pre", 3e38, position=14)
    options = LOOP | {"stop": piece * 3, "edits": edit}
    assert_same(*(load("gpt2", "f32", d).generate([7] * 12, **options) for d in ("none", "lookup")))


def test_wrong_guesses_die_down():
    options = {"max_tokens": 300, "temperature": 5, "seed": 1, "top_k": 0, "ignore_eos": True}
    for draft in ("lookup", FIXTURES / "gemma3"):
        assert load("qwen2", "f32", draft).generate([7], **options).drafted < 30


def test_a_draft_model_must_fit(tmp_path):
    with pytest.raises(clearhead.Error, match="must both be decoders"):
        clearhead.load(FIXTURES / "llama", draft=FIXTURES / "bert")
    folder = shutil.copytree(FIXTURES / "llama", tmp_path / "other")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocab = tokenizer["model"]["vocab"]
    vocab["a"], vocab["b"] = vocab["b"], vocab["a"]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "model.safetensors").unlink()  # The weights are not looked for.
    with pytest.raises(clearhead.Error, match=r'another vocabulary .* is "b", and not "a"'):
        clearhead.load(FIXTURES / "llama", draft=folder)
