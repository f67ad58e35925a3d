"""How far outputs are from those of f32."""

from dataclasses import dataclass
from typing import Any

import numpy as np

ROWS_AT_ONCE = 16  # So that the temporary arrays stay in the processor's cache.


def cosines(first: Any, second: Any) -> Any:
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return (a * b).sum(-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))


def log_softmax(logits: Any) -> Any:
    shifted = logits - logits.max(-1, keepdims=True)
    total = np.exp(shifted).sum(-1, keepdims=True, dtype=np.float64)
    return shifted - np.log(total).astype(np.float32)


@dataclass
class Tally:
    """Sums over the positions that have a next token."""

    positions: int = 0
    divergence: float = 0
    agreements: int = 0
    loss: float = 0

    def add(self, ids: list[int], logits: Any, true_logits: Any) -> None:
        for first in range(0, len(ids) - 1, ROWS_AT_ONCE):
            following = ids[first + 1 : first + 1 + ROWS_AT_ONCE]
            rows = slice(first, first + len(following))
            own, true = log_softmax(logits[rows]), log_softmax(true_logits[rows])
            self.positions += len(following)
            self.divergence += float((np.exp(true) * (true - own)).sum(dtype=np.float64))
            self.agreements += int((own.argmax(-1) == true.argmax(-1)).sum())
            self.loss -= float(own[np.arange(len(following)), following].sum(dtype=np.float64))

    @property
    def mean_divergence(self) -> float:
        """KL(f32 ‖ this side), in nats."""
        return max(self.divergence / self.positions, 0)

    @property
    def disagreement(self) -> float:
        return 1 - self.agreements / self.positions

    @property
    def perplexity(self) -> float:
        return float(np.exp(self.loss / self.positions))
