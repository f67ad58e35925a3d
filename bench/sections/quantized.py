"""clearhead and the peers on the same GGUF files, and int4 beside the peers' 4-bit types."""

import contextlib
from collections import defaultdict
from functools import partial

import ik_llama
import report
from real_work import find_fault
from roster import NAMES, gguf_entry, gguf_file
from sections import startup
from setting import LARGEST, Setting, run_json

FOUR_BITS = ["Q4_0", "Q4_K_M"]
TYPES = [*FOUR_BITS, "Q8_0"]
TOKENS = {"prompt": 512, "decode": 32}
SAME_FILE_TARGET = 1.3
INT4_TARGETS = {"prompt": 1.4, "decode": 1.7}

Rates = dict[tuple[str, str, str], list[float]]  # By the engine, the weights' type and the work.


def race(setting: Setting, model: str) -> Rates:
    rates: Rates = defaultdict(list)
    flags = [f"--{work}={tokens}" for work, tokens in TOKENS.items()] + ["--runs=1", "--json"]

    def time_ours(kind: str, name: str, dtype: str) -> None:
        for result in run_json(*setting.clearhead("bench", name, dtype, *flags))["results"]:
            rates["clearhead", kind, result["work"]].append(result["best"])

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
                file = gguf_file(setting, model, kind)
                for work, tokens in TOKENS.items():
                    seconds = peer.ask("time", work, tokens)
                    rates[NAMES["llamacpp"], kind, work].append(tokens / seconds)
                time_ours(kind, str(file), "auto")
                if setting.llama_bench:
                    both = ik_llama.rates(setting, file, TOKENS["prompt"], TOKENS["decode"])
                    for work, rate in zip(TOKENS, both, strict=True):
                        rates[ik_llama.NAME, kind, work].append(rate)
    return rates


def run(setting: Setting) -> None:
    peers = [NAMES["llamacpp"]] + ([ik_llama.NAME] if setting.llama_bench else [])
    for model in setting.models(LARGEST):
        rates = race(setting, model)
        report.heading(report.short_name(model))
        report.header("tokens/s", "weights", "clearhead", *peers, "ratio", "target")
        for work, tokens in TOKENS.items():
            for kind in ["int4", *TYPES]:
                own = rates["clearhead", kind, work]
                kinds = FOUR_BITS if kind == "int4" else [kind]
                rivals = [
                    max((rates[peer, each, work] for each in kinds), key=max) for peer in peers
                ]
                report.row(
                    f"{work} {tokens}",
                    kind,
                    *map(report.best_and_median, [own, *rivals]),
                    report.ratio(own, rivals),
                    INT4_TARGETS[work] if kind == "int4" else SAME_FILE_TARGET,
                )
        startup.header("seconds to the first token")
        for kind in TYPES:
            ours = partial(startup.ours, setting, str(gguf_file(setting, model, kind)), "auto")
            theirs = partial(startup.llamacpp, setting, model, "int8", kind)
            report.row(report.short_name(model), kind, *startup.race(setting, ours, theirs))
