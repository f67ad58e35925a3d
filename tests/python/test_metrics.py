"""Each metric's value and gradient, against PyTorch."""

import numpy as np
import pytest
from circuit_cases import (
    CLEAN,
    CORRUPT,
    LEAD,
    METRICS,
    SMALL_GAPS,
    assert_close,
    expected,
    function,
)

from clearhead import InputError, kl, logit_diff, logprob, prob_diff

pytestmark = pytest.mark.filterwarnings(SMALL_GAPS)
START = "blocks.0.hook_resid_pre"
NAMES = ["llama", "gemma2"]  # Gemma caps its logits.


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", NAMES)
def test_values_sweeps_and_estimates(tiny, name, metric):
    for estimate, key in [(False, "sweep"), (True, "estimate")]:
        swept = tiny(name).patch(CLEAN, CORRUPT, metric=METRICS[metric], estimate=estimate)
        assert_close([swept.clean, swept.corrupt], expected(name)[f"metrics/{metric}/values"])
        assert_close(swept.effects, expected(name)[f"metrics/{metric}/{key}"], key)


@pytest.mark.parametrize("metric", [metric for metric in METRICS if metric != "kl"])
@pytest.mark.parametrize("name", NAMES)
def test_gradients(tiny, name, metric):
    found = tiny(name).gradients(CORRUPT, START, metric=METRICS[metric])
    assert_close(found.metric, expected(name)[f"metrics/{metric}/values"][1])
    assert_close(found[START][:, ::5], expected(name)[f"metrics/{metric}/gradient"])


def test_kl_needs_two_runs(tiny):
    with pytest.raises(InputError, match="KL"):
        tiny("llama").gradients(CORRUPT, START, metric=kl())
    with pytest.raises(InputError, match="KL divergence has no gradient"):
        tiny("llama").patch(CLEAN, metric=kl(), ablate="zero", estimate=True)


def test_a_sweep_needs_only_a_number(tiny):
    shapes = set()

    def value_only(logits):
        shapes.add(logits.shape)
        return function(logits)[0]

    swept = tiny("llama").patch(CLEAN, CORRUPT, metric=value_only)
    assert_close(swept.effects, expected("llama")["metrics/function/sweep"])
    assert shapes == {(9, 301)}


def test_each_prompt_may_have_its_own(tiny):
    model, count, wanted = tiny("llama"), len(METRICS), expected("llama")
    prompts, metrics = ([CLEAN] * count, [CORRUPT] * count), list(METRICS.values())
    swept = model.patch(*prompts, metric=metrics)
    for effects, metric in zip(swept.effects, METRICS, strict=True):
        assert_close(effects, wanted[f"metrics/{metric}/sweep"], metric)
    kept = model.circuit(*prompts, metric=metrics, edges=wanted["edges"][::2]).kept
    assert_close(kept, np.mean([wanted[f"metrics/{metric}/kept"] for metric in METRICS]))


def test_a_set_counts_a_token_once(tiny):
    metric = prob_diff([20, 21, 140, 20], np.array([7, 34, 34]))
    found = tiny("llama").gradients(CLEAN, START, metric=metric)
    assert_close(found.metric, expected("llama")["metrics/prob-diff/values"][0])


def test_integrated_gradients_add_up_to_any_metric(tiny):
    found = tiny("llama").attribute(CLEAN, metric=METRICS["prob-diff"])
    assert_close(found.metric, expected("llama")["metrics/prob-diff/values"][0])
    assert found.scores.sum() == pytest.approx(found.metric - found.baseline_metric, rel=0.05)


@pytest.mark.parametrize("method", ["patch", "edges", "circuit"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda x: x[-1], r"returned shape \[301\], but must return one finite number.*\[9, 301\]"),
        (lambda x: None, "returned None"),
        (lambda x: (np.nan, x), "returned -?nan"),
    ],
)
def test_a_function_that_returns_no_number(tiny, method, bad, message):
    with pytest.raises(InputError, match=f" 1: .*{message}"):
        getattr(tiny("llama"), method)([CLEAN] * 2, [CORRUPT] * 2, metric=[function, bad])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda x: x[-1, 3], r"must return \(value, gradient\)"),
        (lambda x: (x[-1, 3], x[-1]), r"shape \[301\], but the logits have \[9, 301\]"),
        (lambda x: (x[-1, 3], np.full_like(x, np.inf)), "not finite"),
    ],
)
def test_a_function_that_returns_no_gradient(tiny, bad, message):
    with pytest.raises(InputError, match=message):
        tiny("llama").gradients(CLEAN, START, metric=bad)
    with pytest.raises(InputError, match=message):
        tiny("llama").edges(CLEAN, CORRUPT, metric=bad)


def test_a_functions_own_error_comes_through(tiny):
    with pytest.raises(ZeroDivisionError):
        tiny("llama").circuit(CLEAN, CORRUPT, metric=lambda _: 1 // 0)
    swept = tiny("llama").patch(CLEAN, CORRUPT, metric=function)
    assert_close(swept.effects, expected("llama")["metrics/function/sweep"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": kl}, TypeError, r"must be kl\(\.\.\.\)"),
        ({"metric": "kl"}, TypeError, "metric"),
        ({"metric": kl(), **LEAD}, InputError, "not both"),
        ({"metric": logit_diff([])}, InputError, "no answer"),
        ({"metric": prob_diff([20, 301])}, InputError, "301"),
        ({"metric": logprob([20, 301])}, InputError, "301"),
        ({"metric": logit_diff("The dog bites")}, InputError, "The dog bites"),
        ({"metric": [kl(), kl()]}, InputError, "metric has 2 entries"),
    ],
)
def test_bad_metrics(tiny, options, error, message):
    with pytest.raises(error, match=message):
        tiny("llama").patch(CLEAN, CORRUPT, **options)
