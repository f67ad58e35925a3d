"""Converts tiny checkpoints with llama.cpp's converter, into tests/expected/gguf.

Usage: python make_gguf.py LLAMA_CPP_SOURCE_FOLDER [NAME...]
"""

import json
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parent.parent
sys.path[:0] = [sys.argv[1], f"{sys.argv[1]}/gguf-py", str(TESTS)]
import gguf  # noqa: E402
from conversion import get_model_class  # noqa: E402
from conversion.base import ModelBase  # noqa: E402
from support.gguf_cases import CHANGES, original  # noqa: E402

UNUSED = {"modernbert": ("decoder", "head"), "qwen3-moe": ("model.layers.1", "model.layers.2")}


def convert(name, scratch):
    folder = original(name, scratch)
    config = ModelBase.load_hparams(folder, False)
    # Gemma's converter counts the tokens.
    tokens = {"model": {"vocab": [0] * config["vocab_size"]}, "added_tokens": []}
    (folder / "tokenizer.json").write_text(json.dumps(tokens))
    kind = get_model_class(config["architectures"][0])
    path = TESTS / "expected/gguf" / f"{name}.gguf"
    types = gguf.LlamaFileType
    stored = types.MOSTLY_BF16 if config["dtype"] == "bfloat16" else types.ALL_F32
    model = kind(folder, stored, path, eager=True)
    if name == "gpt-neox":
        model.hparams["rotary_pct"] = config["rope_parameters"]["partial_rotary_factor"]
    for tensor in [each for each in model.model_tensors if each.startswith(UNUSED.get(name, ()))]:
        del model.model_tensors[tensor]

    def set_vocab():
        model.gguf_writer.add_tokenizer_model("none")  # It knows only published tokenizers,
        if name == "gpt2":  # and takes this for four times the width.
            model.gguf_writer.add_feed_forward_length(config["n_inner"])

    model.set_vocab = set_vocab
    model.write()


with tempfile.TemporaryDirectory() as scratch:
    for name in sys.argv[2:] or CHANGES:
        convert(name, Path(scratch))
