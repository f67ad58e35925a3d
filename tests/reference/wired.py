"""transformers' GPT-2, GPT-NeoX, Llama or Gemma 2, in which each head reads an input of its own.

Forward hooks do the query, key and value projections again, head by head. All else is transformers'
own arithmetic. Values have clearhead's hook names and axes, and no batch axis.
"""

from types import SimpleNamespace

import torch
import transformers as hf

# Where each family keeps its parts: the stack's, and then a block's.
LLAMA = {
    "blocks": "layers",
    "final": "norm",
    "attention": "self_attn",
    "ln1": "input_layernorm",
    "qkv": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
    "mix": "self_attn.o_proj",
    "ln2": "post_attention_layernorm",
    "down": "mlp.down_proj",
    "mlp_out": "mlp",
}
PATHS = {
    "llama": LLAMA,
    "gemma2": LLAMA | {"ln2": "pre_feedforward_layernorm", "mlp_out": "post_feedforward_layernorm"},
    "gpt_neox": LLAMA
    | {
        "final": "final_layer_norm",
        "attention": "attention",
        "qkv": "attention.query_key_value",
        "mix": "attention.dense",
        "down": "mlp.dense_4h_to_h",
    },
    "gpt2": {
        "blocks": "h",
        "final": "ln_f",
        "attention": "attn",
        "ln1": "ln_1",
        "qkv": "attn.c_attn",
        "mix": "attn.c_proj",
        "ln2": "ln_2",
        "down": "mlp.c_proj",
        "mlp_out": "mlp",
    },
}


def load(folder, dtype):
    model = hf.AutoModelForCausalLM.from_pretrained(
        folder, dtype=dtype, attn_implementation="eager"
    )
    return model.eval().requires_grad_(False)


def matrix_of(module):
    """[input, output]"""
    return module.weight.T if isinstance(module, torch.nn.Linear) else module.weight


