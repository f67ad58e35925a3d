"""Makes tiny random autoencoders with SAELens and sparsify, and records them inside the fixtures.

Usage: python make_saes.py (after make_tiny.py; needs sae-lens and eai-sparsify)

Each is saved, read back by its own library, and spliced into transformers' model in f64. The error
term is that of SAELens's wrapper. `recorded.safetensors` holds `CASE/VARIANT/NAME`, and its
metadata `cases` says which model and which files each case has.
"""

import contextlib
import json
import shutil
import warnings
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import sparsify
import torch
import transformers as hf
from sae_lens import SAE
from sae_lens.analysis.sae_wrapper import _SAEWrapper
from sae_lens.loading import pretrained_sae_loaders as loaders
from safetensors.torch import load_file, save_file

TESTS = Path(__file__).parent.parent
OUT = TESTS / "expected/saes"
# tests/python/test_sae.py asks the same questions.
IDS = [40, 7, 211, 98, 13, 150, 77, 260, 31]
CORRUPT = [40, 8, 211, 98, 14, 150, 77, 261, 31]
ANSWER, FOIL = 20, 34
FEATURES, K = 24, 4
FEATURE, POSITION, VALUE = 3, 4, 2.5
WIDTHS = {"gpt2": 21, "llama": 36, "gemma2": 30}

RESID, MLP_OUT = "blocks.1.hook_resid_pre", "blocks.0.hook_mlp_out"
CENTRED = {"model_from_pretrained_kwargs": {"center_writing_weights": True}}
TRANSCODES = {"hook_name": "blocks.0.mlp.hook_in", "hook_name_out": MLP_OUT}
Z = {"hook_name": "blocks.0.attn.hook_z"}
RESCALED = {"rescale_acts_by_decoder_norm": True}
RAW = {"apply_b_dec_to_input": False}
# The model, the architecture, its settings and its metadata.
SAE_LENS = {
    "standard": ("gpt2", "standard", {}, {}),
    "standard-raw-input": ("llama", "standard", RAW, {}),
    "gated": ("gpt2", "gated", {}, {"hook_name": MLP_OUT}),
    "jumprelu": ("gemma2", "jumprelu", {}, {"hook_name": "blocks.1.hook_attn_out"}),
    "topk": ("llama", "topk", {}, {"hook_name": "blocks.0.hook_resid_post"}),
    "topk-rescaled": ("gpt2", "topk", RESCALED, {}),
    "abstopk": ("llama", "abstopk", RESCALED, {}),
    "neurons": ("gpt2", "standard", {"d_in": 37}, {"hook_name": "blocks.0.mlp.hook_post"}),
    "length": ("llama", "gated", {"normalize_activations": "constant_norm_rescale"}, {}),
    "layer-norm": ("gpt2", "topk", {"normalize_activations": "layer_norm"}, {}),
    "z": ("llama", "standard", {"d_in": 60, "reshape_activations": "hook_z"}, Z),
    "z-one-head": ("llama", "topk", {"d_in": 10}, Z | {"hook_head_index": 4}),
    "centred": ("gpt2", "standard", {}, CENTRED),
    "centred-length": (
        "gpt2",
        "jumprelu",
        {"normalize_activations": "constant_norm_rescale"},
        CENTRED | {"hook_name": MLP_OUT},
    ),
    "module": (
        "llama",
        "standard",
        {},
        {"hook_name": "model.layers.0.mlp", "model_class_name": "AutoModelForCausalLM"},
    ),
    "transcoder": ("gpt2", "transcoder", RAW, TRANSCODES),
    "transcoder-skip": ("gpt2", "skip_transcoder", RAW, TRANSCODES),
    "transcoder-jumprelu": (
        "llama",
        "jumprelu_transcoder",
        RAW,
        TRANSCODES | {"hook_name": "blocks.0.ln2.hook_normalized"},
    ),
    "transcoder-topk": ("gemma2", "topk_transcoder", RAW | RESCALED, TRANSCODES),
    "transcoder-topk-skip": (
        "llama",
        "topk_skip_transcoder",
        RAW | {"normalize_activations": "layer_norm"},
        TRANSCODES,
    ),
}
OLD_TOP_K = {"activation_fn_str": "topk", "activation_fn_kwargs": {"k": K}}
UNCENTRED = {"model_from_pretrained_kwargs": {"center_writing_weights": False}}
# Before version 6: the model, the keys, and whether TransformerLens then centred its writes.
OLD = {
    "old": ("gpt2", {"hook_point": RESID}, True),
    "old-on-rms": ("llama", {"hook_point": RESID}, False),
    "old-version-3": ("gpt2", {"hook_name": RESID, "sae_lens_training_version": "3.12.0"}, True),
    "old-topk": ("gpt2", {"hook_name": RESID} | OLD_TOP_K | UNCENTRED, False),
}
SKIPS = {"transcode": True, "skip_connection": True}
SPARSIFY = {
    "sparsify": ("llama", "layers.0", {}),
    "sparsify-groupmax": ("gpt2", "h.0.attn", {"activation": "groupmax"}),
    "sparsify-transcoder": ("llama", "layers.0.mlp", SKIPS),
    # Until February 2025 cfg.json had no `transcode`, and b_dec was always subtracted.
    "sparsify-old-transcoder": ("llama", "layers.0.mlp", {"skip_connection": True}),
}
SCOPE_FOLDER = "layer_1/width_16k/average_l0_9"
GEMMA_SCOPE = {
    "scope-res": ("gemma-scope-2b-pt-res", SCOPE_FOLDER),
    "scope-mlp": ("gemma-scope-2b-pt-mlp", SCOPE_FOLDER),
    "scope-att": ("gemma-scope-2b-pt-att", SCOPE_FOLDER),
    "scope-transcoder": ("gemma-scope-2b-pt-transcoders", SCOPE_FOLDER),
    "scope-2-res": ("gemma-scope-2-1b-pt", "resid_post/layer_1_width_16k_l0_small"),
    "scope-2-att": ("gemma-scope-2-1b-pt", "attn_out/layer_1_width_16k_l0_small"),
    "scope-2-transcoder": ("gemma-scope-2-1b-pt", "transcoder/layer_1_width_16k_l0_small_affine"),
}
TOGETHER = {"two": ("sparsify-transcoder", "standard-raw-input"), "two-gpt2": ("gated", "standard")}
STEERED = ("standard", "sparsify-transcoder")


