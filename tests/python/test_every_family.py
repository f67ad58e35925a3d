"""Every analysis on every family. Each is checked against a plain run, or against another."""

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
