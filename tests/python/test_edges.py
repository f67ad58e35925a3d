"""Edge scores, and heads' QK and OV circuits, against PyTorch."""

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
)

from clearhead import InputError, kl

pytestmark = pytest.mark.filterwarnings(SMALL_GAPS)
METHODS = {"eap": {"method": "eap"}, "eap-ig": {}, "two-steps": {"steps": 2}}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", FAMILIES)
def test_every_score_matches_autograd(tiny, name, method):
    found, wanted = tiny(name).edges(CLEANS, CORRUPTS, **LEADS, **METHODS[method]), expected(name)
    assert sorted(ends(found)) == sorted(wanted["edges"])
    assert_close(in_order(found, wanted["edges"]), wanted[method][0])
    assert_close(in_order(found, wanted["edges"], "error"), wanted[method][1])
    sizes = [abs(edge.score) for edge in found]
    assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", ["llama", "gemma2"])
def test_every_metric_scores_edges(tiny, name, metric):
    found = tiny(name).edges(CLEAN, CORRUPT, metric=METRICS[metric], steps=3)
    wanted = expected(name)
    assert_close(in_order(found, wanted["edges"]), wanted[f"metrics/{metric}/edges"])
    assert np.isnan(found[0].error)


def test_more_pairs_than_one_batch_holds(tiny):
    many = {role: tokens * 60 for role, tokens in LEADS.items()}
    found = tiny("llama").edges(CLEANS * 60, CORRUPTS * 60, **many, method="eap")
    wanted = expected("llama")
    assert_close(in_order(found, wanted["edges"]), wanted["eap"][0])
    assert_close(in_order(found, wanted["edges"], "error"), wanted["eap"][1] * np.sqrt(3 / 239))


def test_progress_counts_pairs(tiny):
    calls = []
    tiny("gpt2").edges(CLEANS, CORRUPTS, **LEADS, progress=lambda *call: calls.append(call[1:]))
    assert calls[-1] == (4, 4)


@pytest.mark.parametrize("method", ["edges", "circuit"])
@pytest.mark.parametrize(
    ("name", "reason"), [("bert", "bert model.* post-norm"), ("t5", "t5 model.* encoder-decoder")]
)
def test_other_architectures_are_refused_by_name(tiny, method, name, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        getattr(tiny(name), method)(CLEAN, CORRUPT, **LEAD)
    assert refusal.value.kind == "unsupported"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (LEAD | {"steps": 0}, "steps.* is 0"),
        (LEAD | {"method": "acdc"}, "acdc"),
        ({"metric": kl(), "method": "eap"}, "KL divergence has no gradient.*eap-ig"),
        ({}, "give an answer or a .?metric"),
    ],
)
def test_bad_options(tiny, options, message):
    with pytest.raises(InputError, match=message):
        tiny("gpt2").edges(CLEAN, CORRUPT, **options)


@pytest.mark.parametrize("name", FAMILIES)
def test_qk_and_ov_of_the_last_head(tiny, name):
    model, wanted = tiny(name), expected(name)
    head = wanted["composition/q"].shape[1] - 1
    assert_close(model.qk(1, head)[::3, ::4], wanted["qk"])
    assert_close(model.ov(1, head)[::3, ::4], wanted["ov"])


@pytest.mark.parametrize("kind", "qkv")
@pytest.mark.parametrize("name", FAMILIES)
def test_composition(tiny, name, kind):
    assert_close(tiny(name).composition(kind), expected(name)[f"composition/{kind}"])


def test_a_head_that_is_not_there(tiny):
    with pytest.raises(InputError, match="head 3"):
        tiny("gpt2").qk(0, 3)
    with pytest.raises(InputError, match="layer 2"):
        tiny("gpt2").ov(2, 0)
    with pytest.raises(InputError, match="encoder-decoder"):
        tiny("t5").composition("q")
