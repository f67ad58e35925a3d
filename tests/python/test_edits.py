import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from clearhead import InputError, add, apply, at, replace, scale, zero

IDS = list(range(10, 24))
OTHER = list(range(40, 54))
Z = "blocks.0.attn.hook_z"
PATTERN = "blocks.0.attn.hook_pattern"


def ramp(*shape):
    return np.linspace(-2, 2, np.prod(shape)).reshape(shape)


# tests/reference/make_hooks.py makes the same edits with PyTorch's hooks.
EDITS = {
    "bert": [
        zero(Z, head=1),
        add("blocks.0.hook_resid_post", ramp(21), position=3),
        scale("blocks.1.attn.hook_v", 0.5),
        apply("blocks.1.mlp.hook_post", lambda x, _: np.sin(x)),
    ],
    "llama": [
        zero("blocks.1.attn.hook_result", head=4),
        add("blocks.0.hook_resid_post", ramp(36), position=8),
        replace("blocks.0.attn.hook_k", ramp(2, 10), position=11),
        scale("blocks.0.mlp.hook_pre_linear", -1.5),
    ],
    "bart": [
        zero("encoder.1.attn.hook_z", head=2),
        zero("decoder.2.cross_attn.hook_pattern", head=0),
        add("decoder.0.cross_attn.hook_v", ramp(5, 6), position=4),
        scale("decoder.1.hook_mlp_out", 3),
    ],
}


@pytest.mark.parametrize("name", EDITS)
def test_edits_match_pytorchs_hooks(tiny, recorded, name):
    expected = recorded("edits")
    run = tiny(name).run(IDS, edits=EDITS[name], target=[7, 8, 9] if name == "bart" else None)
    assert_allclose(run.logits, expected[f"{name}/logits"], atol=1e-4)
    if name != "bert":
        made = tiny(name).generate(IDS[:9], edits=EDITS[name], max_tokens=20, beams=1)
        assert made.ids == expected[f"{name}/new"].tolist()


@pytest.mark.parametrize(("hook", "head_axis", "position_axis"), [(Z, 1, 0), (PATTERN, 0, 1)])
@pytest.mark.parametrize("head", [None, 1, [2, 0]])
@pytest.mark.parametrize("position", [None, -1, [5, 2, 3]])
def test_a_value_may_be_whole_or_just_the_chosen_part(
    tiny, hook, head_axis, position_axis, head, position
):
    model = tiny("gpt2")
    mine, other = (run[hook] for run in model.run([IDS, OTHER], keep=hook))
    chosen = [slice(None)] * 2
    chosen[head_axis], chosen[position_axis] = head, position
    mask = np.zeros(mine.shape, bool)
    mask[
        np.ix_(
            *(
                np.arange(n) if c is None else np.atleast_1d(c)
                for n, c in zip(mine.shape[:2], chosen, strict=True)
            )
        )
    ] = True
    part = other
    for axis in (1, 0):
        part = part if chosen[axis] is None else part.take(chosen[axis], axis)
    kept = model.run(OTHER, keep=at(hook, head, position))[hook]

    edits = [replace(hook, value, head, position) for value in (other, part, kept)]
    for edit in (*edits, apply(hook, lambda *_: kept, head, position)):
        assert_array_equal(model.run(IDS, keep=hook, edits=edit)[hook], np.where(mask, other, mine))


def test_edits_run_in_order_and_each_input_may_have_its_own(tiny):
    plain, both, only = tiny("gpt2").run(
        [IDS] * 3, keep=Z, edits=[[], [add(Z, 1), scale(Z, 2)], [zero(Z)]]
    )
    assert_array_equal(both[Z], (plain[Z] + 1) * 2)
    assert not only[Z].any()
    assert_array_equal(plain.logits, tiny("gpt2").run(IDS).logits)


def test_reading_beside_an_edited_pattern_changes_no_bit(tiny):
    edit = scale(PATTERN, 0.5, head=1, position=[3, 9])
    assert_array_equal(
        tiny("gpt2").run(IDS, edits=edit, keep="*").logits, tiny("gpt2").run(IDS, edits=edit).logits
    )


def test_scaling_scores_leaves_the_mask(tiny):
    run = tiny("gpt2").run(IDS, keep=PATTERN, edits=scale("blocks.0.attn.hook_attn_scores", 0))
    assert_allclose(
        run[PATTERN][0], np.tril(np.ones((14, 14))) / np.arange(1, 15)[:, None], atol=1e-6
    )


