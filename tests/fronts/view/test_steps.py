"""The step-by-step view, against what tests/reference/make_analyses.py recorded of PyTorch."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from viewer_tab import numbers

pytestmark = [pytest.mark.browser, pytest.mark.parametrize("name", ["llama", "gemma2"])]

TEXT = "The dog bites the man; the man bites it."


@pytest.fixture
def steps(name, fixtures):
    file = load_file(fixtures.parent / f"expected/hooks/analyses-{name}.safetensors")
    return {key.removeprefix("steps/"): value for key, value in file.items()}


@pytest.fixture
def tab(name, steps, fixtures, live, visit):
    layer, head, query = steps["place"].tolist()
    url = live(TEXT, "-m", fixtures / name)
    return visit(url, view="steps", layer=layer, head=head, query=query)


def near(array, index):
    size = float(np.abs(array[np.isfinite(array)]).max())
    return pytest.approx(float(array[index]), abs=1e-4 * size)


def test_each_key_goes_from_product_to_weight(name, steps, tab):
    scale, capped = ("× 0.302", ["cap"]) if name == "gemma2" else ("× 0.316", [])
    assert tab.texts("#softmax text.heading") == ["", "q · k", scale, *capped, "mask", "softmax"]
    keys = [int(tip.split()[-1]) for tip in tab.tips("#softmax .row [data-column='']")]
    hidden = [key for key in keys if np.isneginf(steps["score"][key])]
    assert (min(hidden) < steps["place"][2]) == (name == "gemma2")  # By the window.
    assert len(keys) - len(hidden) >= 5

    for row, key in enumerate(keys):
        cell = f"#softmax .row >> nth={row} >> [data-column='{{}}']".format
        columns = {"q · k": "dot", scale: "scaled", "softmax": "weight"}
        if key in hidden:
            assert tab.tips(cell("mask")) == ["masked"]
        else:
            columns |= dict.fromkeys([*capped, "mask"], "score")
        for title, part in columns.items():
            assert tab.values(cell(title)) == [near(steps[part], key)], (key, title)


def test_the_block_adds_up(steps, tab):
    shown, place = {}, 13
    across = (place + 0.5) / len(steps["resid_pre"])
    for part, figure, index in [
        ("attn_out", "joined", 1),
        ("resid_pre", "joined", 2),
        ("resid_mid", "joined", 3),
        ("mlp_out", "network", 1),
        ("resid_post", "network", 2),
    ]:
        shown[part] = numbers(tab.hover(f"#{figure} image[data-tip] >> nth={index}", across))[-1]
        assert shown[part] == near(steps[part], place), part
    assert shown["resid_pre"] + shown["attn_out"] == pytest.approx(shown["resid_mid"], abs=1e-4)
    assert shown["resid_mid"] + shown["mlp_out"] == pytest.approx(shown["resid_post"], abs=1e-4)


def test_the_notes_name_only_the_steps_that_the_model_has(name, tab):
    for figure, words in [
        ("softmax", "soft cap"),
        ("joined", "normalised, and then added"),
        ("network", "normalised, and then added"),
        ("guesses", "soft cap"),
    ]:
        assert (words in tab.texts(f"#{figure}")[0]) == (name == "gemma2"), figure
