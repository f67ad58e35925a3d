"""Sweeps as papers run them, against PyTorch's hooks."""

import numpy as np
import pytest
from circuit_cases import (
    CLEAN,
    CLEANS,
    CORRUPT,
    CORRUPTS,
    FAMILIES,
    LEAD,
    LEADS,
    REFERENCE,
    SMALL_GAPS,
    assert_close,
    expected,
    ratio_and_error,
    standard_error,
)
from numpy.testing import assert_allclose, assert_array_equal

from clearhead import InputError, add, apply, at, kl, logprob, replace

pytestmark = pytest.mark.filterwarnings(SMALL_GAPS)
PATCHES = {
    "where": {"where": [4, -1]},
    "where-by-position": {"site": "resid", "where": [6, 1, 3]},
    "head-and-position": {"by": "head-and-position"},
    "keys-and-where": {"site": "attn.hook_k", "by": "head-and-position", "where": [3, -1]},
    "neuron": {"site": "neuron"},
    "neuron-where": {"by": "neuron", "where": 6},
    "mlp-in": {"site": "hook_mlp_in"},
    **{f"{letter}-input": {"site": f"hook_{letter}_input"} for letter in "qkv"},
    "estimate": {"by": "head-and-position", "estimate": True},
    "estimate-neuron": {"site": "neuron", "where": [6, -1], "estimate": True},
    "estimate-v-input": {"site": "hook_v_input", "estimate": True},
}
ABLATIONS = {
    "mean": LEAD | {"ablate": "mean"},
    "mean-mlp": LEAD | {"ablate": "mean", "site": "mlp"},
    "mean-by-position": LEAD | {"ablate": "mean-by-position"},
    "mean-estimate": LEAD | {"ablate": "mean", "estimate": True},
    "mean-kl": {"ablate": "mean", "metric": kl()},
}


def sweep_of(name, case):
    return expected(name)[f"sweeps/{case}"]


def receivers_of(name):
    last = f"blocks.{len(sweep_of(name, 'where')) - 1}"
    return {
        "queries": at(f"{last}.attn.hook_q", head=[0, 2]),
        "key-input": at(f"{last}.hook_k_input", head=1),
        "value-at": at(f"{last}.attn.hook_v", position=6),
        "end": f"{last}.hook_resid_post",
        "two": [at(f"{last}.hook_v_input", head=0), "blocks.1.hook_mlp_in"],
    }


