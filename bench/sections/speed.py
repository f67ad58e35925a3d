"""Prefill, decode and embedding, at each precision, beside every peer that has that precision."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import report
from limits import Limits
from peers.job import CONTEXT, EMBED_TEXTS
from peers.protocol import Peer
from real_work import find_fault
from roster import NAMES, Entry, entries
from setting import BEHIND_FASTEST_PEER, GPT2, GRANITE, MINILM, SMOL, Setting, run_json, say

# The first length of each has a target. The second fits no tile.
LENGTHS = {"prompt": [512, 77], "decode": [128], "embed": [128, 23]}
TARGETS = {
    "prompt": {"f32": 1.3, "bf16": 1.6, "int8": 1.7},
    "embed": {"f32": 1.3, "bf16": 1.6, "int8": 1.7},
    "decode": {"f32": 1.0, "bf16": 1.05, "int8": 1.4},
}

# A set-up also sits out once it is this many times slower than another of the same peer.
BEHIND_OWN_PEER = 1.3


@dataclass(frozen=True)
class Work:
    kind: str
    tokens: int

    def __str__(self) -> str:
        if self.kind == "embed":
            return f"{EMBED_TEXTS} texts of {self.tokens}"
        return f"{'prompt of' if self.kind == 'prompt' else 'decoding'} {self.tokens}"

    @property
    def count(self) -> int:
        """What the rate counts: texts for embedding, and otherwise tokens."""
        return EMBED_TEXTS if self.kind == "embed" else self.tokens


def works_for(setting: Setting, info: Any) -> list[Work]:
    kinds = ["embed"] if info["kind"] == "encoder" else ["prompt", "decode"]
    works = []
    for choice in setting.chosen_works or kinds:
        kind, _, length = choice.partition(":")
        if kind in kinds:
            works += [Work(kind, tokens) for tokens in ([int(length)] if length else LENGTHS[kind])]
    if any(work.tokens > CONTEXT for work in works) and setting.peers:
        raise SystemExit(f"the peers are set up for at most {CONTEXT} tokens")
    return list(dict.fromkeys(works))


class Row:
    """One work's rates, round by round."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.ours: list[float] = []
        self.theirs: dict[Entry, list[float]] = defaultdict(list)

    def best(self, peer: str | None = None) -> Entry | None:
        field = [entry for entry in self.theirs if peer in (None, entry.peer)]
        return max(field, key=lambda entry: max(self.theirs[entry]), default=None)

    def contenders(self) -> list[Entry]:
        def is_within(entry: Entry, factor: float, leader: Entry | None) -> bool:
            doubt = 2 if len(self.theirs[entry]) == 1 else 1  # One run may have met a slow moment.
            return max(self.theirs[entry]) * factor * doubt >= max(self.theirs[leader or entry])

        return [
            entry
            for entry in self.theirs
            if is_within(entry, BEHIND_FASTEST_PEER, self.best())
            and is_within(entry, BEHIND_OWN_PEER, self.best(entry.peer))
        ]

    def cell(self, peer: str) -> str:
        if not (entry := self.best(peer)):
            return report.DASH
        return report.cell(self.theirs[entry], len(self.ours))


class Table:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.versions: dict[str, str] = {}
        self.notes: list[str] = []

    def our_rate(self, model: str, dtype: str, work: Work) -> float:
        lengths = dict.fromkeys(LENGTHS, 0) | {work.kind: work.tokens}
        flags = [f"--{kind}={tokens}" for kind, tokens in lengths.items()]
        result = run_json(
            *self.setting.clearhead("bench", model, dtype, *flags, "--runs=1", "--json")
        )
        tokens_a_second = float(result["results"][0]["best"])
        return tokens_a_second / work.tokens if work.kind == "embed" else tokens_a_second

    def start_peers(self, stack: contextlib.ExitStack, model: str, dtype: str) -> dict[Entry, Peer]:
        peers = {}
        for entry in entries(self.setting, model, dtype):
            peer = stack.enter_context(entry.start(self.setting, model, dtype))
            answer = peer.ask("load")
            if "unsupported" in answer:
                self.notes.append(f"No {dtype} from {NAMES[entry.peer]}: {answer['unsupported']}.")
            elif fault := find_fault(self.setting, model, dtype, entry, peer):
                name = report.short_name(model)
                self.notes.append(f"Left out of {name} in {dtype}: {entry}, since {fault}.")
            else:
                self.versions[entry.peer] = answer["version"]
                peers[entry] = peer
                continue
            peer.stop()
        return peers

    def race(self, model: str, dtype: str, rows: list[Row], limits: Limits) -> None:
        with contextlib.ExitStack() as stack:
            say(f"speed: {model}, {dtype}")
            peers = self.start_peers(stack, model, dtype)
            for round_number in range(self.setting.rounds):
                if round_number % 2 == 0:
                    limits.measure()
                for row in rows:
                    row.ours.append(self.our_rate(model, dtype, row.work))
                    for entry in row.contenders() if round_number else peers:
                        seconds = peers[entry].ask("time", row.work.kind, row.work.tokens)
                        row.theirs[entry].append(row.work.count / seconds)
                        say(f"  {row.work}: {report.number(row.theirs[entry][-1])} from {entry}")

    def print_model(self, model: str) -> None:
        setting, info = self.setting, self.setting.info(model)
        if not (works := works_for(setting, info)):
            return
        limits = Limits(setting)
        rows = {dtype: [Row(work) for work in works] for dtype in setting.dtypes}
        for dtype in setting.dtypes:
            self.race(model, dtype, rows[dtype], limits)

        report.heading(report.short_name(model))
        unit = "texts/s" if info["kind"] == "encoder" else "tokens/s"
        names = [NAMES[peer] for peer in setting.peers]
        report.header(
            unit, "precision", "clearhead", *names, "ratio", "target", "share of hardware limit"
        )
        winners: dict[Entry, list[str]] = defaultdict(list)
        for index, work in enumerate(works):
            has_target = model in (GPT2, SMOL, MINILM) and work.tokens == LENGTHS[work.kind][0]
            for dtype in setting.dtypes:
                row = rows[dtype][index]
                limit = limits.best_rate(info, dtype, work.kind, work.tokens)
                report.row(
                    work,
                    dtype,
                    report.best_and_median(row.ours),
                    *map(row.cell, setting.peers),
                    report.ratio(row.ours, row.theirs.values()),
                    TARGETS[work.kind][dtype] if has_target else "",
                    # That limit counts every weight for every token.
                    report.DASH if model == GRANITE else f"{max(row.ours) / limit:.0%}",
                )
                if winner := row.best():
                    winners[winner].append(f"{work} in {dtype}")
        report.paragraph(f"Limits in this run: {limits}.")
        report.notes(
            f"{entry} is the fastest peer at {', '.join(won)}." for entry, won in winners.items()
        )

    def print_notes(self) -> None:
        if not self.versions and not self.notes:
            return
        report.heading("Peers")
        report.paragraph(
            "The ratio is to the fastest peer in the row. A peer's figure is that of its fastest "
            f"set-up. {report.SAT_OUT_NOTE}"
        )
        versions = [f"{NAMES[peer]} {version}" for peer, version in self.versions.items()]
        report.notes(versions + self.notes)


def run(setting: Setting, usual_models: tuple[str, ...] = (GPT2, SMOL, MINILM)) -> None:
    table = Table(setting)
    for model in setting.models(*usual_models):
        table.print_model(model)
    table.print_notes()
