"""The training step that the PyTorch peers share."""

from abc import ABC, abstractmethod

import torch

from peers.protocol import peak_memory, seconds


class TorchTrainer(ABC):
    parameters: list[torch.nn.Parameter]
    optimiser: torch.optim.Optimizer

    @abstractmethod
    def backward(self) -> None:
        """Runs one batch, and leaves its gradients in the parameters."""

    def step(self) -> None:
        self.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, 1, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()

    def steps(self, count: int) -> float:
        return sum(seconds(self.step) for _ in range(count)) / count

    def memory(self) -> int:
        return peak_memory()
