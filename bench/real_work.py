"""Makes sure that a converted model still computes what transformers does, before it is timed."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from fidelity import cosines
from peers.protocol import Peer
from roster import TRUTH, Entry
from setting import Setting, fingerprint, remembered

# Easy enough for even a rough int8 to continue, but only with a working KV cache.
TEXT = "The river ran past the old mill and under the bridge. " * 3 + "The river ran"
NEW_TOKENS = 4

# Loose for the lower precisions, whose finer errors the accuracy section measures.
SMALLEST_COSINE = {"f32": 0.9999, "bf16": 0.99, "int8": 0.8}


def sample(peer: Peer, ids: list[int], is_encoder: bool) -> dict[str, Any]:
    if is_encoder:
        return {"vectors": peer.ask("vectors", [ids, ids[::-1]]), "written": []}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "logits.npy"
        peer.ask("save_logits", str(path), ids)
        logits = np.load(path)[-4:]
    centred = logits - logits.mean(-1, keepdims=True)
    return {"vectors": centred.tolist(), "written": peer.ask("generate", ids, NEW_TOKENS)}


def find_fault(setting: Setting, model: str, dtype: str, entry: Entry, peer: Peer) -> str | None:
    """How the peer's output is off, if it is. Each entry is examined only once."""
    store, is_encoder = setting.store(model), setting.info(model)["kind"] == "encoder"
    ids = setting.tokenize(model, TEXT)

    def true_sample() -> dict[str, Any]:
        with TRUTH.start(setting, model, "f32") as truth:
            truth.ask("load")
            return sample(truth, ids, is_encoder)

    def compare() -> tuple[float, bool]:
        true = remembered(store / f"sample-{fingerprint(ids, NEW_TOKENS)}.json", true_sample)
        own = sample(peer, ids, is_encoder)
        return cosines(own["vectors"], true["vectors"]).min(), own["written"] == true["written"]

    name = f"check-{entry.peer}-{dtype}-{fingerprint(entry, ids, NEW_TOKENS)}.json"
    cosine, writes_the_same = remembered(store / name, compare)
    if not cosine >= SMALLEST_COSINE[dtype]:
        return f"its output has a cosine of only {cosine:.4f} with transformers'"
    return None if writes_the_same else "it cannot continue a sentence that it has read three times"
