"""Records TransformerLens's view of GPT-2, and PyTorch's hooks on tiny models.

Usage: python make_hooks.py (after make_tiny.py; it needs transformer_lens 4)
"""

import re
from pathlib import Path

import torch
import transformers as hf
from expected import Recorder
from safetensors.torch import save_file
from transformer_lens import TransformerBridge, patching

TESTS = Path(__file__).parent.parent
CLEAN = "When John and Mary went to the shops, John gave the bag to"
CORRUPT = "When John and Mary went to the shops, Mary gave the bag to"

# Its classic names. The others are second names for the same values.
CLASSIC = re.compile(
    r"hook_(pos_)?embed|unembed\.hook_(in|out)|.*\.hook_(scale|normalized)"
    r"|blocks\.\d+\.(hook_resid_.*|hook_(attn|mlp)_out|mlp\.hook_(pre|post))"
    r"|.*\.attn\.hook_([qkvz]|attn_scores|pattern|result)"
)


def record_lens():
    model = TransformerBridge.boot_transformers("openai-community/gpt2")
    model.enable_compatibility_mode(no_processing=True)  # So that a masked score is −∞.
    model.set_use_attn_result(True)
    clean, corrupt = model.to_tokens([CLEAN, CORRUPT]).split(1)
    logits, cache = model.run_with_cache(clean)
    recorder = Recorder(samples=12)
    for name in sorted(filter(CLASSIC.fullmatch, cache)):
        value = cache[name]
        recorder.sample(f"hooks/{name}", value[0], 12)
        recorder.ids(f"hooks/{name}/shape", value.shape[1:])
    for name, value in model.tl_named_parameters():
        if not name.startswith("blocks.") or name.startswith("blocks.9."):
            recorder.sample(f"weights/{name}", value, 12)
            recorder.ids(f"weights/{name}/shape", value.shape)

    mary, john = model.to_single_token(" Mary"), model.to_single_token(" John")
    direction = model.W_U[:, mary] - model.W_U[:, john]
    results = torch.stack([cache["result", layer][0, -1] for layer in range(12)])
    results = (results - results.mean(-1, keepdim=True)) / cache["ln_final.hook_scale"][0, -1]
    recorder.tensors["direct"] = results * model.ln_final.weight @ direction

    def metric(logits):
        return logits[0, -1, mary] - logits[0, -1, john]

    model.set_use_attn_result(False)
    recorder.tensors["head"] = patching.get_act_patch_attn_head_out_all_pos(
        model, corrupt, cache, metric
    )
    recorder.tensors["clean"] = metric(logits)
    recorder.save(TESTS / "expected/hooks/gpt2.safetensors")


def zero_head(module, head, dim):
    def hook(_, args):
        z = args[0].clone()
        z[..., head * dim : (head + 1) * dim] = 0
        return (z,)

    module.register_forward_pre_hook(hook)


def change_output(module, change, position=None):
    """`position` counts through the steps of a generation."""
    seen = 0

    def hook(_, args, output):
        nonlocal seen
        x = output[0] if isinstance(output, tuple) else output
        if position is None:
            x[:] = change(x)
        elif seen <= position < seen + x.shape[1]:
            x[:, position - seen] = change(x[:, position - seen])
        seen += x.shape[1]

    module.register_forward_hook(hook)


def ramp(width):
    return torch.linspace(-2, 2, width)


def edit_bert(model):
    layers = model.bert.encoder.layer
    zero_head(layers[0].attention.output.dense, 1, 7)
    change_output(layers[0], lambda x: x + ramp(21), 3)
    change_output(layers[1].attention.self.value, lambda x: x * 0.5)
    change_output(layers[1].intermediate, torch.sin)


def edit_llama(model):
    layers = model.model.layers
    zero_head(layers[1].self_attn.o_proj, 4, 10)
    change_output(layers[0], lambda x: x + ramp(36), 8)
    change_output(layers[0].self_attn.k_proj, lambda x: ramp(20), 11)
    change_output(layers[0].mlp.up_proj, lambda x: x * -1.5)


def edit_bart(model):
    encoder, decoder = model.model.encoder.layers, model.model.decoder.layers
    zero_head(encoder[1].self_attn.out_proj, 2, 10)
    zero_head(decoder[2].encoder_attn.out_proj, 0, 6)
    change_output(decoder[0].encoder_attn.v_proj, lambda x: x + ramp(30), 4)
    change_output(decoder[1].fc2, lambda x: x * 3)


def record_edits():
    """tests/python/test_edits.py makes the same edits."""
    tensors = {}
    ids = torch.arange(10, 24)[None]
    for name, kind, edit in (
        ("bert", hf.AutoModelForMaskedLM, edit_bert),
        ("llama", hf.AutoModelForCausalLM, edit_llama),
        ("bart", hf.AutoModelForSeq2SeqLM, edit_bart),
    ):
        models = [
            kind.from_pretrained(TESTS / "fixtures" / name, dtype=torch.float32) for _ in range(2)
        ]
        for model in models:
            edit(model)
        target = {"decoder_input_ids": torch.tensor([[2, 7, 8, 9]])} if name == "bart" else {}
        tensors[f"{name}/logits"] = models[0](ids, **target).logits[0]
        if name != "bert":
            written = models[1].generate(ids[:, :9], max_new_tokens=20, num_beams=1)
            tensors[f"{name}/new"] = written[0, 1 if name == "bart" else 9 :].clone()
    save_file(tensors, TESTS / "expected/hooks/edits.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    (TESTS / "expected/hooks").mkdir(exist_ok=True)
    record_edits()
    record_lens()
