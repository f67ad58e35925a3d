"""Runs clearhead and PyTorch in alternation, and prints the tables in docs/performance.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEER_SCRIPT = str(Path(__file__).with_name("pytorch_peer.py"))
OURS = "clearhead"
EMBED_TEXTS = 32


def environment() -> dict[str, str]:
    """Spares PyTorch a fresh mapping for each large tensor, and both sides the network."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return kept | {
        "MALLOC_MMAP_THRESHOLD_": str(2**32),
        "MALLOC_TRIM_THRESHOLD_": str(2**32),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "TRANSFORMERS_VERBOSITY": "error",
        "PYTHONWARNINGS": "ignore",
    }


def run_json(command: list[str]) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@dataclass
class Bench:
    build: Path
    peers: dict[str, str]
    model: str
    threads: int
    rounds: int

    def clearhead(self, *args: str) -> list[str]:
        return [f"{self.build}/clearhead", *args, "-m", self.model, "--threads", str(self.threads)]

    def peer(self, name: str, *args: str) -> list[str]:
        return [self.peers[name], PEER_SCRIPT, self.model, str(self.threads), *args]

    def limits(self) -> dict[str, float]:
        return dict(run_json([f"{self.build}/bench/limits", str(self.threads)]))


class Peer:
    """A PyTorch process that sleeps between its turns."""

    def __init__(self, command: list[str], works: list[tuple[str, int]]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, env=environment(), text=True
        )
        for work, tokens in works:
            self.rate(work, 8 if work == "decode" else tokens)

    def seconds(self, work: str, tokens: int) -> float:
        assert self.process.stdin
        assert self.process.stdout
        print(work, tokens, file=self.process.stdin, flush=True)
        seconds = float(self.process.stdout.readline())
        time.sleep(0.3)  # OpenMP's threads spin for a while after their work.
        return seconds

    def rate(self, work: str, tokens: int) -> float:
        return (EMBED_TEXTS if work == "embed" else 1) * tokens / self.seconds(work, tokens)


def best_possible(info: Any, limits: dict[str, float], work: str, tokens: int) -> float:
    """Tokens a second if only the arithmetic, or for decoding the weights' bytes, took time."""
    if work == "decode":
        return float(limits["bytes_per_second"] / (4 * info["parameters"]))
    width, inner = info["width"], info["heads"] * info["head_dim"]
    qkv = width * (inner + 2 * info["kv_heads"] * info["head_dim"])
    after_attention = inner * width + 2 * width * info["mlp_width"]
    if work == "embed":
        products = info["layers"] * (qkv + 2 * tokens * inner + after_attention)
        return float(limits["flops"] / (2 * products))
    # The last layer needs what follows attention for the last token only.
    products = info["layers"] * (qkv + tokens * inner) + (info["layers"] - 1) * after_attention
    return float(limits["flops"] / (2 * products))


def throughput(bench: Bench, info: Any, works: list[tuple[str, int]]) -> None:
    peers = {name: Peer(bench.peer(name), works) for name in bench.peers}
    rates: dict[tuple[str, int, str], list[float]] = {}
    limits: dict[str, float] = {}
    for _ in range(bench.rounds):
        limits = {key: max(value, limits.get(key, 0)) for key, value in bench.limits().items()}
        for work, tokens in works:
            sizes = {"prompt": 0, "decode": 0, "embed": 0} | {work: tokens}
            flags = [f"--{name}={size}" for name, size in sizes.items()]
            flags += ["--runs", "1", "--json", "--offline"]
            ours = run_json(bench.clearhead("bench", *flags))["results"][0]["best"]
            rates.setdefault((work, tokens, OURS), []).append(ours)
            for name, peer in peers.items():
                rates.setdefault((work, tokens, name), []).append(peer.rate(work, tokens))
    for peer in peers.values():
        peer.process.communicate()

    print(
        f"Limits: {limits['flops'] / 1e9:.0f} GFLOP/s, "
        f"{limits['bytes_per_second'] / 1e9:.0f} GB/s\n"
    )
    names = " | ".join(f"PyTorch, {name}" for name in peers)
    print(f"| tokens/s, best (median) | clearhead | {names} | ratio | share of the limit |")
    print("|---" * (len(peers) + 4) + "|")
    for work, tokens in works:
        rows = [rates[work, tokens, name] for name in (OURS, *peers)]
        cells = " | ".join(f"{max(row):.1f} ({statistics.median(row):.1f})" for row in rows)
        best = max(rows[0]) / max(map(max, rows[1:]))
        median = statistics.median(rows[0]) / max(map(statistics.median, rows[1:]))
        share = max(rows[0]) / best_possible(info, limits, work, tokens)
        print(f"| {work}, {tokens} tokens | {cells} | {best:.2f} ({median:.2f}) | {share:.0%} |")


def seconds_to_first_byte(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
        assert process.stdout
        if not process.stdout.read(1):
            sys.exit(f"{command[0]} printed nothing")
        seconds = time.perf_counter() - start
        process.communicate()
    return seconds


def start_up(bench: Bench) -> None:
    commands = {OURS: bench.clearhead("generate", "Hello, my name is", "-n", "1")}
    commands |= {name: bench.peer(name, "first-token") for name in bench.peers}
    times = [[seconds_to_first_byte(c) for c in commands.values()] for _ in range(bench.rounds)]
    ours, *theirs = map(min, zip(*times, strict=True))
    print(f"\nStart to first token: {ours:.2f} s; transformers {min(theirs):.2f} s")


def memory(bench: Bench, info: Any) -> None:
    tokens = min(info["context"], 1024)
    ids = ",".join(str(i) for i in range(tokens - 24))
    command = bench.clearhead("generate", "--ids", ids, "-n", "23", "--ignore-eos")
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
    weights = 4 * info["parameters"]
    cache = 4 * 2 * info["layers"] * info["kv_heads"] * info["head_dim"] * tokens
    print(
        f"Peak memory at {tokens} tokens: {peak / 1e6:.0f} MB, which is the KV cache "
        f"({cache / 1e6:.0f} MB) and {(peak - cache) / weights:.2f} times the weights"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--peer", action="append", required=True, metavar="NAME=PYTHON")
    parser.add_argument("--model", action="append", help="default: GPT-2 and MiniLM")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    peers = dict(peer.split("=", 1) for peer in args.peer)
    for model in args.model or ["openai-community/gpt2", "sentence-transformers/all-MiniLM-L6-v2"]:
        print(f"\n{model}")
        bench = Bench(args.build, peers, model, args.threads, args.rounds)
        info = run_json(bench.clearhead("pull", "--json"))
        if info["kind"] == "encoder":
            throughput(bench, info, [("embed", 128), ("embed", 23)])
            continue
        throughput(bench, info, [("prompt", 512), ("prompt", 77), ("decode", 128)])
        start_up(bench)
        memory(bench, info)


if __name__ == "__main__":
    main()
