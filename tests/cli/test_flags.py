"""The flags and JSON that come from the tables of fields, and errors that name a flag."""

import numpy as np
import pytest

GREEDY = ["-n", 12, "--temperature", 0, "--ignore-eos"]


@pytest.fixture
def tiny(fixtures):
    return ["-m", fixtures / "gpt2"]


def next_logits(clearhead, tiny, ids):
    run = clearhead.json("run", "--ids", ",".join(map(str, ids)), "--logits", "last", *tiny)
    return np.array(run["logits"][0])


def test_logit_bias_bans_each_token_that_it_names(clearhead, tiny):
    first, second, third = np.argsort(-next_logits(clearhead, tiny, [5, 6]))[:3]
    bans = ["--logit-bias", f"{first}=-100", f"--logit-bias={second}=-100"]
    assert clearhead.json("generate", "--ids", "5,6", *bans, *GREEDY, *tiny)["ids"][0] == third


@pytest.mark.parametrize("command", ["generate", "chat"])
def test_logit_bias_forces_a_token(clearhead, fixtures, command):
    made = clearhead.json(command, "a", "--logit-bias", "7=100", *GREEDY, "-m", fixtures / "llama")
    assert made["ids"] == [7] * 12


@pytest.mark.parametrize(("presence", "frequency"), [(-2, 0), (0.5, -1.5)])
def test_penalties_lower_the_logits_of_new_tokens(clearhead, tiny, presence, frequency):
    expected = []
    for _ in range(12):
        logits = next_logits(clearhead, tiny, [5, 6, *expected])
        counts = np.bincount(np.array(expected, int), minlength=len(logits))
        expected.append(int(np.argmax(logits - presence * (counts > 0) - frequency * counts)))
    generate = ["generate", "--ids", "5,6", *GREEDY, *tiny]
    assert expected != clearhead.json(*generate)["ids"]
    penalties = ["--presence-penalty", presence, "--frequency-penalty", frequency]
    assert clearhead.json(*generate, *penalties)["ids"] == expected


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("generate a --logit-bias 13", "takes ID=NUMBER"),
        ("generate a --logit-bias x=1", "--logit-bias's id takes a whole number"),
        ("chat a --logit-bias 13=x", "--logit-bias takes a number"),
        ("chat a --presence-penalty x", "--presence-penalty takes a number"),
        ("generate a --presence-penalty 2.5", "--presence-penalty must be at most 2"),
        ("generate a --frequency-penalty -3", "--frequency-penalty must be -2 or more"),
        ("generate a --frequency-penalty nan", "--frequency-penalty must be -2 or more"),
        ("generate a --logit-bias 500=101", "--logit-bias must be at most 100"),
        ("chat a --slide", 'no flag "--slide"'),
        ("generate a --min-p 1.5", "--min-p must be at most 1"),
        ("generate a --beams 0", "--beams must be 1 or more"),
        ("lens a --answer-id 5 --answer a", "give --answer or --answer-id, not both"),
        ("score a --target a --target-ids 5", "give --target or --target-ids, not both"),
        ("patch --by layer", "--by takes head or position"),
        ("heads --kind cross", "--kind takes encoder or decoder"),
        ("embed a --layer last", "a block's number or embed"),
        ("train --no-bias --bias", "give --bias or --no-bias, not both"),
    ],
)
def test_wrong_usage_is_refused_before_a_model_loads(clearhead, line, words):
    assert words in clearhead.error(*line.split(), "-m", "/absent", status=2)


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("attend a", "ids tokens kind key_ids key_tokens layers heads targets focus weights"),
        (
            "generate a -n1",
            "text ids logprobs finish_reason seed prompt_tokens cached_tokens tokens "
            "drafted accepted",
        ),
        ("predict a", "predictions"),
        ("score ab", "ids tokens logprobs loss perplexity"),
        ("run a --logits last", "ids tokens logits kept"),
        ("lens a", "ids tokens positions guesses"),
        ("lens a --answer b", "ids tokens positions guesses metric direct"),
        ("heads aa", "ids previous_token duplicate_token induction"),
        ("attribute a", "method measure answer answer_id metric baseline_metric ids tokens scores"),
    ],
)
def test_json_keeps_its_fields_in_order(clearhead, tiny, line, fields):
    printed = clearhead.json(*line.split(), *tiny)
    assert list(printed) == ["model", "revision", "dtype", *fields.split()]


def test_a_tables_heading_does_not_take_in_later_flags(clearhead):
    general, _, attention = clearhead("attend", "--help").partition("\nAttention:")
    assert "--json" in general
    assert "--token" in attention


def test_errors_spell_options_as_flags(clearhead, tiny):
    too_long = clearhead.error("predict", "x" * 701, *tiny)
    assert too_long.endswith("--truncate")
    patch = ["patch", "--clean", "a b", "--corrupt", "c b", "--answer", "x", "--position", 0]
    assert "--by position" in clearhead.error(*patch, *tiny)


def test_an_error_names_no_flag_that_the_command_lacks(clearhead, tiny):
    assert "--truncate" not in clearhead.error("heads", "x" * 701, *tiny)
