"""The picture of the whole model: its numbers against NumPy, its parts, and where they lead."""

import json
import re
import shutil

import numpy as np
import pytest
from support.numpy_models import read_weights, run_bart, run_gpt2
from viewer_tab import numbers

pytestmark = pytest.mark.browser

IDS = [5, 60, 7, 81, 9, 33]
TARGET = [2, 0, 17, 40]


def listed(ids):
    return ",".join(map(str, ids))


@pytest.fixture(scope="module")
def gpt2(serving, fixtures):
    with serving("--ids", listed(IDS), "-m", fixtures / "gpt2") as url:
        yield url


@pytest.fixture(scope="module")
def bart(serving, fixtures):
    flags = ["--ids", listed(IDS), "--target-ids", listed(TARGET), "-m", fixtures / "bart"]
    with serving(*flags) as url:
        yield url


def check_strip(tab, selector, vector):
    tip = tab.hover(selector, 0.6)
    place, size = map(int, re.search(r"number (\d+) of (\d+)", tip).groups())
    assert size == len(vector), selector
    assert numbers(tip)[-1] == pytest.approx(vector[place], abs=2e-3), selector


def check_block(tab, block, position, head):
    pattern = block.pop("pattern")
    for name, values in block.items():
        vector = values[position]
        if name in ["query", "key", "value"]:
            vector = np.split(vector, len(pattern))[head]
        check_strip(tab, f"[data-key=block-{name}] .cells", vector)
    weights = [numbers(tip)[-1] for tip in tab.tips("#model .key") if "masked" not in tip]
    row = pattern[head, position]
    assert weights == pytest.approx(row[row > 0], abs=1e-4)


def parts(tab, panel):
    """The names of a panel's parts, from the bottom up."""
    keys = tab.page.locator(f"#panel-{panel} [role=link]").evaluate_all(
        """all => all.map(part => [Math.round(part.getBoundingClientRect().bottom), part])
            .sort((a, b) => b[0] - a[0]).map(([, part]) => part.dataset.key)"""
    )
    return " ".join(key.removeprefix(f"{panel}-") for key in keys)


@pytest.mark.parametrize("saved", [False, True])
def test_a_decoders_numbers(saved, gpt2, visit, clearhead, fixtures, tmp_path):
    url = gpt2
    if saved:
        flags = ["--ids", listed(IDS), "--position", 3, "-m", fixtures / "gpt2"]
        clearhead("view", *flags, "--html", tmp_path / "page.html")
        url = (tmp_path / "page.html").as_uri()
    stack, blocks = run_gpt2(fixtures / "gpt2", IDS)
    tab = visit(url, view="model", query=3, layer=0, head=0)
    tab.click(".stack-blocks [role=radio] >> nth=1 >> text=Block 1")
    tab.click(".heads [role=radio] >> nth=2")

    for name in ["embedding", "position"]:
        check_strip(tab, f"[data-key=stack-{name}] .cells", stack[name][3])
    for layer, block in enumerate(blocks):
        check_strip(tab, f".stack-blocks .cells >> nth={layer}", block["output"][3])
    check_block(tab, blocks[1], position=3, head=2)
    best = np.sort(stack["probs"][3])[::-1][:4]
    assert tab.values("#model .result") == pytest.approx(best, abs=1e-4)


def test_an_encoder_decoders_numbers(bart, visit, fixtures):
    streams, block = run_bart(fixtures / "bart", IDS, TARGET)
    tab = visit(bart, view="model", kind="cross", query=2, layer=0, head=3)
    for layer, stream in enumerate(streams):
        check_strip(tab, f".encoder-blocks .cells >> nth={layer}", stream[-1])
    check_block(tab, block, position=2, head=3)

    tab.click("[data-key=block-join]")
    matrix = read_weights(fixtures / "bart")["model.decoder.layers.0.encoder_attn.q_proj.weight"]
    shown = tab.values("#projections .query-matrix [data-tip]")
    assert shown == pytest.approx(matrix[18:24, :10].T.ravel(), rel=1e-5)
    before_norm = (block["attention-norm"] + block["join"])[2]
    assert numbers(tab.hover("#norm .area >> nth=0", 0.01))[-1] == pytest.approx(
        before_norm[0], abs=1e-3
    )


def test_either_stack_and_either_attention_opens(bart, visit):
    tab = visit(bart, view="model", kind="cross", layer=2)
    assert "source" in parts(tab, "block")
    tab.click("[data-key=block-closed]")
    assert parts(tab, "block").startswith("input query key value heads")
    tab.click(".encoder-blocks >> text=Block 1")
    assert "Encoder block 1, opened" in tab.texts("#model .strong")
    assert "closed" not in parts(tab, "block")


PRE_NORM = "input attention-norm query key value {}heads join attention-add mlp-norm {} output"


