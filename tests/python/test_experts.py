"""A mixture's hook points, against what tests/reference/make_experts.py recorded."""

import numpy as np
import pytest

import clearhead

pytestmark = pytest.mark.parametrize("name", ["granite-moe", "olmoe"])

MLP = "blocks.0.mlp.hook_"
METRIC = {"answer": 30, "foil": 77}


@pytest.fixture
def expected(name, recorded):
    return {key.removeprefix(f"{name}/"): value for key, value in recorded("experts").items()}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_values(name, tiny, expected):
    run = tiny(name).run(expected["ids"].tolist(), keep=MLP + "*")
    for site in ["router_logits", "expert_weights", "pre", "pre_linear", "post"]:
        assert_close(run[MLP + site], expected[site])


def test_gradients_reach_the_experts_that_were_not_chosen(name, tiny, expected):
    found = tiny(name).gradients(expected["ids"].tolist(), MLP + "*", **METRIC)
    for site in ["router_logits", "expert_weights"]:
        assert_close(found[MLP + site], expected[f"{site}/gradient"])
    assert found[MLP + "expert_weights"][expected["expert_weights"] == 0].all()
    assert_close(found.kept[MLP + "post"], expected["post"])
    # Scaling an expert's neurons is scaling its weight.
    by_neurons = (found[MLP + "post"] * expected["post"]).reshape(7, 5, -1).sum(-1)
    assert_close(by_neurons, expected["expert_weights/gradient"] * expected["expert_weights"])


def test_an_edited_weight_sends_tokens_to_that_expert(name, tiny, expected):
    hook = MLP + "expert_weights"
    edits = [clearhead.zero(hook, index=0), clearhead.replace(hook, 0.5, index=1)]
    assert_close(
        tiny(name).run(expected["ids"].tolist(), edits=edits).logits[-1], expected["forced"]
    )


def test_an_edited_logit_changes_the_choice(name, tiny, expected):
    edits = [clearhead.add(MLP + "router_logits", -100, index=[0, 2, 3])]
    run = tiny(name).run(expected["ids"].tolist(), edits=edits, keep=MLP + "expert_weights")
    assert (run[MLP + "expert_weights"] != 0).tolist() == [[False, True, False, False, True]] * 7


def test_with_no_expert_the_mlp_adds_nothing(name, tiny, expected):
    edits = [clearhead.zero(MLP + "expert_weights")]
    run = tiny(name).run(expected["ids"].tolist(), edits=edits, keep="blocks.0.*")
    assert not run["blocks.0.hook_mlp_out"].any()
    assert not run[MLP + "post"].any()
