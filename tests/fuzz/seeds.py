"""Writes small valid inputs for each fuzz target to start from. Usage: seeds.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

TESTS = Path(__file__).parent.parent
sys.path.insert(0, str(TESTS / "text"))
from pipelines import PIPELINES, train  # noqa: E402


def seeds():
    for dtype in (np.float16, np.float32, np.float64):
        yield "safetensors", save({"a": np.ones((2, 3), dtype), "b": np.zeros(2, np.int64)})
    for config in sorted(TESTS.glob("fixtures/*/config.json")):
        generation = config.with_name("generation_config.json")
        extra = json.loads(generation.read_text()) if generation.exists() else {}
        yield "config", json.dumps(json.loads(config.read_text()) | extra).encode()
    for name in PIPELINES:
        tokenizer = train(name, ["a bank, 12 é banks"], size=30, all_bytes=False)
        yield "tokenizer", tokenizer.to_str().encode() + "\0 A bank  é<s> 12語".encode()


for number, (target, content) in enumerate(seeds()):
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"seed-{number}").write_bytes(content)
