"""The circuit view, on circuits that are made by hand."""

import dataclasses
import json
import math
import random
from xml.etree import ElementTree

import numpy as np
import pytest
from viewer_tab import numbers

from clearhead import results

pytestmark = pytest.mark.browser

NAN = math.nan
# The first three are the small circuit. The fourth is larger than one of them.
EDGES = [
    ("input", "a2.h1.v", -4, 0.5),
    ("a2.h1", "logits", -2.25, 0.25),
    ("input", "logits", -0.25, 0.125),
    ("a10.h3", "logits", 1, 0.125),
    ("a2.h1", "a10.h3.q", -0.2, 0.1),
    ("m2", "a10.h3.k", -0.1, 0.1),
    ("input", "m2", -0.05, 0.1),
]
CURVE = [(1, 0, 0, -1, 0, 0), (4, 3, 3, 1, 0.5, 0.125), (9, 7, 5, 2.5, 0.875, 0.0625)]
PATTERN = np.array([[1, 0, 0], [0.75, 0.25, 0], [0.1, 0.6, 0.3]], np.float32)


def circuit(edges=EDGES, curve=CURVE, top=9, **changes):
    edges = [results.Edge(*edge) for edge in edges]
    curve = [results.CircuitSize(*size) for size in curve]
    own = next(size for size in curve if size.top == top)
    whole = results.Circuit(
        **{"clean": 3, "corrupt": -1, "ablation": "corrupt", "method": "eap-ig", "top": top},
        **{"kept": own.kept, "faithfulness": own.faithfulness, "error": own.error, "nodes": []},
        **{"all_edges": 32491, "cases": 8, "edges": edges[: own.edges], "curve": curve},
        curve_edges=edges,
        tokens=["<b>", " and", " Mary"],
        patterns={"a2.h1": PATTERN},
    )
    return dataclasses.replace(whole, **changes)


def only(edges, **changes):
    return circuit(edges, [(len(edges), len(edges), 0, 1, 0.5, NAN)], len(edges), **changes)


@pytest.fixture
def draw(visit, tmp_path):
    def open_page(result):
        result.show().save(tmp_path / "circuit.html")
        return visit((tmp_path / "circuit.html").as_uri())

    return open_page


def node(name):
    return f'.node[aria-label="{name}"]'


def edge(tab, source, target):
    return tab.page.locator(f'.edge[data-tip^="{source} → {target}"]')


def style(element, name):
    return element.evaluate("(e, name) => getComputedStyle(e).getPropertyValue(name)", name)


def box(tab, name):
    return tab.page.locator(f"{node(name)} rect").bounding_box()


def saved(tab, kind):
    with tab.page.expect_download() as download:
        tab.page.click(f"#circuit [aria-label='Save as {kind}']")
    return download.value.path().read_text()


def test_layers_rise_with_no_empty_rows(draw):
    tab = draw(circuit())
    heights = [box(tab, name)["y"] for name in ["input", "a2.h1", "m2", "a10.h3", "logits"]]
    assert heights[4] < heights[3] < heights[0]
    assert np.diff(heights[:4]) == pytest.approx([heights[1] - heights[0]] * 3, abs=1)


def test_nodes_are_ordered_so_that_edges_do_not_cross(draw):
    pairs = [(0, 2), (1, 0), (2, 3), (3, 1)]
    tab = draw(only([(f"a0.h{i}", f"a1.h{j}.v", -1, NAN) for i, j in pairs]))
    lower = np.argsort([box(tab, f"a0.h{i}")["x"] for i, _ in pairs])
    upper = np.argsort([box(tab, f"a1.h{j}")["x"] for _, j in pairs])
    assert list(lower) == list(upper)


@pytest.mark.parametrize(("corrupt", "against"), [(-1, 1), (7, 6)])
def test_an_edge_shows_its_size_input_and_sign(draw, corrupt, against):
    tab = draw(circuit(corrupt=corrupt))
    lines = [edge(tab, source, target) for source, target, *_ in EDGES]
    widths = [float(line.get_attribute("stroke-width")) for line in lines]
    assert list(np.argsort(widths)) == [6, 5, 4, 2, 3, 1, 0]
    assert len({style(lines[i], "stroke") for i in (0, 1, 4, 5)}) == 4
    # Where the corrupt metric is the higher one, as with KL, a positive score helps.
    assert sum(style(line, "stroke-dasharray") != "none" for line in lines) == against
    assert numbers(lines[1].get_attribute("data-tip")) == [-2.25, 0.25]


def test_pointing_at_a_node_dims_the_other_edges(draw):
    tab = draw(circuit())

    def clear():
        lines = [edge(tab, source, target) for source, target, *_ in EDGES]
        return [i for i, line in enumerate(lines) if float(style(line, "stroke-opacity")) > 0.5]

    tab.page.hover(node("a2.h1"))
    assert clear() == [0, 1, 4]
    tab.page.hover("h1")
    assert clear() == list(range(7))
    tab.page.focus(node("logits"))
    tab.press("ArrowDown")
    assert clear() == [3, 4, 5]


