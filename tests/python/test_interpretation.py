"""patch, lens and heads, against one plain run after another and against TransformerLens."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clearhead

CLEAN = "When John and Mary went to the shops, John gave the bag to"
CORRUPT = "When John and Mary went to the shops, Mary gave the bag to"
A = [10, 11, 12, 13, 14, 15, 16]
B = [10, 11, 12, 40, 14, 41, 16]
SETTINGS = {"bert": {"position": 2}, "bart": {"target": [7, 8]}, "t5": {"target": [7, 8]}}


def metric(model, ids, name, edits):
    logits = model.run(ids, edits=edits, target=SETTINGS.get(name, {}).get("target")).logits
    row = logits[2 if name == "bert" else -1]
    return row[2] - row[1]


def sites(model):
    """Every hook inside a block, by position and, if it has heads, by head."""
    for hook in model.hook_names:
        side, layer, *rest = hook.split(".") + [""] * ("." not in hook)
        if layer == "0":
            by_head = rest[0].endswith("attn") and len(rest) == 2
            for by in ("position", "head")[: 1 + by_head]:
                yield side, ".".join(rest), by


@pytest.mark.parametrize(
    "name", ["gpt2", "qwen3", "gemma2", "gpt-neox", "bert", "bert-classifier", "bart", "t5"]
)
@pytest.mark.parametrize("always", [[], [clearhead.add("*.1.hook_resid_pre", 0.3)]])
@pytest.mark.filterwarnings("ignore:the clean and corrupt metrics")
def test_every_sweep_equals_its_runs_one_by_one(tiny, name, always):
    model, settings = tiny(name), SETTINGS.get(name, {})
    donor = model.run(A, keep="*", edits=always, target=settings.get("target"))
    for side, site, by in sites(model):
        swept = model.patch(
            A, B, answer=2, foil=1, site=f"{side}.{site}", by=by, edits=always, **settings
        )
        expected = np.empty_like(swept.effects)
        for layer, column in np.ndindex(expected.shape):
            hook = f"{side}.{layer}.{site}"
            patch = clearhead.replace(hook, donor[hook], **{by: column})
            expected[layer, column] = metric(model, B, name, [*always, patch])
        assert_allclose(swept.effects, expected, atol=1e-4, err_msg=f"{side} {site} by {by}")
    assert swept.clean == pytest.approx(metric(model, A, name, always), abs=1e-4)
    assert_allclose(
        swept.recovered, (expected - swept.corrupt) / (swept.clean - swept.corrupt), atol=1e-2
    )


def test_a_long_sweep_spans_steps_and_key_tiles(tiny):
    model, hook = tiny("gpt2"), "blocks.0.attn.hook_k"
    clean = [5 + i % 250 for i in range(600)]
    corrupt = [*clean[:60], *(i + 1 for i in clean[60:])]
    effects = model.patch(
        clean, corrupt, answer=2, foil=1, site="attn.hook_k", by="position"
    ).effects
    donor = model.run(clean, keep=hook)[hook]
    for position in (0, 59, 60, 64, 130, 511, 512, 599):
        expected = metric(model, corrupt, "gpt2", clearhead.replace(hook, donor, position=position))
        assert effects[0, position] == pytest.approx(expected, abs=1e-5)


def test_ablations_over_several_prompts(tiny):
    model, hook, prompts = tiny("gpt2"), "blocks.1.attn.hook_z", [A, B[:5]]
    values = [run[hook][:, 2] for run in model.run(prompts, keep=hook)]
    first, rest = (
        np.mean([z[0] for z in values], 0),
        np.concatenate([z[1:] for z in values]).mean(0),
    )
    means = [
        clearhead.replace(hook, rest, head=2),
        clearhead.replace(hook, first, head=2, position=0),
    ]
    for ablate, edits in (("zero", clearhead.zero(hook, head=2)), ("mean", means)):
        swept = model.patch(prompts, answer=2, foil=1, ablate=ablate)
        expected = [metric(model, ids, "gpt2", edits) for ids in prompts]
        assert_allclose(swept.effects[:, 1, 2], expected, atol=1e-4)
        assert (swept.clean.shape, swept.corrupt, swept.recovered) == ((2,), None, None)
    by_position = model.patch(prompts, answer=2, ablate="zero", site="mlp").effects
    assert np.isnan(by_position).sum(axis=(1, 2)).tolist() == [0, 4]


def test_the_mean_of_several_prompts_is_a_ratio_of_means(tiny):
    swept = tiny("gpt2").patch([A, B], [B, A[::-1]], answer=[2, 7], foil=1)
    gap = swept.clean.mean() - swept.corrupt.mean()
    expected = (swept.effects.mean(0) - swept.corrupt.mean()) / gap
    assert_allclose(swept.mean().recovered, expected, atol=1e-3)


def test_a_gap_that_is_too_small_to_divide_by_gets_a_warning(tiny):
    with pytest.warns(UserWarning, match="differ by only 0.000") as heard:
        tiny("gpt2").patch(A, B, answer=2, foil=1, edits=clearhead.zero("hook_embed"))
    assert heard[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"corrupt": B[:6]}, "the clean prompt has 7 tokens and the corrupt one 6"),
        ({"answer": "zebra"}, 'the answer "zebra" is 5 tokens'),
        ({"foil": 301}, "301 is outside the vocabulary"),
        ({"site": "attn.hook_x"}, 'the nearest is "attn.hook_'),
        ({"site": "mlp", "by": "head"}, "has no heads"),
        ({"ablate": "zero"}, "either a corrupt prompt"),
        ({"answer": [1, 2]}, "answer has 2 entries"),
    ],
)
def test_a_sweep_that_makes_no_sense(tiny, arguments, words):
    with pytest.raises(clearhead.InputError, match=words):
        tiny("gpt2").patch(**{"clean": A, "corrupt": B, "answer": 2} | arguments)


@pytest.mark.parametrize("name", ["gpt2", "llama", "gemma2", "bert", "bart", "t5"])
def test_the_lens_normalises_afresh_and_ends_at_the_real_logits(tiny, name):
    model = tiny(name)
    lens = model.lens(A, top=3, target=SETTINGS.get(name, {}).get("target"))
    run = model.run(A, keep="*.0.hook_resid_post", target=SETTINGS.get(name, {}).get("target"))
    first = run[("decoder" if name in ("bart", "t5") else "blocks") + ".0.hook_resid_post"]
    if name == "llama":
        first = (
            first / np.sqrt((first**2).mean(-1, keepdims=True) + 1e-6) * model.weight("ln_final.w")
        )
        assert [guess[0].id for guess in lens.guesses[1]] == (first @ model.weight("W_U")).argmax(
            -1
        ).tolist()
    probs = np.exp(run.logits) / np.exp(run.logits).sum(-1, keepdims=True)
    assert_allclose(
        [[c.prob for c in row] for row in lens.guesses[-1]], -np.sort(-probs)[:, :3], atol=1e-5
    )


@pytest.mark.parametrize("name", ["llama", "gemma2", "t5"])
def test_direct_shares_leave_nothing_over_in_a_model_without_biases(tiny, name):
    lens = tiny(name).lens(A, answer=2, foil=1, **SETTINGS.get(name, {}))
    assert lens.metric[-1] == pytest.approx(metric(tiny(name), A, name, []), abs=1e-5)
    assert abs(lens.direct.biases) < 1e-4 < abs(lens.direct.heads).min()


def test_a_direct_share_through_post_norms_is_the_change_with_all_else_frozen(tiny):
    model, options = tiny("bart"), SETTINGS["bart"]
    run = model.run(
        A,
        keep=["decoder.*.hook_scale", "decoder.*.hook_result", "decoder.*.hook_mlp_out"],
        **options,
    )
    frozen = [clearhead.replace(hook, run[hook]) for hook in run]
    direct = model.lens(A, answer=2, foil=1, **options).direct
    for module, shares in (("attn", direct.heads), ("cross_attn", direct.cross_heads)):
        without = metric(
            model, A, "bart", [*frozen, clearhead.zero(f"decoder.0.{module}.hook_result", head=3)]
        )
        assert metric(model, A, "bart", []) - without == pytest.approx(shares[0, 3], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "side"), [("gpt2", "blocks"), ("bert", "blocks"), ("t5", "encoder")]
)
def test_head_scores_are_diagonals_of_the_pattern(tiny, name, side):
    ids = [*range(10, 30)] * 2
    scores = tiny(name).heads(ids)
    pattern = tiny(name).run(ids, keep="*pattern")[f"{side}.1.attn.hook_pattern"]
    assert_allclose(scores.previous_token[1], pattern.diagonal(-1, 1, 2).mean(1), atol=1e-6)
    assert_allclose(scores.duplicate_token[1], pattern.diagonal(-20, 1, 2).mean(1), atol=1e-6)
    assert_allclose(scores.induction[1], pattern.diagonal(-19, 1, 2)[:, 1:].mean(1), atol=1e-6)


@pytest.mark.models
def test_gpt2s_sweep_and_shares_match_transformer_lens(gpt2, recorded):
    expected, names = recorded("gpt2"), {"answer": " Mary", "foil": " John"}
    assert_allclose(gpt2.patch(CLEAN, CORRUPT, **names).effects, expected["head"], atol=1e-3)
    assert_allclose(gpt2.lens(CLEAN, **names).direct.heads, expected["direct"], atol=1e-3)


@pytest.mark.models
def test_a_mean_ablation_keeps_the_first_position_apart(gpt2):
    effects = gpt2.patch(CLEAN, answer=" Mary", foil=" John", ablate="mean", site="mlp").effects
    assert effects[2, -1] == pytest.approx(3.367, abs=2e-3)


@pytest.mark.models
def test_an_answer_that_lacks_its_space_gets_a_warning(gpt2):
    prompt = "The Eiffel Tower is in the city of"
    with pytest.warns(UserWarning, match='" Paris", with a space'):
        gpt2.attribute(prompt, answer="Paris", method="gradient")
    with pytest.warns(UserWarning, match='" Paris", with a space'):
        gpt2.lens(prompt, answer="Paris")
    with pytest.warns(UserWarning, match='the foil "London" .* " London", with a space'):
        gpt2.patch(prompt, answer=" Paris", foil="London", ablate="zero", site="mlp", estimate=True)
    with pytest.warns(UserWarning, match='" Paris", with a space'):
        gpt2.view(prompt, corrupt=prompt.replace("city", "town"), answer="Paris")
    with pytest.warns(UserWarning, match='the answer "house" .* " house", with a space'):
        clearhead.load("google-t5/t5-small").lens("I live", target="Ich lebe in", answer="house")
