"""Records edge scores, circuits, metrics and sweeps, each worked out from its definition.

Usage: python make_circuits.py [greater_than.csv] (after make_tiny.py)

Without a file it records the tiny models, and with one GPT-2 on the file's first pairs.
tests/python/circuit_cases.py asks the same questions.
"""

import csv
import itertools
import json
import random
import sys
from pathlib import Path

import torch
import transformers as hf
from safetensors.torch import save_file
from wired import Wired

TESTS = Path(__file__).parent.parent
# They start alike, and first differ at positions 3, 1, 6 (the last) and 2.
PAIRS = [
    ([5, 41, 17, 99, 23, 150, 8, 77, 200], [5, 41, 17, 63, 23, 150, 250, 77, 200]),
    ([5, 12, 280, 33, 90], [5, 170, 280, 33, 90]),
    ([5, 41, 60, 61, 62, 130, 44], [5, 41, 60, 61, 62, 130, 211]),
    ([5, 41, 18, 240, 7, 19, 111, 54, 87], [5, 41, 222, 101, 7, 19, 111, 54, 87]),
]
LEADS = [(20, 34), (7, 150), (290, 3), (64, 65)]  # Each pair's answer and foil.
CLEAN, CORRUPT = PAIRS[0]
REFERENCE = [list(range(30, 39)), list(range(200, 205)), list(range(90, 108, 2)), CORRUPT[::-1]]
ANSWERS, FOILS, PHRASE = [20, 21, 140], [34, 7], [20, 150, 9]
SLICE = 12


def lead(case=0):
    answer, foil = LEADS[case]
    return lambda logits: logits[-1, answer] - logits[-1, foil]


def prob_diff(answers, foils):
    return lambda x: x[-1].softmax(-1)[answers].sum() - x[-1].softmax(-1)[foils].sum()


def metrics(wired, clean):
    """Each metric, and the tokens that it adds to the prompts."""
    truth = wired.run(clean)[0][-1].log_softmax(-1).detach()
    return {
        "sets": (lambda x: x[-1, ANSWERS].mean() - x[-1, FOILS].mean(), []),
        "prob-diff": (prob_diff(ANSWERS, FOILS), []),
        "prob": (prob_diff(ANSWERS, []), []),
        "logprob": (lambda x: x[-1].log_softmax(-1)[20], []),
        "phrase": (lambda x: x[-3:].log_softmax(-1)[range(3), PHRASE].sum(), PHRASE[:-1]),
        "kl": (lambda x: truth.exp() @ (truth - x[-1].log_softmax(-1)), []),
        "function": (lambda x: x[:, 20].tanh().sum() + x[1, 34] * x[-1, 7], []),
    }


class Graph:
    def __init__(self, wired):
        self.wired = wired
        self.targets = {}  # Each one's hook point and head.
        self.edges = []
        sources = ["input"]

        def add(target, hook, head=None):
            self.targets[target] = hook, head
            self.edges += [(source, target) for source in sources]

        for layer in range(wired.layers):
            heads = [f"a{layer}.h{head}" for head in range(wired.heads)]
            for (head, name), letter in itertools.product(enumerate(heads), "qkv"):
                add(f"{name}.{letter}", f"blocks.{layer}.hook_{letter}_input", head)
            sources += [] if wired.parallel else heads
            add(f"m{layer}", f"blocks.{layer}.hook_mlp_in")
            sources += [*(heads if wired.parallel else []), f"m{layer}"]
        add("logits", "final")
        self.hooks = list(dict.fromkeys(hook for hook, _ in self.targets.values()))

    def gradients(self, ids, metric, embeddings):
        with torch.enable_grad():
            logits, kept = self.wired.run(ids, {"blocks.0.hook_resid_pre": lambda _: embeddings})
            found = torch.autograd.grad(metric(logits), [kept[hook] for hook in self.hooks])
        found = dict(zip(self.hooks, found, strict=True))
        at = self.targets.values()
        return torch.stack([found[h] if head is None else found[h][:, head] for h, head in at])

    def scores(self, clean, corrupt, metric, steps=None):
        """By EAP, or with `steps` by EAP-IG."""
        good, bad = (self.wired.outputs(self.wired.run(ids)[1]) for ids in (clean, corrupt))
        shares = [k / steps for k in range(steps)] if steps else [1]
        line = [bad["input"] + share * (good["input"] - bad["input"]) for share in shares]
        gradients = sum(self.gradients(clean, metric, point) for point in line) / len(line)
        changes = torch.stack([bad[source] - good[source] for source in good])
        table = torch.einsum("spw,tpw->st", changes, gradients).tolist()
        rows, columns = ({name: i for i, name in enumerate(x)} for x in (good, self.targets))
        return torch.tensor([table[rows[s]][columns[t]] for s, t in self.edges])

    def check(self, clean, corrupt, metric, edges):
        """The clean run, in which every other edge carries its source's corrupt output."""
        wired, inside, others = self.wired, set(edges), {target: [] for target in self.targets}
        bad = wired.outputs(wired.run(corrupt)[1])
        for source, target in self.edges:
            others[target] += [] if (source, target) in inside else [source]

        def rewire(hook):
            def edit(x):
                x, now = x.clone(), wired.outputs(wired.kept)
                changes = {source: bad[source] - now[source] for source in now}
                for target, (own, head) in self.targets.items():
                    if own == hook:
                        part = x if head is None else x[:, head]
                        part += sum(changes[source] for source in others[target])
                return x

            return edit

        return metric(wired.run(clean, {hook: rewire(hook) for hook in self.hooks})[0])

    def largest(self, scores, count):
        sizes, order = scores.abs().sort(descending=True)
        assert sizes[count - 1] > 1.0002 * sizes[count], "rounding could change this choice"
        return [self.edges[i] for i in order[:count]]

    def mask(self, edges):
        inside = set(edges)
        return torch.tensor([edge in inside for edge in self.edges])