@pytest.mark.parametrize(
    ("name", "stack", "block", "words"),
    [
        (
            "llama",
            "embedding final-norm logits output",
            PRE_NORM.format("rotate ", "gate up activation down mlp-add"),
            ["RMSNorm", "SiLU(gate) × up", "6 heads, 2 groups"],
        ),
        (
            "gemma2",
            "embedding final-norm logits output",
            PRE_NORM.format("rotate ", "gate up activation down mlp-output-norm mlp-add").replace(
                "join", "join attention-output-norm"
            ),
            ["cap(q·k × 0.302)"],
        ),
        (
            "granite-moe",
            "embedding final-norm logits output",
            PRE_NORM.format("rotate ", "router gate up activation down mlp-add"),
            ["2 of the 5 experts"],
        ),
        (
            "olmo2",
            "embedding final-norm logits output",
            "input query key value rotate heads join attention-output-norm attention-add "
            "gate up activation down mlp-output-norm mlp-add output",
            ["Norm, rotate"],
        ),
        (
            "modernbert",
            "embedding embedding-norm final-norm logits output",
            "input query key value rotate heads join attention-add mlp-norm "
            "gate up activation down mlp-add output",
            ["GELU(gate) × up"],
        ),
        (
            "gpt-neox",
            "embedding final-norm logits output",
            PRE_NORM.format("rotate ", "up activation down mlp-add"),
            ["the block’s input"],
        ),
        (
            "bert-classifier",
            "embedding position type sum embedding-norm logits output",
            "input query key value heads join attention-add attention-norm"
            " up activation down mlp-add mlp-norm",
            ["LayerNorm", "3 labels"],
        ),
        (
            "t5-encoder",
            "embedding final-norm output",
            PRE_NORM.format("", "up activation down mlp-add"),
            ["distance bias", "The text’s vector"],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_the_parts_follow_the_model(name, stack, block, words, live, visit, fixtures):
    tab = visit(live("--ids", listed(IDS), "-m", fixtures / name), view="model")
    assert (parts(tab, "stack"), parts(tab, "block")) == (stack, block)
    for word in words:
        assert word in tab.page.text_content("#model svg")


def test_a_model_without_residual_connections_has_no_additions(live, visit, fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "gpt2", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "clearhead", "based_on": "gpt2", "variation": {"residuals": False}}
    (folder / "config.json").write_text(json.dumps(config))
    tab = visit(live("--ids", listed(IDS), "-m", folder), view="model")
    assert "add" not in parts(tab, "block")


def test_each_part_leads_to_its_step(gpt2, visit):
    tab = visit(gpt2, view="model")
    for part, step in [
        ("stack-embedding", "lookup"),
        ("block-attention-norm", "norm"),
        ("block-key", "projections"),
        ("block-heads", "softmax"),
        ("block-attention-add", "joined"),
        ("block-mlp-norm", "mlp-norm"),
        ("block-activation", "activation"),
        ("block-down", "network"),
        ("stack-output", "guesses"),
    ]:
        tab.page.focus(f"[data-key={part}]")
        tab.press("Enter")
        assert tab.page.get_attribute("figure:focus", "id") == step
        assert 0 <= tab.page.locator(f"#{step}").bounding_box()["y"] < 900
        tab.page.go_back()
        tab.page.wait_for_selector("#model")


def test_a_later_change_does_not_return_to_the_step(gpt2, visit):
    tab = visit(gpt2, view="steps", step="guesses", head=0)
    assert tab.page.evaluate("scrollY") > 0
    tab.choose("Head", 1)
    assert tab.page.locator(".wanted").count() == 0


def test_the_keyboard_moves_among_blocks_and_heads(gpt2, visit):
    tab = visit(gpt2, view="model", layer=0, head=0)
    tab.page.focus(".stack-blocks [aria-checked=true]")
    tab.press("ArrowUp")
    assert tab.tips("#model :focus") == ["Open block 1"]
    tab.page.focus(".heads [aria-checked=true]")
    tab.press("End")
    tab.press("ArrowLeft")
    assert tab.tips("#model :focus") == ["Head 1.1"]


@pytest.mark.parametrize("server", ["gpt2", "bart"])
def test_nothing_lies_outside_the_picture(server, request, visit):
    tab = visit(request.getfixturevalue(server), view="model")
    for width in [390, 820, 1366]:
        tab.page.set_viewport_size({"width": width, "height": 800})
        tab.page.wait_for_function(
            "() => document.querySelector('#model svg').clientWidth"
            " === document.querySelector('#model .drawing').clientWidth"
        )
        left, top, right, bottom = tab.page.eval_on_selector(
            "#model svg",
            """svg => { const {x, y, width, height} = svg.getBBox();
                return [x, y, svg.clientWidth - x - width, svg.clientHeight - y - height] }""",
        )
        assert min(left, top, right, bottom) >= -1
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= width
