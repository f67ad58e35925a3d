"""The time and memory of a training step in f32, beside PyTorch."""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import clearhead
from peers.conversations import MODEL
from peers.protocol import Peer
from roster import PYTORCH_BUILDS

# Each case's title, and the steps in one turn.
CASES = {
    "tiny": ("The tiny preset", 40),
    "gpt2": ("GPT-2, 4 × 64 tokens", 2),
    "lora": ("LoRA on SmolLM2-135M, 8 conversations", 1),
}
# What makes the timed runs faster would count against them here.
PLAIN_MALLOC = {"MALLOC_MMAP_THRESHOLD_": "131072", "MALLOC_TRIM_THRESHOLD_": "131072"}


def compare(case: str, starters: dict[str, Callable[..., Peer]], rounds: int) -> None:
    title, steps = CASES[case]
    memory = {}
    for name, start in starters.items():
        with start(PLAIN_MALLOC) as peer:
            peer.ask("steps", min(steps + 1, 3))
            memory[name] = peer.ask("memory")

    times: dict[str, list[float]] = {name: [] for name in starters}
    with contextlib.ExitStack() as stack:
        peers = {}
        for name, start in starters.items():
            peers[name] = stack.enter_context(start({}))
            peers[name].ask("steps", steps)
        for _ in range(rounds):
            for name, peer in peers.items():
                times[name].append(1000 * peer.ask("steps", steps))

    print(f"\n| {title} | ms, best (median) | ratio to clearhead | peak MB |\n|---|---|---|---|")
    best, median = min(times["clearhead"]), statistics.median(times["clearhead"])
    for name, taken in times.items():
        own = min(taken), statistics.median(taken)
        ratios = f"{own[0] / best:.2f} ({own[1] / median:.2f})"
        print(
            f"| {name} | {own[0]:.1f} ({own[1]:.1f}) | {ratios} | {memory[name] / 1e6:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=" or ".join(CASES))
    parser.add_argument("--peers-folder", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--compiled", action="store_true", help="also run torch.compile")
    args = parser.parse_args()
    for model in ("openai-community/gpt2", MODEL):
        clearhead.pull(model)
    path = os.pathsep.join(map(str, [Path(__file__).parent, Path(clearhead.__file__).parents[1]]))

    with tempfile.TemporaryDirectory() as scratch:

        def ours(case: str, variables: dict[str, str]) -> Peer:
            folder = tempfile.mkdtemp(dir=scratch)
            return Peer(
                Path(sys.executable),
                "train_clearhead",
                args.threads,
                case,
                folder,
                variables=variables | {"PYTHONPATH": path},
            )

        def theirs(case: str, build: str, mode: str, variables: dict[str, str]) -> Peer:
            python = args.peers_folder / build / "bin" / "python"
            if case == "lora":
                return Peer(python, "train_peft", args.threads, mode, variables=variables)
            return Peer(python, "train_torch", args.threads, case, mode, variables=variables)

        for case in args.cases:
            starters: dict[str, Callable[..., Peer]] = {"clearhead": partial(ours, case)}
            modes = ["eager", "compiled"] if args.compiled else ["eager"]
            for build, name in PYTORCH_BUILDS.items():
                for mode in ["padded", "unpadded"] if case == "lora" else modes:
                    starters[f"PyTorch, {name}, {mode}"] = partial(theirs, case, build, mode)
            compare(case, starters, args.rounds)


if __name__ == "__main__":
    main()
