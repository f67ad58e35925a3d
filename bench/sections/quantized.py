"""clearhead and llama.cpp on the same GGUF files, and int4 beside llama.cpp's 4-bit types."""

import contextlib
from collections import defaultdict

import report
from real_work import find_fault
from roster import gguf_entry
from setting import LARGEST, Setting, run_json

TYPES = ["Q4_0", "Q4_K_M", "Q8_0"]
TOKENS = {"prompt": 512, "decode": 32}
SAME_FILE_TARGET = 1.3
INT4_TARGETS = {"prompt": 1.4, "decode": 1.7}

Rates = dict[tuple[str, str], list[float]]  # By the weights' type, and the work.


def race(setting: Setting, model: str) -> tuple[Rates, Rates]:
    ours: Rates = defaultdict(list)
    theirs: Rates = defaultdict(list)
    flags = [f"--{work}={tokens}" for work, tokens in TOKENS.items()] + ["--runs=1", "--json"]

    def time_ours(kind: str, name: str, dtype: str) -> None:
        for result in run_json(*setting.clearhead("bench", name, dtype, *flags))["results"]:
            ours[kind, result["work"]].append(result["best"])

    with contextlib.ExitStack() as stack:
        peers = {}
        for kind in TYPES:
            entry = gguf_entry(kind)
            peers[kind] = stack.enter_context(entry.start(setting, model, "int8"))
            peers[kind].ask("load")
            if fault := find_fault(setting, model, "int8", entry, peers[kind]):
                raise SystemExit(f"{entry}: {fault}")
        for _ in range(setting.rounds):
            time_ours("int4", model, "int4")
            for kind, peer in peers.items():
                for work, tokens in TOKENS.items():
                    theirs[kind, work].append(tokens / peer.ask("time", work, tokens))
                time_ours(kind, str(setting.store(model) / f"llamacpp-{kind}.gguf"), "auto")
    return ours, theirs


def run(setting: Setting) -> None:
    for model in setting.models(LARGEST):
        ours, theirs = race(setting, model)
        report.heading(report.short_name(model))
        report.header("tokens/s", "weights", "clearhead", "llama.cpp", "ratio", "target")
        for work, tokens in TOKENS.items():
            for kind in ["int4", *TYPES]:
                rivals = [theirs[each, work] for each in (TYPES[:2] if kind == "int4" else [kind])]
                report.row(
                    f"{work} {tokens}",
                    kind,
                    report.best_and_median(ours[kind, work]),
                    report.best_and_median(max(rivals, key=max)),
                    report.ratio(ours[kind, work], rivals),
                    INT4_TARGETS[work] if kind == "int4" else SAME_FILE_TARGET,
                )
