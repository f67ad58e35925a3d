"""Every analysis, against what tests/reference/make_analyses.py recorded inside transformers."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors import safe_open

from clearhead import scale

ANSWER, FOIL = 20, 34
LEAD = {"answer": ANSWER, "foil": FOIL}
BLOCK_HOOKS = """
    hook_resid_pre ln1.hook_scale ln1.hook_normalized
    attn.hook_q attn.hook_k attn.hook_v attn.hook_rot_q attn.hook_rot_k
    attn.hook_attn_scores attn.hook_pattern attn.hook_z attn.hook_result
    ln1_post.hook_scale ln1_post.hook_normalized hook_attn_out
    hook_resid_mid ln2.hook_scale ln2.hook_normalized
    mlp.hook_pre_linear mlp.hook_pre mlp.hook_post
    ln2_post.hook_scale ln2_post.hook_normalized hook_mlp_out hook_resid_post
""".split()
BLOCK_WEIGHTS = """
    ln1.w attn.W_Q attn.b_Q attn.W_K attn.b_K attn.W_V attn.b_V attn.W_O attn.b_O ln1_post.w
    ln2.w mlp.W_gate mlp.b_gate mlp.W_in mlp.b_in mlp.W_out mlp.b_out ln2_post.w
""".split()
SWEEPS = [
    ("head", None),
    ("resid", None),
    ("mlp", None),
    ("attn.hook_v", "head"),
    ("attn.hook_pattern", "head"),
]
GRADIENTS = {
    "logit": {"answer": ANSWER},
    "lead": LEAD,
    "logprob": {"answer": ANSWER, "measure": "logprob"},
    "loss": {"measure": "loss"},
    "scaled-result": LEAD | {"edits": scale("blocks.1.attn.hook_result", 1.7, head=4)},
    "scaled-scores": LEAD | {"edits": scale("blocks.0.attn.hook_attn_scores", 1.7, head=4)},
}


def assert_close(actual, expected, label=""):
    size = np.abs(expected[np.isfinite(expected)]).max()
    assert_allclose(actual, expected, atol=1e-4 * size, rtol=0, err_msg=label)


class Case:
    def __init__(self, name, model, path):
        self.name, self.model = name, model
        with safe_open(path, "numpy") as file:
            self.recorded = {key: file.get_tensor(key) for key in file.keys()}
            self.shapes = json.loads(file.metadata()["shapes"])
        self.ids, self.corrupt = (self.recorded[key].tolist() for key in ("ids", "corrupt"))

    def in_blocks(self, names):
        own = [name for name in names if self.name == "gemma2" or "_post." not in name]
        return [f"blocks.{i}.{name}" for i in range(len(self.recorded["ablation"])) for name in own]

    def assert_samples(self, group, read):
        shapes = self.shapes["weights" if group == "weights" else "hooks"]
        at, values = (self.recorded[f"{group}/{part}"] for part in ("at", "values"))
        for row, (name, shape) in enumerate(shapes.items()):
            array = read(name)
            assert list(array.shape) == shape, name
            assert_close(array.ravel()[at[row]], values[row], name)


@pytest.fixture(scope="module", params=["llama", "gemma2"])
def case(request, tiny, fixtures):
    path = fixtures.parent / f"expected/hooks/analyses-{request.param}.safetensors"
    return Case(request.param, tiny(request.param), path)


def test_hook_points(case):
    ends = ["ln_final.hook_scale", "ln_final.hook_normalized"]
    assert case.model.hook_names == ["hook_embed", *case.in_blocks(BLOCK_HOOKS), *ends]
    assert set(case.model.hook_names) == case.shapes["hooks"].keys()
    run = case.model.run(case.ids, keep="*")
    case.assert_samples("hooks", run.__getitem__)
    assert_close(run.logits[-1], case.recorded["logits"])
    last = run[case.in_blocks(["hook_resid_post"])[-1]]
    assert_close(case.model.unembed(last)[-1], case.recorded["logits"])


def test_weights(case):
    ends = ["ln_final.w", "unembed.W_U", "unembed.b_U"]
    assert case.model.weight_names == ["embed.W_E", *case.in_blocks(BLOCK_WEIGHTS), *ends]
    assert set(case.model.weight_names) == case.shapes["weights"].keys()
    case.assert_samples("weights", case.model.weight)


@pytest.mark.parametrize(
    ("case", "site", "by"),
    [(name, *sweep) for name in ("llama", "gemma2") for sweep in SWEEPS]
    + [("gemma2", "ln1_post.hook_normalized", "position")],
    indirect=["case"],
)
def test_sweeps(case, site, by):
    swept = case.model.patch(case.ids, case.corrupt, site=site, by=by, **LEAD)
    assert_close(swept.effects, case.recorded[f"sweeps/{site}"])


def test_zero_ablation(case):
    swept = case.model.patch(case.ids, ablate="zero", **LEAD)
    assert_close(swept.effects, case.recorded["ablation"])


@pytest.mark.parametrize("question", GRADIENTS)
def test_gradients(case, question):
    found = case.model.gradients(case.ids, "*", **GRADIENTS[question])
    assert_close(found.metric, case.recorded[f"gradients/{question}/metric"])
    case.assert_samples(f"gradients/{question}", found.__getitem__)


def test_the_lens_and_direct_shares(case):
    lens = case.model.lens(case.ids, **LEAD)
    assert_close(lens.metric, case.recorded["lens"])
    for part in ("embedding", "heads", "mlps"):
        assert_close(getattr(lens.direct, part), case.recorded[f"direct/{part}"], part)
    assert lens.direct.biases == pytest.approx(0, abs=1e-4)
