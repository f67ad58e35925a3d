"""What looking inside costs, and the head sweep beside PyTorch and TransformerLens."""

import argparse
import contextlib
import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt

import clearhead
from peers.protocol import Peer, seconds
from roster import PYTORCH_BUILDS

CLEAN = "When John and Mary went to the shops, John gave the bag to"
CORRUPT = "When John and Mary went to the shops, Mary gave the bag to"


def require_agreement(peer: str, theirs: npt.ArrayLike, ours: npt.ArrayLike) -> None:
    """A time counts only for the same numbers."""
    gap, size = np.abs(np.subtract(theirs, ours)).max(), np.abs(ours).max()
    if not gap <= 1e-3 * size:
        sys.exit(f"{peer} differs from clearhead by {gap:.3g}, in numbers of up to {size:.3g}")


def reading(model: clearhead.Model, rounds: int) -> None:
    keeps: dict[str, list[str | clearhead.Hook]] = {
        "nothing": [],
        "one head's pattern": [clearhead.at("blocks.5.attn.hook_pattern", head=5)],
        "every pattern and residual": ["blocks.*.attn.hook_pattern", "blocks.*.hook_resid_*"],
    }
    ids = list(range(1000, 1511))
    print("| 512 tokens, keeping | all logits: s, ratio | last logits: s, ratio |\n|---|---|---|")
    times = {(name, last): list[float]() for last in (False, True) for name in keeps}
    for _ in range(rounds):
        for (name, last), taken in times.items():
            taken.append(
                seconds(partial(model.run, ids, keep=keeps[name], logits="last" if last else "all"))
            )
    for name in keeps:
        cells = []
        for last in (False, True):
            own, plain = times[name, last], times["nothing", last]
            paired = statistics.median(a / b for a, b in zip(own, plain, strict=True))
            cells.append(f"{min(own):.3f}, {min(own) / min(plain):.3f} ({paired:.3f})")
        print(f"| {name} | {' | '.join(cells)} |")


def sweep(model: clearhead.Model, peers_folder: Path, rounds: int) -> None:
    def start(environment: str) -> Peer:
        python = peers_folder / environment / "bin" / "python"
        return Peer(python, "sweep", model.runtime.threads, CLEAN, CORRUPT)

    ours = partial(model.patch, CLEAN, CORRUPT, answer=" Mary", foil=" John", progress=False)
    effects = ours().effects.ravel()
    times: dict[str, list[float]] = {"clearhead": []}

    def time_peer(name: str, peer: Peer, method: str, *arguments: object) -> None:
        taken, theirs = peer.ask(method, *arguments)
        require_agreement(name, theirs, effects)
        times.setdefault(name, []).append(taken)

    with contextlib.ExitStack() as stack:
        peers = {name: stack.enter_context(start(build)) for build, name in PYTORCH_BUILDS.items()}
        for peer in peers.values():
            peer.ask("hooks", 144)  # A warm-up, which also waits for it to load.
        for _ in range(rounds):
            for name, peer in peers.items():
                for batch in (36, 144):
                    times["clearhead"].append(seconds(ours))
                    time_peer(f"PyTorch, {name}, batches of {batch}", peer, "hooks", batch)
    with start("lens") as lens:
        lens.ask("load_lens")
        time_peer("TransformerLens, once", lens, "lens")

    print("\n| 144-head sweep | seconds, best (median) | ratio to clearhead |\n|---|---|---|")
    best, median = min(times["clearhead"]), statistics.median(times["clearhead"])
    for name, taken in times.items():
        own = min(taken), statistics.median(taken)
        print(
            f"| {name} | {own[0]:.2f} ({own[1]:.2f}) | "
            f"{own[0] / best:.1f} ({own[1] / median:.1f}) |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers-folder", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    model = clearhead.load("openai-community/gpt2", bos=True, threads=args.threads)
    reading(model, 5 * args.rounds)
    sweep(model, args.peers_folder, args.rounds)


if __name__ == "__main__":
    main()
