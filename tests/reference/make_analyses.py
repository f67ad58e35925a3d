"""Records hook points, sweeps, gradients and direct shares inside transformers' tiny models.

Usage: python make_analyses.py (after make_tiny.py)

A group of arrays (`hooks`, `weights`, `gradients/CASE`) is sampled into `GROUP/at` (flat indices)
and `GROUP/values`, both [array, sample]. Each array's first sample is its largest. The metadata
`shapes` has the arrays' names and shapes, in the order of those rows.
"""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from tapped import Tapped
from tokenizers import Tokenizer

TESTS = Path(__file__).parent.parent
TEXT = "The dog bites the man; the man bites it."  # Longer than Gemma's window.
ANSWER, FOIL = 20, 34
SAMPLES = 24
# tests/python/test_analyses.py asks the same questions.
SWEEPS = {
    "head": ("attn.hook_z", "head"),
    "resid": ("hook_resid_pre", "position"),
    "mlp": ("hook_mlp_out", "position"),
    "attn.hook_v": ("attn.hook_v", "head"),
    "attn.hook_pattern": ("attn.hook_pattern", "head"),
    "ln1_post.hook_normalized": ("ln1_post.hook_normalized", "position"),
}


def lead(logits):
    return logits[-1, ANSWER] - logits[-1, FOIL]


