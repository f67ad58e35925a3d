"""Adapters, conversations and classifiers. test_against_peft.py has their gradients."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file
from support.gguf_files import Type, add_tokenizer, write_llama
from test_faults import mpirun
from transformers import AutoTokenizer

CLASSIFY = ["--column", "text", "--label-column", "label"]
FAST = ["--learning-rate", 0.02]
TURNS = (
    "{% for m in messages %}{{ m.role }}:\nBODY\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
PLAIN = TURNS.replace("BODY", "{{ m.content }}{{ eos_token }}")
MARKED = TURNS.replace(
    "BODY",
    "{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}{{ eos_token }}{% endgeneration %}"
    "{% else %}{{ m.content }}{{ eos_token }}{% endif %}{{ '' }}",
)
# As Qwen3's does, it writes the last turn in another way.
THINKING = TURNS.replace(
    "BODY", "{{ 'hm ' if loop.last and m.role == 'assistant' }}{{ m.content }}{{ eos_token }}"
)


# As Mistral's does, it moves the system prompt to the user's last turn, and opens no reply.
MOVING = (
    "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}("
    "{{ messages[0].content if loop.revindex < 3 and messages[0].role == 'system' }}"
    "{{ m.content }})\n{% else %}BODY{% endif %}{% endfor %}"
)
CALLING = "{{ tools | tojson }}" + TURNS.replace(
    "BODY",
    "{{ m.content + '' }}{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}"
    "{{ eos_token }}",
)


def logits(clearhead, *model):
    return np.array(
        clearhead.json("run", "--ids", "5,6,7,8", "-m", *model, "--logits", "last")["logits"]
    )


@pytest.mark.parametrize(
    "name", ["gpt2", "llama", "gpt-neox", "phi3", "mixtral", "modernbert", "t5", "bart"]
)
def test_the_adapter_and_the_merged_model_are_what_was_trained(
    train, clearhead, base_model, chat_model, corpus, pairs, tmp_path, name
):
    base = base_model(name) if name in ("modernbert", "t5", "bart") else chat_model(name)
    flags = ["-m", base, "--context", 16, "--held-out", 0.02]
    file = pairs if name in ("t5", "bart") else corpus
    last = train("adapter", *flags, *FAST, "--lora", 3, file=file)
    assert train("merged", *flags, *FAST, "--lora", 3, "--merge", file=file) == last
    assert train("untouched", *flags, file=file, steps=0)["val_loss"] > last["val_loss"]
    again = train("again", *flags[2:], "-m", tmp_path / "merged", file=file, steps=0)
    assert again["val_loss"] == pytest.approx(last["val_loss"], rel=1e-5)
    assert np.array_equal(
        logits(clearhead, tmp_path / "adapter"), logits(clearhead, tmp_path / "merged")
    )


@pytest.mark.parametrize("dtype", ["bf16", "int8", "int4"])
def test_an_adapter_learns_on_a_quantised_base(train, fixtures, dtype):
    flags = ["-m", fixtures / "llama", "--context", 16, "--lora", 4, *FAST]
    before, exact = (
        train("before", *flags, steps=0)["val_loss"],
        train("f32", *flags, steps=30)["val_loss"],
    )
    coarse = train("coarse", *flags, "--dtype", dtype, steps=30)["val_loss"]
    assert coarse != exact
    assert abs(coarse - exact) < 0.2 * (before - exact)


def test_an_adapter_learns_on_a_gguf_file_and_loads_on_it(
    train, clearhead, small, fixtures, corpus, tmp_path
):
    base = tmp_path / "tiny.gguf"
    write_llama(base, Type.Q4_0, vocab=301, change=lambda writer: add_tokenizer(writer, fixtures))
    text = tmp_path / "text.txt"
    text.write_text(corpus.read_text()[:400] * 4)
    flags = ["-m", base, "--context", 16, "--lora", 4, *FAST]
    first, last = (
        train(str(steps), *flags, file=text, steps=steps)["val_loss"] for steps in (0, 30)
    )
    assert last < first - 0.5
    assert "model.layers.0.self_attn" in " ".join(
        load_file(tmp_path / "30/adapter_model.safetensors")
    )

    def loss(*model):
        return -np.mean(
            clearhead.json("score", text.read_text()[:40], "-m", *model)["logprobs"][1:]
        )

    assert loss(tmp_path / "30") == loss(base, "--adapter", tmp_path / "30") < loss(base) - 0.5
    assert "without --merge" in clearhead.error(*small("no", *flags, "--merge"))


@pytest.fixture
def jobs(fixtures, chat_model, conversations, labelled):
    """Flags and a file for each new kind of run."""
    return {
        "chat": (["-m", chat_model("llama"), "--lora", 2, "--dropout", 0.1], conversations),
        "classifier": (["-m", fixtures / "bert", *CLASSIFY, "--pair-column", "other"], labelled),
        "both": (["-m", fixtures / "gpt2", *CLASSIFY, "--lora", 2, "--merge"], labelled),
    }


def test_a_batch_of_several_passes_is_one_step(train, chat_model, conversations):
    flags = ["-m", chat_model("llama"), "--lora", 2, *FAST, "--held-out", 0]
    # Four copies of the file have over 1,024 tokens, and the same mean gradient as one.
    once, often = (train(str(n), *flags, "--batch", n, file=conversations) for n in (10, 40))
    assert often["train_loss"] == pytest.approx(once["train_loss"], rel=1e-4)


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("kind", ["chat", "classifier", "both"])
def test_recomputing_changes_no_bit(train, jobs, tmp_path, kind):
    flags, file = jobs[kind]
    train("kept", *flags, "--no-recompute", file=file)
    train("recomputed", *flags, "--recompute", "--threads", 1, file=file)
    kept, recomputed = (
        load_file(tmp_path / out / "training/state.safetensors") for out in ("kept", "recomputed")
    )
    assert all(np.array_equal(kept[name], recomputed[name]) for name in kept)


@pytest.mark.parametrize("kind", ["chat", "classifier", "both"])
def test_a_stopped_run_resumes_to_the_same_bytes(train, clearhead, small, jobs, tmp_path, kind):
    flags, file = jobs[kind]
    flags = [*flags, "--snapshots", 3, "--eval-every", 2]
    train("whole", *flags, file=file, steps=300)
    command = [clearhead.program, *map(str, small("parts", *flags, "--json", file=file, steps=300))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        for _ in range(3):
            run.stdout.readline()
        run.kill()
    with safe_open(tmp_path / "parts/training/state.safetensors", "np") as state:
        assert state.metadata()["format_version"] == "2"
        assert 0 < int(state.metadata()["step"]) < 300
    clearhead("train", "--file", file, "--out", tmp_path / "parts", "--resume")
    assert files_in(tmp_path / "parts") == files_in(tmp_path / "whole")


@pytest.mark.parametrize("kind", ["chat", "classifier", "both"])
def test_two_ranks_match_one_process(train, clearhead, small, jobs, kind):
    flags, file = jobs[kind]
    flags = [*flags, *FAST, "--batch", 5, "--snapshots", 2]
    alone = train("alone", *flags, file=file)
    done = mpirun(clearhead, [*small("team", *flags, file=file), "--json"])
    assert done.returncode == 0, done.stderr
    team = json.loads(done.stdout.splitlines()[-1])
    assert team["val_loss"] == pytest.approx(alone["val_loss"], abs=1e-3)
    assert team.get("confusion") == alone.get("confusion")


@pytest.mark.parametrize("kind", ["chat", "classifier"])
def test_an_adapter_is_merged_later_or_trained_further(
    train, clearhead, small, jobs, tmp_path, kind
):
    (_, base, *flags), file = jobs[kind]
    flags = [*flags, "--lora", 2] if kind == "classifier" else flags
    last = train("adapter", "-m", base, *flags, *FAST, file=file)
    further = ["-m", tmp_path / "adapter", *flags]
    assert "add --merge" in clearhead.error(*small("no", *further, file=file))
    merged = train("merged", *further, "--merge", file=file, steps=0)
    assert merged["val_loss"] == pytest.approx(last["val_loss"], rel=1e-5)
    assert np.array_equal(
        logits(clearhead, tmp_path / "adapter"), logits(clearhead, tmp_path / "merged")
    )
    train("more", *further, *FAST, "--merge", file=file)
    assert not np.allclose(
        logits(clearhead, tmp_path / "more"), logits(clearhead, tmp_path / "merged")
    )


def test_a_classifier_that_only_guesses_is_warned_of(clearhead, small, fixtures, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("text,label\n" + "a,yes\na,no\n" * 5)
    done = clearhead.run(*small("out", "-m", fixtures / "bert", *CLASSIFY, file=path))
    assert (done.returncode, b"no better than" in done.stderr) == (0, True)


def test_an_adapter_does_not_resume_on_a_changed_base(train, clearhead, small, jobs):
    flags, file = jobs["chat"]
    train("out", *flags, file=file)
    weights = bytearray((flags[1] / "model.safetensors").read_bytes())
    weights[8 + int.from_bytes(weights[:8], "little")] ^= 1
    (flags[1] / "model.safetensors").write_bytes(weights)
    assert "no longer the model" in clearhead.error(*small("out", *flags, "--resume", file=file))


@pytest.mark.parametrize(
    ("template", "marked"),
    [
        (MARKED, MARKED),
        (PLAIN, MARKED),
        (THINKING, MARKED.replace("{% generation %}", "{% generation %}{{ 'hm ' if loop.last }}")),
        (
            MOVING.replace("BODY", "{{ m.content }}{{ eos_token }}"),
            MOVING.replace(
                "BODY", "{% generation %}{{ m.content }}{{ eos_token }}{% endgeneration %}"
            ),
        ),
    ],
    ids=["marked", "plain", "thinking", "moving"],
)
def test_the_loss_is_on_the_tokens_of_transformers_assistant_mask(
    train, clearhead, chat_model, conversations, template, marked
):
    folder = chat_model("llama", template)
    result = train("out", "-m", folder, "--held-out", 0.8, file=conversations, steps=0)
    tokenizer, losses = AutoTokenizer.from_pretrained(folder), []
    for line in conversations.read_text().splitlines()[2:]:
        found = tokenizer.apply_chat_template(
            json.loads(line)["messages"],
            chat_template=marked,
            return_dict=True,
            return_assistant_tokens_mask=True,
        )
        scored = clearhead.json("score", "--ids", str(found["input_ids"]), "-m", folder)["logprobs"]
        losses += [
            -logprob for logprob, own in zip(scored, found["assistant_masks"], strict=True) if own
        ]
    assert result["val_tokens"] == len(losses)
    assert result["val_loss"] == pytest.approx(np.mean(losses), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("bert", ["--pair-column", "other"]),
        ("roberta", ["--lora", 8]),
        ("distilbert-classifier", []),
        ("modernbert", []),
        ("gpt2", ["--lora", 4, "--dtype", "int8", "--merge"]),
        ("llama", []),
    ],
)
def test_a_classifier_reports_what_it_then_does(
    clearhead, base_model, labelled, tmp_path, name, flags
):
    command = ["train", "--file", labelled, "--out", tmp_path / "out", "-m", base_model(name)]
    recipe = ["--epochs", 30, "--learning-rate", 0.005, "--held-out", 0.25, "--dropout", 0]
    printed = clearhead(*command, *CLASSIFY, *flags, *recipe, "--json")
    last = json.loads(printed.splitlines()[-1])
    assert (last["step"], last["labels"], last["val_tokens"]) == (85, ["cash", "pet", "water"], 15)
    confusion = np.zeros((3, 3), int)
    for number, line in enumerate(labelled.read_text().splitlines()[1:]):
        text, other, label = line.split(",")
        if number % 20 >= 15:
            pair = ["--pair", other] if "other" in flags else []
            (ranked,) = clearhead.json("classify", text, *pair, "-m", tmp_path / "out")["results"]
            guess = ranked[0]["label"]
            confusion[last["labels"].index(label), last["labels"].index(guess)] += 1
    assert last["confusion"] == confusion.tolist()
    assert last["accuracy"] == pytest.approx(confusion.trace() / 15)
    assert last["f1"] == pytest.approx(
        np.mean(2 * confusion.diagonal() / (confusion.sum(0) + confusion.sum(1)))
    )
    assert last["accuracy"] > 0.6  # Guessing gets a third.
    assert clearhead.json("attribute", "the dog", "-m", tmp_path / "out", "--steps", 4)["tokens"]


def test_mean_pooling_is_trained_as_it_is_run(train, clearhead, base_model, labelled, tmp_path):
    folder = shutil.copytree(base_model("modernbert"), tmp_path / "base")
    config = json.loads((folder / "config.json").read_text()) | {"classifier_pooling": "mean"}
    (folder / "config.json").write_text(json.dumps(config))
    last = train("out", "-m", folder, *CLASSIFY, "--held-out", 0.01, file=labelled)
    rows = [line.split(",") for line in labelled.read_text().splitlines()[20::20]]
    results = clearhead.json("classify", *(row[0] for row in rows), "-m", tmp_path / "out")[
        "results"
    ]
    chances = [
        x["score"]
        for row, own in zip(rows, results, strict=True)
        for x in own
        if x["label"] == row[2]
    ]
    assert last["val_loss"] == pytest.approx(-np.log(chances).mean(), rel=1e-5)


def test_the_report_has_a_confusion_table_and_warns_of_cut_rows(
    clearhead, small, fixtures, labelled
):
    done = clearhead.run(
        *small("out", "-m", fixtures / "bert", *CLASSIFY, "--context", 5, file=labelled)
    )
    assert b"rows of" in done.stderr
    assert b"are cut to the context of 5 tokens, the first on line" in done.stderr
    lines = [line.split() for line in done.stdout.decode().splitlines()]
    table = lines[lines.index(["cash", "pet", "water"]) + 1 :][:3]
    assert [(row[0], sum(map(int, row[1:]))) for row in table] == [
        ("cash", 2),
        ("pet", 2),
        ("water", 2),
    ]


USER, REPLY = {"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}


def calling(arguments, content=""):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": arguments}}
    return {"role": "assistant", "content": content, "tool_calls": [call]}


@pytest.fixture
def held_out(train, tmp_path):
    """The loss on one conversation, and the number of its targets."""

    def measure(model, messages, **columns):
        path = tmp_path / "chats.jsonl"
        path.write_text((json.dumps({"messages": messages, **columns}) + "\n") * 2)
        last = train("out", "-m", model, "--overwrite", file=path, steps=0)
        return last["val_loss"], last["val_tokens"]

    return measure


def test_openais_spellings_are_what_templates_expect(held_out, chat_model):
    model, tools = chat_model("llama", CALLING), [{"function": {"name": "find"}}]
    result = {"role": "tool", "content": "c", "tool_call_id": "1"}
    plain = [USER | {"role": "system"}, USER, calling({"x": 1}), result, REPLY]
    parts = USER | {"content": [{"type": "text", "text": "a"}]}
    theirs = [USER | {"role": "developer"}, parts, calling('{"x":1}', None), result, REPLY]
    loss, targets = held_out(model, plain, tools=tools)
    assert held_out(model, theirs, tools=tools) == (loss, targets)
    written = ['{"name": "find", "arguments": {"x": 1}}', "b"]
    tokenizer = AutoTokenizer.from_pretrained(model)
    assert targets == sum(len(tokenizer.tokenize(text)) + 1 for text in written)


@pytest.mark.parametrize("template", [MARKED, PLAIN], ids=["marked", "plain"])
def test_a_turn_of_weight_0_is_not_learned(held_out, chat_model, template):
    model = chat_model("llama", template)
    assert held_out(model, [USER, REPLY, USER, REPLY])[1] == 4
    assert held_out(model, [USER, REPLY | {"weight": 0}, USER, REPLY])[1] == 2


def test_the_date_does_not_change_a_run(held_out, chat_model):
    dated = chat_model("llama", "{{ strftime_now('%d %b %Y') }}" + PLAIN)
    fixed = chat_model("llama", "01 Jan 2025" + PLAIN)
    assert held_out(dated, [USER, REPLY]) == held_out(fixed, [USER, REPLY])


def test_conversations_are_not_taken_for_text_in_silence(
    clearhead, small, fixtures, conversations, tmp_path
):
    text = shutil.copy(conversations, tmp_path / "chats.txt")
    flags = ["-m", fixtures / "llama", "--context", 16]
    assert b"--messages-column" in clearhead.run(*small("out", *flags, file=text)).stderr
    broken = tmp_path / "broken.jsonl"
    broken.write_text('{"messages": [}\n' + conversations.read_text())
    assert "line 1" in clearhead.error(*small("other", *flags, file=broken))


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([USER], "no assistant turn"),
        ([], "no assistant turn"),
        ([USER | {"content": "a " * 400}, REPLY], "raise --context"),
        ([{"from": "human", "value": "a"}], "role is missing"),
        ([USER | {"role": "human"}, REPLY], "supports only system"),
        ([USER, REPLY | {"content": None}], "content is null"),
        ([REPLY], "speaks first"),
        ([USER, REPLY | {"weight": 0}], "no assistant turn"),
        ([USER, REPLY | {"weight": 0.5}], "weight is 0.5"),
        ([USER, calling({})], "leaves out tools or their calls"),
    ],
)
def test_a_bad_conversation_is_named_by_its_line(
    clearhead, small, fixtures, tmp_path, messages, words
):
    path = tmp_path / "chats.jsonl"
    path.write_text("\n".join(json.dumps({"messages": row}) for row in ([USER, REPLY], messages)))
    message = clearhead.error(*small("out", "-m", fixtures / "llama", "--context", 100, file=path))
    assert "line 2" in message
    assert words in message
    assert not (tmp_path / "out").exists()


def test_a_template_whose_turns_cannot_be_found_is_refused(
    clearhead, small, chat_model, conversations
):
    model = chat_model("llama", PLAIN.replace("m.content", "m.content | upper"))
    assert "{% generation %}" in clearhead.error(*small("out", "-m", model, file=conversations))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("a,", "label is missing"),
        ("a,rare", "no other row"),
        ("a,Yes", "is like"),
        (",no", "text is empty"),
    ],
)
def test_a_bad_row_is_named_by_its_line(clearhead, small, fixtures, tmp_path, row, words):
    path = tmp_path / "rows.csv"
    path.write_text(f"text,label\na,yes\nb,no\n{row}\nc,yes \nd,no\n")
    message = clearhead.error(*small("out", "-m", fixtures / "bert", *CLASSIFY, file=path))
    assert "line 4" in message
    assert words in message


def test_flags_that_do_not_go_together(clearhead, small, fixtures, conversations):
    model = ["-m", fixtures / "llama"]
    for flags, words in [
        (["--lora", 4], "starts from a trained model"),
        ([*model, "--merge"], "go with --lora"),
        ([*model, "--dtype", "int8"], "add --lora"),
        ([*model, "--epochs", 1], "not both"),
        ([*model, "--label-column", "label"], "--column too"),
        (["--lesson", "induction"], "either"),
    ]:
        assert words in clearhead.error(*small("out", *flags))
    assert "cannot learn to chat" in clearhead.error(
        *small("out", "-m", fixtures / "bert", file=conversations)
    )


def test_snapshots_are_models_and_belong_to_one_run(train, clearhead, tmp_path):
    def steps():
        return sorted(int(path.name) for path in (tmp_path / "out/training/snapshots").iterdir())

    train("out", "--snapshots", 4, steps=11)
    assert steps() == [0, 3, 7, 11]
    train("start", steps=0)
    snapshots = tmp_path / "out/training/snapshots"
    assert np.array_equal(logits(clearhead, snapshots / "0"), logits(clearhead, tmp_path / "start"))
    assert np.array_equal(logits(clearhead, snapshots / "11"), logits(clearhead, tmp_path / "out"))
    train("out", "--snapshots", 2, "--overwrite", steps=5)
    assert steps() == [0, 5]
    train("fresh", "--snapshots", 2, steps=5)
    assert files_in(tmp_path / "out") == files_in(tmp_path / "fresh")


def test_a_run_with_snapshots_loses_nothing(train, clearhead, small, tmp_path):
    train("out", "--snapshots", 2)
    before = files_in(tmp_path / "out")
    again = small("out", "--snapshots", 3, "--overwrite")
    assert b"keeps its old model" in clearhead.run(*again, "--learning-rate", 1e20).stderr
    assert files_in(tmp_path / "out").items() >= before.items()
    (tmp_path / "out/training/snapshots/0/notes.txt").write_text("mine")
    assert "is in the way" in clearhead.error(*again)