def draw(name, shape):
    if name == "threshold":
        return torch.rand(shape) * 0.6
    return torch.randn(shape) * (0.2 if len(shape) == 2 else 0.3)


def randomise(module):
    for name, parameter in module.named_parameters():
        parameter.data = draw(name, parameter.shape)
    return module


class Coder:
    """An autoencoder of either library. `change` sees its features, and may replace them."""

    def __init__(self, sae, model, path, reads, writes=None, centred=False):
        self.sae, self.model, self.path, self.centred = sae.double(), model, path, centred
        self.reads, self.writes = reads, writes or reads

    @classmethod
    def of_sae_lens(cls, sae, model, path, centred=False):
        said = sae.cfg.metadata
        return cls(sae, model, path, said.hook_name, said.hook_name_out, centred)

    def __call__(self, x, original, error_term, change):
        if not isinstance(self.sae, SAE):
            y = self.through_sparsify(x, change)
            return y + (original - self.through_sparsify(x)).detach() if error_term else y
        if (head := self.sae.cfg.metadata.hook_head_index) is not None:
            heads = list(x.unbind(-2))
            heads[head] = self.through_sae_lens(heads[head], heads[head], error_term, change)
            return torch.stack(heads, -2)
        if x.dim() == 4 and not self.sae.hook_z_reshaping_mode:
            joined = x.flatten(-2)
            return self.through_sae_lens(joined, joined, error_term, change).view_as(x)
        return self.through_sae_lens(x, original, error_term, change)

    def through_sae_lens(self, x, original, error_term, change):
        wrapper = _SAEWrapper(self.sae, use_error_term=error_term)
        wrapper.capture_input(x)
        with self.sae.hooks([("hook_sae_acts_post", lambda features, hook: change(features))]):
            return wrapper(original)

    def through_sparsify(self, x, change=None):
        """Its features are sparse, so the edit's effect is added to its own result."""
        rows = x.flatten(0, 1)
        out = self.sae(rows)
        if change is None:
            return out.sae_out.view_as(x)
        dense = rows.new_zeros(len(rows), FEATURES).scatter(1, out.latent_indices, out.latent_acts)
        changed = change(dense.unflatten(0, x.shape[:2]).clone()).flatten(0, 1)
        return (out.sae_out + (changed - dense) @ self.sae.W_dec).view_as(x)


