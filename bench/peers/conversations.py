"""The conversations that both sides of the LoRA benchmark train on. They make one batch."""

import random

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK = 16
# Words in each question and answer. The template adds 34 tokens.
LENGTHS = [(8, 12), (30, 20), (12, 50), (20, 70), (60, 50), (15, 120), (40, 130), (25, 200)]
WORDS = ["the", "river", "runs", "past", "a", "small", "town", "and", "people", "walk", "there"]


def conversations() -> list[list[dict[str, str]]]:
    rng = random.Random(0)
    return [
        [
            {"role": role, "content": " ".join(rng.choices(WORDS, k=count))}
            for role, count in zip(("user", "assistant"), pair, strict=True)
        ]
        for pair in LENGTHS
    ]
