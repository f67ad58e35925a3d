"""GPT-2's forward pass in NumPy, for values that a fixture's expected.safetensors lacks."""

import json

import numpy as np
from safetensors.numpy import load_file


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def forward(folder, ids, off=None):
    """The last token's logits, and [layer, head, query, key] weights. `off` is (layer, head)."""
    config = json.loads((folder / "config.json").read_text())
    stored = load_file(folder / "model.safetensors")
    w = {name.removeprefix("transformer."): value.astype(float) for name, value in stored.items()}

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    n = len(ids)
    x = w["wte.weight"][ids] + w["wpe.weight"][:n]
    patterns = []
    for layer in range(config["n_layer"]):
        at = f"h.{layer}"
        qkv = linear(norm(x, f"{at}.ln_1"), f"{at}.attn.c_attn")
        q, k, v = qkv.reshape(n, 3, config["n_head"], -1).transpose(1, 2, 0, 3)
        scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[-1])
        patterns.append(softmax(np.where(np.tri(n), scores, -np.inf)))
        z = patterns[-1] @ v
        if off and off[0] == layer:
            z[off[1]] = 0
        x = x + linear(z.transpose(1, 0, 2).reshape(n, -1), f"{at}.attn.c_proj")
        h = linear(norm(x, f"{at}.ln_2"), f"{at}.mlp.c_fc")
        h = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        x = x + linear(h, f"{at}.mlp.c_proj")
    return norm(x[-1], "ln_f") @ w["wte.weight"].T, np.array(patterns)