def test_a_callback_sees_each_step_of_a_generation(tiny):
    seen = []
    edits = [
        apply(
            hook,
            lambda x, info: seen.append((info.layer, info.heads, info.positions, x.shape)),
            position=where,
        )
        for hook, where in ((PATTERN, None), ("blocks.1.hook_resid_pre", [-1, 4]))
    ]
    tiny("gpt2").generate(IDS[:3], max_tokens=3, ignore_eos=True, edits=edits)
    assert seen == [
        (0, [0, 1, 2], [0, 1, 2], (3, 3, 3)),
        (1, [], [2], (1, 21)),
        (0, [0, 1, 2], [3], (3, 1, 4)),
        (0, [0, 1, 2], [4], (3, 1, 5)),
        (1, [], [4], (1, 21)),
    ]


def test_any_real_array_works(tiny):
    value = ramp(7, 3, 28)[..., ::2].T
    expected = tiny("gpt2").run(IDS, edits=add(Z, np.ascontiguousarray(value, np.float32))).logits
    for given in (value, value.tolist(), value.astype(">f8")):
        assert_array_equal(tiny("gpt2").run(IDS, edits=add(Z, given)).logits, expected)


def test_a_callback_that_raises_leaves_the_model_usable(tiny):
    model = tiny("llama")
    chat = model.chat()
    before = model.chat().send("a", max_tokens=4)
    with pytest.raises(ZeroDivisionError):
        chat.send("a", edits=apply("blocks.1.mlp.hook_post", lambda *_: 1 / 0))
    with pytest.raises(InputError, match="still writing"):
        chat.send("a", edits=apply(Z, lambda *_: chat.send("b")))
    assert chat.send("a", max_tokens=4).logprobs == before.logprobs


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("gpt2", lambda m, e: m.predict("a dog", edits=e)),
        ("gpt2", lambda m, e: m.score("a dog", edits=e)),
        ("gpt2", lambda m, e: m.attend("a dog", edits=e).weights.tolist()),
        ("gpt2", lambda m, e: m.lens("a dog", edits=e).guesses),
        ("gpt2", lambda m, e: m.heads(edits=e).induction.tolist()),
        ("gpt2", lambda m, e: m.generate("a dog", beams=2, edits=e).logprobs),
        ("llama", lambda m, e: m.chat().send("a dog", max_tokens=3, edits=e).logprobs),
        ("embedder", lambda m, e: m.embed("a dog", edits=e).tolist()),
        (
            "bert",
            lambda m, e: m.compare(["a dog", "the dog"], word="dog", edits=e).similarity.tolist(),
        ),
        ("bert-classifier", lambda m, e: m.classify("a dog", edits=e)),
    ],
)
def test_every_method_takes_edits(tiny, name, call):
    plain, same, changed = (repr(call(tiny(name), e)) for e in ([], scale(Z, 1), zero(Z, head=0)))
    assert plain == same != changed


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (zero("blocks.0.attn.hook_zz"), 'the nearest is "blocks.0.attn.hook_z"'),
        (zero(Z, head=3), "has no head 3; its heads are 0 to 2"),
        (zero("hook_embed", head=0), "has no head axis"),
        (zero(Z, position=-15), "no position -15; this text's are 0 to 13"),
        (zero(Z, position=2**40), "position holds 1099511627776"),
        (
            add(Z, np.ones((5, 7)), head=[0, 1]),
            "shape [5, 7] does not fit blocks.0.attn.hook_z; it must broadcast to [14, 2, 7]",
        ),
        (add(Z, np.ones((3, 7)), head=1), "have all the axes of [14, 3, 7] to pick from"),
        (add(Z, np.ones((14, 3, 7)), head=[2, 1, 0]), "lists all heads out of order"),
        (add(Z, []), "shape [0] does not fit"),
        (
            apply(Z, lambda *_: np.ones(3)),
            "returned shape [3], which does not broadcast to [14, 3, 7]",
        ),
    ],
)
def test_an_edit_that_does_not_fit(tiny, edit, words):
    with pytest.raises(InputError) as caught:
        tiny("gpt2").run(IDS, edits=[edit])
    assert words in str(caught.value)
