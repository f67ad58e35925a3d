"""transformers' Llama or Gemma 2, with TransformerLens's hook points to read and to edit.

The arithmetic stays transformers' own. Forward hooks reach what passes between modules, and a
function mode what never leaves one: a norm's scale, the scores and the stream's middle.
"""

import sys
from unittest import mock

import torch
import transformers as hf
from torch.overrides import TorchFunctionMode


def norms_of(layer):
    """post_attention_layernorm is the MLP's norm in Llama, but ends attention in Gemma."""
    if not hasattr(layer, "pre_feedforward_layernorm"):
        return {"ln1": layer.input_layernorm, "ln2": layer.post_attention_layernorm}
    return {
        "ln1": layer.input_layernorm,
        "ln1_post": layer.post_attention_layernorm,
        "ln2": layer.pre_feedforward_layernorm,
        "ln2_post": layer.post_feedforward_layernorm,
    }


class Tapped(TorchFunctionMode):
    def __init__(self, folder):
        super().__init__()
        self.model = hf.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float64, attn_implementation="eager"
        ).eval()
        self.config = self.model.config
        self.kept, self.edits = {}, {}
        self.block = self.norm = None  # The names of those now running.
        self.awaited = None  # A tensor, and the hook point that its next use produces.
        body = self.model.model
        self.tap_output(body.embed_tokens, "hook_embed")
        for i, layer in enumerate(body.layers):
            self.tap_block(layer, f"blocks.{i}")
        self.tap_norm(body.norm, "ln_final")

    def run(self, ids, edits=None):
        """The logits, and each hook point's value in the order computed. Edits are functions."""
        self.kept, self.edits = {}, edits or {}
        source = sys.modules[type(self.model).__module__]
        rotate = source.apply_rotary_pos_emb

        def tapped_rotate(*args):
            return [
                self.tap(f"{self.block}.attn.hook_rot_{letter}", x.transpose(1, 2)).transpose(1, 2)
                for letter, x in zip("qk", rotate(*args), strict=True)
            ]

        with self, mock.patch.object(source, "apply_rotary_pos_emb", tapped_rotate):
            logits = self.model(torch.tensor([ids]), use_cache=False).logits[0]
        assert self.edits.keys() <= self.kept.keys()
        return logits, self.kept

    def tap(self, name, x):
        """Takes and gives a batch of one; edits and `kept` see no batch axis."""
        assert name not in self.kept, name
        self.kept[name] = self.edits.get(name, torch.clone)(x[0])
        return self.kept[name][None]

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.nn.functional.softmax:
            scores = args[0].masked_fill(args[0] < -1e30, -torch.inf)  # Its mask is finite.
            scores = self.tap(f"{self.block}.attn.hook_attn_scores", scores)
            return self.tap(f"{self.block}.attn.hook_pattern", function(scores, **kwargs))
        result = function(*args, **kwargs)
        if function is torch.rsqrt:
            result = 1 / self.tap(f"{self.norm}.hook_scale", 1 / result)
            self.awaited = result, f"{self.norm}.hook_normalized"
        elif self.awaited and any(arg is self.awaited[0] for arg in args):
            result, self.awaited = self.tap(self.awaited[1], result), None
        return result

    def tap_output(self, module, name):
        module.register_forward_hook(lambda _, args, out: self.tap(name, out))

    def tap_norm(self, module, name):
        module.register_forward_pre_hook(lambda *_: setattr(self, "norm", name))

    def tap_block(self, layer, block):
        attention, mlp, norms = layer.self_attn, layer.mlp, norms_of(layer)

        def enter(_, args):
            self.block = block
            return self.tap(f"{block}.hook_resid_pre", args[0]), *args[1:]

        def by_head(x):
            return x.unflatten(-1, (-1, self.config.head_dim))

        def tap_heads(name):
            return lambda _, args, out: self.tap(f"{block}.attn.{name}", by_head(out)).flatten(-2)

        def mix_heads(module, args, out):
            """transformers never forms one head's result, so the product is done again in parts."""
            matrix, z = by_head(module.weight), by_head(args[0])  # [width, head, d], [1, p, h, d]
            assert torch.allclose(torch.einsum("bphd,whd->bpw", z, matrix), out)
            results = torch.einsum("bphd,whd->bphw", self.tap(f"{block}.attn.hook_z", z), matrix)
            return self.tap(f"{block}.attn.hook_result", results).sum(2)

        def leave_attention(_, args, out):
            is_pair = isinstance(out, tuple)
            written = self.tap(f"{block}.hook_attn_out", out[0] if is_pair else out)
            self.awaited = written, f"{block}.hook_resid_mid"
            return (written, *out[1:]) if is_pair else written

        layer.register_forward_pre_hook(enter)
        for name, norm in norms.items():
            self.tap_norm(norm, f"{block}.{name}")
        for letter in "qkv":
            getattr(attention, f"{letter}_proj").register_forward_hook(tap_heads(f"hook_{letter}"))
        attention.o_proj.register_forward_hook(mix_heads)
        norms.get("ln1_post", attention).register_forward_hook(leave_attention)
        self.tap_output(mlp.gate_proj, f"{block}.mlp.hook_pre")
        self.tap_output(mlp.up_proj, f"{block}.mlp.hook_pre_linear")
        mlp.down_proj.register_forward_pre_hook(
            lambda _, args: self.tap(f"{block}.mlp.hook_post", args[0])
        )
        self.tap_output(norms.get("ln2_post", mlp), f"{block}.hook_mlp_out")
        self.tap_output(layer, f"{block}.hook_resid_post")

    def weights(self):
        """By TransformerLens's names and axes, with zeros for the biases that the model lacks."""
        body, dim = self.model.model, self.config.head_dim
        offset = 1 if self.config.model_type == "gemma2" else 0
        found = {"embed.W_E": body.embed_tokens.weight}
        for i, layer in enumerate(body.layers):
            own = {f"{name}.w": offset + norm.weight for name, norm in norms_of(layer).items()}
            for letter in "QKV":
                matrix = getattr(layer.self_attn, f"{letter.lower()}_proj").weight
                own[f"attn.W_{letter}"] = matrix.unflatten(0, (-1, dim)).mT  # [head, width, d]
                own[f"attn.b_{letter}"] = torch.zeros(len(matrix) // dim, dim)
            own["attn.W_O"] = layer.self_attn.o_proj.weight.T.unflatten(0, (-1, dim))
            own["attn.b_O"] = torch.zeros(self.config.hidden_size)
            for name, stored in {"gate": "gate", "in": "up", "out": "down"}.items():
                matrix = getattr(layer.mlp, f"{stored}_proj").weight
                own |= {f"mlp.W_{name}": matrix.T, f"mlp.b_{name}": torch.zeros(len(matrix))}
            found |= {f"blocks.{i}.{name}": value for name, value in own.items()}
        return found | {
            "ln_final.w": offset + body.norm.weight,
            "unembed.W_U": self.model.lm_head.weight.T,
            "unembed.b_U": torch.zeros(self.config.vocab_size),
        }
