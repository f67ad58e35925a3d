"""Records PyTorch's gradients and AdamW steps on tiny models, and autograd's inside GPT-2.

Usage: python make_gradients.py [NAME...] (after make_tiny.py)
Without names it records every tiny model and GPT-2, for which it needs transformer_lens 3.

For a tiny model there are ten batches of three examples, `STEP/EXAMPLE/{source,ids,rows,targets}`.
For each tensor of its checkpoint, `gradients/NAME` is the first batch's and `weights/NAME` what the
ten steps leave, at the flat indices `at/NAME`, or everywhere if there are none.
"""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
from expected import Recorder
from safetensors.torch import load_file, save_file

TESTS = Path(__file__).parent.parent
WHOLE = ["gpt2", "llama", "bert", "marian"]
SAMPLED = ["gpt-neox", "mistral", "qwen3", "gemma2", "roberta", "bart", "t5", "t5-gated"]
SAMPLED += ["gemma3", "phi3", "olmo2", "olmo3", "smollm3", "granite", "gpt-neo", "opt"]
SAMPLED += ["opt-projected", "modernbert", "granite-moe", "mixtral", "qwen3-moe", "olmoe"]
CLEAN = "When John and Mary went to the shops, John gave the bag to"


def make_example(config, length, random):
    def ids(count):
        return torch.randint(4, 40, (count,), generator=random)

    example = {"ids": ids(length), "rows": torch.arange(length), "targets": ids(length)}
    if config.is_encoder_decoder:
        example["source"] = ids(length + 3)
        example["ids"][0] = config.decoder_start_token_id
    elif "Masked" in config.architectures[0]:
        example["rows"] = torch.randperm(length, generator=random)[: length // 3]
        example["targets"] = example["targets"][: length // 3]
    return example


def loss_of(model, batch):
    logits = []
    for example in batch:
        inputs = {"input_ids": example.get("source", example["ids"])[None]}
        if "source" in example:
            inputs["decoder_input_ids"] = example["ids"][None]
        logits.append(model(**inputs).logits[0, example["rows"]])
    targets = torch.cat([example["targets"] for example in batch])
    return torch.nn.functional.cross_entropy(torch.cat(logits), targets)


def pieces_of(parameter):
    """Ways to take a stored tensor from a parameter. transformers stacks a mixture's experts."""
    yield lambda whole: whole
    for expert in range(len(parameter) if parameter.dim() == 3 else 0):
        yield lambda whole, e=expert: whole[e]
        for half in (0, 1):
            yield lambda whole, e=expert, h=half: whole[e].chunk(2)[h]


def stored_parameters(model, folder):
    """Those that have a gradient, by the checkpoint's names, which transformers may change."""
    stored = load_file(folder / "model.safetensors")
    learned = [parameter for parameter in model.parameters() if parameter.grad is not None]
    found = {
        name: (parameter, piece)
        for name, value in stored.items()
        for parameter in learned
        for piece in pieces_of(parameter)
        if value.shape == piece(parameter).shape and torch.equal(value.double(), piece(parameter))
    }
    assert {id(parameter) for parameter, _ in found.values()} == set(map(id, learned)), folder
    return found


def record_training(name):
    folder = TESTS / "fixtures" / name
    kind = getattr(hf, json.loads((folder / "config.json").read_text())["architectures"][0])
    # Their eager attention rounds its softmax to f32.
    attention = "sdpa" if name in ("opt", "opt-projected", "mixtral") else "eager"
    model = kind.from_pretrained(
        folder, dtype=torch.float64, attn_implementation=attention, experts_implementation="eager"
    ).eval()
    for path, parameter in model.named_parameters():
        if name == "marian" and "embed_positions" in path:
            parameter.requires_grad = False  # As the class means them to be.
    loss_of(model, [make_example(model.config, 5, torch.Generator())]).backward()
    parameters = stored_parameters(model, folder)
    unique = list({id(parameter): parameter for parameter, _ in parameters.values()}.values())
    groups = [
        {"params": [p for p in unique if min(p.dim(), 2) == dim], "weight_decay": decay}
        for dim, decay in [(2, 0.1), (1, 0)]
    ]
    optimiser = torch.optim.AdamW(groups, lr=1e-3, betas=(0.9, 0.99))
    random = torch.Generator().manual_seed(0)
    tensors, losses = {}, []
    places = {
        key: torch.randperm(piece(value).numel(), generator=random)[:24]
        if name in SAMPLED
        else slice(None)
        for key, (value, piece) in parameters.items()
    }

    def record(group, read):
        for key, (parameter, piece) in parameters.items():
            tensors[f"{group}/{key}"] = (
                piece(read(parameter)).detach().flatten()[places[key]].float()
            )

    for step in range(10):
        batch = [make_example(model.config, length, random) for length in (5, 37, 12)]
        for i, example in enumerate(batch):
            tensors |= {f"{step}/{i}/{part}": value.float() for part, value in example.items()}
        optimiser.zero_grad()
        losses.append(loss_of(model, batch))
        losses[-1].backward()
        if step == 0:
            record("gradients", lambda parameter: parameter.grad)
            tensors |= {
                f"scales/{key}": p.grad.abs().max().float()[None]
                for key, (p, _) in parameters.items()
            }
        torch.nn.utils.clip_grad_norm_(unique, 1)
        optimiser.step()
    record("weights", lambda parameter: parameter)
    tensors["losses"] = torch.stack(losses).detach().float()
    if name in SAMPLED:
        tensors |= {f"at/{key}": at.float() for key, at in places.items()}
    save_file(tensors, TESTS / f"expected/training/{name}.safetensors")


def record_hook_gradients():
    from transformer_lens import HookedTransformer

    model = HookedTransformer.from_pretrained_no_processing("gpt2", dtype=torch.float64)
    model.set_use_attn_result(True)
    values = {}

    def keep(value, hook):
        values.setdefault(hook.name, []).append(value)  # ln1 runs once each for Q, K and V.
        value.retain_grad()

    logits = model.run_with_hooks(CLEAN, fwd_hooks=[(lambda _: True, keep)])[0, -1]
    (logits[model.to_single_token(" Mary")] - logits[model.to_single_token(" John")]).backward()
    recorder = Recorder(samples=12)
    for name, uses in values.items():
        if name.startswith("unembed"):
            continue
        value, gradient = uses[0], sum(use.grad[0] for use in uses)
        if name.endswith("hook_normalized"):  # Versions differ on whether gain and bias come first.
            norm = model.get_submodule(name.removesuffix(".hook_normalized"))
            gradient = gradient * norm.w if value.mean(-1).abs().max() > 1e-9 else gradient
        recorder.sample(f"gradients/{name}", gradient.detach(), 12)
        recorder.tensors[f"gradients/{name}/scale"] = gradient.detach().abs().max().float()[None]
    recorder.save(TESTS / "expected/hooks/gpt2-gradients.safetensors")


if __name__ == "__main__":
    (TESTS / "expected/training").mkdir(exist_ok=True)
    for fixture in sys.argv[1:] or WHOLE + SAMPLED:
        record_training(fixture)
    if not sys.argv[1:]:
        record_hook_gradients()
