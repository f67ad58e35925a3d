"""Autoencoders in the forward pass, against what tests/reference/make_saes.py recorded."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file

from clearhead import add, apply, load_sae, replace, splice, zero

SAES = Path(__file__).parent.parent / "expected/saes"
RECORDED = load_file(SAES / "recorded.safetensors")
with safe_open(SAES / "recorded.safetensors", "numpy") as file:
    CASES = json.loads(file.metadata()["cases"])
IDS = [40, 7, 211, 98, 13, 150, 77, 260, 31]
CORRUPT = [40, 8, 211, 98, 14, 150, 77, 261, 31]
ANSWER, FOIL = 20, 34
FEATURE, POSITION, VALUE = 3, 4, 2.5
FIRST = "blocks.0.hook_resid_pre"
STEERED = ["standard", "sparsify-transcoder"]
pytestmark = pytest.mark.filterwarnings("ignore:.*explains only")  # They are random.


@pytest.fixture
def load(tiny):
    def load(case):
        model, paths = CASES[case]
        return tiny(model), *(load_sae(SAES / name, subfolder) for name, subfolder in paths)

    return load


def assert_recorded(found, key):
    wanted = RECORDED[key]
    assert_allclose(found, wanted, rtol=0, atol=3e-5 * np.abs(wanted).max(), err_msg=key)


@pytest.mark.parametrize("variant", ["plain", "error", "plain-edited", "error-edited"])
@pytest.mark.parametrize("case", CASES)
def test_features_logits_and_gradients_match_the_library(load, case, variant):
    model, *saes = load(case)
    edits = [splice(sae, error_term=variant.startswith("error")) for sae in saes]
    if variant.endswith("edited"):
        edits.append(replace(saes[0].features, VALUE, position=POSITION, index=FEATURE))
    keep = [sae.features for sae in saes]
    run = model.run(IDS, keep=keep, edits=edits)
    found = model.gradients(IDS, [FIRST, *keep], answer=ANSWER, foil=FOIL, edits=edits)
    for i, name in enumerate(keep):
        assert_recorded(run[name], f"{case}/{variant}/features-{i}")
        assert_recorded(found.kept[name], f"{case}/{variant}/features-{i}")
        assert_recorded(found[name], f"{case}/{variant}/features-{i}/gradient")
    assert_recorded(run.logits[:, ANSWER : FOIL + 1], f"{case}/{variant}/logits")
    assert_recorded(found[FIRST], f"{case}/{variant}/first/gradient")


@pytest.mark.parametrize("case", CASES)
def test_the_error_term_changes_no_bit(load, case):
    model, *saes = load(case)
    edits = [splice(sae, error_term=True) for sae in saes]
    plain = model.run(IDS).logits
    assert_array_equal(model.run(IDS, keep=saes[0].features, edits=edits).logits, plain)
    # An edit makes it decode, though this one changes nothing.
    assert_array_equal(model.run(IDS, edits=[*edits, add(saes[0].features, 0)]).logits, plain)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("variant", ["plain", "error"])
@pytest.mark.parametrize("case", STEERED)
def test_generating_with_a_feature_held_high(load, case, variant, beams):
    model, sae = load(case)
    edits = [
        splice(sae, error_term=variant == "error"),
        replace(sae.features, VALUE, index=FEATURE),
    ]
    found = model.generate(IDS, max_tokens=6, temperature=0, beams=beams, edits=edits)
    assert found.ids == RECORDED[f"{case}/{variant}/beams-{beams}/ids"].tolist()
    assert_recorded(found.logprobs, f"{case}/{variant}/beams-{beams}/logprobs")


@pytest.mark.parametrize("variant", ["plain", "error"])
@pytest.mark.parametrize("case", STEERED)
@pytest.mark.filterwarnings("ignore:the clean and corrupt metrics differ")
def test_patching_the_features_of_each_position(load, case, variant):
    model, sae = load(case)
    edits = [splice(sae, error_term=variant == "error")]
    found = model.patch(
        IDS, CORRUPT, answer=ANSWER, foil=FOIL, site=sae.features, by="position", edits=edits
    )
    assert_allclose(found.effects, RECORDED[f"{case}/{variant}/patched"][None], atol=3e-5)


@pytest.mark.parametrize("case", ["topk", "transcoder-skip", "z-one-head"])
def test_each_text_of_a_batch_has_its_own_features(load, case):
    model, sae = load(case)
    runs = model.run([CORRUPT[:5], IDS, IDS[:3]], keep=sae.features, edits=[splice(sae)])
    assert_recorded(runs[1].logits[:, ANSWER : FOIL + 1], f"{case}/plain/logits")
    assert_recorded(runs[1][sae.features], f"{case}/plain/features-0")
    assert_allclose(runs[2][sae.features], RECORDED[f"{case}/plain/features-0"][:3], atol=1e-4)


def test_a_splice_keeps_to_its_positions(load):
    model, sae = load("standard")
    weights, hook = load_file(SAES / "standard/sae_weights.safetensors"), sae.config.hook
    wanted = model.run(IDS, keep=hook)[hook].copy()
    rebuilt = RECORDED["standard/plain/features-0"] @ weights["W_dec"] + weights["b_dec"]
    wanted[[2, 5]] = rebuilt[[2, 5]]
    found = model.run(IDS, keep=hook, edits=[splice(sae, position=[2, 5])])
    assert_allclose(found[hook], wanted, atol=1e-4)


def test_a_callback_may_edit_the_features(load):
    model, sae = load("gated")

    def raise_one(features, _):
        features[POSITION, FEATURE] = VALUE

    run = model.run(IDS, edits=[splice(sae, error_term=True), apply(sae.features, raise_one)])
    assert_recorded(run.logits[:, ANSWER : FOIL + 1], "gated/error-edited/logits")


def test_without_features_only_the_bias_is_written(load):
    model, sae = load("transcoder")
    hook = "blocks.0.hook_mlp_out"
    run = model.run(IDS, keep=hook, edits=[splice(sae), zero(sae.features)])
    bias = load_file(SAES / "transcoder/sae_weights.safetensors")["b_dec"]
    assert_allclose(run[hook], np.tile(bias, (len(IDS), 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("case", "centre"), [("centred", False), ("standard", True), ("old-on-rms", True)]
)
def test_centre_takes_the_place_of_what_the_files_say(tiny, case, centre):
    weights = load_file(SAES / case / "sae_weights.safetensors")
    sae = load_sae(SAES / case, centre=centre)
    edits = [splice(sae, error_term=True)]
    run = tiny(CASES[case][0]).run(IDS, keep=[sae.config.hook, sae.features], edits=edits)
    x = run[sae.config.hook]
    x = x - centre * x.mean(-1, keepdims=True) - weights["b_dec"]
    wanted = np.maximum(x @ weights["W_enc"] + weights["b_enc"], 0)
    assert_allclose(run[sae.features], wanted, atol=1e-5)


def test_a_pickle_keeps_the_options_and_survives_a_change_of_folder(tiny, monkeypatch, tmp_path):
    monkeypatch.chdir(SAES)
    moved = load_sae("standard", hook="blocks.0.hook_resid_post")  # The same vectors.
    pickled = pickle.dumps([splice(moved, error_term=True), moved])
    monkeypatch.chdir(tmp_path)
    edit, sae = pickle.loads(pickled)
    assert sae.features == "blocks.0.hook_resid_post.hook_sae_acts_post"
    run = tiny("gpt2").run(IDS, keep=sae.features, edits=[edit])
    assert_recorded(run[sae.features], "standard/error/features-0")
    assert_recorded(run.logits[:, ANSWER : FOIL + 1], "standard/error/logits")