@pytest.mark.parametrize("case", PATCHES)
@pytest.mark.parametrize("name", FAMILIES)
def test_patches(tiny, name, case):
    swept, wanted = tiny(name).patch(CLEAN, CORRUPT, **LEAD, **PATCHES[case]), sweep_of(name, case)
    assert_close(swept.effects, wanted)
    clean, corrupt = (expected(name)[side][0] for side in ("clean", "corrupt"))
    assert_allclose(swept.recovered, (wanted - corrupt) / (clean - corrupt), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("case", ["head-and-position", "neuron", "estimate"])
def test_chosen_layers(tiny, case):
    swept = tiny("gemma2").patch(CLEAN, CORRUPT, **LEAD, **PATCHES[case], layer=[2, 0])
    assert swept.layers == [0, 2]
    assert_close(swept.effects, sweep_of("gemma2", case)[[0, 2]])


def test_the_tokens_are_those_of_the_chosen_positions(tiny):
    swept = tiny("llama").patch(CLEAN, CORRUPT, **LEAD, **PATCHES["where-by-position"])
    assert swept.tokens == [tiny("llama").run(CLEAN).tokens[i] for i in (6, 1, 3)]


@pytest.mark.parametrize("case", ["queries", "key-input", "value-at", "end", "two"])
@pytest.mark.parametrize("name", FAMILIES)
def test_path_patching(tiny, name, case):
    for site, key in [("head", f"into-{case}"), ("mlp", f"mlp-into-{case}")]:
        swept = tiny(name).patch(CLEAN, CORRUPT, **LEAD, site=site, into=receivers_of(name)[case])
        assert_close(swept.effects, sweep_of(name, key), site)


@pytest.mark.parametrize("case", ABLATIONS)
@pytest.mark.parametrize("name", FAMILIES)
def test_ablations_from_a_reference(tiny, name, case):
    swept = tiny(name).patch(CLEAN, **ABLATIONS[case], reference=REFERENCE)
    assert_close(swept.effects, sweep_of(name, case))


@pytest.mark.parametrize("name", FAMILIES)
def test_an_ablation_along_paths(tiny, name):
    end = receivers_of(name)["end"]
    swept = tiny(name).patch(CLEAN, **LEAD, ablate="mean", reference=REFERENCE, into=end)
    assert_close(swept.effects, sweep_of(name, "mean-into"))


@pytest.mark.parametrize("name", FAMILIES)
def test_resampling_draws_from_the_prompts_of_that_length(tiny, name):
    def resample(**options):
        return tiny(name).patch(CLEAN, **LEAD, ablate="resample", reference=REFERENCE, **options)

    wanted, drawn = sweep_of(name, "resample"), set()
    for seed in range(20):
        effects = resample(seed=seed).effects
        drawn.add(index := np.abs(wanted - effects).max((1, 2)).argmin())
        assert_close(effects, wanted[index])
    assert drawn == {0, 1, 2}
    assert_close(resample(samples=3).effects, wanted.mean(0))


def test_a_prompt_is_never_resampled_from_itself(tiny):
    for seed in range(6):
        swept = tiny("llama").patch([CLEAN, CLEANS[3]], **LEAD, ablate="resample", seed=seed)
        assert_close(swept.effects[0], sweep_of("llama", "resample-other"))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_data_set_and_its_standard_errors(tiny, name):
    swept, effects = tiny(name).patch(CLEANS, CORRUPTS, **LEADS), sweep_of(name, "cases")
    assert_close(swept.effects, effects)
    mean, clean, corrupt = swept.mean(), expected(name)["clean"], expected(name)["corrupt"]
    changes = effects - corrupt[:, None, None]
    assert_close(mean.effects, effects.mean(0))
    assert_close(mean.effects_error, standard_error(changes))
    for found, wanted in zip(
        (mean.recovered, mean.recovered_error),
        ratio_and_error(changes, clean - corrupt),
        strict=True,
    ):
        assert_allclose(found, wanted, rtol=2e-3, atol=5e-4)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_prompt_may_have_its_own_positions(tiny, name):
    swept = tiny(name).patch(CLEANS, CORRUPTS, **LEADS, where=[[i + 1, -1] for i in range(4)])
    assert_close(swept.effects, sweep_of(name, "cases-where"))


def test_a_mean_by_position_counts_only_the_prompts_that_reach_it(tiny):
    swept = tiny("llama").patch(CLEANS, CORRUPTS, **LEADS, site="mlp")
    wanted = np.full((4, 2, 9), np.nan)
    for i, ids in enumerate(CLEANS):
        wanted[i, :, : len(ids)] = sweep_of("llama", f"case-{i}")
    assert_close(swept.effects, wanted)
    changes = wanted - expected("llama")["corrupt"][:, None, None]
    assert_close(swept.mean().effects, expected("llama")["corrupt"].mean() + np.nanmean(changes, 0))
    errors = np.nanstd(changes, 0, ddof=1) / np.sqrt(np.isfinite(changes).sum(0))
    assert_close(swept.mean().effects_error, errors)


def test_a_prompt_is_not_ablated_to_its_own_mean(tiny):
    with pytest.raises(InputError, match="another prompt of 3 tokens"):
        tiny("llama").patch([[5, 6, 7], [5, 6], [8, 9]], answer=3, ablate="mean-by-position")


def test_a_mean_leaves_a_long_answer_out(tiny):
    options = {"metric": logprob([3, 4, 5]), "ablate": "mean", "site": "mlp"}
    given = tiny("llama").patch(CLEAN, reference=[CLEAN], **options)
    assert_close(tiny("llama").patch(CLEAN, **options).effects, given.effects)


def trace(model, **options):
    """The sweep, and the noise of each draw: [draw, position, width]."""
    start, seen = "blocks.0.hook_resid_pre", []
    spy = apply(start, lambda x, _: seen.append(x.copy()))
    swept = model.patch(CLEAN, **LEAD, site="mlp", layer=1, subject=[2, 3], edits=spy, **options)
    plain = model.run(CLEAN, keep=start)[start]
    noises = [x - plain for x in seen if x.shape == plain.shape and (x != plain).any()]
    return swept, np.unique(noises, axis=0)


def test_noise_is_normal_and_falls_on_the_subject_alone(tiny):
    _, noises = trace(tiny("llama"), noise=0.7, samples=100)
    assert len(noises) == 100
    assert not np.delete(noises, [2, 3], axis=1).any()
    values = noises[:, 2:4] / 0.7  # 7,200 of them, so each bound is over four standard errors.
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.05)
    assert np.mean(np.abs(values) < 1) == pytest.approx(0.6827, abs=0.025)
    assert abs(np.mean(values[:, 0] * values[:, 1])) < 0.07


