"""LoRA beside PEFT, and what transformers makes of a classifier."""

import json

import pytest
from test_fine_tuning import CLASSIFY, MARKED
from test_results import ask
from transformers import AutoTokenizer

pytestmark = pytest.mark.models
RECIPE = ["--lora", 4, "--learning-rate", 1e-3, "--final-learning-rate", 1e-3, "--warmup", 0]
RECIPE += ["--weight-decay", 0.1, "--dropout", 0, "--held-out", 0]


def chat_rows(base, conversations):
    tokenizer = AutoTokenizer.from_pretrained(base)
    for line in conversations.read_text().splitlines():
        found = tokenizer.apply_chat_template(
            json.loads(line)["messages"], return_dict=True, return_assistant_tokens_mask=True
        )
        ids, mask = found["input_ids"], found["assistant_masks"]
        yield {
            "ids": ids,
            "labels": [id if own else -100 for id, own in zip(ids, mask, strict=True)],
        }


def labelled_rows(base, labelled):
    tokenizer = AutoTokenizer.from_pretrained(base)
    for text, _, label in (line.split(",") for line in labelled.read_text().splitlines()[1:]):
        yield {
            "ids": tokenizer(text)["input_ids"],
            "labels": [["cash", "pet", "water"].index(label)],
        }


def test_gradients_and_ten_steps_are_pefts(
    train, clearhead, base_model, chat_model, conversations, labelled, tmp_path
):
    questions = []
    for name in ("gpt2", "llama", "gpt-neox", "phi3", "bert", "roberta"):
        is_chat = "bert" not in name
        base = chat_model(name, MARKED) if is_chat else base_model(name)
        file = conversations if is_chat else labelled
        rows = list((chat_rows if is_chat else labelled_rows)(base, file))
        question = {
            "base": base,
            "task": "CausalLM" if is_chat else "SequenceClassification",
            "rows": rows,
        }
        for key, steps in ("start", 0), ("first", 1), ("last", 10):
            flags = ["-m", base, *RECIPE, "--batch", len(rows), *([] if is_chat else CLASSIFY)]
            train(f"{name}-{key}", *flags, file=file, steps=steps)
            question[key] = tmp_path / f"{name}-{key}"
        questions.append(question)
    for question, theirs in zip(questions, ask("ask_peft.py", *questions), strict=True):
        print(question["last"].name, theirs["errors"])
        assert max(theirs["errors"].values()) < 1e-4, question["last"]
        flags = [
            "--ids",
            str(question["rows"][0]["ids"]),
            "-m",
            question["last"],
            "--logits",
            "last",
        ]
        assert clearhead.json("run", *flags)["logits"][-1] == pytest.approx(
            theirs["logits"], abs=1e-4
        )


def test_transformers_opens_classifiers_and_merged_models(
    train, clearhead, base_model, labelled, tmp_path
):
    merged = ["--lora", 2, "--merge", "--learning-rate", 0.01]
    runs = dict.fromkeys(("bert", "distilbert", "modernbert", "gpt2", "embedder"), CLASSIFY)
    runs |= {"roberta": CLASSIFY + merged, "llama": [*merged, "--context", 16]}
    for name, flags in runs.items():
        train(name, "-m", base_model(name), *flags, file=None if name == "llama" else labelled)
    answers = ask(
        "ask_transformers.py", *({"folder": tmp_path / name, "text": "the dog"} for name in runs)
    )
    for name, theirs in zip(runs, answers, strict=True):
        ours = clearhead.json("run", "the dog", "-m", tmp_path / name, "--logits", "last")
        assert theirs["complaints"] == [], name
        assert theirs["logits"] == pytest.approx(ours["logits"][-1], abs=1e-4), name
