"""Writes small Llamas with the gguf package."""

import json

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType
# Where a block's f16 scales lie. Its other bytes may be anything.
SCALES = {
    Type.Q8_0: [0],
    Type.Q4_0: [0],
    Type.Q4_1: [0, 2],
    Type.Q5_0: [0],
    Type.Q5_1: [0, 2],
    Type.Q4_K: [0, 2],
    Type.Q5_K: [0, 2],
    Type.Q6_K: [208],
    Type.IQ4_NL: [0],
    Type.IQ4_XS: [0],
}
TYPES = [Type.F32, Type.F16, Type.BF16, *SCALES]
HEADS, KV_HEADS = 4, 2


def random_matrix(rng, kind, rows, cols):
    if kind not in SCALES:
        return gguf.quantize(rng.normal(0, 0.05, (rows, cols)).astype(np.float32), kind)
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(256, size=(rows * cols // weights, size), dtype=np.uint8)

    def set_scales(largest):
        for at in SCALES[kind]:
            scales = rng.uniform(-largest, largest, (len(blocks), 1)).astype(np.float16)
            blocks[:, at : at + 2] = scales.view(np.uint8)

    set_scales(1)
    set_scales(0.05 / gguf.dequantize(blocks, kind).std())
    return blocks.reshape(rows, -1)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_llama(path, kind=Type.F32, *, width=32, vocab=40, others=None, change=None, **options):
    """Returns each tensor's values. `others` has some tensors' own types."""
    rng, kv = np.random.default_rng(0), width // HEADS * KV_HEADS
    writer = gguf.GGUFWriter(path, options.pop("architecture", "llama"), **options)
    writer.add_block_count(1)
    writer.add_context_length(200)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(2 * width)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    shapes = {"token_embd": (vocab, width), "output": (vocab, width), "output_norm": None}
    block = {"attn_norm": None, "ffn_norm": None, "ffn_down": (width, 2 * width)}
    block |= dict.fromkeys(["attn_q", "attn_output"], (width, width))
    block |= dict.fromkeys(["attn_k", "attn_v"], (kv, width))
    block |= dict.fromkeys(["ffn_gate", "ffn_up"], (2 * width, width))
    values = {}
    for name, shape in (shapes | {f"blk.0.{key}": value for key, value in block.items()}).items():
        own = (others or {}).get(name, kind) if shape else Type.F32
        data = random_matrix(rng, own, *shape) if shape else rng.uniform(0.2, 2, width).astype("f")
        writer.add_tensor(f"{name}.weight", data, raw_dtype=own)
        values[name] = gguf.dequantize(data, own)
    if change:
        change(writer)
    finish(writer)
    return values


def list_tokens(writer, file, mark=lambda token: token):
    special = {token["content"]: token["id"] for token in file["added_tokens"]}
    ids = file["model"]["vocab"] | special
    tokens = sorted(ids, key=ids.get)
    writer.add_token_list([token if token in special else mark(token) for token in tokens])
    writer.add_token_types([3 if token in special else 1 for token in tokens])


def add_tokenizer(writer, fixtures, pre="gpt-2"):
    file = json.loads((fixtures / "llama/tokenizer.json").read_text())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    list_tokens(writer, file)
    writer.add_token_merges([" ".join(pair) for pair in file["model"]["merges"]])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)
    writer.add_add_bos_token(True)
    writer.add_chat_template("{{ messages[0].content }}!")