@pytest.mark.parametrize("name", ["gpt2", "gemma2"])
def test_causal_tracing_restores_clean_values_in_noisy_runs(tiny, name):
    model, hook = tiny(name), "blocks.1.hook_mlp_out"
    swept, noises = trace(model, noise=0.7, samples=3)
    donor = model.run(CLEAN, keep=hook)[hook]

    def mean_metric(*edits):
        runs = [model.run(CLEAN, edits=[add("hook_embed", noise), *edits]) for noise in noises]
        return np.mean([run.logits[-1, 20] - run.logits[-1, 34] for run in runs])

    assert_close([swept.clean, swept.corrupt], [expected(name)["clean"][0], mean_metric()])
    wanted = [[mean_metric(replace(hook, donor, position=i)) for i in range(len(CLEAN))]]
    assert_close(swept.effects, wanted)
    plain = model.patch(CLEAN, **LEAD, site="mlp", subject=[2, 3], noise=0.7, samples=3)
    assert_close(plain.effects[1:2], wanted)


def test_a_subject_may_be_words_and_a_seed_repeats_its_noise(tiny):
    def effects(subject, seed):
        question = LEAD | {"site": "resid", "noise": 1.0, "subject": subject, "seed": seed}
        return tiny("llama").patch("The dog bites the man", **question).effects

    tokenize = tiny("llama").tokenize
    dog = range(len(tokenize("The")), len(tokenize("The dog")))
    assert_array_equal(effects("dog", 1), effects(dog, 1))
    assert not np.allclose(effects("dog", 1), effects("dog", 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corrupt": CORRUPT, "where": [9]}, "position 9"),
        ({"corrupt": CORRUPT, "where": []}, "where is an empty list"),
        ({"corrupt": CORRUPT, "layer": 2}, "layer 2"),
        ({"corrupt": CORRUPT, "site": "mlp", "by": "head-and-position"}, "has no heads"),
        ({"corrupt": CORRUPT, "site": "attn.hook_v", "by": "neuron"}, "has no neurons"),
        ({"corrupt": CORRUPT, "into": "blocks.1.attn.hook_x"}, "hook_x"),
        ({"corrupt": CORRUPT, "into": "blocks.1.attn.hook_q", "estimate": True}, "estimate"),
        ({"corrupt": CORRUPT, "reference": REFERENCE}, "reference.* needs an ablation"),
        ({"corrupt": CORRUPT, "noise": 1.0, "subject": [1]}, "give either"),
        ({"noise": 1.0}, "go together"),
        ({"noise": -1.0, "subject": [1]}, "is -1"),
        ({"noise": 1.0, "subject": [1], "samples": 0}, "1 or more"),
        ({"ablate": "mean", "reference": []}, "reference is an empty list"),
        ({"ablate": "mean", "reference": [[1, 2], [1, 999]]}, "reference prompt 1: .*999"),
        ({"ablate": "mean-by-position", "reference": [[1, 2]]}, "reference prompt of 9 tokens"),
        ({"ablate": "resample"}, "another prompt of 9 tokens"),
    ],
)
def test_bad_options(tiny, options, message):
    with pytest.raises(InputError, match=message):
        tiny("llama").patch(CLEAN, **LEAD, **options)
