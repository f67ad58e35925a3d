"""Fine-tunes a classifier with transformers' Trainer, by clearhead's default recipe.

Usage: python -m peers.classify_transformers THREADS
"""

import sys
import tempfile
from typing import Any

import torch
import transformers as hf

from peers.protocol import serve

Rows = list[tuple[str, int]]


class Classifier:
    def accuracy(self, name: str, train: Rows, test: Rows, epochs: float, seed: int) -> float:
        tokenizer = hf.AutoTokenizer.from_pretrained(name)

        def encode(rows: Rows) -> list[dict[str, Any]]:
            return [{**tokenizer(text, truncation=True), "label": label} for text, label in rows]

        hf.set_seed(seed)
        labels = len({label for _, label in train})
        model = hf.AutoModelForSequenceClassification.from_pretrained(name, num_labels=labels)
        with tempfile.TemporaryDirectory() as folder:
            recipe = hf.TrainingArguments(
                folder,
                num_train_epochs=epochs,
                per_device_train_batch_size=16,
                learning_rate=5e-5,
                warmup_steps=0.05,
                lr_scheduler_type="cosine_with_min_lr",
                lr_scheduler_kwargs={"min_lr_rate": 0.1},
                adam_beta2=0.99,
                weight_decay=0.01,
                seed=seed,
                save_strategy="no",
                disable_tqdm=True,
                use_cpu=True,
            )
            trainer = hf.Trainer(
                model, recipe, train_dataset=encode(train), processing_class=tokenizer
            )
            trainer.train()
            found = trainer.predict(encode(test))
        return float((found.predictions.argmax(-1) == found.label_ids).mean())


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    serve(Classifier())