def sample(group, arrays):
    """Half of the samples avoid zeros and the mask, which fill most of some arrays."""
    random = torch.Generator().manual_seed(0)
    places, values = [], []
    for array in arrays:
        flat = array.detach().flatten().double()
        size = flat.nan_to_num(neginf=0).abs()
        telling = torch.multinomial((size > 0) + 1e-9, SAMPLES // 2, True, generator=random)
        anywhere = torch.randint(len(flat), (SAMPLES // 2 - 1,), generator=random)
        places.append(torch.cat([size.argmax()[None], telling, anywhere]))
        values.append(flat[places[-1]])
    return {f"{group}/at": torch.stack(places).short(), f"{group}/values": torch.stack(values)}


def changing(axis, index, change):
    """An edit of one entry along an axis."""

    def edit(x):
        chosen = torch.tensor([index])
        return x.index_copy(axis, chosen, change(x).index_select(axis, chosen))

    return edit


def head_axis(hook):
    return 0 if hook.endswith(("hook_pattern", "hook_attn_scores")) else 1


def sweep(tapped, ids, donor, site, by):
    """The metric with each of the donor's heads or positions in turn: [layer, column]."""
    axis = head_axis(site) if by == "head" else 0

    def patched(hook, column):
        return lead(tapped.run(ids, {hook: changing(axis, column, lambda _: donor[hook])})[0])

    hooks = [f"blocks.{layer}.{site}" for layer in range(tapped.config.num_hidden_layers)]
    return torch.tensor([[patched(h, i) for i in range(donor[h].shape[axis])] for h in hooks])


def record_sweeps(tapped, ids, corrupt):
    kept = tapped.run(ids)[1]
    zeros = {hook: torch.zeros_like(value) for hook, value in kept.items()}
    return {"ablation": sweep(tapped, ids, zeros, *SWEEPS["head"])} | {
        f"sweeps/{name}": sweep(tapped, corrupt, kept, site, by)
        for name, (site, by) in SWEEPS.items()
        if f"blocks.0.{site}" in kept
    }


@torch.enable_grad()
def record_gradients(tapped, ids):
    def loss(logits):
        return torch.nn.functional.cross_entropy(logits[:-1], torch.tensor(ids[1:]))

    def scaled(hook):
        return {hook: changing(head_axis(hook), 4, lambda x: 1.7 * x)}

    tensors = {}
    for case, (measure, edits) in {
        "logit": (lambda logits: logits[-1, ANSWER], None),
        "lead": (lead, None),
        "logprob": (lambda logits: logits[-1].log_softmax(-1)[ANSWER], None),
        "loss": (loss, None),
        "scaled-result": (lead, scaled("blocks.1.attn.hook_result")),
        "scaled-scores": (lead, scaled("blocks.0.attn.hook_attn_scores")),
    }.items():
        logits, kept = tapped.run(ids, edits)
        metric = measure(logits)
        tensors |= sample(f"gradients/{case}", torch.autograd.grad(metric, list(kept.values())))
        tensors[f"gradients/{case}/metric"] = metric.detach()[None]
    return tensors


def record_lens(tapped, ids):
    """The metric at each stage, and the direct shares, with every scale and the cap frozen."""
    logits, kept = tapped.run(ids)
    weights = tapped.weights()
    blocks = [f"blocks.{layer}" for layer in range(tapped.config.num_hidden_layers)]

    def through(norm, x):
        if f"{norm}.w" not in weights:
            return x
        return x / kept[f"{norm}.hook_scale"][-1] * weights[f"{norm}.w"]

    def uncapped(x):
        return through("ln_final", x) @ weights["unembed.W_U"]

    last = f"{blocks[-1]}.hook_resid_post"
    ratios = logits[-1] / uncapped(kept[last][-1])

    def share(x):
        parts = uncapped(x) * ratios
        return parts[..., ANSWER] - parts[..., FOIL]

    results = [through(f"{b}.ln1_post", kept[f"{b}.attn.hook_result"][-1]) for b in blocks]
    shares = {
        "direct/embedding": share(kept["hook_embed"][-1:]),
        "direct/heads": share(torch.stack(results)),
        "direct/mlps": share(torch.stack([kept[f"{b}.hook_mlp_out"][-1] for b in blocks])),
    }
    assert abs(sum(part.sum() for part in shares.values()) - lead(logits)) < 1e-5
    stages = [kept["hook_embed"], *(kept[f"{b}.hook_resid_post"] for b in blocks)]
    metrics = [lead(tapped.run(ids, {last: lambda _, x=x: x})[0]) for x in stages]
    return shares | {"lens": torch.stack(metrics)}


def record_steps(tapped, ids, query=8, head=4):
    """What the viewer shows of one token in one head of the last layer: [key] or [width]."""
    layer = tapped.config.num_hidden_layers - 1
    kept = {name.removeprefix(f"blocks.{layer}."): x for name, x in tapped.run(ids)[1].items()}
    attention = tapped.model.model.layers[layer].self_attn
    keys = kept["attn.hook_rot_k"][:, head // attention.num_key_value_groups]
    dots = keys @ kept["attn.hook_rot_q"][query, head]
    steps = {
        "place": torch.tensor([layer, head, query]),
        "dot": dots,
        "scaled": dots * attention.scaling,
        "score": kept["attn.hook_attn_scores"][head, query],
        "weight": kept["attn.hook_pattern"][head, query],
    }
    for name in ("resid_pre", "attn_out", "resid_mid", "mlp_out", "resid_post"):
        steps[name] = kept[f"hook_{name}"][query]
    return {f"steps/{name}": value for name, value in steps.items()}


def record(name):
    folder = TESTS / "fixtures" / name
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(TEXT).ids
    corrupt = [token + 1 if i in (1, 7) else token for i, token in enumerate(ids)]
    tapped = Tapped(folder)
    logits, kept = tapped.run(ids)
    plain = type(tapped.model).from_pretrained(
        folder, dtype=torch.float64, attn_implementation="eager"
    )
    assert torch.allclose(logits, plain(torch.tensor([ids])).logits[0], atol=1e-5)

    groups = {"hooks": kept, "weights": tapped.weights()}
    tensors = {"ids": torch.tensor(ids), "corrupt": torch.tensor(corrupt), "logits": logits[-1]}
    for group, arrays in groups.items():
        tensors |= sample(group, arrays.values())
    tensors |= record_sweeps(tapped, ids, corrupt) | record_gradients(tapped, ids)
    tensors |= record_lens(tapped, ids) | record_steps(tapped, ids)
    shapes = {group: {n: x.shape for n, x in arrays.items()} for group, arrays in groups.items()}
    save_file(
        {key: (x.float() if x.is_floating_point() else x).clone() for key, x in tensors.items()},
        TESTS / f"expected/hooks/analyses-{name}.safetensors",
        {"shapes": json.dumps(shapes, separators=(",", ":"))},
    )


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for fixture in ("llama", "gemma2"):
        record(fixture)