def test_a_head_opens_its_pattern(draw):
    tab = draw(circuit())
    tab.click(node("a2.h1"))
    assert numbers(tab.cell("grid", (3, 3), 2, 1)) == pytest.approx([0.6], abs=1e-4)
    assert "masked" in tab.cell("grid", (3, 3), 0, 1)
    assert "<b>" in tab.texts("#grid text")
    assert tab.texts("#edges [data-column=to] text")[1:] == ["a2.h1.v", "logits", "a10.h3.q"]
    tab.page.focus(node("logits"))
    tab.press("ArrowDown")
    tab.press("Enter")
    assert tab.texts(".message") == ["This page does not hold the attention pattern of a10.h3."]
    tab.press("Escape")
    assert tab.texts(".message, #grid") == []


def test_the_size_can_be_changed(draw):
    tab = draw(circuit(top=4))

    def shown():
        return tab.page.locator(".edge").count(), numbers(tab.texts("main > p")[0])

    assert shown() == (3, [3, -1, 1, 0.5, 0.125])
    assert "On 8 prompts" in tab.texts("main > p")[0]
    tab.click(".size >> nth=2")
    assert shown() == (7, [3, -1, 2.5, 0.875, 0.0625])
    tab.press("ArrowLeft")
    assert shown()[0] == 3
    tab.choose("Size", 1)
    assert shown()[0] == 0
    assert tab.texts(".node") == ["input", "logits"]


def test_the_curve_has_a_logarithmic_axis(draw):
    edges = [(f"a0.h{i}", "logits", -1, NAN) for i in range(9)]
    tab = draw(circuit(edges, [(n, n, 0, 0, f, 0.1) for n, f in [(1, 0), (3, 0.2), (9, 0.8)]]))
    dots = tab.page.locator(".size circle").all()
    x, y = ([float(dot.get_attribute(name)) for dot in dots] for name in ["cx", "cy"])
    assert x[2] - x[1] == pytest.approx(x[1] - x[0])
    assert y[0] - y[2] == pytest.approx(4 * (y[0] - y[1]))
    bar = tab.page.locator(".size path").first.evaluate("path => path.getBBox().height")
    assert bar == pytest.approx(y[0] - y[1], abs=0.01)


def test_it_exports_the_circuit_that_is_shown(draw):
    tab = draw(circuit())
    assert [each["score"] for each in json.loads(saved(tab, "JSON"))["edges"][1:4]] == [
        -2.25,
        1,
        -0.25,
    ]
    tab.choose("Size", 4)
    data = json.loads(saved(tab, "JSON"))
    assert [tuple(each.values()) for each in data["edges"]] == EDGES[:3]
    assert (data["nodes"], data["top"], data["kept"]) == (["input", "a2.h1", "logits"], 4, 1)
    picture = ElementTree.fromstring(saved(tab, "SVG"))
    curves = [each for each in picture.findall(".//{*}path") if "C" in each.get("d")]
    assert [(each.get("fill"), each.get("stroke")[:3]) for each in curves] == [("none", "rgb")] * 3
    assert picture.findtext("{*}title") == "3 edges, faithfulness 0.50 ± 0.13"


@pytest.mark.parametrize("edges", [[], [("input", "m0", NAN, NAN), ("m0", "logits", NAN, NAN)]])
def test_an_empty_or_a_given_circuit_has_no_scores_and_one_size(draw, edges):
    tab = draw(only(edges, method=None, cases=1))
    assert tab.tips(".edge") == [f"{source} → {target}" for source, target, *_ in edges[::-1]]
    assert tab.page.locator(".size").count() == 1
    assert "NaN" not in tab.page.inner_html("main")
    assert "±" not in tab.page.inner_text("main")


def test_thousands_of_edges_fit_a_phone(draw):
    heads = [(layer, f"a{layer}.h{head}") for layer in range(12) for head in range(12)]
    pairs = [(a, f"{b}.v") for i, a in heads for j, b in heads if i < j]
    chosen = random.Random(0).sample(pairs, 3000)
    tab = draw(only([(*pair, -1 / (1 + rank), NAN) for rank, pair in enumerate(chosen)]))
    tab.page.set_viewport_size({"width": 390, "height": 800})
    tab.page.wait_for_function("() => document.querySelector('#circuit svg').clientWidth < 390")
    assert tab.page.locator(".edge").count() == 3000
    row = sorted((box(tab, name) for _, name in heads[-12:]), key=lambda each: each["x"])
    assert all(a["x"] + a["width"] <= b["x"] for a, b in zip(row, row[1:], strict=False))
    tab.click(node("a11.h11"))
    assert tab.page.locator(".message").bounding_box()["y"] < 800
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_command_writes_the_same_view(clearhead, fixtures, visit, tmp_path):
    prompts = ["--clean-ids", "5,6,7", "--corrupt-ids", "5,9,7", "--answer-id", 3, "--edges", 30]
    page = tmp_path / "circuit.html"
    found = clearhead.json("circuit", "-m", fixtures / "gpt2", *prompts, "--html", page)
    tab = visit(page.as_uri())
    assert tab.page.locator(".edge").count() == len(found["edges"]) > 0
    figures = [found[name] for name in ("clean", "corrupt", "kept", "faithfulness")]
    assert numbers(tab.texts("main > p")[0]) == pytest.approx(figures, rel=1e-3)
    tab.click(".node.head >> nth=0")
    assert numbers(tab.cell("grid", (3, 3), 0, 0)) == [1]
