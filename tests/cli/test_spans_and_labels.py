"""tag, answer and zero-shot classify, against tests/reference/make_task_heads.py."""

import json

import pytest
from support.task_checkpoints import RECORDS
from test_tasks import assert_holds, case

TASKS = [
    task
    for name in ("tiny", "real")
    for task in json.loads((RECORDS / f"{name}.json").read_bytes())
]
TEXT = "the dog bites the man in the river bank"


@pytest.mark.parametrize("task", [case(task) for task in TASKS])
def test_task(clearhead, task_folder, task):
    # The real ones are the defaults.
    model = [] if "/" in task["model"] else ["-m", task_folder(task["model"])]
    result = clearhead.json(*task["arguments"], *model)
    assert result["model"].endswith(task["model"])
    assert_holds(result, task["fields"], 1e-4)


def test_tag_reads_a_table(clearhead, task_folder, tmp_path):
    (tmp_path / "texts.csv").write_text(f"id,text\na,{TEXT}\nb,\n")
    model = ["-m", task_folder("bert-tags")]
    flags = ["--file", tmp_path / "texts.csv", "--column", "text", "--id-column", "id", *model]
    result = clearhead.json("tag", *flags)
    spans = clearhead.json("tag", TEXT, *model)["results"][0]
    assert (result["results"], result["row_ids"]) == ([spans, []], ["a", "b"])
    lines = [line.split(None, 5) for line in clearhead("tag", *flags).splitlines()]
    assert [(line[1], line[5]) for line in lines[1:-1]] == [(x["label"], x["text"]) for x in spans]
    assert lines[-1] == ["b", "none"]


def test_answer_reads_a_file(clearhead, task_folder):
    flags = ["answer", "who", "-m", task_folder("bert-span")]
    piped = clearhead.json(*flags, "--file", "-", stdin=TEXT.encode("utf-16"))
    assert piped == clearhead.json(*flags, "--context", TEXT)
    assert piped["answers"][0]["text"] in clearhead(*flags, "--context", TEXT)


def test_a_terminal_gets_no_control_characters(clearhead, task_folder):
    text = "dog\x1b[2J man\x07 " * 5
    shown = [
        clearhead("tag", text, "-m", task_folder("gpt2-tags")),
        clearhead("answer", "a", "--context", text, "--top", 99, "-m", task_folder("gpt2-span")),
        clearhead("classify", "a", "--labels", "b\x1b[2J,c", "-m", task_folder("gpt2-labels")),
    ]
    for output in shown:
        assert "\\x1B" in output
        assert not {"\x1b", "\x07"} & set(output)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["tag"], 2, "give texts"),
        (["answer", "--context", "a"], 2, "give a question"),
        (["answer", "who"], 2, "--context or --file"),
        (["answer", "who", "--context", "a", "--file", "b"], 2, "--context or --file"),
        (["classify", "a", "--multi-label"], 2, "need --labels"),
        (["classify", "a", "--labels", "b", "--query", "c"], 2, "--labels takes no"),
        (["classify", "a", "--labels", "b,,c"], 1, "--labels has an empty label"),
        (["classify", "a", "--labels", "b", "--hypothesis-template", "c"], 1, "needs a {}"),
    ],
)
def test_a_slip_is_refused_before_any_model_is_opened(clearhead, arguments, status, words):
    assert words in clearhead.error(*arguments, "-m", "./absent", status=status)


def test_zero_shot_needs_entailment_and_says_so_from_the_config(clearhead, fixtures, tmp_path):
    (tmp_path / "config.json").write_bytes((fixtures / "bert-classifier/config.json").read_bytes())
    message = clearhead.error("classify", "a", "--labels", "b,c", "-m", tmp_path)
    assert 'no label named entailment among "sad, calm, glad"' in message
