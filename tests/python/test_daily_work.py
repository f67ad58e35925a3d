"""Slices, indices, project_out, lists, chat messages, and gradients beside a callback."""

import shutil

import numpy as np
import pytest
from transformers import AutoTokenizer

import clearhead
from clearhead import add, apply, at, logprob, project_out, replace, scale, splice, zero

A, B = [5, 6, 7, 8, 9, 10], [5, 6, 17, 18, 9, 10]
STREAM = "blocks.1.hook_resid_pre"
METRIC = {"answer": 3, "foil": 4}
LONG = {"max_tokens": 4, "ignore_eos": True, "temperature": 0, "beams": 1}
TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content | trim }};{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)


@pytest.fixture(scope="module")
def model(fixtures):
    return clearhead.load(fixtures / "gpt2")


@pytest.fixture(scope="module")
def saes(fixtures):
    return fixtures.parent / "expected/saes"


@pytest.mark.parametrize("part", [slice(1, None), slice(None, -2), slice(-5, 99, 2)])
def test_a_slice_and_indices_choose_as_numpy_does(model, part, tmp_path):
    whole = model.run(A, keep=STREAM)[STREAM]
    model.run(A, keep=at(STREAM, position=part, index=[7, 2]), save=tmp_path / "run")
    (saved,) = clearhead.load_runs(tmp_path / "run")
    np.testing.assert_array_equal(saved[STREAM], whole[part][:, [7, 2]])
    assert saved.parts[STREAM].indices == [7, 2]

    expected = whole.copy()
    expected[part, [7, 2]] *= [3, 5]
    for edit in [
        scale(STREAM, [3, 5], position=part, index=[7, 2]),
        apply(STREAM, lambda x, _: x * [3, 5], position=part, index=[7, 2]),
        replace(STREAM, expected, position=part, index=[7, 2]),
    ]:
        assert model.run(A, keep=STREAM, edits=edit)[STREAM] == pytest.approx(expected)


@pytest.mark.parametrize("tokens", [1, 2, 3])
def test_a_whole_activation_stays_in_place_as_the_run_grows(model, tokens):
    whole = model.run(A, keep=STREAM)[STREAM]
    edit = replace(STREAM, whole, position=slice(1, None))
    written = model.generate(A, keep=STREAM, edits=edit, **LONG | {"max_tokens": tokens})
    np.testing.assert_array_equal(written[STREAM][: len(A)], whole)


def test_new_means_the_generated_positions(model, fixtures):
    kept = model.generate(A, keep=STREAM, edits=zero(STREAM, position="new"), **LONG)[STREAM]
    assert list(kept.any(axis=1)) == [True] * 6 + [False] * 3
    with pytest.raises(ValueError, match="no new position"):
        model.run(A, edits=zero(STREAM, position="new"))
    bart = clearhead.load(fixtures / "bart")
    every = "*.0.hook_resid_post"
    kept = bart.generate(A, keep=every, edits=zero(every, position="new"), **LONG).kept
    assert kept["encoder.0.hook_resid_post"].all()
    assert list(kept["decoder.0.hook_resid_post"].any(axis=1)) == [True, False, False, False]


def test_project_out_removes_a_span_and_passes_gradients(model):
    before = "blocks.0.hook_resid_post"
    whole = model.run(A, keep=STREAM)[STREAM]
    a, b = np.random.default_rng(0).normal(size=(2, whole.shape[1]))
    basis = np.linalg.qr(np.stack([a, b], 1))[0]
    rest = np.eye(len(a)) - basis @ basis.T
    edit = project_out(STREAM, [a, b, a - 2 * b])
    found = model.gradients(A, [before, STREAM], edits=edit, **METRIC)
    assert found.kept[STREAM] == pytest.approx(whole @ rest, abs=1e-5)
    assert found[before] == pytest.approx(found[STREAM] @ rest, abs=1e-5)
    for bad, cause in [(0 * a, "zero or not finite"), (a[1:], "has shape")]:
        with pytest.raises(ValueError, match=cause):
            model.run(A, edits=project_out(STREAM, bad))


@pytest.mark.parametrize("hook", ["hook_resid_pre", "attn.hook_pattern", "hook_k_input"])
def test_gradients_above_a_callback(model, hook):
    hook = f"blocks.0.{hook}"
    callback = apply(hook, lambda x, _: x / 2)
    expected = model.gradients(A, STREAM, edits=scale(hook, 0.5), **METRIC)[STREAM]
    found = model.gradients(A, STREAM, edits=callback, **METRIC)[STREAM]
    assert found == pytest.approx(expected, abs=1e-6)
    with pytest.raises(ValueError, match="cannot pass through the callback"):
        model.gradients(A, "hook_embed", edits=callback, **METRIC)


