"""The questions that tests/reference/make_circuits.py put to PyTorch, and its answers."""

import functools
import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from safetensors import safe_open

from clearhead import kl, logit_diff, logprob, prob_diff

FAMILIES = ["gpt2", "gpt-neox", "llama", "gemma2"]
# They start alike, and first differ at positions 3, 1, 6 (the last) and 2.
PAIRS = [
    ([5, 41, 17, 99, 23, 150, 8, 77, 200], [5, 41, 17, 63, 23, 150, 250, 77, 200]),
    ([5, 12, 280, 33, 90], [5, 170, 280, 33, 90]),
    ([5, 41, 60, 61, 62, 130, 44], [5, 41, 60, 61, 62, 130, 211]),
    ([5, 41, 18, 240, 7, 19, 111, 54, 87], [5, 41, 222, 101, 7, 19, 111, 54, 87]),
]
CLEANS, CORRUPTS = map(list, zip(*PAIRS, strict=True))
LEADS = {"answer": [20, 7, 290, 64], "foil": [34, 150, 3, 65]}
CLEAN, CORRUPT = PAIRS[0]
LEAD = {"answer": 20, "foil": 34}
REFERENCE = [list(range(30, 39)), list(range(200, 205)), list(range(90, 108, 2)), CORRUPT[::-1]]
# Random weights leave some pairs' metrics close together.
SMALL_GAPS = "ignore:the clean and corrupt metrics differ by only"


def function(logits):
    gradient = np.zeros_like(logits)
    gradient[:, 20] = 1 - np.tanh(logits[:, 20]) ** 2
    gradient[1, 34], gradient[-1, 7] = logits[-1, 7], logits[1, 34]
    return np.tanh(logits[:, 20]).sum() + logits[1, 34] * logits[-1, 7], gradient


METRICS = {
    "sets": logit_diff([20, 21, 140], {34, 7}),
    "prob-diff": prob_diff([20, 21, 140], {34, 7}),
    "prob": prob_diff([20, 21, 140]),
    "logprob": logprob(20),
    "phrase": logprob([20, 150, 9]),
    "kl": kl(),
    "function": function,
}


@functools.cache
def expected(name):
    path = Path(__file__).parents[1] / f"expected/hooks/circuits-{name}.safetensors"
    with safe_open(path, "numpy") as file:
        edges = [tuple(edge) for edge in json.loads(file.metadata()["edges"])]
        return {key: file.get_tensor(key) for key in file.keys()} | {"edges": edges}


def assert_close(actual, wanted, label=""):
    assert np.shape(actual) == np.shape(wanted), label
    assert_allclose(actual, wanted, atol=1e-4 * np.nanmax(np.abs(wanted)), rtol=0, err_msg=label)


def ends(edges):
    return [(edge.source, edge.target) for edge in edges]


def nodes_of(edges):
    return {name for s, t in edges for name in (s, t[:-2] if t.startswith("a") else t)}


def in_order(edges, names, field="score"):
    values = {(edge.source, edge.target): getattr(edge, field) for edge in edges}
    return np.array([values[name] for name in names])


def standard_error(values):
    return np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def ratio_and_error(tops, bottoms):
    """A ratio of means over the first axis, and its standard error by the delta method."""
    bottoms = np.reshape(bottoms, (-1,) + (1,) * (np.ndim(tops) - 1))
    ratio = np.mean(tops, axis=0) / bottoms.mean()
    return ratio, standard_error(tops - ratio * bottoms) / abs(bottoms.mean())
