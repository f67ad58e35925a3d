"""Every view of the site, beside the same view of the program's live page."""

import base64
import json

import numpy as np
import pytest

# Notes each of the engine's answers to the page.
RECORD = """
window.answers = [];
window.Worker = class extends Worker {
  postMessage(call) {
    const { name, question } = call.request;
    const note = ({ data }) => answers.push([name, question, data.result]);
    if (call.name === "ask") this.addEventListener("message", note, { once: true });
    super.postMessage(call);
  }
};"""
ATTENTION = {"weights", "weight", "cells"}


def assert_alike(ours, native, path):
    if isinstance(native, dict) and "f32" in native:
        ours, native = (np.frombuffer(base64.b64decode(x["f32"]), "f4") for x in (ours, native))
    if isinstance(native, dict):
        assert ours.keys() == native.keys(), path
        for key in native:
            assert_alike(ours[key], native[key], [*path, key])
    elif isinstance(native, list):
        assert len(ours) == len(native), path
        for each, expected in zip(ours, native, strict=True):
            assert_alike(each, expected, path)
    elif not isinstance(native, float | np.ndarray) and not isinstance(ours, float):
        assert ours == native, path
    elif path[-1] in ("prob", "unedited"):
        assert np.log(ours) == pytest.approx(np.log(native), abs=1e-3), path
    else:
        # Other numbers are judged as logits are, against the size of their vector.
        size = np.max(np.abs(np.nan_to_num(native)), initial=1)
        limit = 1e-4 if path[-1] in ATTENTION else 1e-3 * size
        np.testing.assert_allclose(ours, native, rtol=0, atol=limit, err_msg=str(path))


def use_every_view(tab, text):
    """What each view says, without its numbers."""
    tab.type_text(text)
    tab.click("nav >> text=Attention")
    tab.choose("Layer", 1)
    tab.click("text=Switch this head off")
    headings = {}
    for title in tab.texts("nav .tab"):
        tab.click(f"nav >> text={title}")
        if title == "Generate":
            tab.click("#candidates .pickable >> nth=1")
        assert tab.texts("main [role=alert]") == [], title
        headings[title] = tab.texts("main figure h3")
        assert headings[title], title
    return headings


@pytest.mark.parametrize(
    "name",
    [
        "gpt2",
        "bert",
        "bart",
        pytest.param("openai-community/gpt2", marks=pytest.mark.models),
        pytest.param("google-bert/bert-base-uncased", marks=pytest.mark.models),
        pytest.param("google-t5/t5-small", marks=pytest.mark.models),
    ],
)
def test_every_view_has_the_programs_numbers(name, host, tiny_site, site_of, visit, live, fixtures):
    text = "the cat sat on the" + (" [MASK]" if "bert" in name else "")
    server = host(site_of(name) if "/" in name else tiny_site)
    prompts = {"clean": text, "corrupt": text.replace("cat sat", "sat cat")}
    tab = visit(f"{server.url}?model={name}", RECORD, **prompts)
    assert tab.wait_for_model() == ""
    headings = use_every_view(tab, text)
    assert len(headings) == (8 if "bert" in name else 9)

    url = live("-m", name if "/" in name else fixtures / name)
    asked = set()
    for question_name, question, answer in tab.page.evaluate("answers"):
        if answer is None:
            continue  # The page had moved on.
        native = tab.page.request.post(f"{url}page/{question_name}", data=json.loads(question))
        assert "error" not in answer
        assert_alike(answer, native.json(), [question_name])
        asked.add(question_name)
    assert asked >= {"pattern", "overview", "head", "block", "stack", "outcome", "corkboard"}
    assert asked >= {"order", "lens", "attribution", "patch"}
    assert not any("cat" in request.split()[0] for request in server.requests)


def test_a_text_whose_patterns_do_not_fit_is_run_again(host, site_of, visit, clearhead, tmp_path):
    """32 heads of 800 tokens take 82 MB."""
    model, corpus = tmp_path / "wide", tmp_path / "corpus.txt"
    letters = np.random.default_rng(0).choice(list("abcdefgh"), 20_000)
    corpus.write_text("".join(letters))
    sizes = (
        "--layers 2 --heads 16 --width 64 --context 800 --batch 1 --steps 5 --learning-rate 0.05"
    )
    clearhead("train", "--file", corpus, "--out", model, *sizes.split())
    text = "".join(letters[:800])
    tab = visit(
        host(site_of(model)).url, RECORD, view="attention", text=text, layer=1, head=5, query=333
    )
    assert tab.wait_for_model() == ""

    answers = {name: answer for name, _, answer in tab.page.evaluate("answers")}
    head = clearhead.json("attend", text, "-m", model, "--layer", 1, "--head", 5)
    expected = np.array(head["weights"])[0, 0]
    assert np.ptp(expected[333, :334]) > 1e-3
    pattern, rows, cells = (
        np.frombuffer(base64.b64decode(answers[name][field]["f32"]), "f4")
        for name, field in [("pattern", "weights"), ("rows", "weights"), ("overview", "cells")]
    )
    assert pattern == pytest.approx(expected[np.tril_indices(800)], abs=1e-4)
    assert rows.reshape(2, 16, 800)[1, 5] == pytest.approx(expected[333], abs=1e-4)
    last_band = expected[799].reshape(40, 20).max(axis=1)
    assert cells.reshape(2, 16, 40, 40)[1, 5, -1] == pytest.approx(last_band, abs=1e-4)