def test_a_callback_after_a_splice_is_in_its_features_way(model, saes):
    sae = clearhead.load_sae(saes / "standard")
    same = apply(sae.config.hook, lambda x, _: x)
    expected = model.gradients(A, sae.features, edits=splice(sae), **METRIC)[sae.features]
    found = model.gradients(A, sae.features, edits=[same, splice(sae)], **METRIC)[sae.features]
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(ValueError, match="cannot pass through the callback"):
        model.gradients(A, sae.features, edits=[splice(sae), same], **METRIC)


def test_a_transcoder_reads_its_input_after_every_other_probe(model, saes):
    sae = clearhead.load_sae(saes / "transcoder")
    hook, spliced = sae.config.hook, splice(sae)
    gradient = model.gradients(A, hook, edits=spliced, **METRIC)[hook]
    step = 1e-3 * gradient / np.linalg.norm(gradient)
    up, down = (model.run(A, edits=[spliced, add(hook, x)]).logits[-1] for x in (step, -step))
    change = (up - down)[3] - (up - down)[4]
    assert change == pytest.approx(2 * np.sum(step * gradient), rel=0.02)


def test_noise_reaches_cross_attentions_keys(fixtures):
    bart = clearhead.load(fixtures / "bart")
    options = {"noise": 3, "subject": [1, 2], "samples": 1, "by": "position"}
    traced = bart.patch(A, site="cross_attn.hook_v", **options, **METRIC)
    assert np.abs(traced.recovered - 1).min() > 0.01


def test_a_reference_is_followed_by_a_long_answer_too(model):
    metric = logprob([3, 4])
    drawn = model.patch(A, metric=metric, ablate="resample", reference=[B])
    assert drawn.effects == pytest.approx(model.patch(B, A, metric=metric).effects, abs=1e-5)


@pytest.mark.parametrize(
    ("into", "cause"), [("blocks.1.hook_attn_out", "frozen"), ("hook_embed", "does not come after")]
)
def test_a_path_that_cannot_exist_is_refused(model, into, cause):
    with pytest.raises(ValueError, match=cause):
        model.patch(A, B, into=into, **METRIC)


@pytest.mark.parametrize("name", ["gpt2", "t5"])
@pytest.mark.parametrize("options", [{"temperature": 1, "seed": 3}, {"beams": 2}])
def test_a_list_generates_what_each_text_does_alone(fixtures, name, options):
    model = clearhead.load(fixtures / name)
    prompts = [[5 + i % 7] * (1 + i % 5) for i in range(40)]
    together = model.generate(prompts, max_tokens=6, **options)
    alone = [model.generate(prompt, max_tokens=6, **options) for prompt in prompts]
    assert [(x.ids, x.logprobs) for x in together] == [(x.ids, x.logprobs) for x in alone]


def test_lists_have_an_answer_for_each_and_errors_name_the_text(model, fixtures):
    logits = [run.logits[-1] for run in model.run([A, B])]
    expected = pytest.approx([logits[0][3], logits[1][4]], abs=1e-5)
    assert [x.metric[-1] for x in model.lens([A, B], answer=[3, 4])] == expected
    assert [x.metric for x in model.gradients([A, B], STREAM, answer=[3, 4])] == expected
    assert [x.ids for x in model.score([A, B])] == [A, B]
    with pytest.raises(ValueError, match="text 1: token id 999"):
        model.score([A, [999]])
    assert len(clearhead.load(fixtures / "bart").lens(A, target=[]).ids) == 1


def test_messages_go_through_the_template(fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "gpt2", tmp_path / "chat")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    model, tokenizer = clearhead.load(folder), AutoTokenizer.from_pretrained(folder)
    asked = [{"role": "user", "content": "the cat"}]
    begun = [*asked, {"role": "assistant", "content": "a dog"}]
    expected = [
        tokenizer.apply_chat_template(asked, add_generation_prompt=True)["input_ids"],
        tokenizer.apply_chat_template(begun, continue_final_message=True)["input_ids"],
    ]
    assert [run.ids for run in model.run([asked, begun])] == expected
    assert model.lens(asked).ids == model.attend(asked).ids == expected[0]
    assert len(model.patch(asked, ablate="zero", **METRIC).tokens) == len(expected[0])
    assert model.generate([asked], **LONG)[0].ids == model.chat().send("the cat", **LONG).ids
    with pytest.raises(ValueError, match="no chat template"):
        clearhead.load(fixtures / "gpt2").run(asked)