def prune(edges):
    def node(target):
        return target[:-2] if target.startswith("a") else target

    while True:
        fed = {"input"} | {node(target) for _, target in edges}
        read = {"logits"} | {source for source, _ in edges}
        left = [(s, t) for s, t in edges if {s, node(t)} <= fed & read]
        if left == edges:
            return left
        edges = left


def record_edges(graph):
    wired, cases = graph.wired, [(*pair, lead(i)) for i, pair in enumerate(PAIRS)]
    found = {
        "clean": torch.stack([metric(wired.run(ids)[0]) for ids, _, metric in cases]),
        "corrupt": torch.stack([metric(wired.run(ids)[0]) for _, ids, metric in cases]),
    }
    for name, steps in {"eap": None, "eap-ig": 5, "two-steps": 2}.items():
        scores = torch.stack([graph.scores(*case, steps) for case in cases])
        found[name] = torch.stack([scores.mean(0), scores.std(0) / len(cases) ** 0.5])

    draw = random.Random(0)
    circuits = {f"top-{n}": graph.largest(found["eap-ig"][0], n) for n in (8, 20, 45)}
    for share in (20, 35, 60, 90):
        circuits[f"random-{share}"] = [e for e in graph.edges if draw.random() < share / 100]
    for name, edges in circuits.items():
        found[f"{name}/edges"] = torch.stack([graph.mask(edges), graph.mask(prune(edges))])
        found[f"{name}/kept"] = torch.stack([graph.check(*case, prune(edges)) for case in cases])
    assert torch.allclose(graph.check(*cases[0], []), found["corrupt"][0], atol=1e-5)
    return found


def record_metric_edges(graph):
    found = {}
    for name, (metric, more) in metrics(graph.wired, CLEAN).items():
        case = CLEAN + more, CORRUPT + more, metric
        found[f"metrics/{name}/edges"] = graph.scores(*case, 3)
        found[f"metrics/{name}/kept"] = graph.check(*case, prune(graph.edges[::2]))
    return found


def setting(index, values):
    def edit(x):
        x = x.clone()
        x[index] = values[index]
        return x

    return edit


def cells(by, shape, where):
    """The index of each patch in a value, and the shape of a layer's row of the result."""
    positions = range(shape[0]) if where is None else where
    if by == "position":
        return [(p,) for p in positions], [-1]
    if by == "head-and-position":
        return [(p, h) for h in range(shape[1]) for p in positions], [shape[1], -1]
    return [(list(positions), column) for column in range(shape[1])], [-1]


def sweep(wired, ids, donor, site, by, metric=None, where=None, measure=None):
    """The metric with each part of the donor's values in turn. `measure` replaces the plain run."""
    metric, rows = metric or lead(), []
    measure = measure or (lambda hook, edit: metric(wired.run(ids, {hook: edit})[0]))
    for layer in range(wired.layers):
        hook = f"blocks.{layer}.{site}"
        indices, shape = cells(by, donor[hook].shape, where)
        row = [measure(hook, setting(index, donor[hook])) for index in indices]
        rows.append(torch.stack(row).reshape(shape))
    return torch.stack(rows)


def estimating(wired, ids, metric):
    with torch.enable_grad():
        logits, kept = wired.run(ids)
        value = metric(logits)

    def measure(hook, edit):
        (gradient,) = torch.autograd.grad(value, kept[hook], retain_graph=True)
        return value + ((edit(kept[hook]) - kept[hook]) * gradient).sum()

    return measure


