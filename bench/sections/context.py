"""Decoding after a long prompt, when the KV cache is much of what each step reads."""

import time
from collections import defaultdict
from typing import Any

import numpy as np

import clearhead
import ik_llama
import report
from peers.protocol import wait_until_idle
from real_work import find_fault
from roster import NAMES, gguf_entry, gguf_file
from setting import LARGEST, SMOL, Setting

CONTEXT, TOKENS = 4096, 64
TYPES = {"int8": "Q8_0", "int4": "Q4_0"}
TARGET = 1.5


def our_rate(model: clearhead.Model) -> float:
    ids = np.random.default_rng(1).integers(model.config.vocab, size=CONTEXT).tolist()
    letter = {model.tokenize("a", special=False)[0]: 100}  # So that each token is a piece of text.
    stream = model.stream(ids, max_tokens=TOKENS + 1, temperature=0, logit_bias=letter)
    times = [time.perf_counter() for _ in stream]
    assert len(times) == TOKENS + 1
    wait_until_idle()
    return TOKENS / (times[-1] - times[0])


def race(setting: Setting, name: str, dtype: Any) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = defaultdict(list)
    entry = gguf_entry(TYPES[dtype], context=CONTEXT + TOKENS)
    with entry.start(setting, name, "int8") as peer:
        peer.ask("load")
        if fault := find_fault(setting, name, "int8", entry, peer):
            raise SystemExit(f"{entry}: {fault}")
        model = clearhead.load(
            name, dtype=dtype, threads=setting.threads, draft="none", progress=False
        )
        for _ in range(setting.rounds):
            rates[NAMES["llamacpp"]].append(TOKENS / peer.ask("decode_after", CONTEXT, TOKENS))
            rates["clearhead"].append(our_rate(model))
            if setting.llama_bench:
                file = gguf_file(setting, name, TYPES[dtype])
                rates[ik_llama.NAME].append(ik_llama.decode_after(setting, file, CONTEXT, TOKENS))
    return rates


def run(setting: Setting) -> None:
    peers = [NAMES["llamacpp"]] + ([ik_llama.NAME] if setting.llama_bench else [])
    report.heading(f"Decoding after {CONTEXT:,} tokens")
    report.header("tokens/s", "weights", "clearhead", *peers, "ratio", "target")
    for name in setting.models(SMOL, LARGEST):
        for dtype in (dtype for dtype in setting.dtypes if dtype in TYPES):
            rates = race(setting, name, dtype)
            report.row(
                report.short_name(name),
                f"{dtype}; {TYPES[dtype]}",
                *(report.best_and_median(rates[side]) for side in ["clearhead", *peers]),
                report.ratio(rates["clearhead"], [rates[peer] for peer in peers]),
                TARGET,
            )
