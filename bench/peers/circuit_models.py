"""GPT-2 in PyTorch and in TransformerLens, with the same callbacks on its graph of edges.

Targets and sources are numbered as in circuits.py. `run` gives the last position's logits.

- `reads(target, stream)` sees the stream, [pair, position, width], on its way to a target.
- `edits(target, count, stream)` gives the inputs of `count` targets. The stream and the result have
  a leading axis, of 1 or of `count`.
- `writes(source, outputs)` sees some nodes' outputs, [node, pair, position, width].
- `start` replaces the embeddings.
"""

from functools import partial
from typing import Any

import torch
import transformers
from torch.nn import functional

GPT2 = "openai-community/gpt2"
LAYERS = HEADS = 12
WIDTH = 768


class Plain:
    """transformers' weights in a pass of its own, as its attention has one input for all heads."""

    def __init__(self) -> None:
        self.model = transformers.AutoModel.from_pretrained(GPT2).eval().requires_grad_(False)
        self.by_head = [
            block.attn.c_attn.weight.unflatten(1, (3 * HEADS, -1)).transpose(0, 1).contiguous()
            for block in self.model.h
        ]

    def prefix(self, ids: Any) -> Any:
        """Each layer's keys and values."""
        cache = self.model(ids, use_cache=True).past_key_values
        return [(layer.keys, layer.values) for layer in cache.layers]

    def attend(self, layer: int, inputs: Any, past: Any) -> Any:
        """[pair, head, position, d]"""
        block = self.model.h[layer]
        normed = block.ln_1(inputs)
        if len(inputs) == 1:
            qkv = block.attn.c_attn(normed[0]).unflatten(2, (3 * HEADS, -1)).transpose(1, 2)
        else:
            bias = block.attn.c_attn.bias.view(3 * HEADS, 1, -1)
            qkv = torch.baddbmm(bias, normed.flatten(1, 2), self.by_head[layer])
            qkv = qkv.unflatten(1, inputs.shape[1:3]).transpose(0, 1)
        q, k, v = qkv.chunk(3, 1)
        if past:
            k, v = torch.cat([past[layer][0], k], 2), torch.cat([past[layer][1], v], 2)
        mask = torch.ones(q.shape[2], k.shape[2]).tril(k.shape[2] - q.shape[2]).bool()
        return functional.scaled_dot_product_attention(q, k, v, mask)

    def run(
        self,
        ids: Any,
        past: Any,
        reads: Any = None,
        edits: Any = None,
        writes: Any = None,
        start: Any = None,
    ) -> Any:
        def inputs(target: int, count: int) -> Any:
            if reads:
                reads(target, x)
            return edits(target, count, x[None]) if edits else x[None]

        skipped = past[0][0].shape[2] if past else 0
        positions = self.model.wpe.weight[skipped : skipped + ids.shape[1]]
        x = self.model.wte(ids) + positions if start is None else start
        if writes:
            writes(0, x[None])
        for layer, block in enumerate(self.model.h):
            z, mix = self.attend(layer, inputs(37 * layer, 36), past), block.attn.c_proj
            if writes:
                results = z.transpose(0, 1).flatten(1, 2) @ mix.weight.view(HEADS, -1, WIDTH)
                writes(13 * layer + 1, results.unflatten(1, ids.shape))
                x = x + results.sum(0).view_as(x) + mix.bias
            else:
                x = x + mix(z.transpose(1, 2).flatten(2))
            hidden = block.mlp.c_fc(block.ln_2(inputs(37 * layer + 36, 1)[0]))
            written = block.mlp.c_proj(functional.gelu(hidden, approximate="tanh"))
            if writes:
                writes(13 * layer + 13, written[None])
            x = x + written
        last = self.model.ln_f(inputs(37 * LAYERS, 1)[0, :, -1])
        return functional.linear(last, self.model.wte.weight)


class Lens:
    """Its own edge scores take one pair at a time and lack EAP-IG, so this uses its hooks."""

    def __init__(self) -> None:
        from transformer_lens import TransformerBridge

        self.model = TransformerBridge.boot_transformers(GPT2)
        self.model.requires_grad_(False)

    def run(
        self,
        ids: Any,
        past: None,
        reads: Any = None,
        edits: Any = None,
        writes: Any = None,
        start: Any = None,
    ) -> Any:
        def read(target: int, x: Any, hook: Any) -> None:
            reads(target, x)

        def edit(target: int, x: Any, hook: Any) -> Any:
            if x.ndim == 3:
                return edits(target, 1, x[None])[0]
            return edits(target, HEADS, x.movedim(2, 0)).movedim(0, 2).expand_as(x)

        def write(source: int, x: Any, hook: Any) -> None:
            writes(source, x[None] if x.ndim == 3 else x.movedim(2, 0))

        # Each of these costs time, so it is on only in the passes that need it.
        self.model.set_use_attn_result(bool(writes))
        self.model.set_use_split_qkv_input(bool(edits))
        self.model.set_use_hook_mlp_in(bool(edits))
        first = "blocks.0.hook_resid_pre"
        hooks: list[Any] = [] if start is None else [(first, lambda _, hook: start)]
        hooks += [(first, partial(write, 0))] if writes else []
        for layer in range(LAYERS):
            own: list[Any] = []
            target, source = 37 * layer, 13 * layer + 1
            if reads:
                own += [("hook_resid_pre", read, target), ("hook_resid_mid", read, target + 36)]
            if edits:
                names = ["hook_q_input", "hook_k_input", "hook_v_input", "hook_mlp_in"]
                own += [(name, edit, target + HEADS * i) for i, name in enumerate(names)]
            if writes:
                own += [("attn.hook_result", write, source), ("hook_mlp_out", write, source + 12)]
            hooks += [(f"blocks.{layer}.{name}", partial(fn, at)) for name, fn, at in own]
        x = self.model.run_with_hooks(ids, fwd_hooks=hooks, stop_at_layer=LAYERS)
        if reads:
            reads(37 * LAYERS, x)
        x = edits(37 * LAYERS, 1, x[None])[0] if edits else x
        return self.model.unembed(self.model.ln_final(x[:, -1:]))[:, 0]
