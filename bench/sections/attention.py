"""Causal attention over a long text, beside PyTorch's scaled_dot_product_attention."""

import contextlib

import report
from limits import Limits
from peers.protocol import Peer
from roster import PYTORCH_BUILDS
from setting import BEHIND_FASTEST_PEER, Setting, run_json

HEADS, TOKENS, HEAD_DIM = 12, 4096, 64
TARGETS = {"f32": 2, "bf16": 3}

# Two products, of a multiplication and an addition each, over the causal half.
GIGAFLOP = 2 * 2 * HEADS * TOKENS * TOKENS * HEAD_DIM / 2 / 1e9


def run(setting: Setting) -> None:
    report.heading(f"Causal attention, {HEADS} heads × {TOKENS:,} tokens × {HEAD_DIM}")
    builds = PYTORCH_BUILDS if "pytorch" in setting.peers else {}
    names = [f"PyTorch, {name}" for name in builds.values()]
    report.header("GFLOP/s", "clearhead", *names, "ratio", "target", "share of hardware limit")
    program, limits = setting.build / "bench" / "attention", Limits(setting)
    with contextlib.ExitStack() as stack:
        peers = [
            stack.enter_context(Peer(setting.python(build), "attention", setting.threads))
            for build in builds
        ]
        for peer in peers:
            peer.ask("time", "f32", [HEADS, 1, HEAD_DIM])  # It answers once it has started up.
        for dtype in filter(TARGETS.__contains__, setting.dtypes):
            ours: list[float] = []
            theirs: list[list[float]] = [[] for _ in peers]
            for _ in range(setting.rounds):
                limits.measure()
                ours.append(GIGAFLOP / run_json(program, setting.threads, dtype, TOKENS))
                for peer, rates in zip(peers, theirs, strict=True):
                    if not rates or max(rates) * BEHIND_FASTEST_PEER >= max(map(max, theirs)):
                        rates.append(GIGAFLOP / peer.ask("time", dtype, [HEADS, TOKENS, HEAD_DIM]))
            report.row(
                dtype,
                *(report.cell(rates, setting.rounds) for rates in [ours, *theirs]),
                report.ratio(ours, theirs),
                TARGETS[dtype],
                f"{max(ours) * 1e9 / limits.flops[dtype]:.0%}",
            )
    if peers:
        report.paragraph(report.SAT_OUT_NOTE)