def make_sae_lens(name, model, architecture, settings, metadata):
    sizes = {"d_in": WIDTHS[model], "d_out": WIDTHS[model], "d_sae": FEATURES, "k": K}
    said = {"hook_name": RESID, "model_name": model, "context_size": 16} | metadata
    config = sizes | settings | {"architecture": architecture}
    made = SAE.from_dict(config | {"metadata": said})
    randomise(made).save_model(OUT / name)
    centred = CENTRED.items() <= metadata.items()
    return Coder.of_sae_lens(SAE.load_from_disk(OUT / name), model, (name, ""), centred)


def make_old(name, model, keys, centred):
    make_sae_lens(name, model, "standard", {}, {})
    config = {"d_in": WIDTHS[model], "d_sae": FEATURES, "dtype": "torch.float32"} | keys
    (OUT / name / "cfg.json").write_text(json.dumps(config))
    return Coder.of_sae_lens(SAE.load_from_disk(OUT / name), model, (name, ""), centred)


def make_sparsify(name, model, module, settings):
    config = sparsify.SparseCoderConfig(num_latents=FEATURES, k=K, **settings)
    folder = OUT / name / module
    randomise(sparsify.SparseCoder(WIDTHS[model], config)).save_to_disk(folder)
    if "old" in name:
        keys = json.loads((folder / "cfg.json").read_text())
        del keys["transcode"], keys["activation"]
        (folder / "cfg.json").write_text(json.dumps(keys))
    reads = f"{module}:input" if "transcoder" in name else module
    return Coder(sparsify.SparseCoder.load_from_disk(folder), model, (name, module), reads, module)


def make_gemma_scope(name, repository, subfolder):
    """No library writes these. SAELens reads them, and so says where they belong."""
    folder = OUT / repository / subfolder
    folder.mkdir(parents=True)
    width = 84 if name.endswith("att") else WIDTHS["gemma2"]
    shapes = {"W_enc": (width, FEATURES), "W_dec": (FEATURES, width), "b_dec": (width,)}
    shapes |= {"b_enc": (FEATURES,), "threshold": (FEATURES,)}
    if "affine" in subfolder:
        shapes["affine_skip_connection"] = (width, width)
    tensors = {key: draw(key, shape) for key, shape in shapes.items()}
    if name.startswith("scope-2"):
        save_file({key.lower(): x for key, x in tensors.items()}, folder / "params.safetensors")
        config = loaders._infer_gemma_3_raw_cfg_dict(f"google/{repository}", subfolder)
        (folder / "config.json").write_text(json.dumps(config))
        load = loaders.gemma_3_sae_huggingface_loader
    else:
        save = np.savez_compressed if name == "scope-mlp" else np.savez
        save(folder / "params.npz", **{key: x.numpy() for key, x in tensors.items()})
        load = loaders.gemma_2_sae_huggingface_loader
        load = loaders.gemma_2_transcoder_huggingface_loader if "transcoder" in name else load

    def download(repo_id, filename, **_):
        return folder / Path(filename).name

    def shapes_of(*_):
        return {key: x.shape for key, x in load_file(folder / "params.safetensors").items()}

    def convert(*_, **__):
        sizes = {"d_in": width, "d_out": width, "d_sae": FEATURES}
        return load(f"google/{repository}", subfolder, cfg_overrides=sizes)[:2]

    with mock.patch.multiple(
        loaders, hf_hub_download=download, get_safetensors_tensor_shapes=shapes_of
    ):
        sae = SAE.load_from_disk(folder, converter=convert)
    return Coder.of_sae_lens(sae, "gemma2", (repository, subfolder))


