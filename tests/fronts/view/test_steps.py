"""The step-by-step view, against what tests/reference/make_analyses.py recorded of PyTorch."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.numpy_models import gelu_tanh, read_weights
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
        ("mlp_out", "network", -3),
        ("resid_mid", "network", -2),
        ("resid_post", "network", -1),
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


@pytest.fixture
def layer(name, steps, fixtures):
    """The weights of the layer that was recorded, with each norm's as the gain that it applies."""
    prefix = f"model.layers.{steps['place'][0]}."
    return {
        key.removeprefix(prefix).removesuffix(".weight"): value
        + (name == "gemma2" and "norm" in key)
        for key, value in read_weights(fixtures / name).items()
    }


def rms_norm(x):
    return x / np.sqrt(np.mean(x**2) + 1e-6)


def test_the_norm_is_drawn_before_and_after(steps, layer, tab):
    before = steps["resid_pre"]
    stages = [before, rms_norm(before), rms_norm(before) * layer["input_layernorm"]]
    for row, stage in enumerate(stages):
        tip = tab.hover(f"#norm .area >> nth={row}", 7.5 / len(before))
        assert numbers(tip)[-1] == near(stage, 7)
    sizes = [numbers(text)[0] for text in tab.texts("#norm .statistics")]
    assert sizes == pytest.approx([np.sqrt(np.mean(stage**2)) for stage in stages], abs=0.006)


def test_the_products_use_the_matrices_of_the_heads_group(name, steps, layer, fixtures, tab):
    config = json.loads((fixtures / name / "config.json").read_text())
    dim, head = config["head_dim"], steps["place"][1]
    group = head * config["num_key_value_heads"] // config["num_attention_heads"]
    read = rms_norm(steps["resid_pre"]) * layer["input_layernorm"]
    assert tab.values("#projections .input [data-tip]") == pytest.approx(read[:10], abs=1e-4)
    for part, index in [("query", head), ("key", group), ("value", group)]:
        matrix = layer[f"self_attn.{part[0]}_proj"][index * dim :][:6].T
        shown = f"#projections .{part}-{{}} [data-tip]".format
        assert tab.values(shown("matrix")) == pytest.approx(matrix[:10].ravel(), rel=1e-5)
        assert tab.values(shown("result")) == pytest.approx(read @ matrix, abs=1e-4)


def test_each_neuron_lies_on_the_activations_curve(name, steps, layer, tab):
    norm = "pre_feedforward_layernorm" if name == "gemma2" else "post_attention_layernorm"
    gate = layer["mlp.gate_proj"] @ (rms_norm(steps["resid_mid"]) * layer[norm])
    after = gelu_tanh(gate) if name == "gemma2" else gate / (1 + np.exp(-gate))
    shown = [numbers(tip)[-2:] for tip in tab.tips("#activation circle")]
    assert shown == pytest.approx(np.stack([gate, after], 1), abs=1e-4)
    assert f"{np.mean(gate > 0):.1%} of them" in tab.texts("#activation p")[0]

    curve = tab.page.get_attribute("#activation .curve", "d")[1:].split("L")
    xs, ys = np.array([point.split() for point in curve], float).T
    dots = tab.page.locator("#activation circle").evaluate_all(
        "all => all.map(dot => [dot.cx.baseVal.value, dot.cy.baseVal.value])"
    )
    assert [np.interp(x, xs, ys) for x, _ in dots] == pytest.approx([y for _, y in dots], abs=0.5)
