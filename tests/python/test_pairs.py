"""Two texts as one input, against transformers' scores for the same pairs."""

import json

import numpy as np
import pytest

import clearhead as package


@pytest.fixture(params=[0, 2], ids=["one cut", "both cut"])
def case(request, fixtures):
    tasks = json.loads((fixtures.parent / "expected/tasks.json").read_text())
    (task,) = [t for t in tasks if t["model"] == "bert-classifier" and "--query" in t["arguments"]]
    scores = {x["label"]: x["score"] for x in task["fields"]["results"][request.param]}
    return task["arguments"][-1], task["arguments"][1 + request.param], scores


def test_every_analysis_explains_the_pairs_own_score(tiny, case):
    model, (first, second, scores) = tiny("bert-classifier"), case
    options = {"pair": second, "truncate": True}
    logits = model.run(first, **options).logits[0]
    expected = [scores[label] for label in model.config.labels]
    assert np.exp(logits) / np.exp(logits).sum() == pytest.approx(expected, abs=1e-5)

    options |= {"answer": "glad", "measure": "logprob"}
    logprob = pytest.approx(np.log(scores["glad"]), abs=1e-4)
    assert model.gradients(first, "hook_embed", **options).metric == logprob
    assert model.attribute(first, method="gradient", **options).metric == logprob
    lens = model.lens(first, pair=second, truncate=True, top=3)
    assert {c.token: c.prob for c in lens.guesses[-1][0]} == pytest.approx(scores, abs=1e-5)


def test_the_command_line_takes_a_pair(clearhead, fixtures, case):
    first, second, scores = case
    flags = ["--pair", second, "--truncate", "-m", fixtures / "bert-classifier"]
    result = clearhead.json("attribute", first, "--answer", "glad", "--measure", "logprob", *flags)
    assert result["metric"] == pytest.approx(np.log(scores["glad"]), abs=1e-4)


def test_words_are_found_in_the_second_text(tiny):
    model, hook = tiny("bert"), "blocks.0.attn.hook_pattern"
    attention = model.attend("the dog", pair="a bank", token="bank", layer=0)
    assert attention.tokens == ["[CLS]", "the", "dog", "[SEP]", "a", "bank", "[SEP]"]
    pattern = model.run("the dog", pair="a bank", keep=hook)[hook]
    assert attention.weights[0] == pytest.approx(pattern, abs=1e-6)
    assert attention.focus[0].positions == [5]
    assert not np.allclose(pattern, model.run("the dog [SEP] a bank", keep=hook)[hook])
    with pytest.raises((TypeError, package.InputError), match="pair"):
        model.run([5, 6], pair="a bank")


def test_patching_and_predicting_take_a_pair(tiny, clearhead, fixtures):
    model, texts = tiny("bert-classifier"), ["the dog", "the bank"]
    glad = model.config.labels.index("glad")
    expected = [model.run(text, pair="a bank").logits[0, glad] for text in texts]
    patching = model.patch(*texts, pair="a bank", answer="glad")
    assert [patching.clean, patching.corrupt] == pytest.approx(expected, abs=1e-5)
    flags = ["--clean", texts[0], "--corrupt", texts[1], "--pair", "a bank", "--answer", "glad"]
    result = clearhead.json("patch", *flags, "-m", fixtures / "bert-classifier")
    assert [result["clean"], result["corrupt"]] == pytest.approx(expected, abs=1e-5)

    logits = tiny("bert").run("the dog", pair="a [MASK]").logits[5]
    [found] = tiny("bert").predict("the dog", pair="a [MASK]").predictions
    assert (found.position, found.candidates[0].id) == (5, logits.argmax())


@pytest.mark.models
def test_one_label_has_no_probability_to_explain():
    model = package.load("cross-encoder/ms-marco-MiniLM-L6-v2")
    with pytest.raises(package.InputError, match="always 0"):
        model.attribute("a query", pair="a passage", measure="logprob")
