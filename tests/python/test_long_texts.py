"""Texts of megabytes, which are cut or refused without being tokenized whole."""

import contextlib
import json
import random
import shutil
import signal

import pytest
from numpy.testing import assert_array_equal
from tokenizers import Tokenizer

import clearhead

SIZE = 2_100_000  # Just more than is tokenized whole.


def words(size, space=" "):
    rng = random.Random(0)
    choices = "the river bank money tired Street é 日本 12345 , oo".split()
    return space.join(rng.choices(choices, k=size // (4 + len(space))))


TEXTS = {"words": words(SIZE), "no spaces": words(SIZE, ""), "one letter": "in " + "o" * SIZE}


def reference(fixtures, name):
    return Tokenizer.from_file(str(fixtures / name / "tokenizer.json"))


@pytest.mark.parametrize("kind", TEXTS)
def test_either_end_is_that_of_the_whole_text(tiny, fixtures, kind):
    model, text = tiny("gpt2"), TEXTS[kind]
    ids = reference(fixtures, "gpt2").encode(text).ids
    assert model.tokenize(text) == ids
    start = model.run(text, truncate=True, logits=None)
    assert start.ids == ids[:700]
    assert start.dropped == pytest.approx(len(ids) - 700, rel=0.1)
    assert start.dropped % 1000 == 0
    assert model.predict(text, truncate=True).predictions == model.predict(ids[-700:]).predictions
    assert model.generate(text, truncate=True, max_tokens=3).logprobs == pytest.approx(
        model.generate(ids[-697:], max_tokens=3).logprobs, abs=0
    )


@pytest.mark.parametrize("side", ["right", "left"])
def test_embedding_and_pairs_on_either_side(fixtures, tmp_path, side):
    shutil.copytree(fixtures / "embedder", folder := tmp_path / "model")
    config = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"truncation_side": side}))
    model, tokenizer = clearhead.load(folder), reference(fixtures, "embedder")
    tokenizer.enable_truncation(20, direction=side)
    long = words(100_000)
    hidden = "oo" * 45 + "\u200b" * 70_000 + "oo" * 45  # One unknown word, once it is normalised.
    for text in [long, "a " + "o" * 100_000 + " b", long + " " * 100_000, hidden]:
        expected = model.embed(tokenizer.encode("money " + text).ids)
        with pytest.warns(match="cut") if long in text else contextlib.nullcontext():
            assert_array_equal(model.embed(text), expected)
    tokenizer.enable_truncation(90, direction=side)
    for first, second in [(TEXTS["words"], words(999)), ("a bank", words(999))]:
        run = model.run(first, pair=second, truncate=True)
        # `tokenizers` would also make every window of what it cuts, which takes minutes.
        first = first[:9999] if side == "right" else first[-9999:]
        assert run.ids == tokenizer.encode(first, second).ids


def test_up_to_two_megabytes_the_count_is_exact(tiny, fixtures):
    text = words(200_000)
    count = len(reference(fixtures, "gpt2").encode(text).ids)
    assert tiny("gpt2").run(text, truncate=True, logits=None).dropped == count - 700


def test_what_lies_past_the_cut_is_never_tokenized(fixtures, tmp_path):
    """This vocabulary has no unknown token, so tokenizing the middle would be an error."""
    shutil.copytree(fixtures / "llama", folder := tmp_path / "model")
    model = {"type": "BPE", "vocab": {"a": 1, " ": 2}, "merges": [], "unk_token": "absent"}
    (folder / "tokenizer.json").write_text(json.dumps({"model": model}))
    (folder / "tokenizer_config.json").unlink()
    model, text = clearhead.load(folder), "a " * (SIZE // 4) + "z" + "a " * (SIZE // 4)
    with pytest.raises(clearhead.Error, match="cannot spell"):
        model.tokenize(text)
    for call in (model.generate, model.predict, model.run, model.embed, model.attend, model.lens):
        with pytest.raises(clearhead.Error, match=r"about 2100000 tokens, but .* is 700"):
            call(text)
    with pytest.raises(clearhead.Error, match="about 2100000 tokens.*so shorten it"):
        model.chat().send(text, truncate=True)
    assert model.generate(text, truncate=True, max_tokens=1).dropped == SIZE
    assert model.run("a", pair=text, truncate=True).dropped == SIZE
    with pytest.warns(match="cut 1"):
        model.embed(text, truncate=True)


def test_a_huge_text_with_no_break_between_tokens_is_refused(tiny):
    with pytest.raises(clearhead.Error, match="cannot be cut"):
        tiny("embedder").embed(random.Random(0).randbytes(SIZE).hex())


@pytest.mark.parametrize("method", ["tokenize", "embed"])
def test_signals_are_handled_while_tokenizing(tiny, method):
    """Python runs a handler once for all the signals that came while it could not."""
    model = tiny("embedder")
    given = [words(200)] * 400_000 + [[-1]] if method == "embed" else TEXTS["words"] * 15
    calls = []

    def handler(*_):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 0.1)

    before = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            getattr(model, method)(given)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
