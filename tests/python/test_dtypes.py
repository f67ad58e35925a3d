"""bf16 and int8 against f32, which other tests hold to transformers."""

import functools

import numpy as np
import pytest

import clearhead

NARROW = ["bf16", "int8"]
# The mean KL divergence from f32, and the share of top tokens that change, for PyTorch's bf16 and
# llama.cpp's Q8_0. The benchmark takes them on eight windows of Tiny Shakespeare.
PEERS = {
    "openai-community/gpt2": {"bf16": (1.72e-2, 0.115), "int8": (4.95e-2, 0.139)},
    "HuggingFaceTB/SmolLM2-135M-Instruct": {"bf16": (9.43e-4, 0.030), "int8": (3.96e-3, 0.046)},
}


@pytest.fixture
def shakespeare(public_data):
    return (public_data / "text/tinyshakespeare.txt").read_text()[:20_000]


def log_softmax(logits):
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@pytest.mark.models
@pytest.mark.parametrize("name", PEERS)
def test_decoders_stay_as_close_as_their_peers(shakespeare, name):
    ids = clearhead.load_tokenizer(name).tokenize(shakespeare)[:1024]
    exact = log_softmax(clearhead.load(name).run(ids).logits)
    for dtype in NARROW:
        rounded = log_softmax(clearhead.load(name, dtype=dtype).run(ids).logits)
        drift = exact - rounded
        divergence, changed = PEERS[name][dtype]
        # GPT-2's outliers, which the peers round, are kept exact.
        margin = 0.1 if name.endswith("gpt2") else 1.1
        assert 0 < (np.exp(exact) * drift).sum(-1).mean() < margin * divergence
        assert (rounded.argmax(-1) != exact.argmax(-1)).mean() < 1.1 * changed
        assert np.exp(drift[np.arange(1023), ids[1:]].mean()) == pytest.approx(1, abs=0.02)


@pytest.mark.models
def test_embeddings_keep_their_direction(shakespeare):
    lines = [line for line in shakespeare.splitlines() if line][:400]
    load = functools.partial(clearhead.load, "sentence-transformers/all-MiniLM-L6-v2")
    exact = load().embed(lines)
    for dtype in NARROW:
        assert (load(dtype=dtype).embed(lines) * exact).sum(-1).min() >= 0.999


@pytest.mark.models
@pytest.mark.parametrize("dtype", NARROW)
def test_t5_translates_despite_its_huge_activations(dtype):
    model = clearhead.load("google-t5/t5-small", dtype=dtype)
    written = model.generate("translate English to German: The house is wonderful.", temperature=0)
    assert written.text.strip() == "Das Haus ist wunderbar."


@pytest.mark.parametrize("dtype", NARROW)
def test_the_glass_box_at_a_narrower_dtype(fixtures, tiny, dtype):
    model, exact = clearhead.load(fixtures / "gpt2", dtype=dtype), tiny("gpt2")
    ids = list(range(5, 25))
    assert model.runtime.dtype == dtype
    for name in ("embed.W_E", "blocks.1.attn.W_Q", "blocks.0.mlp.W_out"):
        error = np.linalg.norm(model.weight(name) - exact.weight(name))
        assert 0 < error < 0.01 * np.linalg.norm(exact.weight(name))
    assert np.array_equal(model.weight("pos_embed.W_pos"), exact.weight("pos_embed.W_pos"))

    # Patching the whole stream gives the other prompt's run, to the last bit.
    hook = "blocks.1.hook_resid_pre"
    clean = model.run(ids, keep=[hook])
    patched = model.run(ids[::-1], edits=[clearhead.replace(hook, clean[hook])])
    assert np.array_equal(patched.logits, clean.logits)
    assert not np.array_equal(clean.logits, exact.run(ids).logits)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["gpt2", "llama", "granite-moe", "t5-gated", "modernbert"])
def test_int4_is_the_model_that_its_weights_describe(fixtures, tiny, name):
    model, exact = clearhead.load(fixtures / name, dtype="int4"), tiny(name)
    first = "decoder.0." if name == "t5-gated" else "blocks.0."
    for weight, limit in [("attn.W_Q", 0.11), ("attn.W_V", 0.03), ("attn.W_O", 0.11)]:
        true = exact.weight(first + weight)
        assert (
            0 < np.linalg.norm(model.weight(first + weight) - true) < limit * np.linalg.norm(true)
        )

    # The heads' outputs are a plain product of their values with those weights.
    ids, given = list(range(5, 25)), {"target": [0, 7, 8]} if name == "t5-gated" else {}
    z, result = first + "attn.hook_z", first + "attn.hook_result"
    run = model.run(ids, keep=[z, result], **given)
    expected = np.einsum("phd,hdw->phw", run[z], model.weight(first + "attn.W_O"))
    assert np.linalg.norm(run[result] - expected) < 0.02 * np.linalg.norm(expected)
    metric = {"answer": 30, **given} | ({"position": 3} if name == "modernbert" else {})
    assert np.abs(model.gradients(ids, z, **metric)[z]).sum() > 0


def test_an_unknown_dtype_is_refused(fixtures):
    with pytest.raises(clearhead.Error, match="use f32, bf16, int8 or int4"):
        clearhead.load(fixtures / "gpt2", dtype="f16")
