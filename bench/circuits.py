"""Circuits in GPT-2: greater-than, the same work beside the peers, and indirect objects."""

import argparse
import csv
import random
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import clearhead
from glass_box import CLEAN, CORRUPT, require_agreement
from peers.protocol import Peer, peak_memory
from roster import PYTORCH_BUILDS
from setting import GPT2, say

SECTIONS = ["greater-than", "speed", "kl", "ioi"]
# Wang et al. 2022, "Interpretability in the Wild".
IOI_HEADS = {
    "name mover": "9.6 9.9 10.0",
    "backup name mover": "9.0 9.7 10.1 10.2 10.6 10.10 11.2 11.9",
    "negative name mover": "10.7 11.10",
    "S-inhibition": "7.3 7.9 8.6 8.10",
    "induction": "5.5 5.8 5.9 6.9",
    "duplicate token": "0.1 0.10 3.0",
    "previous token": "2.2 4.11",
}
NAMES = "Mary John Tom James Dan Martin Amy Alice Bob Mark Paul Sarah Anna David Kate Laura".split()
SENTENCES = [
    "When {} and {} went to the {place}, {} gave a {thing} to",
    "Then, {} and {} had a lot of fun at the {place}. {} gave a {thing} to",
    "After {} and {} got to the {place}, {} decided to give a {thing} to",
]


class GreaterThan:
    def __init__(self, model: clearhead.Model, path: Path, count: int | None) -> None:
        with path.open() as file:
            rows = list(csv.DictReader(file))[:count]
        self.years = [model.tokenize(f"{year:02}")[-1] for year in range(100)]
        self.clean = [model.tokenize(row["clean"]) for row in rows]
        self.corrupt = [model.tokenize(row["corrupted"]) for row in rows]
        self.labels = [int(row["label"]) for row in rows]
        metric = [
            clearhead.prob_diff(self.years[n + 1 :], self.years[: n + 1]) for n in self.labels
        ]
        given: dict[str, Any] = {"metric": metric, "progress": False}
        self.edges = partial(model.edges, self.clean, self.corrupt, **given)
        self.circuit = partial(model.circuit, self.clean, self.corrupt, **given)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@dataclass
class Row:
    """`ways` are the builds and batch sizes. Each gives its seconds and its numbers."""

    ways: dict[str, Callable[[], Any]] = field(default_factory=dict)
    times: list[float] = field(default_factory=list)


def race(title: str, rows: dict[str, Row], rounds: int) -> None:
    """The first row is clearhead's. After one round, each row goes on in its fastest way alone."""
    ours = None
    for _ in range(rounds):
        for name, row in rows.items():
            taken = {}
            for way, work in row.ways.items():
                taken[way], numbers = work()
                ours = numbers if ours is None else ours
                require_agreement(name, numbers, ours)
                say(f"{title}: {name}, {way}: {taken[way]:.2f} s")
            best = min(taken, key=taken.__getitem__)
            row.ways = {best: row.ways[best]}
            row.times.append(taken[best])
    print(f"\n| {title} | as | seconds, best (median) | ratio to clearhead |\n|---|---|---|---|")
    least, usual = min(rows["clearhead"].times), statistics.median(rows["clearhead"].times)
    for name, row in rows.items():
        low, median = min(row.times), statistics.median(row.times)
        figures = f"{low:.2f} ({median:.2f}) | {low / least:.1f} ({median / usual:.1f})"
        print(f"| {name} | {next(iter(row.ways))} | {figures} |", flush=True)


def start(args: argparse.Namespace, environment: str, module: str, *arguments: str) -> Peer:
    return Peer(args.peers_folder / environment / "bin/python", module, args.threads, *arguments)


def greater_than(model: clearhead.Model, args: argparse.Namespace) -> None:
    print("\n| pairs | method | whole model | edges | nodes | kept | faithfulness | s | peak MB |")
    print("|---|---|---|---|---|---|---|---|---|")
    for count, method in [(args.pairs, "eap-ig"), (None, "eap-ig"), (None, "eap")]:
        task = GreaterThan(model, args.data, count)
        taken, found = timed(partial(task.circuit, edges=200, sizes=[], method=method))
        print(
            f"| {found.cases} | {method} | {found.clean:.5f} | {len(found.edges)} "
            f"| {len(found.nodes)} | {found.kept:.4f} | {found.faithfulness:.3f} "
            f"± {found.error:.3f} | {taken:.1f} | {peak_memory() / 1e6:.0f} |",
            flush=True,
        )
    print("\nPublished: 0.81432; by eap-ig, 150 edges keep 0.7449; by eap, 0.6563.")
    print("The 29 nodes that are published for eap-ig leave out the logits.")


