"""An autoencoder that tests/reference/train_sae.py trained on GPT-2, against SAELens's wrapper."""

import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import clearhead
from clearhead import load_sae, splice

FOLDER = os.environ.get("CLEARHEAD_TRAINED_SAE")
EARLIER, ANSWER, FOIL = "blocks.2.hook_resid_pre", 262, 257
pytestmark = [
    pytest.mark.models,
    pytest.mark.skipif(not FOLDER, reason="CLEARHEAD_TRAINED_SAE is not set"),
    pytest.mark.filterwarnings("error"),
]


@pytest.fixture(scope="module")
def model():
    return clearhead.load("openai-community/gpt2")


@pytest.fixture(scope="module")
def expected():
    return load_file(Path(FOLDER) / "recorded.safetensors")


@pytest.mark.parametrize("variant", ["plain", "error"])
def test_features_logits_and_gradients(model, expected, variant):
    sae, ids = load_sae(FOLDER), expected["ids"][0].tolist()
    edits = [splice(sae, error_term=variant == "error")]
    run = model.run(ids, keep=sae.features, edits=edits)
    found = model.gradients(ids, [EARLIER, sae.features], answer=ANSWER, foil=FOIL, edits=edits)
    for name, array in {
        "features": run[sae.features],
        "logits": run.logits,
        "features/gradient": found[sae.features],
        "earlier/gradient": found[EARLIER],
    }.items():
        wanted = expected[f"{variant}/{name}"][1:]  # The first vector is huge, and would hide all.
        gap, size = np.abs(array[1:] - wanted).max(), np.abs(wanted).max()
        print(f"{variant}/{name} differs by {gap:.1e}, and its largest value is {size:.3g}")
        assert gap < 1e-4 * size, name


def test_quality(model, expected):
    for ids, wanted in zip(expected["ids"], expected["quality"], strict=True):
        found = model.features(ids.tolist(), load_sae(FOLDER))
        figures = [found.explained_variance, found.loss, found.spliced_loss]
        print("explained variance, loss and spliced loss:", np.round(figures, 4), wanted)
        assert figures == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("hook", ["blocks.1.hook_resid_pre", "blocks.6.hook_mlp_out"])
def test_the_wrong_hook_point_is_noticed(model, expected, hook):
    with pytest.warns(UserWarning, match="explains only"):
        model.run(expected["ids"][0].tolist(), edits=[splice(load_sae(FOLDER, hook=hook))])


def test_another_model_of_the_same_width_is_noticed(expected):
    sae = load_sae(FOLDER, hook="blocks.3.hook_resid_pre")  # distilgpt2 has no layer 6.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        clearhead.load("distilbert/distilgpt2").features(expected["ids"][0].tolist(), sae)
    assert sum("trained on" in str(each.message) for each in caught) == 1
