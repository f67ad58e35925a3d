"""Writes a checkpoint, with its tokenizer, as a GGUF file in f32 or bf16."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from peers.checkpoint import Checkpoint, read_checkpoint
from peers.job import Floats, Job


def add_sizes(writer: gguf.GGUFWriter, model: Checkpoint, config: Any) -> None:
    writer.add_block_count(model.layers)
    writer.add_context_length(model.context)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(
        config.get("intermediate_size") or len(model.tensors["blk.0.ffn_up.weight"])
    )
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.kv_heads)
    if model.rope_base:
        writer.add_layer_norm_rms_eps(model.epsilon)
        writer.add_rope_freq_base(model.rope_base)
    else:
        writer.add_layer_norm_eps(model.epsilon)
    if model.family == "granitemoe":
        writer.add_expert_count(config["num_local_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
    if model.family == "bert":
        writer.add_causal_attention(False)
        writer.add_pooling_type(gguf.PoolingType.MEAN)
        writer.add_token_type_count(len(model.tensors["token_types.weight"]))


def add_tokenizer(writer: gguf.GGUFWriter, job: Job, family: str) -> None:
    tokenizer = json.loads((job.checkpoint / "tokenizer.json").read_text())
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special
    pieces = sorted(ids, key=ids.get)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if p in special else kinds.NORMAL for p in pieces])
    if family == "bert":
        # llama.cpp marks the piece that starts a word, where WordPiece marks the others.
        writer.add_tokenizer_model("bert")
        writer.add_token_list(
            [p if p in special else p[2:] if p.startswith("##") else f"▁{p}" for p in pieces]
        )
        return
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2" if family == "gpt2" else "smollm")
    writer.add_token_list(pieces)
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(job.config["bos_token_id"])
    writer.add_eos_token_id(job.config["eos_token_id"])


def pair_neighbours(qkv: Floats, model: Checkpoint) -> Floats:
    """transformers rotates a head's first half with its second; llama.cpp rotates neighbours."""
    rotated, values = np.split(qkv, [(model.heads + model.kv_heads) * model.head_dim])
    halves = rotated.reshape(-1, 2, model.head_dim // 2, model.width)
    return np.concatenate([halves.swapaxes(1, 2).reshape(rotated.shape), values])


def write(job: Job, path: Path) -> None:
    model = read_checkpoint(job)
    writer = gguf.GGUFWriter(path, model.family)
    add_sizes(writer, model, job.config)
    add_tokenizer(writer, job, model.family)
    for name, tensor in model.tensors.items():
        if model.rope_base and "attn_qkv" in name:
            tensor = pair_neighbours(tensor, model)
            if "type" in job.options:  # Published files give the values more bits.
                ends = np.cumsum([model.heads, model.kv_heads]) * model.head_dim
                for letter, part in zip("qkv", np.split(tensor, ends), strict=True):
                    writer.add_tensor(name.replace("qkv", letter), part)
                continue
        # llama.cpp needs in f32 whatever it adds rather than multiplies.
        is_matrix = tensor.ndim > 1 and not any(
            part in name for part in ("position_embd", "token_types", "gate_inp")
        )
        if job.dtype == "bf16" and is_matrix:
            bf16 = gguf.GGMLQuantizationType.BF16
            writer.add_tensor(name, gguf.quantize(tensor, bf16), raw_dtype=bf16)
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
