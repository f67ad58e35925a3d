"""Choosing and checking circuits, against a plain recomputation in PyTorch."""

import itertools
import json
import shutil

import numpy as np
import pytest
from circuit_cases import (
    CLEAN,
    CLEANS,
    CORRUPT,
    CORRUPTS,
    FAMILIES,
    LEAD,
    LEADS,
    METRICS,
    SMALL_GAPS,
    assert_close,
    ends,
    expected,
    in_order,
    nodes_of,
    ratio_and_error,
)
from safetensors.numpy import save_file
from support.numpy_models import read_weights

import clearhead
from clearhead import InputError

pytestmark = pytest.mark.filterwarnings(SMALL_GAPS)
TOPS = [8, 20, 45]


def circuit(model, **options):
    return model.circuit(CLEANS, CORRUPTS, **LEADS, **options)


def recorded_edges(wanted, name):
    """Before pruning, and after."""
    return [list(itertools.compress(wanted["edges"], mask)) for mask in wanted[f"{name}/edges"]]


def assert_figures(found, wanted, name):
    kept, clean, corrupt = (wanted[key] for key in (f"{name}/kept", "clean", "corrupt"))
    assert found.kept == pytest.approx(kept.mean(), abs=5e-5)
    share = ratio_and_error(kept - corrupt, clean - corrupt)
    assert (found.faithfulness, found.error) == pytest.approx(share, rel=2e-3, abs=5e-4)


def assert_circuit(found, wanted, name):
    pruned = recorded_edges(wanted, name)[1]
    assert sorted(ends(found.edges)) == sorted(pruned)
    assert sorted(found.nodes) == sorted(nodes_of(pruned))
    means = wanted["clean"].mean(), wanted["corrupt"].mean()
    assert (found.clean, found.corrupt) == pytest.approx(means, abs=5e-5)
    assert_figures(found, wanted, name)


def variant(source, folder, **variation):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "clearhead", "based_on": config["model_type"], "variation": variation}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("share", [20, 35, 60, 90])
@pytest.mark.parametrize("name", FAMILIES)
def test_random_edges_are_pruned_and_checked(tiny, name, share):
    wanted = expected(name)
    found = circuit(tiny(name), edges=recorded_edges(wanted, f"random-{share}")[0])
    assert_circuit(found, wanted, f"random-{share}")
    assert (found.method, found.ablation, found.cases) == (None, "corrupt", 4)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_largest_edges_and_their_curve(tiny, name):
    found, wanted = circuit(tiny(name), edges=20, sizes=[45, 8]), expected(name)
    assert_circuit(found, wanted, "top-20")
    assert (found.method, found.top, found.all_edges) == ("eap-ig", 20, len(wanted["edges"]))
    scores = dict(zip(wanted["edges"], wanted["eap-ig"][0], strict=True))
    assert ends(found.edges) == sorted(ends(found.edges), key=lambda edge: -abs(scores[edge]))
    assert_close([edge.score for edge in found.edges], [scores[e] for e in ends(found.edges)])
    for point, top in zip(found.curve, TOPS, strict=True):
        pruned = recorded_edges(wanted, f"top-{top}")[1]
        assert (point.top, point.edges, point.nodes) == (top, len(pruned), len(nodes_of(pruned)))
        assert set(ends(found.curve_edges[: point.edges])) == set(pruned)
        assert_figures(point, wanted, f"top-{top}")


