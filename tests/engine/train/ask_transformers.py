"""Opens folders that clearhead trained, and prints what transformers computes from each.

Usage: python ask_transformers.py, with a JSON list of {folder, text, held_out?} on standard input.
"""

import json
import sys

import torch
import transformers as hf


def held_out_loss(model, ids):
    context = model.config.max_position_embeddings
    ids = torch.tensor(ids[int(len(ids) * 0.9) :])
    windows = [ids[first : first + context + 1] for first in range(0, len(ids) - 1, context)]
    total = 0.0
    for batch in [*torch.stack(windows[:-1]).split(64), windows[-1][None]]:
        logits = model(batch[:, :-1]).logits.flatten(0, 1)
        total += torch.nn.functional.cross_entropy(
            logits, batch[:, 1:].flatten(), reduction="sum"
        ).item()
    return total / (len(ids) - 1)


def answer(folder, text, held_out=False):
    config = hf.AutoConfig.from_pretrained(folder)
    model, report = getattr(hf, config.architectures[0]).from_pretrained(
        folder, output_loading_info=True
    )
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(text)["input_ids"]
    found = {
        "ids": ids,
        "text": tokenizer.decode(ids, skip_special_tokens=True),
        "complaints": sorted(str(name) for names in report.values() for name in names),
    }
    if held_out:
        return found | {"loss": held_out_loss(model, ids)}
    start = (
        {"decoder_input_ids": torch.tensor([[config.decoder_start_token_id]])}
        if config.is_encoder_decoder
        else {}
    )
    logits = model(torch.tensor([ids]), **start).logits
    return found | {"logits": logits.reshape(-1, logits.shape[-1])[-1].tolist()}


with torch.no_grad():
    print(json.dumps([answer(**question) for question in json.load(sys.stdin)]))
