"""Prints what one model adds to a fresh process's resident memory. It needs Linux.

Usage: memory_probe.py MODEL DTYPE THREADS TOKENS
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import clearhead


def status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def forget_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def work(model: clearhead.Model, tokens: int) -> None:
    """Ends with a KV cache of that many tokens."""
    if model.config.kind == "encoder":
        model.embed([list(range(tokens))], progress=False)
    else:
        model.generate(list(range(tokens - 2)), max_tokens=2, temperature=0, ignore_eos=True)


def main(name: str, dtype: Any, threads: int, tokens: int) -> None:
    forget_peak()
    python_alone = status("VmRSS")
    model = clearhead.load(name, dtype=dtype, threads=threads, offline=True, progress=False)
    work(model, 3)  # Weights that are only mapped become resident when they are first read.
    sizes = {"loading": status("VmHWM"), "loaded": status("VmRSS")}
    forget_peak()
    work(model, tokens)
    sizes["working"] = status("VmHWM")
    print(json.dumps({when: size - python_alone for when, size in sizes.items()}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
