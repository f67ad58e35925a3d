"""LoRA steps in PEFT, with fused attention and a fused AdamW.

Usage: python -m peers.train_peft THREADS padded|unpadded

`padded` is one batch, as transformers' Trainer makes it. `unpadded` runs each conversation alone,
and computes logits only for the assistant's tokens.
"""

import sys

import peft
import torch
import transformers as hf
from torch.nn.utils.rnn import pad_sequence

from peers.conversations import MODEL, RANK, conversations
from peers.protocol import serve
from peers.torch_trainer import TorchTrainer


class Trainer(TorchTrainer):
    def __init__(self, mode: str) -> None:
        self.run_batch = self.padded if mode == "padded" else self.unpadded
        tokenizer = hf.AutoTokenizer.from_pretrained(MODEL)
        self.rows = []  # Each one's ids, less the last line break, and its prompt's length.
        for messages in conversations():
            prompt = tokenizer.apply_chat_template(messages[:1], add_generation_prompt=True)
            ids = tokenizer.apply_chat_template(messages)["input_ids"][:-1]
            self.rows.append((torch.tensor(ids), len(prompt["input_ids"])))
        base = hf.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32, use_cache=False)
        config = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
        self.model = peft.get_peft_model(base, config).train()
        self.parameters = [p for p in self.model.parameters() if p.requires_grad]
        self.optimiser = torch.optim.AdamW(self.parameters, 1e-6, (0.9, 0.99), fused=True)

    def padded(self) -> None:
        labels = pad_sequence([ids for ids, _ in self.rows], True, -100)
        ids, mask = labels.clamp(min=0), labels >= 0
        for row, (_, prompt) in zip(labels, self.rows, strict=True):
            row[:prompt] = -100
        self.model(ids, attention_mask=mask, labels=labels).loss.backward()

    def unpadded(self) -> None:
        count = sum(len(ids) - prompt for ids, prompt in self.rows)
        for ids, prompt in self.rows:
            logits = self.model(ids[None, :-1], logits_to_keep=len(ids) - prompt).logits[0]
            loss = torch.nn.functional.cross_entropy(logits, ids[prompt:], reduction="sum")
            (loss / count).backward()

    def backward(self) -> None:
        self.run_batch()


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    serve(Trainer(sys.argv[2]))
