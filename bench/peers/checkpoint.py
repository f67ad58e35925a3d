"""Reads a GPT-2, Llama, Granite MoE or BERT checkpoint into one layout, for the converters.

Tensors are f32 and have GGUF's names. Matrices are [output, input], with the queries, keys and
values stacked in one.
"""

from dataclasses import dataclass

import numpy as np
import transformers

from peers.job import Floats, Job

# For each family, a tensor's name here and then the modules in transformers that are stacked in it.
OUTER = {
    "gpt2": {"token_embd": "wte", "position_embd": "wpe", "output_norm": "ln_f"},
    "llama": {"token_embd": "embed_tokens", "output_norm": "norm"},
    "granitemoe": {"token_embd": "embed_tokens", "output_norm": "norm"},
    "bert": {
        "token_embd": "embeddings.word_embeddings",
        "position_embd": "embeddings.position_embeddings",
        "token_types": "embeddings.token_type_embeddings",
        "token_embd_norm": "embeddings.LayerNorm",
    },
}
BLOCKS = {"gpt2": "h", "llama": "layers", "granitemoe": "layers", "bert": "encoder.layer"}
IN_BLOCK = {
    "gpt2": {
        "attn_norm": "ln_1",
        "attn_qkv": "attn.c_attn",
        "attn_output": "attn.c_proj",
        "ffn_norm": "ln_2",
        "ffn_up": "mlp.c_fc",
        "ffn_down": "mlp.c_proj",
    },
    "llama": {
        "attn_norm": "input_layernorm",
        "attn_qkv": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
        "attn_output": "self_attn.o_proj",
        "ffn_norm": "post_attention_layernorm",
        "ffn_gate": "mlp.gate_proj",
        "ffn_up": "mlp.up_proj",
        "ffn_down": "mlp.down_proj",
    },
    "granitemoe": {
        "attn_norm": "input_layernorm",
        "attn_qkv": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
        "attn_output": "self_attn.o_proj",
        "ffn_norm": "post_attention_layernorm",
        "ffn_gate_inp": "block_sparse_moe.router",
    },
    "bert": {
        "attn_qkv": "attention.self.query attention.self.key attention.self.value",
        "attn_output": "attention.output.dense",
        "attn_output_norm": "attention.output.LayerNorm",
        "ffn_up": "intermediate.dense",
        "ffn_down": "output.dense",
        "layer_output_norm": "output.LayerNorm",
    },
}


@dataclass(frozen=True)
class Checkpoint:
    family: str
    layers: int
    heads: int
    kv_heads: int
    width: int
    context: int
    epsilon: float
    rope_base: float | None
    tensors: dict[str, Floats]

    @property
    def head_dim(self) -> int:
        return self.width // self.heads


def read_checkpoint(job: Job) -> Checkpoint:
    model = transformers.AutoModel.from_pretrained(job.checkpoint, dtype="float32")
    config, state = model.config, model.state_dict()
    family = config.model_type
    if family not in OUTER or not config.tie_word_embeddings:
        raise ValueError(f"the converters know {', '.join(OUTER)}, with tied embeddings")

    sources = {name: [module] for name, module in OUTER[family].items()}
    for layer in range(config.num_hidden_layers):
        for name, modules in IN_BLOCK[family].items():
            sources[f"blk.{layer}.{name}"] = [
                f"{BLOCKS[family]}.{layer}.{module}" for module in modules.split()
            ]
    tensors = {}
    for name, stacked in sources.items():
        for part in ("weight", "bias"):
            if f"{stacked[0]}.{part}" in state:
                tensor = np.concatenate([state[f"{module}.{part}"].numpy() for module in stacked])
                transposed = family == "gpt2" and name.startswith("blk.")
                tensors[f"{name}.{part}"] = np.ascontiguousarray(tensor.T if transposed else tensor)
    for layer in range(config.num_hidden_layers if family == "granitemoe" else 0):
        experts = f"layers.{layer}.block_sparse_moe.experts"
        gate, up = state.pop(f"{experts}.gate_up_proj").chunk(2, 1)
        for name, stack in [("gate", gate), ("up", up), ("down", state[f"{experts}.down_proj"])]:
            tensors[f"blk.{layer}.ffn_{name}_exps.weight"] = stack.contiguous().numpy()

    epsilon = {"gpt2": "layer_norm_epsilon", "bert": "layer_norm_eps"}.get(family, "rms_norm_eps")
    return Checkpoint(
        family=family,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        kv_heads=getattr(config, "num_key_value_heads", config.num_attention_heads),
        width=config.hidden_size,
        context=config.max_position_embeddings,
        epsilon=getattr(config, epsilon),
        rope_base=config.rope_parameters["rope_theta"] if epsilon == "rms_norm_eps" else None,
        tensors=tensors,
    )
