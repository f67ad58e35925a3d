"""Each head's own query, key and value input, and the MLP's, against PyTorch's hooks."""

import numpy as np
import pytest
from circuit_cases import CLEAN, FAMILIES, LEAD, assert_close, expected
from numpy.testing import assert_array_equal

from clearhead import InputError, add, apply, at, replace, scale

Q, K, V = "blocks.0.hook_q_input", "blocks.0.hook_k_input", "blocks.1.hook_v_input"
MLP = "blocks.0.hook_mlp_in"
HOOKS = [Q, K, V, MLP]


def ramp_of(model):
    return np.linspace(-2, 2, model.weight("embed.W_E").shape[1], dtype=np.float32)


def edits_of(model):
    ramp = ramp_of(model)
    return {
        Q: add(Q, ramp, head=2),
        K: replace(K, ramp, head=1, position=4),
        V: scale(V, ramp, head=0),
        MLP: add(MLP, -ramp, position=6),
    }


@pytest.mark.parametrize("name", FAMILIES)
def test_reading_changes_nothing(tiny, name):
    run = tiny(name).run(CLEAN, keep=HOOKS)
    for hook in HOOKS:
        assert_close(run[hook][..., ::8], expected(name)[f"inputs/plain/{hook}"][0], hook)
    assert_array_equal(run.logits, tiny(name).run(CLEAN).logits)


def test_key_and_value_inputs_count_key_value_heads(tiny):
    run = tiny("llama").run(CLEAN, keep=HOOKS)
    assert [run[hook].shape for hook in HOOKS] == [(9, 6, 36), (9, 2, 36), (9, 2, 36), (9, 36)]
    with pytest.raises(InputError, match="head 2"):
        tiny("llama").run(CLEAN, keep=at(K, head=2))


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize("name", FAMILIES)
def test_an_edit_reaches_only_its_own_reader(tiny, name, hook):
    logits = tiny(name).run(CLEAN, edits=edits_of(tiny(name))[hook]).logits
    assert_close(logits[:, ::30], expected(name)[f"inputs/{hook}"])


def test_a_callback_edits_them_too(tiny):
    ramp = ramp_of(tiny("llama"))
    logits = tiny("llama").run(CLEAN, edits=apply(V, lambda x, _: x * ramp, head=0)).logits
    assert_close(logits[:, ::30], expected("llama")[f"inputs/{V}"])


@pytest.mark.parametrize("case", ["plain", "edited"])
@pytest.mark.parametrize("name", FAMILIES)
def test_gradients_at_them_and_through_them(tiny, name, case):
    edits = list(edits_of(tiny(name)).values()) if case == "edited" else []
    found = tiny(name).gradients(CLEAN, [*HOOKS, "hook_embed"], **LEAD, edits=edits)
    for hook in [*HOOKS, "hook_embed"]:
        value, gradient = expected(name)[f"inputs/{case}/{hook}"]
        assert_close(found.kept[hook][..., ::8], value, hook)
        assert_close(found[hook][..., ::8], gradient, hook)


def test_a_part_of_one(tiny):
    part = at(Q, head=[1, 4], position=[3, -1])
    found = tiny("gemma2").gradients(CLEAN, part, **LEAD)
    wanted = expected("gemma2")[f"inputs/plain/{Q}"][:, [3, -1]][:, :, [1, 4]]
    assert_close(found.kept[Q][..., ::8], wanted[0])
    assert_close(found[Q][..., ::8], wanted[1])


def test_edited_keys_and_values_go_into_the_cache(tiny):
    model = tiny("llama")
    edits = list(edits_of(model).values())
    hook = "blocks.1.hook_resid_post"
    written = model.generate(CLEAN, min_tokens=6, max_tokens=6, edits=edits, keep=hook)
    again = model.run(CLEAN + written.ids[:-1], edits=edits, keep=hook)
    assert_close(written[hook], again[hook])


@pytest.mark.parametrize("pattern", ["*", "blocks.0.*", "blocks.*.hook_*"])
def test_a_star_does_not_pick_them_up(tiny, pattern):
    kept = tiny("gpt2").run(CLEAN, keep=pattern).kept
    assert "blocks.0.hook_resid_pre" in kept
    assert [name for name in kept if name.endswith(("_input", "mlp_in"))] == []


def test_a_star_may_stand_for_their_layer(tiny):
    kept = tiny("gpt2").run(CLEAN, keep="blocks.*.hook_q_input").kept
    assert list(kept) == ["blocks.0.hook_q_input", "blocks.1.hook_q_input"]
