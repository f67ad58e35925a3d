"""What a run of the benchmark was asked for, and where its parts are."""

import functools
import hashlib
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GPT2 = "openai-community/gpt2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGEST = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
MODERNBERT = "answerdotai/ModernBERT-base"
T5 = "google-t5/t5-small"

USUAL_DTYPES = ["f32", "bf16", "int8"]
DTYPES = [*USUAL_DTYPES, "int4"]
# As in llama.cpp's Q8_0. Levels with groups of 64 take 3% less in int8.
BYTES_PER_WEIGHT = {"f32": 4, "bf16": 2, "int8": 1.0625, "int4": 0.6}

# A peer sits out the later rounds of a row once it is this many times slower than the fastest.
BEHIND_FASTEST_PEER = 2


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_json(*command: object) -> Any:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    return json.loads(done.stdout)


def fingerprint(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def remembered(path: Path, compute: Callable[[], Any]) -> Any:
    """What `compute` gives, or gave when it was last asked for this path."""
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


@functools.cache
def pull(build: Path, model: str) -> Any:
    return run_json(build / "clearhead", "pull", "-m", model, "--json")


@dataclass(frozen=True)
class Setting:
    build: Path
    peers_folder: Path
    threads: int
    rounds: int
    text: Path | None
    llama_bench: Path | None
    dtypes: list[str]
    peers: list[str]
    chosen_models: list[str]
    chosen_works: list[str]

    def models(self, *usual: str) -> list[str]:
        """The usual models that --model names in part, and any others that it names in full."""
        found = [
            model
            for wanted in self.chosen_models
            for model in (
                [wanted] if "/" in wanted else [m for m in usual if wanted.lower() in m.lower()]
            )
        ]
        return list(dict.fromkeys(found if self.chosen_models else usual))

    def info(self, model: str) -> Any:
        """The model's sizes and folder. It is downloaded if need be."""
        return pull(self.build, model)

    def store(self, model: str) -> Path:
        """The folder for the model's conversions, and for results that need no repeating."""
        folder = Path(self.info(model)["folder"])
        store = self.peers_folder / "models" / f"{Path(model).name}-{folder.name[:12]}"
        store.mkdir(parents=True, exist_ok=True)
        return store

    def python(self, environment: str) -> Path:
        return self.peers_folder / environment / "bin" / "python"

    def clearhead(self, command: str, model: str, dtype: str, *arguments: str) -> list[str]:
        flags = ["-m", model, "--dtype", dtype, "--threads", str(self.threads), "--offline"]
        return [str(self.build / "clearhead"), command, *arguments, *flags]

    def tokenize(self, model: str, text: str) -> list[int]:
        command = [self.build / "clearhead", "tokenize", text, "-m", model, "--json", "--offline"]
        return list(run_json(*command)["ids"])
