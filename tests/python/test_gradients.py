"""Gradients at hook points, against autograd and against the slope of the forward pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clearhead
from clearhead import InputError, add, at

CLEAN = "When John and Mary went to the shops, John gave the bag to"
CORRUPT = "When John and Mary went to the shops, Mary gave the bag to"
IDS = list(range(10, 21))
FAMILIES = ["gpt2", "qwen3", "mistral", "gemma2", "gpt-neox"]
FAMILIES += ["bert", "bert-classifier", "marian", "t5-gated"]


def asking(model):
    """What `run` takes, what `gradients` takes beside it, and the row of logits that is meant."""
    if model.config.output == "masked-token":
        return {}, {"position": 4}, 4
    target = {"target": [7, 8, 9, 30]} if model.config.kind == "encoder-decoder" else {}
    return target, {}, -1


def assert_slopes(model, keep, edits=()):
    """A small step along each gradient must change the metric by as much as it promises."""
    both, own, row = asking(model)
    found = model.gradients(IDS, keep, answer=1, foil=0, edits=edits, **both, **own)

    def metric(*more):
        logits = model.run(IDS, edits=[*edits, *more], **both).logits[row]
        return logits[1] - logits[0]

    assert found.metric == pytest.approx(metric(), abs=1e-4)
    random = np.random.default_rng(0)
    for name, gradient in found.gradients.items():
        value = found.kept[name]
        size = np.sqrt(np.mean(value[np.isfinite(value)] ** 2))
        direction = gradient / max(np.abs(gradient).max(), 1e-9) + random.uniform(
            -0.3, 0.3, value.shape
        )
        step = (3e-3 * size * direction).astype(np.float32)
        slope = (metric(add(name, step)) - metric(add(name, -step))) / 2
        assert slope == pytest.approx(np.sum(gradient * step), rel=0.03, abs=2e-5), name
    return found


@pytest.mark.parametrize("name", FAMILIES)
def test_every_hook_point_has_the_slope_of_the_forward_pass(tiny, name):
    assert sorted(assert_slopes(tiny(name), "*").gradients) == sorted(tiny(name).hook_names)


@pytest.mark.parametrize(
    "hook",
    [
        "attn.hook_k",
        "attn.hook_rot_q",
        "attn.hook_attn_scores",
        "attn.hook_pattern",
        "attn.hook_z",
        "attn.hook_result",
    ]
    + [
        "ln2.hook_scale",
        "ln1.hook_normalized",
        "mlp.hook_pre",
        "mlp.hook_pre_linear",
        "hook_mlp_out",
    ],
)
def test_gradients_pass_through_edits(tiny, hook):
    name, where = f"blocks.1.{hook}", {"head": 0} if hook.startswith("attn") else {}
    edits = [
        clearhead.scale(name, 1.7, **where),
        clearhead.replace(name, 0.3, position=8),
        add(name, 0.1, position=-1),
    ]
    assert_slopes(tiny("llama"), ["hook_embed", "blocks.1.*"], edits)


def test_a_callback_is_refused(tiny):
    with pytest.raises(InputError, match="callback at hook_pos_embed to hook_embed"):
        tiny("gpt2").gradients(IDS, "*", edits=clearhead.apply("hook_pos_embed", lambda x, _: x))


def test_a_part_of_a_hook_point(tiny):
    name = "blocks.0.attn.hook_pattern"
    whole = tiny("gpt2").gradients(IDS, name)
    part = tiny("gpt2").gradients(IDS, at(name, head=2, position=[7, 3]))
    assert_array_equal(part[name], whole[name][2:3, [7, 3]])
    assert whole.answer.id == tiny("gpt2").run(IDS).logits[-1].argmax()


def test_every_measure_is_a_choice_of_logit_gradients(tiny):
    model = tiny("gpt2")
    logits = model.run(IDS).logits.astype(float)
    logprobs = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    of_loss = (np.exp(logprobs) - np.eye(logits.shape[1])[[*IDS[1:], 0]]) / (len(IDS) - 1)
    of_loss[-1] = 0
    of_logprob = np.zeros_like(logits)
    of_logprob[5] = np.eye(logits.shape[1])[3] - np.exp(logprobs[5])
    for options, given, metric in [
        ({"measure": "loss"}, of_loss, model.score(IDS).loss),
        ({"measure": "logprob", "answer": 3, "position": 5}, of_logprob, logprobs[5, 3]),
    ]:
        found = model.gradients(IDS, "hook_embed", **options)
        assert found.metric == pytest.approx(metric, abs=1e-4)
        general = model.gradients(IDS, "hook_embed", logit_gradients=given)
        assert_allclose(found["hook_embed"], general["hook_embed"], atol=1e-5)
    with pytest.raises(InputError, match=r"the logits have \[11,"):
        model.gradients(IDS, "hook_embed", logit_gradients=of_loss[1:])


@pytest.mark.parametrize(("dtype", "error"), [("bf16", 0.03), ("int8", 0.15)])
def test_narrow_weights_give_nearly_the_same_gradients(tiny, fixtures, dtype, error):
    models = [tiny("gpt2"), clearhead.load(fixtures / "gpt2", dtype=dtype)]
    wide, narrow = (
        model.gradients(IDS, "hook_embed", answer=3, measure="logprob")["hook_embed"]
        for model in models
    )
    assert 0 < np.linalg.norm(narrow - wide) < error * np.linalg.norm(wide)


@pytest.mark.parametrize("name", ["gpt2", "llama", "gemma2", "bert", "bart"])
def test_integrated_gradients_share_out_the_difference(tiny, name):
    model = tiny(name)
    both, own, row = asking(model)
    result = model.attribute(IDS, answer=20, measure="logit", baseline=33, steps=200, **both, **own)
    blank = {"target": [33] * 4} if both else {}
    start, end = (
        model.run([33] * len(IDS), **blank).logits[row, 20],
        model.run(IDS, **both).logits[row, 20],
    )
    assert (result.baseline_metric, result.metric) == pytest.approx((start, end), abs=1e-4)
    scores = np.append(result.scores, result.source_scores if both else [])
    assert scores.sum() == pytest.approx(end - start, abs=0.01 * float(np.abs(scores).sum()))


def test_gradient_times_input_is_the_slope_of_scaling_a_token(tiny):
    model = tiny("gpt2")

    def scaled(position, factor):
        return model.run(
            IDS, edits=clearhead.scale("hook_embed", factor, position=position)
        ).logits[-1, 5]

    slopes = [(scaled(i, 1.01) - scaled(i, 0.99)) / 0.02 for i in range(len(IDS))]
    assert_allclose(
        model.attribute(IDS, method="gradient", answer=5, measure="logit").scores, slopes, atol=3e-3
    )


@pytest.mark.parametrize(
    ("site", "by"),
    [("head", "head"), ("head", "position"), ("resid", "position")]
    + [("attn.hook_attn_scores", by) for by in ("head", "position")],
)
def test_an_estimated_patch_is_the_slope_of_a_real_one(tiny, site, by):
    model, corrupt = tiny("gpt2"), [*IDS[:3], 40, *IDS[4:]]
    result = model.patch(IDS, corrupt, answer=1, foil=2, site=site, by=by, estimate=True)
    name = result.hook.replace("*", "1")
    change = np.subtract(
        *(np.nan_to_num(model.run(ids, keep=name)[name], neginf=0) for ids in (IDS, corrupt))
    )

    def nudged(column, share):
        logits = model.run(corrupt, edits=add(name, share * change, **{by: column})).logits[-1]
        return logits[1] - logits[2]

    slopes = [(nudged(i, 0.02) - nudged(i, -0.02)) / 0.04 for i in range(result.effects.shape[1])]
    assert_allclose(result.effects[1] - result.corrupt, slopes, atol=2e-3)


@pytest.mark.models
def test_gpt2_matches_autograd(gpt2, recorded):
    file = recorded("gpt2-gradients")
    found = gpt2.gradients(CLEAN, "*", answer=" Mary", foil=" John")
    for name in gpt2.hook_names:
        at, values, scale = (file[f"gradients/{name}/{part}"] for part in ("at", "values", "scale"))
        assert_allclose(found[name].ravel()[at], values, atol=1e-4 * scale[0], rtol=0, err_msg=name)


@pytest.mark.models
def test_attribution_patching_follows_transformer_lens_real_patches(gpt2, recorded):
    result = gpt2.patch(CLEAN, CORRUPT, answer=" Mary", foil=" John", estimate=True)
    assert np.corrcoef(result.effects.ravel(), recorded("gpt2")["head"].ravel())[0, 1] > 0.9