def tap(model, name, edit):
    """Passes a hook point's value, or a module's, through `edit`. Returns the hook's handle."""

    def before(module, edit=edit):
        return module.register_forward_pre_hook(lambda _, args: (edit(args[0]), *args[1:]))

    def after(module):
        return module.register_forward_hook(
            lambda _, args, out: (edit(out[0]), *out[1:]) if isinstance(out, tuple) else edit(out)
        )

    body, heads = model.base_model, model.config.num_attention_heads
    if not name.startswith("blocks."):
        module = body.get_submodule(name.removeprefix("model.").removesuffix(":input"))
        return before(module) if name.endswith(":input") else after(module)
    _, index, site = name.split(".", 2)
    is_gpt2, is_gemma = (model.config.model_type == kind for kind in ("gpt2", "gemma2"))
    layer = (body.h if is_gpt2 else body.layers)[int(index)]
    attention = layer.attn if is_gpt2 else layer.self_attn
    if site == "ln2.hook_normalized":  # Only read. It never leaves the norm, so it is made again.
        norm = layer.pre_feedforward_layernorm if is_gemma else layer.post_attention_layernorm

        def read(x):
            edit(torch.nn.functional.rms_norm(x, x.shape[-1:], eps=model.config.rms_norm_eps))
            return x

        return before(norm, read)
    return {
        "hook_resid_pre": lambda: before(layer),
        "hook_resid_post": lambda: after(layer),
        "hook_attn_out": lambda: after(layer.post_attention_layernorm if is_gemma else attention),
        "hook_mlp_out": lambda: after(layer.post_feedforward_layernorm if is_gemma else layer.mlp),
        "mlp.hook_in": lambda: before(layer.mlp),
        "mlp.hook_post": lambda: after(layer.mlp.act),
        "attn.hook_z": lambda: before(
            attention.o_proj, lambda z: edit(z.unflatten(-1, (heads, -1))).flatten(-2)
        ),
    }[site]()


@contextlib.contextmanager
def spliced(model, coders, error_term, edit=None):
    """Yields a dict that gets the first block's input, and each coder's features after `edit`."""
    kept, inputs = {}, {}

    def keep(where, key, x):
        where[key] = x
        return x

    def add(stack, i, coder):
        def change(features):
            return keep(kept, f"features-{i}", edit(features) if edit and i == 0 else features)

        def write(original):
            return coder(inputs.pop(i, original), original, error_term, change)

        if coder.reads != coder.writes:
            stack.enter_context(tap(model, coder.reads, lambda x: keep(inputs, i, x)))
        stack.enter_context(tap(model, coder.writes, write))

    with contextlib.ExitStack() as stack:
        stack.enter_context(tap(model, "blocks.0.hook_resid_pre", lambda x: keep(kept, "first", x)))
        if coders[0].centred:  # As center_writing_weights does: every write loses its mean.
            writes = [f"blocks.{i}.hook_{part}_out" for i in (0, 1) for part in ("attn", "mlp")]
            for name in ["blocks.0.hook_resid_pre", *writes]:
                stack.enter_context(tap(model, name, lambda x: x - x.mean(-1, keepdim=True)))
        for i, coder in enumerate(coders):
            add(stack, i, coder)
        yield kept


