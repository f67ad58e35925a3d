"""`clearhead train`: what it learns, what it saves, and what it refuses."""

import gzip
import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

VARIATIONS = [
    ["--family", "llama", "--kv-heads", 1, "--norm", "after", "--positions", "learned"],
    ["--family", "bert", "--norm", "before", "--positions", "rotary"],
    ["--family", "marian", "--norm", "before", "--positions", "relative"],
    ["--norm", "none", "--positions", "sinusoidal", "--bias"],
    ["--no-residuals", "--positions", "none"],
    ["--no-mask"],
]


def read_log(folder):
    return [json.loads(line) for line in (folder / "training/log.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    "flags",
    [["--family", name] for name in ["gpt2", "llama", "bert", "marian"]] + VARIATIONS,
    ids=str,
)
def test_every_kind_learns_and_every_command_opens_it(flags, train, clearhead, tmp_path):
    result = train("model", *flags, "--learning-rate", 0.01, steps=60)
    assert result["val_loss"] < read_log(tmp_path / "model")[0]["val_loss"] - 0.1
    model = ["-m", tmp_path / "model"]
    text = "cat[MASK]" if "bert" in flags else "cat"
    for command in ["attend", "predict", "lens", "embed", "attribute", "tokenize"]:
        assert clearhead.json(command, text, *model)
    assert clearhead.json("heads", *model)
    assert clearhead.json("patch", "--clean", text, "--ablate", "zero", "--answer", "a", *model)
    clearhead("view", *model, "--html", tmp_path / "page.html")
    if "bert" not in flags:
        assert clearhead.json("generate", text, "-n", 3, *model)["ids"]


def test_a_varied_model_says_so_and_the_usual_one_does_not(train, tmp_path):
    train("usual", "--norm", "before", steps=0)
    train("varied", "--norm", "after", steps=0)
    kinds = [
        json.loads((tmp_path / name / "config.json").read_text())["model_type"]
        for name in ["usual", "varied"]
    ]
    assert kinds == ["gpt2", "clearhead"]


def test_what_is_left_out_is_really_gone(train, clearhead, tmp_path):
    train("bare", "--no-mask", "--no-residuals", "--norm", "none", "--positions", "none")
    kept = clearhead.json("run", "cat", "-m", tmp_path / "bare", "--keep", "*")["kept"]
    assert kept["blocks.0.attn.hook_pattern"][0][0][2] > 0
    assert kept["blocks.0.hook_resid_mid"] == kept["blocks.0.hook_attn_out"]
    assert (
        kept["blocks.0.ln1.hook_normalized"]
        == kept["blocks.0.hook_resid_pre"]
        == kept["hook_embed"]
    )


@pytest.mark.parametrize("flags", [[], ["--no-mask"]])
def test_each_generated_token_is_the_best_after_its_window(flags, train, clearhead, tmp_path):
    train("model", *flags, "--learning-rate", 0.01, steps=30)
    model = ["-m", tmp_path / "model"]
    result = clearhead.json("generate", "--ids", "5,6,7", "-n", 26, "--slide", *model)
    ids = [5, 6, 7, *result["ids"]]
    for end, start in [(4, 0), (16, 0), (17, 8), (24, 8), (25, 16), (28, 16)]:
        best = clearhead.json("predict", "--ids", ",".join(map(str, ids[start:end])), *model)[
            "predictions"
        ][0]["candidates"][0]
        assert (best["id"], math.log(best["prob"])) == pytest.approx(
            (ids[end], result["logprobs"][end - 3]), abs=1e-5
        )


def test_the_log_follows_the_schedule_and_the_curve_is_a_picture(train, tmp_path):
    result = train("model", "--warmup", 4, "--learning-rate", 0.01, "--eval-every", 5, steps=12)
    log = read_log(tmp_path / "model")
    rates = [row["learning_rate"] for row in log if "loss" in row]
    cosine = [0.001 + 0.009 * (1 + math.cos(math.pi * i / 8)) / 2 for i in range(8)]
    assert rates == pytest.approx([0.002, 0.004, 0.006, 0.008, *cosine])
    assert [row["step"] for row in log if "val_loss" in row] == [0, 5, 10, 12]
    assert log[-1] == result
    assert result["train_loss"] == pytest.approx((log[-2]["loss"] + log[-3]["loss"]) / 2)
    curve = ElementTree.parse(tmp_path / "model/training/loss.svg")
    assert len(curve.findall("{*}circle")) == 4


def test_the_held_out_end_is_measured_and_never_learned(train, clearhead, tmp_path):
    (tmp_path / "text.txt").write_text("ab" * 450 + "xy" * 50)
    result = train("model", "--learning-rate", 0.01, file=tmp_path / "text.txt", steps=40)
    windows = [("xy" * 50)[first : first + 17] for first in range(0, 99, 16)]
    logprobs = []
    for window in windows:
        run = clearhead.json("run", window[:-1], "-m", tmp_path / "model", "--logits", "all")
        logits = np.array(run["logits"])
        chosen = logits[range(len(logits)), ["abxy".index(c) for c in window[1:]]]
        logprobs += list(chosen - np.log(np.exp(logits).sum(-1)))
    assert (result["val_tokens"], result["val_loss"]) == pytest.approx(
        (99, -np.mean(logprobs)), rel=1e-5
    )
    assert result["val_loss"] > math.log(4) > result["train_loss"]


@pytest.mark.parametrize("dropout", [0, 1e-5, 0.25])
def test_dropout_is_saved_as_a_float(train, tmp_path, dropout):
    train("model", "--dropout", dropout, steps=1)
    saved = json.loads((tmp_path / "model/config.json").read_text())["resid_pdrop"]
    assert (saved, type(saved)) == (dropout, float)


def test_accumulating_is_the_same_as_a_larger_batch(train, tmp_path):
    train("whole", "--batch", 6, "--dropout", 0.1)
    train("parts", "--batch", 2, "--accumulate", 3, "--dropout", 0.1)
    whole, parts = (load_file(tmp_path / name / "model.safetensors") for name in ["whole", "parts"])
    for name, values in whole.items():
        assert np.abs(parts[name] - values).max() <= 1e-4 * np.abs(values).max()


@pytest.mark.parametrize("name", ["gpt2", "bert", "bart"])
def test_fine_tuning_starts_from_the_checkpoint(name, train, clearhead, fixtures, pairs, tmp_path):
    data = {"file": pairs} if name == "bart" else {}
    train("same", "-m", fixtures / name, "--context", 16, steps=0, **data)
    runs = [
        clearhead.json("run", "a cat", "-m", model, "--logits", "all")
        for model in [fixtures / name, tmp_path / "same"]
    ]
    assert runs[0]["logits"] == runs[1]["logits"]
    result = train(
        "tuned", "-m", fixtures / name, "--context", 16, "--learning-rate", 0.01, steps=30, **data
    )
    assert result["val_loss"] < read_log(tmp_path / "tuned")[0]["val_loss"] - 1


def test_a_long_text_is_tokenized_as_a_whole(train, clearhead, fixtures, corpus, tmp_path):
    (tmp_path / "long.txt").write_text(corpus.read_text() * 60)
    count = len(
        clearhead.json("tokenize", "--file", tmp_path / "long.txt", "-m", fixtures / "gpt2")["ids"]
    )
    train(
        "model",
        "--tokenizer",
        fixtures / "gpt2",
        "--held-out",
        0,
        file=tmp_path / "long.txt",
        steps=0,
    )
    assert (
        f"{count} tokens".encode() in (tmp_path / "model/training/state.safetensors").read_bytes()
    )


def test_pairs_in_any_kind_of_table_train_alike(train, pairs, tmp_path):
    rows = [line.split("\t") for line in pairs.read_text().splitlines()]
    (tmp_path / "a.csv").write_text(
        "to,from\r\n\r\n" + "".join(f'"{b}",{a}\r\n' for a, b in rows), "utf-16"
    )
    (tmp_path / "b.jsonl").write_text(
        "".join(json.dumps({"source": a, "target": b}) + "\n" for a, b in rows)
    )
    (tmp_path / "c.tsv").write_text("source\ttarget\n" + pairs.read_text())
    (tmp_path / "d.tsv").write_text(
        "\nTarget\tid\tsource\n" + "".join(f"{b}\t7\t{a}\n" for a, b in rows)
    )
    plain = train("plain", "--family", "marian")
    assert (
        train(
            "a",
            "--family",
            "marian",
            "--column",
            "from",
            "--target-column",
            "to",
            file=tmp_path / "a.csv",
        )
        == plain
    )
    for name in ["b.jsonl", "c.tsv", "d.tsv"]:
        assert train(name[0], "--family", "marian", file=tmp_path / name) == plain


@pytest.mark.parametrize("flags", [[], ["--no-quoting"]])
def test_quotes_mean_the_same_with_and_without_a_header(train, tmp_path, flags):
    written = [f'"a ""b"", {i}"' for i in range(20)]
    meant = written if flags else [f'a "b", {i}' for i in range(20)]
    rows = "".join(f"{source}\t{{c}}\n" for source in written)
    (tmp_path / "a.tsv").write_text(rows.replace("\n", "\t\n", 1))
    (tmp_path / "b.tsv.gz").write_bytes(gzip.compress(f"Title\nsource\ttarget\n{rows}".encode()))
    (tmp_path / "c.json").write_text(json.dumps([{"source": s, "target": "{c}"} for s in meant]))
    a, b, c = (
        train(name[0], "--family", "marian", *flags, file=tmp_path / name, steps=2)
        for name in ("a.tsv", "b.tsv.gz", "c.json")
    )
    assert a == b == c
    assert train("a", "--family", "marian", "--resume", file=tmp_path / "a.tsv", steps=2)


@pytest.mark.parametrize("header", ["", "source\ttarget\n"])
def test_a_state_that_notes_no_quoting_resumes(train, tmp_path, header):
    """Version 0.1.0 read quotes as text only where pairs had no header."""
    file, path = tmp_path / "a.tsv", tmp_path / "a/training/state.safetensors"
    file.write_text(header + "".join(f'"a, {i}"\tb\n' for i in range(20)))
    flags = ["--family", "marian"]
    done = train("a", *flags, *([] if header else ["--no-quoting"]), file=file, steps=2)
    with safe_open(path, "numpy") as state:
        metadata = state.metadata()
    settings = json.loads(metadata["settings"])
    older = {key: settings[key] for key in settings.keys() - {"encoding", "raw", "quoting"}}
    save_file(load_file(path), path, metadata | {"settings": json.dumps(older)})
    assert train("a", *flags, "--resume", file=file, steps=2) == done


def test_a_gzipped_text_trains_as_the_text_does(train, corpus, tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(corpus.read_bytes()))
    assert train("a", file=tmp_path / "a.txt.gz", steps=2) == train("b", steps=2)


def test_a_tables_syntax_is_not_learned_as_text(clearhead, small, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "the cat"}] * 99))
    assert "--column" in clearhead.error(*small("a", file=tmp_path / "a.json"))