def speed(model: clearhead.Model, args: argparse.Namespace) -> None:
    task = GreaterThan(model, args.data, args.pairs)
    circuit = [(edge.source, edge.target) for edge in task.circuit(edges=200, sizes=[]).edges]
    every = [(edge.source, edge.target) for edge in GreaterThan(model, args.data, 2).edges()]

    def scores() -> Any:
        taken, edges = timed(task.edges)
        found = {(edge.source, edge.target): edge.score for edge in edges}
        return taken, [found[edge] for edge in every]

    def check() -> Any:
        taken, found = timed(partial(task.circuit, edges=circuit))
        return taken, [found.clean, found.corrupt, found.kept]

    with ExitStack() as stack:
        peers = {}
        for environment in [*args.builds, "lens"]:
            peers[environment] = stack.enter_context(start(args, environment, "circuits"))
            pairs = list(zip(task.clean, task.corrupt, task.labels, strict=True))
            peers[environment].ask("load", environment, task.years, pairs)

        def row(method: str, edges: Any, environments: list[str], share: bool) -> Row:
            ways = Row()
            for environment in environments:
                for size in args.batches:
                    way = f"{PYTORCH_BUILDS.get(environment, 'MKL')}, batches of {size}"
                    ways.ways[way] = partial(peers[environment].ask, method, size, share, edges)
            return ways

        for title, ours, edges in [("EAP-IG", scores, every), ("The check", check, circuit)]:
            rows = {
                "clearhead": Row({"f32": ours}),
                "PyTorch": row(ours.__name__, edges, args.builds, False),
                "PyTorch, sharing prefixes": row(ours.__name__, edges, args.builds, True),
                "TransformerLens": row(ours.__name__, edges, ["lens"], False),
            }
            race(f"{title}, {len(task.clean)} pairs", rows, args.rounds)


def kl(model: clearhead.Model, args: argparse.Namespace) -> None:
    def ours() -> Any:
        return model.patch(CLEAN, CORRUPT, metric=clearhead.kl(), progress=False).effects.ravel()

    rows = {"clearhead": Row({"f32": partial(timed, ours)}), "PyTorch's hooks": Row()}
    with ExitStack() as stack:
        for build in args.builds:
            peer = stack.enter_context(start(args, build, "sweep", CLEAN, CORRUPT))
            peer.ask("hooks", 144, "kl")  # A warm-up.
            for size in (36, 144):
                way = f"{PYTORCH_BUILDS[build]}, batches of {size}"
                rows["PyTorch's hooks"].ways[way] = partial(peer.ask, "hooks", size, "kl")
        race("144-head sweep with kl()", rows, args.rounds)


def ioi_prompts(count: int, corruption: str) -> dict[str, Any]:
    draw, cases = random.Random(0), []
    for index in range(count):
        taker, giver, *others = draw.sample(NAMES, 5)
        sentence = partial(
            draw.choice(SENTENCES).format,
            place=draw.choice(["store", "garden", "school", "station", "office"]),
            thing=draw.choice(["drink", "ring", "book", "snack", "ball"]),
        )
        first = (taker, giver) if index % 2 else (giver, taker)
        names = {
            "a third person gives": (*first, others[0]),
            "the other person gives": (*first, taker),
            "three new names": others,
        }[corruption]
        cases.append((sentence(*first, giver), sentence(*names), f" {taker}", f" {giver}"))
    return dict(zip(["clean", "corrupt", "answer", "foil"], zip(*cases, strict=True), strict=True))


def print_heads(found: clearhead.results.Circuit) -> None:
    print(f"| top | edges | heads | faithfulness | of the 26 | {' | '.join(IOI_HEADS)} |")
    print("|---" * (5 + len(IOI_HEADS)) + "|")
    for point in found.curve:
        sources = {edge.source for edge in found.curve_edges[: point.edges]}
        heads = {name[1:].replace("h", "") for name in sources if name.startswith("a")}
        counts = [(len(heads & set(own.split())), len(own.split())) for own in IOI_HEADS.values()]
        print(
            f"| {point.top} | {point.edges} | {len(heads)} | {point.faithfulness:.3f} ± "
            f"{point.error:.3f} | {sum(have for have, _ in counts)} | "
            + " ".join(f"{have} of {known} |" for have, known in counts),
            flush=True,
        )


def ioi(model: clearhead.Model, args: argparse.Namespace) -> None:
    """The circuit depends on the corrupt prompts. The paper's have three new names."""
    for corruption in ("a third person gives", "the other person gives", "three new names"):
        prompts = ioi_prompts(args.pairs, corruption)
        sizes = [100, 200, 800, 1600, 3200]
        taken, found = timed(
            partial(model.circuit, **prompts, edges=400, sizes=sizes, progress=False)
        )
        print(
            f"\nIOI on {found.cases} pairs, in {taken:.0f} s. The logit difference is "
            f"{found.clean:.3f}, and {found.corrupt:.3f} with corrupt prompts ({corruption}).\n"
        )
        print_heads(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--data", type=Path, help="greater_than.csv, from hannamw/EAP-IG")
    parser.add_argument("--peers-folder", type=Path, required=True)
    parser.add_argument("--builds", nargs="+", choices=PYTORCH_BUILDS, default=[*PYTORCH_BUILDS])
    parser.add_argument("--batches", nargs="+", type=int, default=[10, 25, 50])
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    chosen = set(args.sections or SECTIONS)
    if chosen - set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    if args.data is None and chosen & {"greater-than", "speed"}:
        sys.exit("greater-than and speed need --data")
    warnings.filterwarnings("ignore", "the clean and corrupt metrics differ by only")
    model = clearhead.load(GPT2, bos=True, threads=args.threads)
    # Greater-than comes first, so that the peak memory is its own.
    for name, section in zip(SECTIONS, [greater_than, speed, kl, ioi], strict=True):
        if name in chosen:
            section(model, args)


if __name__ == "__main__":
    main()