def logits_of(model, ids):
    return model(torch.tensor([ids]), use_cache=False).logits[0]


def lead(logits):
    return logits[-1, ANSWER] - logits[-1, FOIL]


def replacing(place, value):
    def edit(features):
        features = features.clone()
        features[place] = value
        return features

    return edit


def record_variants(model, coders):
    edit = replacing((0, POSITION, FEATURE), VALUE)
    variants = {"plain": (False, None), "error": (True, None)}
    variants |= {"plain-edited": (False, edit), "error-edited": (True, edit)}
    tensors = {}
    for variant, settings in variants.items():
        with spliced(model, coders, *settings) as kept:
            logits = logits_of(model, IDS)
        gradients = torch.autograd.grad(lead(logits), list(kept.values()))
        tensors[f"{variant}/logits"] = logits[:, ANSWER : FOIL + 1]
        for (key, value), gradient in zip(kept.items(), gradients, strict=True):
            assert gradient.abs().max() > 1e-3
            tensors[f"{variant}/{key}/gradient"] = gradient[0]
            if key != "first":
                assert 0.03 < (value != 0).double().mean() < 0.8
                tensors[f"{variant}/{key}"] = value[0]
    return tensors


@torch.no_grad()
def record_uses(model, coders):
    """Patching each position's features from the clean run, and generating with one held high."""
    tensors = {}
    for variant, error_term in {"plain": False, "error": True}.items():
        with spliced(model, coders, error_term) as clean:
            logits_of(model, IDS)
        effects = []
        for position, features in enumerate(clean["features-0"][0]):
            with spliced(model, coders, error_term, replacing((0, position), features)):
                effects.append(lead(logits_of(model, CORRUPT)))
        tensors[f"{variant}/patched"] = torch.stack(effects)
        for beams in (1, 3):
            options = {"num_beams": beams, "do_sample": False, "max_new_tokens": 6}
            with spliced(model, coders, error_term, replacing((..., FEATURE), VALUE)):
                ids = model.generate(torch.tensor([IDS]), **options)[0].tolist()
                logprobs = logits_of(model, ids).log_softmax(-1)[len(IDS) - 1 : -1]
            new = torch.tensor(ids[len(IDS) :])
            tensors[f"{variant}/beams-{beams}/ids"] = new
            tensors[f"{variant}/beams-{beams}/logprobs"] = logprobs.gather(1, new[:, None])[:, 0]
    return tensors


def main():
    shutil.rmtree(OUT, ignore_errors=True)
    cases = {}
    for make, table in [
        (make_sae_lens, SAE_LENS),
        (make_old, OLD),
        (make_sparsify, SPARSIFY),
        (make_gemma_scope, GEMMA_SCOPE),
    ]:
        for name, recipe in table.items():
            torch.manual_seed(zlib.crc32(name.encode()))
            cases[name] = [make(name, *recipe)]
    cases |= {name: [cases[part][0] for part in parts] for name, parts in TOGETHER.items()}
    models = {
        name: hf.AutoModelForCausalLM.from_pretrained(
            TESTS / "fixtures" / name, dtype=torch.float64, attn_implementation="eager"
        ).eval()
        for name in WIDTHS
    }
    tensors = {}
    for name, coders in cases.items():
        model = models[coders[0].model]
        found = record_variants(model, coders)
        found |= record_uses(model, coders) if name in STEERED else {}
        tensors |= {f"{name}/{key}": x.detach() for key, x in found.items()}
    listed = {name: [own[0].model, [coder.path for coder in own]] for name, own in cases.items()}
    save_file(
        {k: (x.float() if x.is_floating_point() else x).contiguous() for k, x in tensors.items()},
        OUT / "recorded.safetensors",
        {"cases": json.dumps(listed, separators=(",", ":"))},
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "(?s).*model_from_pretrained_kwargs")
    torch.set_num_threads(1)
    main()
