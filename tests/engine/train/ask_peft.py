"""Trains an adapter in PEFT from clearhead's start, and prints how far clearhead's is from it.

Standard input has a JSON list of {base, task, start, first, last, rows}: the folders after 0, 1 and
10 steps, and each row's ids and labels.
Every step takes all rows, each alone, because padding would move Phi-3 past LongRoPE's switch.
"""

import json
import sys

import peft
import torch
import transformers as hf
from safetensors.torch import load_file

RATE, BETAS, DECAY = 1e-3, (0.9, 0.99), 0.1


def open_adapter(base, task, folder):
    config = hf.AutoConfig.from_pretrained(folder if task == "SequenceClassification" else base)
    kind = getattr(hf, f"AutoModelFor{task}")
    model = kind.from_pretrained(base, config=config, dtype=torch.float32)
    return peft.PeftModel.from_pretrained(model, folder, is_trainable=True).eval()


def saved_name(name):
    return name.replace(".modules_to_save.default", "").replace(".default", "")


def compare(base, task, start, first, last, rows):
    model = open_adapter(base, task, start)
    learned = {saved_name(n): p for n, p in model.named_parameters() if p.requires_grad}
    groups = [
        {"params": [p for p in learned.values() if p.dim() == dim], "weight_decay": decay}
        for dim, decay in ((2, DECAY), (1, 0))
    ]
    optimiser = torch.optim.AdamW(groups, RATE, BETAS)
    counts = [sum(label >= 0 for label in row["labels"]) for row in rows]
    errors = {}
    for step in range(1, 11):
        optimiser.zero_grad()
        for row, count in zip(rows, counts, strict=True):
            loss = model(torch.tensor([row["ids"]]), labels=torch.tensor([row["labels"]])).loss
            (loss * count / sum(counts)).backward()
        torch.nn.utils.clip_grad_norm_(learned.values(), 1)
        optimiser.step()
        if step not in (1, 10):
            continue
        state = load_file(f"{first if step == 1 else last}/training/state.safetensors")
        # Adam's first moment is a weighted sum of the gradients so far.
        means = {name: optimiser.state[p]["exp_avg"] for name, p in learned.items()}
        largest = max(mean.abs().max() for mean in means.values())
        worst = max((mean - state[f"means/{name}"]).abs().max() for name, mean in means.items())
        errors[f"gradients {step}"] = (worst / largest).item()
    saved = load_file(f"{last}/adapter_model.safetensors")
    assert saved.keys() == learned.keys(), saved.keys() ^ learned.keys()
    errors["weights"] = max((p - saved[name]).abs().max().item() for name, p in learned.items())
    output = open_adapter(base, task, last)(torch.tensor([rows[0]["ids"]])).logits
    return {"errors": errors, "logits": output.reshape(-1, output.shape[-1])[-1].tolist()}


print(json.dumps([compare(**question) for question in json.load(sys.stdin)]))
