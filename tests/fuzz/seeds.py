"""Writes small valid inputs for each fuzz target to start from. Usage: seeds.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

TESTS = Path(__file__).parent.parent
sys.path.insert(0, str(TESTS / "io/text"))
from pipelines import PIPELINES, RULES, train  # noqa: E402
from spm_models import train_spm  # noqa: E402


def seeds():
    for dtype in (np.float16, np.float32, np.float64):
        yield "safetensors", save({"a": np.ones((2, 3), dtype), "b": np.zeros(2, np.int64)})
    for config in sorted(TESTS.glob("fixtures/*/config.json")):
        generation = config.with_name("generation_config.json")
        extra = json.loads(generation.read_text()) if generation.exists() else {}
        yield "config", json.dumps(json.loads(config.read_text()) | extra).encode()
    # T5's character map is a quarter of a megabyte, which would slow every mutation.
    for name in sorted(PIPELINES.keys() - {"t5"}):
        tokenizer = train(name, ["a bank, 12 é banks"], size=30, all_bytes=False)
        yield "tokenizer", tokenizer.to_str().encode() + "\0 A bank  é<s> 12語".encode()
    for options in ({}, {"byte_fallback": True}, {"remove_extra_whitespaces": False}):
        yield "spm", train_spm(["a bank, 12 é banks"], size=300, rules=RULES, **options)
    for template in sorted(TESTS.glob("io/text/templates/*.jinja")):
        yield "chat_template", template.read_bytes()


for number, (target, content) in enumerate(seeds()):
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"seed-{number}").write_bytes(content)
