"""A few fixtures' forward passes in NumPy, for values that their expected.safetensors lacks."""

import math

import numpy as np
from safetensors import deserialize


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def read_weights(folder):
    weights = {}
    for name, tensor in deserialize((folder / "model.safetensors").read_bytes()):
        if tensor["dtype"] == "BF16":
            values = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
        else:
            values = np.frombuffer(tensor["data"], "<f4")
        weights[name] = values.reshape(tensor["shape"]).astype(float)
    return weights


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def gelu_tanh(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def layer_norm(x, weights, name):
    centred = x - x.mean(-1, keepdims=True)
    normalized = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5)
    return normalized * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(q, k, v, heads, causal):
    """[head, query, key] weights, and the heads' results side by side."""
    q, k, v = (x.reshape(len(x), heads, -1).swapaxes(0, 1) for x in (q, k, v))
    scores = q @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1])
    pattern = softmax(np.where(np.tri(*scores.shape[1:]), scores, -np.inf) if causal else scores)
    return pattern, (pattern @ v).swapaxes(0, 1).reshape(q.shape[1], -1)


def run_gpt2(folder, ids, off=None):
    """The stack's values and each block's, by their boxes in the viewer. `off` is (layer, head)."""
    w = {name.removeprefix("transformer."): value for name, value in read_weights(folder).items()}

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    stack = {"embedding": w["wte.weight"][ids], "position": w["wpe.weight"][: len(ids)]}
    x, blocks = stack["embedding"] + stack["position"], []
    for layer, h in enumerate(["h.0", "h.1"]):
        b = {"input": x, "attention-norm": layer_norm(x, w, f"{h}.ln_1")}
        qkv = np.split(linear(b["attention-norm"], f"{h}.attn.c_attn"), 3, -1)
        b["query"], b["key"], b["value"] = qkv
        b["pattern"], joined = attend(*qkv, heads=3, causal=True)
        if off and off[0] == layer:
            np.split(joined, 3, -1)[off[1]][:] = 0
        b["join"] = linear(joined, f"{h}.attn.c_proj")
        b["mlp-norm"] = layer_norm(x + b["join"], w, f"{h}.ln_2")
        b["up"] = linear(b["mlp-norm"], f"{h}.mlp.c_fc")
        b["activation"] = gelu_tanh(b["up"])
        b["down"] = linear(b["activation"], f"{h}.mlp.c_proj")
        x = b["output"] = x + b["join"] + b["down"]
        blocks.append(b)
    stack["logits"] = layer_norm(x, w, "ln_f") @ w["wte.weight"].T
    stack["probs"] = softmax(stack["logits"])
    stack["patterns"] = np.array([b["pattern"] for b in blocks])
    return stack, blocks


def run_bart(folder, source, target):
    """The encoder's stream after each block, and the decoder's first block, as above."""
    w = {name.removeprefix("model."): value for name, value in read_weights(folder).items()}

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def embed(ids, side):
        x = w["shared.weight"][ids] + w[f"{side}.embed_positions.weight"][2:][: len(ids)]
        return layer_norm(x, w, f"{side}.layernorm_embedding")

    def attention(x, keys, name, heads, causal=False):
        q = linear(x, f"{name}.q_proj")
        k, v = linear(keys, f"{name}.k_proj"), linear(keys, f"{name}.v_proj")
        pattern, joined = attend(q, k, v, heads, causal)
        written = linear(joined, f"{name}.out_proj")
        return q, pattern, written, layer_norm(x + written, w, f"{name}_layer_norm")

    def mlp(x, layer):
        written = linear(gelu(linear(x, f"{layer}.fc1")), f"{layer}.fc2")
        return written, layer_norm(x + written, w, f"{layer}.final_layer_norm")

    x, streams = embed(source, "encoder"), []
    for layer in ["encoder.layers.0", "encoder.layers.1"]:
        _, x = mlp(attention(x, x, f"{layer}.self_attn", 3)[-1], layer)
        streams.append(x)

    layer, y = "decoder.layers.0", embed(target, "decoder")
    b = {"input": y}
    _, _, b["closed"], b["attention-norm"] = attention(y, y, f"{layer}.self_attn", 5, causal=True)
    b["query"], b["pattern"], b["join"], b["cross-norm"] = attention(
        b["attention-norm"], x, f"{layer}.encoder_attn", 5
    )
    b["down"], b["mlp-norm"] = mlp(b["cross-norm"], layer)
    return streams, b
