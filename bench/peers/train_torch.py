"""Training steps in PyTorch, in the fastest plain form: fused attention and a fused AdamW.

Usage: python -m peers.train_torch THREADS CASE eager|compiled
"""

import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from peers.protocol import serve
from peers.torch_trainer import TorchTrainer

# Vocabulary, positions, layers, heads, width, batch, whether there are biases, the form of GELU.
CASES = {
    "tiny": (65, 64, 4, 4, 128, 12, False, "none"),
    "gpt2": (50257, 1024, 12, 12, 768, 4, True, "tanh"),
}
CONTEXT = 64


def build(case: str) -> tuple[list[nn.Parameter], Callable[[Tensor], Tensor]]:
    """The parameters, and the function from a batch of windows to their loss."""
    vocab, positions, layers, heads, width, _, bias, gelu = CASES[case]
    tokens, places = nn.Embedding(vocab, width), nn.Embedding(positions, width)
    final = nn.LayerNorm(width, bias=bias)
    blocks = [
        (
            nn.LayerNorm(width, bias=bias),
            nn.Linear(width, 3 * width, bias),
            nn.Linear(width, width, bias),
            nn.LayerNorm(width, bias=bias),
            nn.Linear(width, 4 * width, bias),
            nn.Linear(4 * width, width, bias),
        )
        for _ in range(layers)
    ]
    modules = [tokens, places, final, *(part for block in blocks for part in block)]
    parameters = [parameter for module in modules for parameter in module.parameters()]
    for parameter in parameters:
        if parameter.dim() == 2:
            nn.init.normal_(parameter, std=0.02)

    def loss(windows: Tensor) -> Tensor:
        x = tokens(windows[:, :-1]) + places(torch.arange(CONTEXT))
        for first, qkv, mix, second, up, down in blocks:
            q, k, v = (
                part.unflatten(-1, (heads, -1)).transpose(1, 2)
                for part in qkv(first(x)).chunk(3, -1)
            )
            z = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + mix(z.transpose(1, 2).flatten(2))
            x = x + down(functional.gelu(up(second(x)), approximate=gelu))
        logits = functional.linear(final(x), tokens.weight)
        return functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())

    return parameters, loss


class Trainer(TorchTrainer):
    def __init__(self, case: str, mode: str) -> None:
        self.vocab, self.batch = CASES[case][0], CASES[case][5]
        self.parameters, loss = build(case)
        self.loss = torch.compile(loss) if mode == "compiled" else loss
        groups = [
            {"params": [p for p in self.parameters if p.dim() == dim], "weight_decay": decay}
            for dim, decay in ((2, 0.1), (1, 0))
        ]
        self.optimiser = torch.optim.AdamW(groups, 1e-4, (0.9, 0.99), fused=True)

    def backward(self) -> None:
        self.loss(torch.randint(self.vocab, (self.batch, CONTEXT + 1))).backward()


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    serve(Trainer(sys.argv[2], sys.argv[3]))