class Wired:
    """With `ungrouped`, each query head has its own copy of its key and value head."""

    def __init__(self, folder, ungrouped=False, causal=True, dtype=torch.float64):
        self.model, self.ungrouped, self.causal = load(folder, dtype), ungrouped, causal
        config = self.model.config
        self.family, self.paths = config.model_type, PATHS[config.model_type]
        self.layers, self.heads = config.num_hidden_layers, config.num_attention_heads
        self.dim = getattr(config, "head_dim", None) or config.hidden_size // self.heads
        self.parallel = getattr(config, "use_parallel_residual", False)
        self.kept, self.edits = {}, {}
        self.blocks = self.model.base_model.get_submodule(self.paths["blocks"])

        ids = list(range(10, 19))
        plain = self.run(ids)[0]
        self.tap_output(self.model.get_input_embeddings(), "hook_embed")
        for layer in range(self.layers):
            self.tap_block(layer)
        self.tap_input(self.model.base_model.get_submodule(self.paths["final"]), "final")
        assert torch.allclose(self.run(ids)[0], plain, atol=1e-5, rtol=1e-5)

    def run(self, ids, edits=None):
        """The logits and the hook points' values. Edits are functions, and may read `self.kept`."""
        self.kept, self.edits = {}, edits or {}
        mask = None if self.causal else torch.zeros(1, 1, len(ids), len(ids)).to(self.model.dtype)
        logits = self.model(torch.tensor([ids]), attention_mask=mask, use_cache=False).logits[0]
        assert self.edits.keys() <= self.kept.keys()
        return logits, self.kept

    def tap(self, name, x):
        value = self.edits.get(name, torch.clone)(x)
        if torch.is_grad_enabled() and not value.requires_grad:
            value = value.clone().requires_grad_()
        self.kept[name] = value
        return value

    def tap_input(self, module, name):
        module.register_forward_pre_hook(lambda _, a: (self.tap(name, a[0][0])[None], *a[1:]))

    def tap_output(self, module, name):
        module.register_forward_hook(lambda _, args, out: self.tap(name, out[0])[None])

    def parts(self, layer):
        find = self.blocks[layer].get_submodule
        names = ("attention", "ln1", "mix", "ln2", "down", "mlp_out")
        found = {name: find(self.paths[name]) for name in names}
        return SimpleNamespace(**found, qkv=list(map(find, self.paths["qkv"].split())))

    def by_head(self, layer, letter, read):
        """A part of what `read` gives of a projection, [..., output], as [..., head, d]."""
        modules, which = self.parts(layer).qkv, "qkv".index(letter)
        if self.family == "gpt2":
            return read(modules[0]).unflatten(-1, (3, -1, self.dim)).select(-3, which)
        if self.family == "gpt_neox":
            return read(modules[0]).unflatten(-1, (-1, 3, self.dim)).select(-2, which)
        own = read(modules[which]).unflatten(-1, (-1, self.dim))
        return own.repeat_interleave(self.heads // own.shape[-2], -2) if self.ungrouped else own

    def weight(self, layer, letter):
        """[head, width, d], or for "o" [head, d, width]."""
        if letter == "o":
            return matrix_of(self.parts(layer).mix).unflatten(0, (-1, self.dim))
        return self.by_head(layer, letter, matrix_of).transpose(0, 1)

    def project(self, layer, letter):
        parts, weight = self.parts(layer), self.weight(layer, letter)
        copies = self.kept[f"blocks.{layer}.hook_resid_pre"][:, None].expand(-1, len(weight), -1)
        normed = parts.ln1(self.tap(f"blocks.{layer}.hook_{letter}_input", copies))
        out = torch.einsum("phw,hwd->phd", normed, weight)
        if parts.qkv[0].bias is not None:
            out = out + self.by_head(layer, letter, lambda module: module.bias)
        return self.tap(f"blocks.{layer}.attn.hook_{letter}", out)

    def tap_block(self, layer):
        name, parts = f"blocks.{layer}", self.parts(layer)

        def projecting(letters):
            def hook(*_):
                outs = [self.project(layer, letter) for letter in letters]
                return torch.stack(outs, 2 if self.family == "gpt_neox" else 1).flatten(1)[None]

            return hook

        def tap_z(_, args):
            z = args[0][0].unflatten(-1, (-1, self.dim))
            return self.tap(f"{name}.attn.hook_z", z).flatten(1)[None]

        self.tap_input(self.blocks[layer], f"{name}.hook_resid_pre")
        shares = ["qkv"] if len(parts.qkv) == 1 else "qkv"
        for module, letters in zip(parts.qkv, shares, strict=True):
            module.register_forward_hook(projecting(letters))
        if self.ungrouped:
            parts.attention.num_key_value_groups = 1
        parts.mix.register_forward_pre_hook(tap_z)
        self.tap_input(parts.ln2, f"{name}.hook_mlp_in")
        self.tap_input(parts.down, f"{name}.mlp.hook_post")
        self.tap_output(parts.mlp_out, f"{name}.hook_mlp_out")
        self.tap_output(self.blocks[layer], f"{name}.hook_resid_post")

    def outputs(self, kept):
        """What each node that has run wrote to the stream, [position, width]."""
        written = {"input": kept["blocks.0.hook_resid_pre"]}
        for layer in range(self.layers):
            if (z := kept.get(f"blocks.{layer}.attn.hook_z")) is not None:
                results = torch.einsum("phd,hdw->hpw", z, self.weight(layer, "o"))
                if self.family == "gemma2":
                    norm = self.blocks[layer].post_attention_layernorm
                    squares = results.sum(0).square().mean(-1, keepdim=True)
                    results = results / (squares + norm.eps).sqrt() * (1 + norm.weight)
                written |= {f"a{layer}.h{head}": result for head, result in enumerate(results)}
            if f"blocks.{layer}.hook_mlp_out" in kept:
                written[f"m{layer}"] = kept[f"blocks.{layer}.hook_mlp_out"]
        return written
