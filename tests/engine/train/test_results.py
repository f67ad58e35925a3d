"""Whole recipes, and what transformers makes of the folders."""

import json
import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.models


def ask(script, *questions):
    done = subprocess.run(
        [os.environ["CLEARHEAD_TORCH_PYTHON"], Path(__file__).with_name(script)],
        input=json.dumps(questions, default=str).encode(),
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def test_transformers_opens_every_family(train, clearhead, fixtures, tmp_path):
    runs = {name: ["--family", name] for name in ["gpt2", "llama", "bert", "marian"]}
    runs["borrowed"] = ["--family", "llama", "--bias", "--tokenizer", "openai-community/gpt2"]
    runs["tuned"] = ["-m", fixtures / "gpt2", "--context", 16]
    for name, flags in runs.items():
        train(name, *flags, "--held-out", 0)
    texts = {name: "cat" if name == "marian" else "a cat , é !\n" for name in runs}
    answers = ask(
        "ask_transformers.py", *({"folder": tmp_path / name, "text": texts[name]} for name in runs)
    )
    for name, theirs in zip(runs, answers, strict=True):
        ours = clearhead.json("run", texts[name], "-m", tmp_path / name, "--logits", "last")
        assert (theirs["complaints"], theirs["text"]) == ([], texts[name]), name
        assert (
            theirs["ids"] == clearhead.json("tokenize", texts[name], "-m", tmp_path / name)["ids"]
        )
        assert theirs["logits"] == pytest.approx(ours["logits"][-1], abs=1e-4), name


def test_the_tiny_preset_learns_shakespeare(clearhead, public_data, tmp_path):
    text = public_data / "text/tinyshakespeare.txt"
    ours = json.loads(
        clearhead("train", "--file", text, "--out", tmp_path, "--json").splitlines()[-1]
    )
    assert (ours["step"], ours["val_tokens"]) == (2000, 111_539)
    assert ours["val_loss"] <= 1.92
    [theirs] = ask(
        "ask_transformers.py", {"folder": tmp_path, "text": text.read_text(), "held_out": True}
    )
    assert (theirs["complaints"], max(theirs["ids"])) == ([], 64)
    assert theirs["loss"] == pytest.approx(ours["val_loss"], abs=1e-5)


def test_an_encoder_decoder_learns_to_reverse_unseen_sequences(tmp_path):
    import clearhead

    rng = random.Random(0)
    drawn = ("".join(rng.choices("0123456789", k=rng.randint(4, 12))) for _ in range(30_000))
    sources = list(dict.fromkeys(drawn))
    unseen, seen = sources[-500:], sources[:-500]
    (tmp_path / "pairs.tsv").write_text("".join(f"{text}\t{text[::-1]}\n" for text in seen))
    clearhead.train(
        tmp_path / "pairs.tsv",
        tmp_path / "model",
        family="marian",
        layers=2,
        width=64,
        batch=32,
        held_out=0.02,
        progress=False,
    )
    model = clearhead.load(tmp_path / "model")
    right = sum(model.generate(text).text == text[::-1] for text in unseen)
    print(f"{right} of {len(unseen)}")
    assert right >= 0.99 * len(unseen)


@pytest.mark.models
def test_an_induction_head_forms_as_the_lessons_loss_drops(clearhead, tmp_path):
    printed = clearhead("train", "--lesson", "induction", "--out", tmp_path / "run", "--json")
    lines = [json.loads(line) for line in printed.splitlines()]
    folders = [tmp_path / f"run/training/snapshots/{line['step']}" for line in lines]
    scores = [np.max(clearhead.json("heads", "-m", folder)["induction"]) for folder in folders]
    assert scores[0] < 0.1 < 0.6 < scores[-1]
    steepest_drop = np.diff([line["val_loss"] for line in lines]).argmin()
    assert abs(np.diff(scores).argmax() - steepest_drop) <= 2
    assert "→ uickSlyFoxTheQuick" in lines[-1]["sample"]
