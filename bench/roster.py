"""The peers, and the ways to set each one up. Which way is fastest is left to the race."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from peers.protocol import Peer
from setting import Setting

NAMES = {
    "pytorch": "PyTorch",
    "llamacpp": "llama.cpp",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "ctranslate2": "CTranslate2",
}
PYTORCH_BUILDS = {"mkl": "MKL", "openblas": "OpenBLAS"}


@dataclass(frozen=True)
class Entry:
    """One way to set a peer up. The peer's module explains the options."""

    peer: str
    label: str
    options: dict[str, Any] = field(default_factory=dict, compare=False)
    variables: dict[str, str] = field(default_factory=dict, compare=False)
    environment: str = "engines"

    def __str__(self) -> str:
        return f"{NAMES[self.peer]}, {self.label}" if self.label else NAMES[self.peer]

    def start(self, setting: Setting, model: str, dtype: str) -> Peer:
        job = [setting.info(model)["folder"], setting.store(model), dtype, setting.threads]
        return Peer(
            setting.python(self.environment),
            "model_server",
            self.peer,
            *job,
            json.dumps(self.options),
            variables=self.variables,
        )


TRUTH = Entry("pytorch", "MKL", environment="mkl")


def recipes(peer: str, dtype: str, *names: str) -> list[Entry]:
    """A peer with several recipes for int8 enters with each."""
    if dtype != "int8":
        return [Entry(peer, "")]
    return [Entry(peer, name, {"recipe": name}) for name in names]


def gguf_entry(kind: str, **options: int) -> Entry:
    return Entry("llamacpp", kind, {"batch": 512, "type": kind, **options})


def gguf_file(setting: Setting, model: str, kind: str) -> Path:
    """It is there once that entry has loaded."""
    return setting.store(model) / f"llamacpp-{kind}.gguf"


def entries(setting: Setting, model: str, dtype: str) -> list[Entry]:
    """A peer's first entry is the one nearest to its defaults."""
    if dtype == "int4":
        # Where rows are not whole superblocks, Q4_K_M falls back to 5 and 8 bits.
        kind = "Q4_0" if setting.info(model)["width"] % 256 else "Q4_K_M"
        return [gguf_entry(kind)] if "llamacpp" in setting.peers else []
    everyone = [Entry("pytorch", name, environment=key) for key, name in PYTORCH_BUILDS.items()]
    for batch in (4, 1) if setting.info(model)["kind"] == "encoder" else (512,):
        everyone.append(Entry("llamacpp", f"batches of {batch}", {"batch": batch}))
    everyone += recipes("onnxruntime", dtype, "dynamic", "blocks")
    everyone += recipes("openvino", dtype, "weights", "static")
    everyone += [
        Entry("ctranslate2", "oneDNN", variables={"CT2_USE_MKL": "0"}),
        Entry("ctranslate2", "MKL", variables={"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"}),
    ]
    return [entry for entry in everyone if entry.peer in setting.peers]