def along_paths(wired, ids, receivers):
    """Path patching: the receivers get what they would see with every other head frozen."""
    base = wired.run(ids)[1]
    frozen = {hook: lambda _, z=z: z for hook, z in base.items() if hook.endswith("hook_z")}

    def measure(hook, edit):
        seen = wired.run(ids, frozen | {hook: edit})[1]
        edits = {name: setting(index, seen[name]) for name, index in receivers.items()}
        return lead()(wired.run(ids, edits)[0])

    return measure


def record_sweeps(wired):
    donor, z, every = wired.run(CLEAN)[1], "attn.hook_z", slice(None)

    def patch(*args, **options):
        return sweep(wired, CORRUPT, donor, *args, **options)

    found = {
        "where": patch(z, "head", where=[4, -1]),
        "where-by-position": patch("hook_resid_pre", "position", where=[6, 1, 3]),
        "head-and-position": patch(z, "head-and-position"),
        "keys-and-where": patch("attn.hook_k", "head-and-position", where=[3, -1]),
        "neuron": patch("mlp.hook_post", "neuron"),
        "neuron-where": patch("mlp.hook_post", "neuron", where=[6]),
        "mlp-in": patch("hook_mlp_in", "position"),
    } | {f"{letter}-input": patch(f"hook_{letter}_input", "head") for letter in "qkv"}
    measure = estimating(wired, CORRUPT, lead())
    found["estimate"] = patch(z, "head-and-position", measure=measure)
    found["estimate-neuron"] = patch("mlp.hook_post", "neuron", where=[6, -1], measure=measure)
    found["estimate-v-input"] = patch("hook_v_input", "head", measure=measure)

    last = f"blocks.{wired.layers - 1}"
    for name, receivers in {
        "queries": {f"{last}.attn.hook_q": (every, [0, 2])},
        "key-input": {f"{last}.hook_k_input": (every, [1])},
        "value-at": {f"{last}.attn.hook_v": ([6],)},
        "end": {f"{last}.hook_resid_post": every},
        "two": {"blocks.1.hook_mlp_in": every, f"{last}.hook_v_input": (every, [0])},
    }.items():
        measure = along_paths(wired, CORRUPT, receivers)
        found[f"into-{name}"] = patch(z, "head", measure=measure)
        found[f"mlp-into-{name}"] = patch("hook_mlp_out", "position", measure=measure)

    each = [(bad, wired.run(good)[1], lead(i)) for i, (good, bad) in enumerate(PAIRS)]
    found["cases"] = torch.stack([sweep(wired, *case[:2], z, "head", case[2]) for case in each])
    found["cases-where"] = torch.stack(
        [sweep(wired, *c[:2], z, "head", c[2], [i + 1, -1]) for i, c in enumerate(each)]
    )
    for i, (ids, values, metric) in enumerate(each):
        found[f"case-{i}"] = sweep(wired, ids, values, "hook_mlp_out", "position", metric)
    return {f"sweeps/{name}": value for name, value in (found | record_ablations(wired)).items()}


def record_ablations(wired):
    runs = [wired.run(ids)[1] for ids in REFERENCE]
    alike = [run for run, ids in zip(runs, REFERENCE, strict=True) if len(ids) == len(CLEAN)]

    def mean(hook):
        first = torch.stack([run[hook][0] for run in runs]).mean(0)
        rest = torch.cat([run[hook][1:] for run in runs]).mean(0)
        return torch.stack([first] + [rest] * (len(CLEAN) - 1))

    def ablate(donor, site="attn.hook_z", by="head", **options):
        return sweep(wired, CLEAN, donor, site, by, **options)

    means = {hook: mean(hook) for hook in runs[0]}
    by_position = {hook: torch.stack([run[hook] for run in alike]).mean(0) for hook in runs[0]}
    end = {f"blocks.{wired.layers - 1}.hook_resid_post": slice(None)}
    return {
        "mean": ablate(means),
        "mean-mlp": ablate(means, "hook_mlp_out", "position"),
        "mean-by-position": ablate(by_position),
        "mean-estimate": ablate(means, measure=estimating(wired, CLEAN, lead())),
        "mean-into": ablate(means, measure=along_paths(wired, CLEAN, end)),
        "mean-kl": ablate(means, metric=metrics(wired, CLEAN)["kl"][0]),
        "resample": torch.stack([ablate(run) for run in alike]),
        "resample-other": ablate(wired.run(PAIRS[3][0])[1]),
    }


def record_metrics(wired):
    found = {}
    for name, (metric, more) in metrics(wired, CLEAN).items():
        (logits, donor), corrupt = wired.run(CLEAN + more), CORRUPT + more
        with torch.enable_grad():
            other, kept = wired.run(corrupt)
            (gradient,) = torch.autograd.grad(metric(other), kept["blocks.0.hook_resid_pre"])
        estimate = estimating(wired, corrupt, metric)
        found |= {
            f"metrics/{name}/values": torch.stack([metric(logits), metric(other)]),
            f"metrics/{name}/gradient": gradient[:, ::5],
            f"metrics/{name}/sweep": sweep(wired, corrupt, donor, "attn.hook_z", "head", metric),
            f"metrics/{name}/estimate": sweep(
                wired, corrupt, donor, "attn.hook_z", "head", measure=estimate
            ),
        }
    return found


