"""Makes the tiny random checkpoints in tests/fixtures, and transformers' results on them.

Usage: python make_tiny.py [NAME...]
Every bias and gain is random, since zeros and ones hide mistakes.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
from expected import Recorder
from tiny_models import CHECKPOINTS, VOCAB

FIXTURES = Path(__file__).parent.parent / "fixtures"


def randomise(model):
    is_gemma = model.config.model_type.startswith("gemma")  # It stores w for a gain of 1 + w.
    for name, parameter in model.named_parameters():
        if not parameter.requires_grad:
            continue
        is_gain = parameter.dim() == 1 and name.endswith("weight")
        spread = 0.3 if parameter.dim() == 1 else 1.5 / min(parameter.shape[-2:]) ** 0.5
        if name.endswith(("Attention.q.weight", "attention.q_proj.weight")):
            spread /= 3  # T5 and GPT-Neo do not scale their scores.
        if is_gemma:  # Or its scaled, tied embeddings would have it repeat one token for ever.
            spread *= {"model.embed_tokens.weight": 0.4, "model.norm.weight": 10}.get(
                name.replace("language_model.", ""), 1
            )
        parameter.data.normal_(1 if is_gain and not is_gemma else 0, spread)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(0, 0.3)
        model.final_logits_bias[0, model.config.eos_token_id] = 4  # So that some beams end early.


def record(model):
    recorder = Recorder(samples=120)
    ids = torch.randint(5, VOCAB, (83,)).tolist()
    ids[11] = 1  # RoBERTa's padding token, which its positions skip.
    both = model.config.is_encoder_decoder
    for length in (1, 17, 83):
        recorder.case(model, ids[:length], ids[::-1][: 71 - length % 70] if both else None)
    if model.can_generate():
        recorder.generation(model, ids[:9], 64)
        for length, beams in ((5, 2), (9, 3), (30, 5)):
            recorder.generation(model, ids[:length], 50, beams)
    return recorder


def make(name):
    checkpoint = CHECKPOINTS[name]
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    torch.manual_seed(0)
    model = checkpoint.build()
    randomise(model)
    model.to(checkpoint.dtype).save_pretrained(
        folder, max_shard_size=checkpoint.shard, save_original_format=checkpoint.original_format
    )
    if checkpoint.rewrite_config:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(checkpoint.rewrite_config(config), indent=2))
    if checkpoint.tokenizer:
        checkpoint.tokenizer(folder)

    model = type(model).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", experts_implementation="eager"
    )
    record(model).save(folder / "expected.safetensors")


if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKPOINTS:
        make(name)
