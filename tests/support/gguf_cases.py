"""The tiny checkpoints that have a GGUF file, with their settings that GGUF cannot record."""

import json
import shutil
from pathlib import Path

TESTS = Path(__file__).parent.parent
NO_WINDOW = {"use_sliding_window": False, "layer_types": None}
YARN = {"rope_type": "yarn", "rope_theta": 80.0, "factor": 14.0, "truncate": False}
YARN["original_max_position_embeddings"] = 50
CHANGES = {
    "bert": {"architectures": ["BertModel"]},
    "gemma2": {"query_pre_attn_scalar": 14},
    "gemma3": {"query_pre_attn_scalar": 14, "sliding_window_pattern": 6},
    "gemma3-encoder": {"query_pre_attn_scalar": 14, "layer_types": None},
    "gemma3-global": {"query_pre_attn_scalar": 14, "sliding_window_pattern": 1},
    "gpt-neox": {},
    "gpt2": {"n_ctx": 700},
    "granite": {},
    "granite-moe": {},
    "llama": {},
    "llama-biased": {},
    "mixtral": {"sliding_window": None},
    "modernbert": {"architectures": ["ModernBertModel"]},
    "olmo2": {},
    "olmo3": {},
    "olmoe": {},
    "phi3": {},
    "qwen2": NO_WINDOW,
    "qwen3": NO_WINDOW,
    "qwen3-moe": {"num_hidden_layers": 1},
    "smollm3": NO_WINDOW | {"rope_parameters": YARN},
    "t5-gated": {},
}


def original(name, parent):
    """A copy of the checkpoint as the GGUF file describes it."""
    folder = shutil.copytree(TESTS / "fixtures" / name.removesuffix("-global"), parent / name)
    (folder / "expected.safetensors").unlink()
    config = json.loads((folder / "config.json").read_text()) | CHANGES[name]
    (folder / "config.json").write_text(json.dumps(config))
    return folder
