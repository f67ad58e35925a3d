"""Loading autoencoders: what their files say, the Hub, and files that are wrong or do not fit."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from fake_hub import FakeHub
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save_file

import clearhead
from clearhead import AccessError, InputError, load_sae, splice

SAES = Path(__file__).parent.parent / "expected/saes"
SCOPE = "layer_1/width_16k/average_l0_9"
SCOPE_2 = "gemma-scope-2-1b-pt/transcoder/layer_1_width_16k_l0_small_affine"
IDS = list(range(10, 22))
pytestmark = pytest.mark.filterwarnings("ignore:.*explains only")  # They are random.


@pytest.fixture
def altered(tmp_path):
    """A copy with other settings, or other tensors. A tensor of None is left out."""

    def alter(name, tensors=None, metadata=None, **settings):
        folder = shutil.copytree(SAES / name, tmp_path / name)
        for path in folder.glob("*.json"):
            config = json.loads(path.read_text()) | settings
            config.get("metadata", {}).update(metadata or {})
            path.write_text(json.dumps(config))
        for path in folder.glob("*.safetensors"):
            merged = load_file(path) | (tensors or {})
            save_file({key: x for key, x in merged.items() if x is not None}, path)
        return folder

    return alter


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = FakeHub({})
    monkeypatch.setenv("HF_ENDPOINT", server.url(server.hub))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)

    def publish(name, folders):
        server.name = name
        server.commits["a" * 40] = {
            str(prefix / path.relative_to(folder)): path.read_bytes()
            for prefix, folder in folders.items()
            for path in folder.rglob("*")
            if path.is_file()
        }

    server.publish = publish
    yield server
    server.stop()


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("standard", {"architecture": "standard", "model": "gpt2", "width": 21, "context": 16}),
        ("centred", {"hook": "blocks.1.hook_resid_pre", "centre": True, "features": 24}),
        ("old-topk", {"architecture": "topk", "centre": False, "bos": True}),
        ("module", {"hook": "blocks.0.hook_mlp_out"}),
        ("sparsify/layers.0", {"hook": "blocks.0.hook_resid_post", "architecture": "topk"}),
        (f"gemma-scope-2b-pt-att/{SCOPE}", {"model": "gemma-2-2b", "width": 84, "bos": True}),
        (SCOPE_2, {"output_hook": "blocks.1.hook_mlp_out", "model": "google/gemma-3-1b-pt"}),
    ],
)
def test_the_config_is_what_the_files_say(path, said):
    config = load_sae(SAES / path).config
    assert {key: getattr(config, key) for key in said} == said


def test_weights_have_the_same_axes_in_every_format():
    stored = load_file(SAES / "sparsify/layers.0/sae.safetensors")
    ours = {"W_enc": stored["encoder.weight"].T, "b_enc": stored["encoder.bias"]}
    for folder, wanted in {
        "sparsify/layers.0": stored | ours,
        "standard": load_file(SAES / "standard/sae_weights.safetensors"),
        f"gemma-scope-2b-pt-mlp/{SCOPE}": np.load(
            SAES / f"gemma-scope-2b-pt-mlp/{SCOPE}/params.npz"
        ),
    }.items():
        for name in ("W_enc", "W_dec", "b_enc", "b_dec"):
            assert_array_equal(load_sae(SAES / folder).weight(name), wanted[name])
    with pytest.raises(InputError, match="W_skip.*it has W_enc"):
        load_sae(SAES / "standard").weight("W_skip")


def test_half_precision_files(altered):
    stored = load_file(SAES / "standard/sae_weights.safetensors")
    halves = {key: x.astype(np.float16) for key, x in stored.items()}
    assert_array_equal(load_sae(altered("standard", halves)).weight("W_dec"), halves["W_dec"])


def test_the_hub_gives_one_of_many_and_then_the_cache_does(hub):
    names = ["blocks.1.hook_resid_pre", "blocks.0.hook_mlp_out"]
    hub.publish("org/saes", {Path(names[0]): SAES / "standard", Path(names[1]): SAES / "gated"})
    wanted = load_file(SAES / "standard/sae_weights.safetensors")["W_enc"]
    assert_array_equal(load_sae("org/saes", names[0]).weight("W_enc"), wanted)
    assert not [path for _, path, *_ in hub.requests if names[1] in path]
    hub.requests.clear()
    assert_array_equal(load_sae("org/saes", names[0], offline=True).weight("W_enc"), wanted)
    assert hub.requests == []
    with pytest.raises(AccessError, match=f"subfolder.*{names[1]}"):
        load_sae("org/saes", "blocks.0.hook_mlp")


def test_on_the_hub_the_name_says_where_gemma_scope_belongs(hub):
    name = "gemma-scope-2b-pt-transcoders"
    hub.publish(f"org/{name}", {Path(): SAES / name})
    config = load_sae(f"org/{name}", SCOPE).config
    assert config.hook == "blocks.1.ln2.hook_normalized"
    assert config.output_hook == "blocks.1.hook_mlp_out"


def test_sparsifys_run_config_lies_beside_the_modules_folder(hub, tmp_path):
    """An old transcoder with no skip connection is known only from there."""
    shutil.copytree(SAES / "sparsify/layers.0", tmp_path / "run/layers.0.mlp")
    keys = {"k": 4, "d_in": 36, "num_latents": 24}
    (tmp_path / "run/layers.0.mlp/cfg.json").write_text(json.dumps(keys))
    run = {"model": "org/llama", "ctx_len": 99, "transcode": True}
    (tmp_path / "run/config.json").write_text(json.dumps(run))
    hub.publish("org/saes", {Path("seed-1"): tmp_path / "run"})
    for place in [(tmp_path / "run/layers.0.mlp",), ("org/saes", "seed-1/layers.0.mlp")]:
        config = load_sae(*place).config
        assert (config.model, config.context) == ("org/llama", 99)
        assert config.hook == "blocks.0.ln2.hook_normalized"


def test_gemma_scopes_unscaled_embeddings_are_refused(tmp_path):
    name = "gemma-scope-2b-pt-res"
    folder = shutil.copytree(SAES / name / SCOPE, tmp_path / name / "embedding/width_4k/l0_6")
    with pytest.raises(InputError, match="before their scaling"):
        load_sae(folder, hook="hook_embed")


def test_another_model_is_warned_of_once(hub, fixtures):
    def warnings_in(name):
        hub.publish(name, {Path(): fixtures / "gpt2"})
        model, sae = clearhead.load(name), load_sae(SAES / "standard")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                model.run(IDS, edits=[splice(sae)])
        return [str(each.message) for each in caught if "trained on" in str(each.message)]

    assert warnings_in("org/gpt2") == []
    (message,) = warnings_in("org/other")
    assert "gpt2" in message
    assert "org/other" in message


@pytest.mark.parametrize("setting", ["expected_average_only_in", "covariance_whitening", True])
def test_a_scale_that_was_never_folded_in_is_warned_of(altered, setting):
    """Folding it in sets the key to "none"."""
    with pytest.warns(UserWarning, match="with a scaling"):
        load_sae(altered("old", normalize_activations=setting))


@pytest.mark.parametrize(
    ("model", "name", "hook", "message"),
    [
        ("llama", "standard", None, r"21 numbers.*blocks.1.hook_resid_pre has 36.*gpt2"),
        ("gpt2", "standard", "blocks.2.hook_resid_pre", r"blocks.2.hook_resid_pre.*lacks.*gpt2"),
        ("gpt2", "standard", "blocks.0.attn.hook_pattern", "cannot splice"),
        ("gpt2", "z-one-head", None, "head"),
        ("gemma2", "sparsify-transcoder/layers.0.mlp", None, "36 numbers"),
    ],
)
def test_one_that_does_not_fit_the_model(tiny, model, name, hook, message):
    sae = load_sae(SAES / name, hook=hook)
    with pytest.raises(InputError, match=message):
        tiny(model).run(IDS, edits=[splice(sae)])
    with pytest.raises(InputError, match=message):
        tiny(model).features(IDS, sae)


def test_a_module_before_gemmas_output_norm_is_not_taken_for_the_hook_point(tiny, altered):
    said = {"hook_name": "model.layers.1.mlp", "model_class_name": "AutoModelForCausalLM"}
    with pytest.raises(InputError, match="before the norm"):
        tiny("gemma2").run(IDS, edits=[splice(load_sae(altered("jumprelu", metadata=said)))])


def test_a_transcoder_must_span_one_mlp(tiny, altered):
    said = {"hook_name": "blocks.0.hook_resid_pre", "hook_name_out": "blocks.1.hook_mlp_out"}
    with pytest.raises(InputError, match="one MLP"):
        tiny("gpt2").run(IDS, edits=[splice(load_sae(altered("transcoder", metadata=said)))])


def test_features_are_a_hook_point_only_while_spliced(tiny):
    sae = load_sae(SAES / "standard")
    with pytest.raises(InputError, match="splice"):
        tiny("gpt2").run(IDS, keep=sae.features)
    with pytest.raises(InputError, match="24"):
        tiny("gpt2").run(IDS, edits=[splice(sae), clearhead.zero(sae.features, index=24)])
    with pytest.raises(TypeError, match="load_sae"):
        splice("standard")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("standard", {"architecture": "matching_pursuit"}, "matching_pursuit"),
        ("standard", {"architecture": "temporal"}, "temporal"),
        ("standard", {"normalize_activations": "batch"}, "batch"),
        ("old", {"activation_fn_str": "tanh-relu"}, "tanh-relu"),
        ("standard", {"architecture": "jumprelu"}, "no tensor.*threshold"),
        ("jumprelu", {"architecture": "standard"}, "threshold.*no use"),
        ("standard", {"tensors": {"W_extra": np.ones(3, np.float32)}}, "W_extra"),
        ("standard", {"tensors": {"b_enc": None}}, "no tensor.*b_enc"),
        ("standard", {"tensors": {"b_enc": np.ones(23, np.float32)}}, "b_enc.*23"),
        ("standard", {"tensors": {"W_dec": np.ones((21, 24), np.float32)}}, "W_dec.*shape"),
        ("standard", {"metadata": {"hook_name": None}}, "hook"),
        ("topk", {"k": 25}, r"\bk\b"),
        ("sparsify/layers.0", {"activation": "batchtopk"}, "batchtopk"),
        ("sparsify-groupmax/h.0.attn", {"k": 5}, "divide"),
        (SCOPE_2, {"architecture": "relu"}, "jump_relu"),
        (SCOPE_2, {"tensors": {"w_dec": np.ones((24, 3, 30), np.float32)}}, "one layer"),
    ],
)
def test_files_that_would_be_misread_are_refused(altered, name, changes, message):
    folder = altered(name, **changes)
    with pytest.raises(InputError) as caught:
        load_sae(folder)
    caught.value.args = (str(caught.value).replace(str(folder), ""),)  # It has the test's name.
    caught.match(message)


@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.999])
@pytest.mark.parametrize(
    "file",
    [
        "standard/cfg.json",
        "standard/sae_weights.safetensors",
        "sparsify/layers.0/sae.safetensors",
        f"gemma-scope-2b-pt-res/{SCOPE}/params.npz",
        f"{SCOPE_2}/params.safetensors",
    ],
)
def test_a_truncated_file_is_named(altered, file, kept):
    path = altered(Path(file).parent) / Path(file).name
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match=path.name):
        load_sae(path.parent)


def test_a_damaged_or_foreign_npz(altered):
    path = altered(f"gemma-scope-2b-pt-res/{SCOPE}") / "params.npz"
    arrays, content = dict(np.load(path)), bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="params.npz"):
        load_sae(path.parent)
    np.savez(path, **arrays | {"b_enc": arrays["b_enc"].astype(np.float64)})
    with pytest.raises(InputError, match="b_enc.*float32"):
        load_sae(path.parent)


@pytest.mark.parametrize("form", [np.asfortranarray, lambda x: x.astype(">f4")])
def test_an_npz_in_another_order_is_not_misread(altered, form):
    path = altered(f"gemma-scope-2b-pt-res/{SCOPE}") / "params.npz"
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"W_enc": form(arrays["W_enc"])})
    with pytest.raises(InputError, match="W_enc"):
        load_sae(path.parent)


def test_a_path_that_names_no_hook_point_needs_one(tmp_path):
    for name in (f"gemma-scope-2b-pt-res/{SCOPE}", "sparsify/layers.0"):
        folder = shutil.copytree(SAES / name, tmp_path / "mine", dirs_exist_ok=True)
        with pytest.raises(InputError, match="give one with `hook`"):
            load_sae(folder)
        assert load_sae(folder, hook="hook_embed").features == "hook_embed.hook_sae_acts_post"
        shutil.rmtree(folder)


def test_the_wrong_subfolder(fixtures):
    with pytest.raises(AccessError, match="subfolder.*layers.0"):
        load_sae(SAES / "sparsify")
    with pytest.raises(AccessError, match="layers.7.*subfolder.*layers.0"):
        load_sae(SAES / "sparsify", "layers.7")
    with pytest.raises(InputError, match="inside"):
        load_sae(SAES / "sparsify", "../standard")
    with pytest.raises(AccessError, match="sae_weights.safetensors"):
        load_sae(fixtures / "gpt2")


def test_a_lone_autoencoder_may_be_given_with_its_hook_point():
    assert load_sae(SAES / "standard", "blocks.1.hook_resid_pre").config.features == 24
    with pytest.raises(InputError, match="reads blocks.1.hook_resid_pre, not.*blocks.0"):
        load_sae(SAES / "standard", "blocks.0.hook_resid_pre")


@pytest.mark.parametrize(
    ("name", "family"), [("transcoder", "gpt2"), ("sparsify-transcoder/layers.0.mlp", "llama")]
)
def test_a_transcoders_hook_chooses_only_its_layer(name, family, tiny):
    def features(sae):
        run = tiny(family).run([5, 6, 7], edits=[splice(sae)], keep=sae.features)
        return run[sae.features]

    plain = load_sae(SAES / name)
    for hook in (plain.config.hook, plain.config.output_hook):
        assert_array_equal(features(load_sae(SAES / name, hook=hook)), features(plain))
    moved = load_sae(SAES / name, hook="blocks.1.mlp.hook_in").config
    assert (moved.hook, moved.output_hook) == (
        "blocks.1.ln2.hook_normalized",
        "blocks.1.hook_mlp_out",
    )
