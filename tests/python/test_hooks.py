"""Reading hook points and weights."""

import gc
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open

import clearhead
from clearhead import at

CLEAN = "When John and Mary went to the shops, John gave the bag to"
IDS = list(range(10, 24))
PATTERN = "blocks.1.attn.hook_pattern"
Z = "blocks.1.attn.hook_z"


def assert_samples(file, group, read):
    names = [key.split("/")[1] for key in file if key.startswith(group) and key.endswith("/shape")]
    for name in names:
        array, expected = read(name), file[f"{group}/{name}/values"]
        assert list(array.shape) == file[f"{group}/{name}/shape"].tolist(), name
        scale = max(np.abs(expected[np.isfinite(expected)]).max(), 1)
        assert_allclose(
            array.ravel()[file[f"{group}/{name}/at"]],
            expected,
            atol=1e-4 * scale,
            rtol=0,
            err_msg=name,
        )
    return names


@pytest.mark.models
def test_gpt2_matches_transformer_lens(gpt2, recorded):
    run = gpt2.run(CLEAN, keep="*")
    final = run["ln_final.hook_normalized"] * gpt2.weight("ln_final.w") + gpt2.weight("ln_final.b")
    ends = {"unembed.hook_in": final, "unembed.hook_out": run.logits}  # Not hook points here.
    checked = assert_samples(recorded("gpt2"), "hooks", (run.kept | ends).__getitem__)
    assert sorted(checked) == sorted([*gpt2.hook_names, *ends])
    assert len(assert_samples(recorded("gpt2"), "weights", gpt2.weight)) == 22
    assert_array_equal(run.logits, gpt2.run(CLEAN).logits)


@pytest.mark.parametrize("name", ["gpt2", "qwen3", "gpt-neox"])
def test_weights_and_activations_fit_together(tiny, name):
    model = tiny(name)
    run = model.run(IDS, keep="blocks.1.*")

    def w(part):
        return model.weight(f"blocks.1.{part}")

    x = run["blocks.1.ln1.hook_normalized"] * w("ln1.w") + (0 if name == "qwen3" else w("ln1.b"))
    for letter in "QKV":
        expected = np.einsum("pw,hwd->phd", x, w(f"attn.W_{letter}")) + w(f"attn.b_{letter}")
        assert_allclose(run[f"blocks.1.attn.hook_{letter.lower()}"], expected, atol=1e-4)
    results = np.einsum("phd,hdw->phw", run[Z], w("attn.W_O"))
    assert_allclose(run["blocks.1.attn.hook_result"], results, atol=1e-4)
    assert_allclose(
        run["blocks.1.hook_mlp_out"],
        run["blocks.1.mlp.hook_post"] @ w("mlp.W_out") + w("mlp.b_out"),
        atol=1e-4,
    )
    assert_array_equal(model.unembed(run["blocks.1.hook_resid_post"]), run.logits)
    assert_array_equal(model.weight("W_E")[IDS], model.run(IDS, keep="hook_embed")["hook_embed"])


def test_a_part_keeps_its_axes_and_order(tiny):
    ids = list(range(300))  # More than one band of rows.
    names = [PATTERN, Z, "blocks.1.attn.hook_attn_scores"]
    whole = tiny("gpt2").run(ids, keep=names)
    part = tiny("gpt2").run(
        ids, keep=[at(name, head=[2, 0], position=[-1, 3, 4]) for name in names]
    )
    for name in (PATTERN, names[2]):
        assert_array_equal(part[name], whole[name][[2, 0]][:, [-1, 3, 4]])
    assert_array_equal(part[Z], whole[Z][[-1, 3, 4]][:, [2, 0]])
    assert_array_equal(np.isneginf(whole[names[2]][0]), np.triu(np.ones((300, 300), bool), 1))
    joined = tiny("gpt2").run(ids, keep=[at(Z, head=1), at(Z, head=0)])
    assert (joined[Z].shape, joined.parts[Z].heads) == ((300, 2, 7), [1, 0])


@pytest.mark.parametrize("name", ["llama", "bart"])
def test_generating_keeps_what_a_run_would(tiny, name):
    model = tiny(name)
    made = model.generate(
        IDS, keep="*", max_tokens=50, beams=1, stop="w2" if name == "bart" else "e"
    )
    assert 1 < len(made.ids) < 50
    read = made.ids[:-1]
    run = (
        model.run(IDS, target=read, keep="*") if name == "bart" else model.run(IDS + read, keep="*")
    )
    for hook in model.hook_names:
        assert_array_equal(made[hook], run[hook], hook)


def test_arrays_outlive_the_model_and_are_not_copies(fixtures):
    model = clearhead.load(fixtures / "gpt2")
    logits = model.run(IDS).logits
    before = logits.copy()
    del model
    gc.collect()
    clearhead.load(fixtures / "gpt2").run(IDS[::-1])
    assert not logits.flags.owndata
    assert_array_equal(logits, before)


@pytest.mark.parametrize("name", ["gpt2", "bart"])
def test_a_saved_batch_reads_back(tiny, tmp_path, name):
    model, path = tiny(name), tmp_path / "runs.safetensors"
    inputs = [
        [5 + i % 200 for i in range(n)] for n in (*range(2, 11), min(200, model.config.context))
    ]
    keep = [
        "*hook_pattern",
        "*hook_attn_scores",
        "*hook_resid_post",
        at("*.hook_z", head=[1], position=-1),
    ]
    assert model.run(inputs, keep=keep, save=path)[0].kept == {}
    for loaded, run in zip(clearhead.load_runs(path), model.run(inputs, keep=keep), strict=True):
        assert (loaded.tokens, loaded.source_ids, loaded.parts) == (
            run.tokens,
            run.source_ids,
            run.parts,
        )
        assert_array_equal(loaded.logits, run.logits)
        assert loaded.kept.keys() == run.kept.keys()
        for hook in run:
            assert_array_equal(loaded[hook], run[hook])


def test_a_saved_run_opens_in_the_safetensors_library(tiny, tmp_path):
    tiny("gpt2").run("the dog", keep=Z, save=tmp_path / "run")
    with safe_open(tmp_path / "run", "numpy") as file:
        assert_array_equal(file.get_tensor(Z), tiny("gpt2").run("the dog", keep=Z)[Z])
        assert "".join(json.loads(file.metadata()["tokens"])) == "the dog"
        assert (file.metadata()["format_version"], file.metadata()["model"]) == (
            "1",
            tiny("gpt2").origin.model,
        )


def test_a_run_saved_in_version_1_still_opens(tiny, fixtures):
    (old,) = clearhead.load_runs(fixtures.parent / "expected/saved/run-version-1.safetensors")
    assert ("".join(old.tokens), old.parts[Z].heads, old.origin.model) == ("the dog", [1], "gpt2")
    assert_allclose(old[Z], tiny("gpt2").run("the dog", keep=Z)[Z][:, [1]], atol=1e-4)


def test_a_failed_run_saves_nothing(tiny, tmp_path):
    with pytest.raises(ZeroDivisionError):
        tiny("gpt2").run(
            IDS, keep="*", save=tmp_path / "run", edits=clearhead.apply(Z, lambda *_: 1 / 0)
        )
    assert list(tmp_path.iterdir()) == []


def test_a_capture_too_large_is_refused_with_its_size(tiny):
    with pytest.raises(clearhead.Error, match=r"needs [\d.]+ GB.*`save`") as caught:
        tiny("t5").run([[5] * 60_000] * 10, keep="encoder.*.hook_pattern")
    assert caught.value.kind == "too_large"
