"""An encoder with local layers on one long text, beside PyTorch in f32."""

import contextlib
import dataclasses

import numpy as np

import clearhead
import report
from fidelity import cosines
from peers.protocol import seconds, wait_until_idle
from roster import entries
from setting import MODERNBERT, Setting

TOKENS = 4096
TARGET = 1.5


def run(setting: Setting) -> None:
    ids = np.random.default_rng(1).integers(setting.info(MODERNBERT)["vocab"], size=TOKENS).tolist()
    model = clearhead.load(MODERNBERT, threads=setting.threads, offline=True, progress=False)
    vectors = model.embed([ids], progress=False)
    with contextlib.ExitStack() as stack:
        peers = {
            entry: stack.enter_context(entry.start(setting, MODERNBERT, "f32"))
            for entry in entries(dataclasses.replace(setting, peers=["pytorch"]), MODERNBERT, "f32")
        }
        for entry, peer in peers.items():
            peer.ask("load")
            if cosines(peer.ask("vectors", [ids]), vectors).min() < 0.9999:
                raise SystemExit(f"{entry} gives another vector")
        ours: list[float] = []
        theirs: dict[object, list[float]] = {entry: [] for entry in peers}
        for _ in range(setting.rounds):
            ours.append(TOKENS / seconds(lambda: model.embed([ids], progress=False)))
            wait_until_idle()
            for entry, peer in peers.items():
                theirs[entry].append(TOKENS / peer.ask("embed_one", ids))

    report.heading(report.short_name(MODERNBERT))
    report.header("tokens/s", "precision", "clearhead", *map(str, theirs), "ratio", "target")
    rates = map(report.best_and_median, [ours, *theirs.values()])
    report.row(f"a text of {TOKENS:,}", "f32", *rates, report.ratio(ours, theirs.values()), TARGET)