def record_head_inputs(wired):
    """Every eighth dimension of each value and gradient, without edits and with them."""

    def changing(index, change):
        return lambda x: setting(index, change(x))(x)

    ramp = torch.linspace(-2, 2, wired.model.config.hidden_size)
    edits = {
        "blocks.0.hook_q_input": changing((slice(None), 2), lambda x: x + ramp),
        "blocks.0.hook_k_input": changing((4, 1), lambda x: ramp.expand_as(x).to(x)),
        "blocks.1.hook_v_input": changing((slice(None), 0), lambda x: x * ramp),
        "blocks.0.hook_mlp_in": changing(6, lambda x: x - ramp),
    }
    found = {f"inputs/{hook}": wired.run(CLEAN, {hook: e})[0][:, ::30] for hook, e in edits.items()}
    for name, own in {"plain": {}, "edited": edits}.items():
        with torch.enable_grad():
            logits, kept = wired.run(CLEAN, own)
            hooks = [*edits, "hook_embed"]
            gradients = torch.autograd.grad(lead()(logits), [kept[hook] for hook in hooks])
        for hook, gradient in zip(hooks, gradients, strict=True):
            found[f"inputs/{name}/{hook}"] = torch.stack([kept[hook], gradient])[..., ::8]
    return found


def record_weights(wired):
    """Composition is ‖OV · M‖ / (‖OV‖ ‖M‖), where M is a later head's QK, QKᵀ or OV."""
    q, k, v, o = (torch.stack([wired.weight(i, x) for i in range(wired.layers)]) for x in "qkvo")
    qk, ov = q @ k.mT, v @ o
    found = {"qk": qk[1, -1, ::3, ::4], "ov": ov[1, -1, ::3, ::4]}
    size = torch.linalg.matrix_norm
    later = torch.ones(wired.layers, wired.layers).triu(1)[:, None, :, None]
    for letter, read in {"q": qk, "k": qk.mT, "v": ov}.items():
        written = ov[:, :, None, None]
        found[f"composition/{letter}"] = later * size(written @ read) / size(written) / size(read)
    return found


def save(name, tensors, edges):
    narrow = {key: x.float() if x.is_floating_point() else x for key, x in tensors.items()}
    save_file(
        {key: x.detach().contiguous().clone() for key, x in narrow.items()},
        TESTS / f"expected/hooks/circuits-{name}.safetensors",
        {"edges": json.dumps(edges, separators=(",", ":"))},
    )


def record_tiny(name):
    graph, wired = Graph(Wired(TESTS / "fixtures" / name, True)), Wired(TESTS / "fixtures" / name)
    found = record_edges(graph) | record_weights(graph.wired) | record_head_inputs(wired)
    found |= record_sweeps(wired)
    if name in ("llama", "gemma2"):
        found |= record_metrics(wired) | record_metric_edges(graph)
    save(name, found, graph.edges)


def record_greater_than(path):
    graph = Graph(Wired("openai-community/gpt2", dtype=torch.float32))
    encode = hf.AutoTokenizer.from_pretrained("openai-community/gpt2").encode
    years = [encode(f"{year:02}")[0] for year in range(100)]
    cases = []
    with open(path) as file:
        for row in itertools.islice(csv.DictReader(file), SLICE):
            clean, corrupt = ([50256, *encode(row[key])] for key in ("clean", "corrupted"))
            cut = int(row["label"]) + 1
            cases.append((clean, corrupt, prob_diff(years[cut:], years[:cut])))
    scores = torch.stack([graph.scores(*case, 5) for case in cases]).mean(0)
    edges = prune(graph.largest(scores, 200))
    found = {
        "clean": torch.stack([metric(graph.wired.run(ids)[0]) for ids, _, metric in cases]),
        "corrupt": torch.stack([metric(graph.wired.run(ids)[0]) for _, ids, metric in cases]),
        "kept": torch.stack([graph.check(*case, edges) for case in cases]),
        "scores": scores[[graph.edges.index(edge) for edge in edges]],
    }
    save("greater-than", found, edges)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    if sys.argv[1:]:
        record_greater_than(sys.argv[1])
    else:
        for fixture in ("gpt2", "gpt-neox", "llama", "gemma2"):
            record_tiny(fixture)
        unmasked = Graph(Wired(TESTS / "fixtures/gpt2", causal=False))
        save("unmasked", record_edges(unmasked), unmasked.edges)
