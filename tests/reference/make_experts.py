"""Records what a mixture of experts does inside transformers: its hook points, their gradients,
and the logits after edits.

Usage: python make_experts.py (after make_tiny.py)
"""

from pathlib import Path

import torch
import transformers as hf
from safetensors.torch import save_file

TESTS = Path(__file__).parent.parent
IDS = [17, 203, 5, 88, 140, 61, 9]
ANSWER, FOIL = 30, 77


def open_experts(model, seen, edit):
    """Has layer 0's router name every expert, with a weight of 0 for those that it did not choose.

    transformers' own code then runs them all, so autograd reaches every weight.
    """
    layer = model.model.layers[0]
    block = getattr(layer, "block_sparse_moe", None) or layer.mlp
    router = getattr(block, "router", None) or block.gate

    def widen(module, inputs, outputs):
        logits, chosen, indices = outputs
        weights = edit(torch.zeros_like(logits).scatter(1, indices, chosen))
        seen.update(router_logits=logits, expert_weights=weights, input=inputs[0])
        return logits, weights, torch.arange(logits.shape[1]).expand(logits.shape)

    return block.experts, router.register_forward_hook(widen)


def force_expert_one(weights):
    weights = weights.clone()
    weights[:, 0], weights[:, 1] = 0, 0.5
    return weights


def record(name):
    model = hf.AutoModelForCausalLM.from_pretrained(
        TESTS / "fixtures" / name, dtype=torch.float32, experts_implementation="eager"
    )
    seen = {}
    experts, hook = open_experts(model, seen, lambda weights: weights)
    logits = model(torch.tensor([IDS])).logits[0, -1]
    hook.remove()
    found = {"ids": torch.tensor(IDS)}
    for site in ("router_logits", "expert_weights"):
        found[site] = seen[site]
        metric = logits[ANSWER] - logits[FOIL]
        found[f"{site}/gradient"] = torch.autograd.grad(metric, seen[site], retain_graph=True)[0]

    gate, up = torch.einsum("td,emd->tem", seen["input"], experts.gate_up_proj).chunk(2, -1)
    runs = (seen["expert_weights"] != 0)[..., None]
    for site, value in [("pre", gate), ("pre_linear", up), ("post", experts.act_fn(gate) * up)]:
        found[site] = (value * runs).flatten(1)

    open_experts(model, {}, force_expert_one)
    found["forced"] = model(torch.tensor([IDS])).logits[0, -1]
    return {f"{name}/{key}": value.detach().contiguous() for key, value in found.items()}


if __name__ == "__main__":
    save_file(record("granite-moe") | record("olmoe"), TESTS / "expected/hooks/experts.safetensors")
