"""Whole tasks, against what transformers and sentence-transformers gave: see make_tasks.py."""

import json
from pathlib import Path

import pytest

TASKS = json.loads((Path(__file__).parent.parent / "expected/tasks.json").read_text())
RIVER = ["The bank of the river", "They walked along the river bank", "Money in the bank"]
ANIMAL = "The animal didn't cross the street because it was too tired"


def assert_holds(actual, expected, tolerance):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(actual[key], value, tolerance)
    elif isinstance(expected, list):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_holds(ours, theirs, tolerance)
    else:
        assert actual == pytest.approx(expected, abs=tolerance)


def case(task):
    marks = [pytest.mark.models] if "/" in task["model"] else []
    return pytest.param(task, id=f"{task['arguments'][0]}-{task['model']}", marks=marks)


@pytest.mark.parametrize("task", [case(task) for task in TASKS])
def test_task(clearhead, fixtures, task):
    model = task["model"] if "/" in task["model"] else fixtures / task["model"]
    last = clearhead(*task["arguments"], "-m", model, "--json").splitlines()[-1]
    assert_holds(json.loads(last), task["fields"], 1e-4)


@pytest.mark.models
def test_published_similarities(clearhead):
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    similarity = clearhead.json("compare", *texts)["similarity"]
    assert_holds(similarity[0] + similarity[1][2:], [1, 0.6660, 0.1046, 0.1411], 1e-4)


@pytest.mark.models
def test_bank_has_one_vector_in_the_table_and_one_for_each_sense_after_attention(clearhead):
    result = clearhead.json("compare", *RIVER, "--word", "bank")
    assert_holds(result["by_layer"][0], [[1.0] * 3] * 3, 1e-6)
    assert result["similarity"][0][2] < result["similarity"][0][1] < 0.99


@pytest.mark.models
@pytest.mark.parametrize("model", ["openai-community/gpt2", "google-bert/bert-base-uncased"])
def test_some_head_links_it_to_animal(clearhead, model):
    result = clearhead.json("attend", ANIMAL, "--token", "it", "--to", "animal", "-m", model)
    best = result["focus"][0]["heads"][0]
    links = [head[best["query"]][best["key"]] for layer in result["weights"] for head in layer]
    assert [result["tokens"][best[end]].strip() for end in ("query", "key")] == ["it", "animal"]
    assert best["weight"] == max(links) > 0.5


@pytest.mark.parametrize(
    ("arguments", "model", "words"),
    [
        (["generate", "a"], "bert", "fills in masked tokens, so it cannot generate text; try "),
        (["score", "a"], "bert", "try the model openai-community/gpt2"),
        (["predict", "a"], "bert", "the text has no [MASK]"),
        (["predict", "a"], "embedder", "only turns text into vectors"),
        (["classify", "a"], "gpt2", "try the model distilbert/"),
        (["chat", "a"], "gpt2", "has no chat template"),
        (["chat", "a"], "bart", "is an encoder-decoder"),
        (["chat", "a", "--variables", "[]"], "llama", "must be a JSON object"),
        (["score", "a"], "bart", "add --target"),
        (["attend", "a", "--target", "b"], "gpt2", "takes no target"),
        (["attend", "a", "--kind", "cross"], "bert", "has only encoder attention"),
        (["embed", "a", "--prompt-name", "x"], "embedder", "it has "),
        (["embed", "a", "--layer", "2"], "bert", "layers are 0 to 1"),
        (["embed", "a", "a " * 99], "bert", "text 1: the prompt has 101 tokens"),
        (["compare", "a bank", "a bunk", "--word", "bank"], "bert", "text 1: the text has no word"),
        (["generate", "a", "--beams", "2", "--temperature", "1"], "gpt2", "cannot also sample"),
    ],
)
def test_a_command_that_does_not_fit_the_model(clearhead, fixtures, arguments, model, words):
    assert words in clearhead.error(*arguments, "-m", fixtures / model)


def test_each_kind_of_attention_in_an_encoder_decoder(clearhead, fixtures):
    def attend(*flags):
        result = clearhead.json("attend", "The dog bites", *flags, "-m", fixtures / "bart")
        weights = result["weights"]
        return result, [len(weights), len(weights[0]), len(weights[0][0]), len(weights[0][0][0])]

    assert attend()[1] == [2, 3, 5, 5]
    assert attend("--target", "man", "--kind", "decoder")[1] == [3, 5, 3, 3]
    result, shape = attend("--target", "man", "--token", "man", "--to", "dog")
    assert (shape, result["targets"], result["focus"][0]["positions"]) == ([3, 5, 3, 5], [2], [2])
    written = clearhead.json("generate", "The dog bites", "-m", fixtures / "bart")["ids"]
    assert attend("--kind", "cross")[0]["ids"] == [2, *written[:-1]]
    shown = clearhead("attend", "The dog bites", "--target", "man", "-m", fixtures / "bart")
    assert "cross attention" in shown


def test_a_forced_end_token_is_no_natural_end(clearhead, fixtures):
    result = clearhead.json("generate", "The dog", "-n", "4", "-m", fixtures / "bart")
    assert (result["ids"][3:], result["finish_reason"]) == ([2], "length")


def test_chat_reads_turns_from_a_pipe_and_takes_variables(clearhead, fixtures):
    flags = ["-n", "5", "--json", "-m", fixtures / "llama"]
    given = clearhead("chat", "the dog", "it", *flags)
    assert clearhead("chat", *flags, stdin=b"\xef\xbb\xbfthe dog\r\n\r\nit\r\n") == given
    assert clearhead("chat", "the dog", "it", "--variables", '{"opening": "b"}', *flags) != given


@pytest.mark.models
@pytest.mark.parametrize(
    "command", [["tag"], ["answer", "Who?", "--context"], ["answer", "--context", "Ada wrote."]]
)
def test_accents_apart_from_their_letters_are_warned_of(clearhead, command):
    assert b"NFC" in clearhead.run(*command, "Mu\u0308ller wrote.").stderr
    assert b"NFC" not in clearhead.run(*command, "M\u00fcller wrote \U0001f600.").stderr
