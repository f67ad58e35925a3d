"""`features`. tests/python checks its numbers in depth; this checks the front."""

import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

SAES = Path(__file__).parent.parent / "expected/saes"
RECORDED = load_file(SAES / "recorded.safetensors")
IDS = ["--ids", "40,7,211,98,13,150,77,260,31"]
TEXTS = ["A cat sat on it.", "The dog bites the man.", "Rain in Spain"]
HOOK, NEURONS = "blocks.1.hook_resid_pre", "blocks.1.mlp.hook_post"
STANDARD = ["--sae", SAES / "standard"]


@pytest.fixture
def tiny(fixtures):
    return ["-m", fixtures / "gpt2"]


@pytest.fixture
def sparsify(fixtures):
    return [*IDS, "--sae", SAES / "sparsify", "--subfolder", "layers.0", "-m", fixtures / "llama"]


@pytest.fixture
def activations(clearhead, tiny, tmp_path):
    def keep(text, hook, *flags):
        clearhead("run", text, "--keep", hook, "-o", tmp_path / "run.safetensors", *tiny, *flags)
        return load_file(tmp_path / "run.safetensors")[hook]

    return keep


def encode(x):
    weights = load_file(SAES / "standard/sae_weights.safetensors")
    return np.maximum((x - weights["b_dec"]) @ weights["W_enc"] + weights["b_enc"], 0)


def test_json_has_each_tokens_features(clearhead, sparsify):
    found = clearhead.json("features", *sparsify, "--top", 2)
    wanted = RECORDED["sparsify/plain/features-0"]
    assert found["hook"] == "blocks.0.hook_resid_post.hook_sae_acts_post"
    assert found["top"] == [
        [{"index": i, "value": pytest.approx(row[i], 1e-4)} for i in np.argsort(-row)[:2]]
        for row in wanted
    ]
    assert found["active"] == 4


def test_the_table_says_what_the_json_does(clearhead, sparsify):
    found, done = clearhead.json("features", *sparsify), clearhead.run("features", *sparsify)
    shown = " ".join(done.stdout.decode().split())
    listed = [(str(each["index"]), f"{each['value']:.1f}") for row in found["top"] for each in row]
    assert re.findall(r"(\d+): (\d+\.\d)", shown) == listed
    assert f"explains {100 * found['explained_variance']:.1f}%" in shown
    assert f"from {found['loss']:.3f} to {found['spliced_loss']:.3f}" in shown
    assert done.stderr.decode().count("explains only") == 1


@pytest.mark.parametrize(
    ("flags", "hook", "centre"),
    [([], HOOK, 0), (["--centre"], HOOK, 1), (["--hook", "hook_embed"], "hook_embed", 0)],
)
def test_it_adds_the_bos_and_heeds_the_flags(clearhead, tiny, activations, flags, hook, centre):
    found = clearhead.json("features", TEXTS[0], *STANDARD, "--zero", "0.1", *flags, *tiny)
    x = activations(TEXTS[0], hook, "--bos", "--zero", "0.1")
    wanted = encode(x - centre * x.mean(-1, keepdims=True)).max(-1)
    assert [row[0]["value"] for row in found["top"]] == pytest.approx(wanted, 1e-4)


def assert_peaks(found, values, skipped=0):
    """`values` has an array for each text."""
    peaks = sorted(((x[skipped:].max(), i) for i, x in enumerate(values)), reverse=True)[:2]
    assert [(each["text"], each["position"], each["value"]) for each in found["examples"]] == [
        (i, skipped + values[i][skipped:].argmax(), pytest.approx(peak, 1e-4)) for peak, i in peaks
    ]


def test_searching_standard_input_for_a_feature(clearhead, tiny, activations):
    flags = ["--file", "-", *STANDARD, "--feature", 3, "--top", 2, "--window", 50, *tiny]
    found = clearhead.json("features", *flags, stdin="\n".join(TEXTS).encode())
    assert found["texts"] == 3
    values = [encode(activations(text, HOOK, "--bos"))[:, 3] for text in TEXTS]
    assert_peaks(found["indices"][0], values, 1)


def test_searching_for_neurons(clearhead, tiny, activations):
    command = ["features", *TEXTS, "--neuron", "1.36", "--neuron", "1.0", "--top", 2, *tiny]
    found, shown = clearhead.json(*command), clearhead(*command)
    values = [activations(text, NEURONS) for text in TEXTS]
    for index, each in zip([36, 0], found["indices"], strict=True):
        assert_peaks(each, [x[:, index] for x in values])
        first = each["examples"][0]
        row = shown.partition(f"Neuron {index}")[2].splitlines()[2]
        assert row.split()[:2] == [f"{first['value']:.2f}", str(first["text"])]
        assert f"[{first['tokens'][first['peak']]}]" in row


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["a"], 2, "--sae"),
        (["a", "--feature", 1], 2, "--sae"),
        (["a", *STANDARD, "--neuron", "0.1"], 2, "--neuron"),
        (["a", "b", *STANDARD], 2, "one text"),
        (["a", *STANDARD, "--top", 0], 2, "--top"),
        (["a", "--neuron", "5"], 2, "LAYER.NEURON"),
        (["a", "--neuron", "0.1", "--neuron", "1.1"], 2, "one layer"),
        (["a", "--neuron", "0.37"], 1, "37"),
        (["a", *STANDARD, "--feature", 24], 1, "24"),
        (["a", "--sae", SAES / "sparsify"], 1, "--subfolder"),
        (["a", "--sae", SAES / "topk"], 1, "36 numbers"),
    ],
)
def test_bad_input(clearhead, tiny, arguments, status, message):
    assert message in clearhead.error("features", *arguments, *tiny, status=status)
