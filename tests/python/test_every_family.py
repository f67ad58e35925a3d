"""Every analysis on every family. Each is checked against a plain run, or against another."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import clearhead

FIXTURES = Path(__file__).parent.parent / "fixtures"
# Longer than the windows, and than the length at which LongRoPE changes.
CLEAN = np.random.default_rng(0).integers(5, 80, 45).tolist()
CORRUPT = [*CLEAN[:41], 81, 82, *CLEAN[43:]]
ANSWER, FOIL = 30, 77


def predicts_tokens(folder):
    return clearhead.info(folder).config.output in ("next-token", "masked-token")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(f.name for f in FIXTURES.iterdir() if predicts_tokens(f)))
def test_every_analysis(name, tiny):
    model = tiny(name)
    config = model.config
    paired = config.kind == "encoder-decoder"
    given = {"target": [0, 7, 8]} if paired else {}
    metric = {"answer": ANSWER, "foil": FOIL, **given}
    if config.output == "masked-token":
        metric["position"] = len(CLEAN) - 1
    first = "decoder.0." if paired else "blocks.0."

    def measure(ids, *edits):
        logits = model.run(ids, edits=list(edits), **given).logits[-1]
        return logits[ANSWER] - logits[FOIL]

    def near(value, share=1e-4):
        return pytest.approx(value, abs=share * 10, rel=share)

    clean, corrupt = measure(CLEAN), measure(CORRUPT)
    run = model.run(CLEAN, keep="*", **given)
    assert sorted(run.kept) == sorted(model.hook_names)
    assert all(np.isfinite(model.weight(each)).all() for each in model.weight_names)
    assert model.embed([CLEAN]).shape == (1, config.width)

    lens = model.lens(CLEAN, **metric)
    assert lens.metric[-1] == near(clean)
    biased = any(model.weight(w).any() for w in model.weight_names if w.split(".")[-1][0] == "b")
    if lens.direct is not None and not biased:
        assert lens.direct.biases == near(0)

    z = first + "attn.hook_z"
    swept = model.patch(CLEAN, CORRUPT, **metric)
    assert (swept.clean, swept.corrupt) == (near(clean), near(corrupt))
    assert swept.effects[0, 1] == near(measure(CORRUPT, clearhead.replace(z, run[z], head=1)))
    post = first + "mlp.hook_post"
    neuron = int(np.abs(run[post][-1]).argmax())
    swept = model.patch(CLEAN, site="neuron", layer=0, ablate="zero", **metric)
    assert swept.effects[0, neuron] == near(measure(CLEAN, clearhead.zero(post, index=neuron)))

    slope = (model.gradients(CLEAN, z, **metric)[z] * run[z]).sum()
    up, down = (measure(CLEAN, clearhead.scale(z, 1 + step)) for step in (1e-3, -1e-3))
    assert slope == near((up - down) / 2e-3, 0.01)
    shares = model.attribute(CLEAN, steps=4, **metric)
    assert shares.metric == near(clean)
    assert np.isfinite(shares.scores).all()
    if paired:
        return

    assert np.isfinite(model.heads(CLEAN).induction).all()
    assert model.ov(0, 1).shape == (config.width, config.width)
    if "ln_final.hook_scale" not in model.hook_names:
        with pytest.raises(clearhead.Error, match="post-norm"):
            model.edges(CLEAN, CORRUPT, **metric)
        return
    every = model.circuit(CLEAN, CORRUPT, edges=10**6, sizes=[0], **metric)
    assert [size.kept for size in every.curve] == [near(corrupt), near(clean)]


def test_a_sweep_takes_the_layers_that_have_its_site(tiny):
    model, metric = tiny("modernbert"), {"answer": ANSWER, "foil": FOIL, "position": 44}
    swept = model.patch(CLEAN, site="ln1.hook_normalized", ablate="zero", **metric)
    assert list(swept.layers) == list(range(1, model.config.layers))
    edit = clearhead.zero("blocks.1.ln1.hook_normalized", position=44)
    logits = model.run(CLEAN, edits=edit).logits[-1]
    assert swept.effects[0, 44] == pytest.approx(logits[ANSWER] - logits[FOIL], abs=1e-3)


def test_sizes_of_a_mixture_with_a_dense_layer(tiny):
    stored = json.loads((FIXTURES / "qwen3-moe/config.json").read_text())
    config = tiny("qwen3-moe").config
    assert config.experts == stored.get("num_local_experts", stored.get("num_experts"))
    assert config.experts_per_token == stored["num_experts_per_tok"]
    assert config.expert_width == stored["moe_intermediate_size"] != config.mlp_width


def test_a_text_models_own_first_token():
    stored = json.loads((FIXTURES / "gemma3-images/config.json").read_text())
    clearhead.load(FIXTURES / "gemma3-images", bos=True)
    assert "bos_token_id" not in stored


def test_keep_cannot_span_a_second_reading(tiny):
    options = {"keep": "blocks.1.hook_resid_post", "ignore_eos": True}
    for prompt, count in (CLEAN[:30], 11), (CLEAN, 3):
        kept = tiny("phi3").generate(prompt, max_tokens=count, **options).kept[options["keep"]]
        assert len(kept) == len(prompt) + count - 1
    with pytest.raises(clearhead.Error, match="again on passing 40 tokens"):
        tiny("phi3").generate(CLEAN[:30], max_tokens=12, **options)


def test_a_cache_that_has_slid_is_not_shared(tmp_path):
    folder = shutil.copytree(FIXTURES / "llama", tmp_path / "short")
    config = json.loads((folder / "config.json").read_text()) | {"max_position_embeddings": 40}
    (folder / "config.json").write_text(json.dumps(config))
    options = {"max_tokens": 30, "slide": True, "ignore_eos": True, "temperature": 0}
    results = clearhead.load(folder).generate([CLEAN[:20]] * 34, **options)
    assert results[-1].ids == results[0].ids
