"""How fast a work could go on this machine, from the peak rates that limits.cpp measures."""

from typing import Any

from setting import BYTES_PER_WEIGHT, USUAL_DTYPES, Setting, run_json

GATED_FAMILIES = {"llama"}


def multiply_adds_per_token(info: Any, work: str, tokens: int) -> float:
    width, inner = info["width"], info["heads"] * info["head_dim"]
    qkv = width * (inner + 2 * info["kv_heads"] * info["head_dim"])
    mlp_matrices = 3 if info["family"] in GATED_FAMILIES else 2
    after_attention = inner * width + mlp_matrices * width * info["mlp_width"]
    if work == "embed":
        return float(info["layers"] * (qkv + 2 * tokens * inner + after_attention))
    # Causal attention is half the work. Past its keys and values, the last layer and the output
    # head are needed for the last token only.
    whole_layer = qkv + tokens * inner + after_attention
    last_token = inner * width + 2 * tokens * inner + after_attention + width * info["vocab"]
    return float((info["layers"] - 1) * whole_layer + qkv - inner * width + last_token / tokens)


class Limits:
    """The best of all measurements so far, since a shared machine's speed drifts."""

    def __init__(self, setting: Setting) -> None:
        self.command = setting.build / "bench" / "limits", setting.threads
        self.flops = dict.fromkeys(USUAL_DTYPES, 0.0)
        self.bytes_per_second = 0.0

    def measure(self) -> None:
        now = run_json(*self.command)
        self.flops = {dtype: max(best, now["flops"][dtype]) for dtype, best in self.flops.items()}
        self.bytes_per_second = max(self.bytes_per_second, now["bytes_per_second"])

    def best_rate(self, info: Any, dtype: str, work: str, tokens: int) -> float:
        """Tokens or texts a second, if only the arithmetic or the weights' bytes took time."""
        if work == "decode":
            return float(self.bytes_per_second / (BYTES_PER_WEIGHT[dtype] * info["parameters"]))
        flops = self.flops["int8" if dtype == "int4" else dtype]
        tokens_a_second = flops / (2 * multiply_adds_per_token(info, work, tokens))
        return tokens_a_second / tokens if work == "embed" else tokens_a_second

    def __str__(self) -> str:
        flops = ", ".join(f"{rate / 1e9:,.0f} in {dtype}" for dtype, rate in self.flops.items())
        return f"GFLOP/s of {flops}; {self.bytes_per_second / 1e9:.0f} GB/s from memory"
