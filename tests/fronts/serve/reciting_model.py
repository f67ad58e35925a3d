"""Chat models that always give one reply, with templates in the manner of each family."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer

LLAMA = Path(__file__).parents[2] / "fixtures/llama"
EACH_CALL = "{% for c in m.tool_calls %}"
ARGUMENTS = "{{ c.function.arguments | tojson }}"
MISTRAL_ID = "{% if c.id | length != 9 %}{{ raise_exception('ids have 9 letters') }}{% endif %}"


def template(calls, head="", tail="", tools="tools"):
    return (
        f"{head}{{% if {tools} %}}tools:{{{{ {tools} | tojson }}}}\n{{% endif %}}"
        "{% for m in messages %}{{ m.role }}:{{ m.content }}"
        f"{{% if m.tool_calls %}}{calls}{{% endif %}}{{{{ eos_token }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}assistant:{tail}{{% endif %}}"
    )


HERMES_CALLS = EACH_CALL + "<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}"
THINKING = "{% if enable_thinking is false %}<think></think>{% endif %}"
TEMPLATES = {
    "qwen": template(HERMES_CALLS, tail=THINKING),
    "always-thinks": template(HERMES_CALLS, tail="<think> "),
    "smollm3": template("", head="Use <tool_call>.", tools="xml_tools"),
    "granite": template("", head="Use <|tool_call|>."),
    "llama": template(
        "{% if m.tool_calls | length > 1 %}{{ raise_exception('one at a time') }}{% endif %}"
        "{{ m.tool_calls[0].function | tojson }}",
        head="Environment: ipython\n",
    ),
    "mistral": template("[TOOL_CALLS]" + EACH_CALL + MISTRAL_ID + ARGUMENTS + "{% endfor %}"),
    "mistral-3": template(
        EACH_CALL
        + MISTRAL_ID
        + "[TOOL_CALLS]{{ c.function.name }}[ARGS]"
        + ARGUMENTS
        + "{% endfor %}"
    ),
    "plain": (LLAMA / "chat_template.jinja").read_text(),
}
SPECIAL = ["<|tool_call|>", "<|python_tag|>", "[TOOL_CALLS]", "[ARGS]"]


def write_reciter(folder, family, pieces):
    """Each piece is a token, and makes the next likely. Any other token leads to the first."""
    folder.mkdir()
    tokenizer = Tokenizer.from_file(str(LLAMA / "tokenizer.json"))
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens([piece for piece in pieces if piece not in SPECIAL])
    tokenizer.save(str(folder / "tokenizer.json"))
    ids = [tokenizer.token_to_id(piece) for piece in pieces]
    assert len(set(ids)) == len(ids)
    size = tokenizer.get_vocab_size()
    following = np.full(size, ids[0])
    following[ids] = [*ids[1:], 0]
    one_hot = np.eye(size, dtype="f4")
    tensors = {
        "model.embed_tokens.weight": one_hot,
        "model.norm.weight": np.full(size, 3, "f4"),
        "lm_head.weight": np.ascontiguousarray(one_hot[following].T),
    }
    for name in ("input_layernorm", "post_attention_layernorm"):
        tensors[f"model.layers.0.{name}.weight"] = np.ones(size, "f4")
    for name in ("self_attn.q", "self_attn.k", "self_attn.v", "mlp.gate", "mlp.up"):
        tensors[f"model.layers.0.{name}_proj.weight"] = np.zeros((8, size), "f4")
    for name in ("self_attn.o", "mlp.down"):
        tensors[f"model.layers.0.{name}_proj.weight"] = np.zeros((size, 8), "f4")
    save_file(tensors, folder / "model.safetensors")
    config = {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": size,
        "hidden_size": size,
        "intermediate_size": 8,
        "head_dim": 8,
        "num_attention_heads": 1,
        "num_hidden_layers": 1,
        "max_position_embeddings": 4096,
        "eos_token_id": 0,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_bytes((LLAMA / "tokenizer_config.json").read_bytes())
    (folder / "chat_template.jinja").write_text(TEMPLATES[family])
    return folder