def test_a_character_that_the_model_never_saw_is_named(train, clearhead, tmp_path):
    train("model", steps=0)
    assert '"Z"' in clearhead.error("predict", "catZ", "-m", tmp_path / "model")


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("", [], "is empty"),
        ("too short", [], "it has 9 tokens"),
        ("x" * 99, ["--heads", 3], "3 heads do not divide the width, 16"),
        ("x" * 99, ["--family", "llama", "--heads", 4, "--kv-heads", 3], "do not divide the 4"),
        ("x" * 99, ["--positions", "rotary", "--width", 6], "turn pairs"),
        ("x" * 99, ["--preset", "huge"], "gpt2, small, tiny"),
        ("x" * 99, ["--dropout", 1], "dropout is 1"),
        ("x" * 99, ["--learning-rate", "nan"], "learning_rate is nan"),
        ("x" * 99, ["--width", 65536, "--heads", 256, "--layers", 999], "needs"),
        ("x" * 99, ["-m", "gpt2", "--layers", 1], "layers is for a new model"),
        ("x" * 99, ["-m", "bert-classifier"], "no head that predicts tokens"),
        ("a\tb\nc d\n", ["--family", "marian"], "line 2 is not a source and a target"),
        ("a\tb\n\nc\t" + "d" * 16, ["--family", "marian"], "line 3: the target has 17 tokens"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    text, flags, words, clearhead, small, fixtures, tmp_path
):
    (tmp_path / "text").write_text(text)
    flags = ["-m", fixtures / flags[1], *flags[2:]] if "-m" in flags else flags
    assert words in clearhead.error(*small("model", *flags, file=tmp_path / "text"))
    assert [path.name for path in tmp_path.iterdir()] == ["text"]


def test_a_decoder_learns_with_the_first_token_that_it_will_be_given(
    clearhead, small, train, fixtures, tmp_path
):
    tokenizer = json.loads((fixtures / "gpt2/tokenizer.json").read_text())
    first = tokenizer["added_tokens"][0]["content"]
    slots = [{"SpecialToken": {"id": first, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokenizer["post_processor"] = {
        "type": "TemplateProcessing",
        "single": slots,
        "pair": [*slots, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {first: {"id": first, "ids": [0], "tokens": [first]}},
    }
    (tmp_path / "lead").mkdir()
    (tmp_path / "lead/tokenizer.json").write_text(json.dumps(tokenizer))
    text = tmp_path / "text.txt"
    text.write_text("12345678" * 10)
    result = train("model", "--tokenizer", tmp_path / "lead", file=text)
    held_out = clearhead.json("score", "12345678", "-m", tmp_path / "model")["logprobs"]
    assert result["val_loss"] == pytest.approx(-sum(held_out[2:]) / 7, abs=1e-4)
    assert "[SEP]" in clearhead.error(*small("other", "--tokenizer", fixtures / "bert"))
