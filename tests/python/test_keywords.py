"""Each keyword reaches the engine or is refused, and errors spell options as keywords."""

import inspect

import numpy as np
import pytest

import clearhead

GREEDY = {"max_tokens": 24, "temperature": 0, "ignore_eos": True}
# What each method needs, beside the keyword under test.
CALLS = {
    **{name: {"input": "a"} for name in "run attend predict score embed classify".split()},
    **{name: {"input": "a"} for name in "lens attribute view tag".split()},
    "answer": {"question": "a", "context": "b"},
    "compare": {"inputs": ["a", "b"]},
    "search": {"query": "a", "vectors": np.ones((1, 21))},
    "patch": {"clean": "a", "corrupt": "b", "answer": 5},
    "gradients": {"input": "a", "keep": "hook_embed"},
    "heads": {},
}


class Unusable:
    def __bool__(self):
        raise TypeError("it is not even true or false")


@pytest.mark.parametrize("name", CALLS)
def test_no_keyword_in_a_signature_is_ignored(tiny, name):
    method = getattr(tiny("gpt2"), name)
    for keyword in inspect.signature(method).parameters:
        with pytest.raises(TypeError):
            method(**CALLS[name] | {keyword: Unusable()})


@pytest.mark.parametrize("value", [1, None])
def test_the_engine_refuses_a_keyword_that_it_does_not_read(tiny, fixtures, value):
    with pytest.raises(TypeError, match=r"no option strid \(did you mean stride\?\); the options"):
        tiny("gpt2")._call("score", "a b", strid=value)
    with pytest.raises(TypeError, match="there is no option zzz; the options are dtype, device"):
        clearhead.Model(str(fixtures / "gpt2"), {"zzz": value})


def test_a_misspelt_sampling_option_is_refused_at_once(tiny):
    chat = tiny("llama").chat()
    for call in (tiny("gpt2").generate, tiny("gpt2").stream, chat.send, chat.stream):
        with pytest.raises(TypeError, match=r"there is no option topk \(did you mean top_k"):
            call("a", topk=1)


def engines_options(function, *arguments):
    with pytest.raises(TypeError) as refusal:
        function(*arguments, {"unknown": 1})
    return set(str(refusal.value).partition("the options are ")[2].split(", "))


def test_generate_options_lists_the_engines_table(tiny):
    table = engines_options(tiny("gpt2")._core.generate, "a")
    assert {*clearhead.GenerateOptions.__annotations__, "on_text"} == table


def test_train_options_lists_the_engines_table():
    table = engines_options(clearhead._core.train, "file", "out")
    callbacks = {"on_step", "on_evaluation", "progress"}
    assert {*clearhead.TrainOptions.__annotations__, *callbacks} == table


@pytest.mark.parametrize("bias", [[5], {"a": 1}, {5: "a"}, {1.5: 1}])
def test_logit_bias_maps_ids_to_numbers(tiny, bias):
    with pytest.raises(TypeError, match="logit_bias holds"):
        tiny("gpt2").generate("a", logit_bias=bias)


def test_logit_bias_forces_and_bans_a_token(tiny):
    model = tiny("gpt2")
    first, second = np.argsort(-model.run("the").logits[-1])[:2]
    assert model.generate("the", logit_bias={first: -100}, **GREEDY).ids[0] == second
    assert model.generate("the", logit_bias={7: 100}, **GREEDY).ids == [7] * 24
    assert tiny("llama").chat().send("a", logit_bias={7: 100}, **GREEDY).ids == [7] * 24


@pytest.mark.parametrize(("presence", "frequency"), [(2, 0), (0, 2), (-1.5, 0.25)])
def test_penalties_count_the_new_tokens_only(tiny, presence, frequency):
    model = tiny("gpt2")
    prompt, expected = model.tokenize("the dog"), []
    for _ in range(GREEDY["max_tokens"]):
        counts = np.bincount(np.array(expected, int), minlength=model.config.vocab)
        logits = model.run(prompt + expected).logits[-1]
        expected.append(int(np.argmax(logits - presence * (counts > 0) - frequency * counts)))
    assert expected != model.generate(prompt, **GREEDY).ids
    penalties = {"presence_penalty": presence, "frequency_penalty": frequency}
    assert model.generate(prompt, **penalties, **GREEDY).ids == expected


def test_errors_spell_options_as_keywords(tiny):
    with pytest.raises(clearhead.InputError, match="truncate=True"):
        tiny("gpt2").predict("x" * 701)
    with pytest.raises(clearhead.InputError, match='by="position"'):
        tiny("gpt2").patch("a b", "c b", answer="x", position=0)
