"""clearhead's resident memory, against what the weights and the KV cache alone would need."""

import sys
from pathlib import Path
from typing import Any

import report
from setting import BYTES_PER_WEIGHT, GPT2, MINILM, SMOL, Setting, run_json

PROBE = Path(__file__).parents[1] / "memory_probe.py"
BYTES_PER_CACHED_NUMBER = {"f32": 4, "bf16": 2, "int8": 2, "int4": 2}
TARGET = 1.15
LONG_PROMPTS = [800, 2000, 4000, 8000]


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f}"


def cache_bytes(info: Any, dtype: str, tokens: int) -> int:
    if info["kind"] == "encoder":
        return 0
    numbers = 2 * info["layers"] * info["kv_heads"] * info["head_dim"] * tokens
    return int(BYTES_PER_CACHED_NUMBER[dtype] * numbers)


def probe(setting: Setting, model: str, dtype: str, tokens: int) -> Any:
    return run_json(sys.executable, PROBE, model, dtype, setting.threads, tokens)


def once_loaded(setting: Setting, models: list[str]) -> None:
    titles = ["weights", "peak while loading", "once loaded", "tokens", "KV cache", "peak at work"]
    report.header("MB", "precision", *titles)
    for model in models:
        info = setting.info(model)
        tokens = 128 if info["kind"] == "encoder" else min(1024, info["context"])
        for dtype in setting.dtypes:
            weights = BYTES_PER_WEIGHT[dtype] * info["parameters"]
            cache = cache_bytes(info, dtype, tokens)
            sizes = probe(setting, model, dtype, tokens)
            report.row(
                report.short_name(model),
                dtype,
                megabytes(weights),
                megabytes(sizes["loading"]),
                f"{megabytes(sizes['loaded'])} ({sizes['loaded'] / weights:.2f}×)",
                f"{tokens:,}",
                megabytes(cache),
                f"{megabytes(sizes['working'])} ({(sizes['working'] - cache) / weights:.2f}×)",
            )
    report.paragraph(
        f"In brackets is the memory less the KV cache, over the weights. The target is {TARGET}×. "
        "The tokenizer is counted, and the Python process around the model is not."
    )


def growth(setting: Setting, model: str, dtype: str) -> None:
    title = f"{report.short_name(model)} in {dtype}, tokens"
    report.header(title, "peak, MB", "beyond the loaded model", "KV cache", "kB for each new token")
    last_tokens = last_extra = 0
    for tokens in LONG_PROMPTS:
        sizes = probe(setting, model, dtype, tokens)
        extra = sizes["working"] - sizes["loaded"]
        report.row(
            f"{tokens:,}",
            *map(megabytes, [sizes["working"], extra]),
            megabytes(cache_bytes(setting.info(model), dtype, tokens)),
            f"{(extra - last_extra) / (tokens - last_tokens) / 1e3:.1f}",
        )
        last_tokens, last_extra = tokens, extra
    report.paragraph("Growth is linear if the last column does not rise.")


def run(setting: Setting) -> None:
    report.heading("Memory")
    if sys.platform != "linux":
        return report.paragraph("This is measured only on Linux.")
    models = setting.models(GPT2, SMOL, MINILM)
    once_loaded(setting, models)
    for model in models:
        if setting.info(model)["context"] >= max(LONG_PROMPTS):
            # Long prompts are slow, so only at the lowest precision, where growth shows the most.
            growth(setting, model, setting.dtypes[-1])