@pytest.mark.parametrize("name", FAMILIES)
def test_all_edges_give_the_clean_metric_and_none_the_corrupt_one(tiny, name):
    wanted = expected(name)
    for choice, side in [
        (wanted["edges"], "clean"),
        (10**6, "clean"),
        ([], "corrupt"),
        (0, "corrupt"),
    ]:
        found = circuit(tiny(name), edges=choice)
        assert found.kept == pytest.approx(wanted[side].mean(), abs=5e-5)
        assert found.faithfulness == pytest.approx(float(side == "clean"), abs=1e-3)
        assert len(found.edges) == (len(wanted["edges"]) if side == "clean" else 0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", ["llama", "gemma2"])
def test_every_metric_checks_a_circuit(tiny, name, metric):
    wanted = expected(name)
    found = tiny(name).circuit(CLEAN, CORRUPT, metric=METRICS[metric], edges=wanted["edges"][::2])
    values = [*wanted[f"metrics/{metric}/values"], wanted[f"metrics/{metric}/kept"]]
    assert_close([found.clean, found.corrupt, found.kept], values)


def test_pruning_goes_on_until_nothing_is_left_to_drop(tiny):
    path = [("input", "a0.h1.k"), ("a0.h1", "m1"), ("m1", "logits")]
    unread = [("input", "a0.h0.q"), ("a0.h0", "m0"), ("m0", "a1.h0.v")]
    unfed = [("a0.h2", "a1.h2.v"), ("a1.h2", "m1")]
    found = circuit(tiny("gpt2"), edges=unread + path + unfed + path)
    assert ends(found.edges) == path
    assert found.nodes == ["input", "a0.h1", "m1", "logits"]


@pytest.mark.parametrize("goal", [0.5, 0.97])
def test_a_faithfulness_takes_the_smallest_circuit_that_reaches_it(tiny, goal):
    found = circuit(tiny("llama"), faithfulness=goal)
    smaller = [point.faithfulness for point in found.curve if point.top < found.top]
    assert max(smaller) < goal <= found.faithfulness
    assert found.top < found.all_edges
    assert circuit(tiny("llama"), edges=found.edges).kept == pytest.approx(found.kept, abs=1e-5)


def test_more_pairs_than_one_batch_holds(tiny):
    wanted, many = expected("gemma2"), {role: tokens * 60 for role, tokens in LEADS.items()}
    edges = recorded_edges(wanted, "random-60")[0]
    found = tiny("gemma2").circuit(CLEANS * 60, CORRUPTS * 60, **many, edges=edges)
    assert found.kept == pytest.approx(wanted["random-60/kept"].mean(), abs=5e-5)


def test_a_circuit_carries_its_heads_patterns(tiny):
    found = circuit(tiny("llama"), edges=45, sizes=[])
    run = tiny("llama").run(CLEAN, keep="blocks.*.attn.hook_pattern")
    assert found.tokens == run.tokens
    assert set(found.patterns) == {node for node in found.nodes if node.startswith("a")} != set()
    for node, pattern in found.patterns.items():
        layer, head = node[1:].split(".h")
        assert_close(pattern, run[f"blocks.{layer}.attn.hook_pattern"][int(head)], node)


def test_without_a_causal_mask_no_prefix_is_shared(fixtures, tmp_path):
    model = clearhead.load(variant(fixtures / "gpt2", tmp_path, mask=False))
    wanted = expected("unmasked")
    scores = in_order(model.edges(CLEANS, CORRUPTS, **LEADS), wanted["edges"])
    assert_close(scores, wanted["eap-ig"][0])
    found = circuit(model, edges=recorded_edges(wanted, "random-60")[0])
    assert_circuit(found, wanted, "random-60")


def test_a_pre_norm_encoder(fixtures, tiny, tmp_path):
    folder = variant(fixtures / "bert", tmp_path, norm="before")
    weights = read_weights(folder)
    weights |= {"final_norm.weight": np.linspace(0.5, 2, 21), "final_norm.bias": np.zeros(21)}
    save_file({k: x.astype("f4") for k, x in weights.items()}, folder / "model.safetensors")
    model, question = clearhead.load(folder), LEAD | {"position": 2}
    runs = [model.run(ids, keep="blocks.0.hook_mlp_out") for ids in (CLEAN, CORRUPT)]
    clean, corrupt = (run.logits[2, 20] - run.logits[2, 34] for run in runs)
    edges = model.edges(CLEAN, CORRUPT, **question, method="eap")
    for chosen, metric in [(edges, clean), ([], corrupt)]:
        kept = model.circuit(CLEAN, CORRUPT, **question, edges=chosen).kept
        assert kept == pytest.approx(metric, abs=5e-5)

    # To cut all of a node's edges is to patch its output.
    hook = "blocks.0.hook_mlp_out"
    patched = model.run(CLEAN, edits=clearhead.replace(hook, runs[1][hook])).logits[2]
    others = [edge for edge in edges if edge.source != "m0"]
    kept = model.circuit(CLEAN, CORRUPT, **question, edges=others).kept
    assert kept == pytest.approx(patched[20] - patched[34], abs=5e-5)
    gradient = model.gradients(CLEAN, hook, **question)[hook]
    total = sum(edge.score for edge in edges if edge.source == "m0")
    assert total == pytest.approx(((runs[1][hook] - runs[0][hook]) * gradient).sum(), abs=5e-5)


@pytest.mark.parametrize(
    ("name", "edge"),
    [
        ("gpt2", ("m1", "a0.h0.q")),
        ("gpt2", ("a0.h0", "a0.h1.v")),
        ("gpt2", ("a0.h3", "logits")),
        ("gpt2", ("input", "a1.h0")),
        ("gpt-neox", ("a0.h0", "m0")),  # Its attention and MLP run side by side.
    ],
)
def test_an_edge_that_is_not_there(tiny, name, edge):
    with pytest.raises(InputError, match='no edge from "{}" to "{}"'.format(*edge)):
        circuit(tiny(name), edges=[edge])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": 5, "faithfulness": 0.5}, "only one of"),
        ({"edges": -1}, "0 or more"),
        ({"faithfulness": 1.5}, "is 1.5"),
        ({"faithfulness": float("nan")}, "faithfulness"),
        ({"edges": [("input", "logits")], "sizes": [3]}, "leave out .?sizes"),
    ],
)
def test_bad_choices(tiny, options, message):
    with pytest.raises(InputError, match=message):
        circuit(tiny("gpt2"), **options)


@pytest.mark.parametrize("method", ["patch", "edges", "circuit"])
def test_a_pair_of_unequal_length_is_named(tiny, method):
    corrupts = [*CORRUPTS[:2], CORRUPTS[2][:-2], CORRUPTS[3]]
    with pytest.raises(
        InputError, match=r" 2: the clean prompt has 7 tokens and the corrupt one 5"
    ):
        getattr(tiny("gpt2"), method)(CLEANS, corrupts, **LEADS)


@pytest.mark.parametrize("method", ["patch", "edges", "circuit"])
def test_a_pair_that_the_metric_cannot_tell_apart_is_named(tiny, method):
    model, text = tiny("llama"), "The dog bites the man"
    with pytest.warns(UserWarning, match=f'differ by only 0.000 in case 1, "{text}"'):
        getattr(model, method)([CLEAN, text], [CORRUPT, text], **LEAD)


def test_no_circuit_explains_no_difference(tiny):
    with pytest.raises(InputError, match='both the clean and the corrupt prompt \\("The dog"\\)'):
        tiny("llama").circuit("The dog", "The dog", **LEAD)
