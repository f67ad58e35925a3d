"""A long text to a Python list of ids, on one thread, beside Hugging Face's `tokenizers`."""

from functools import partial
from pathlib import Path

import clearhead
import report
from peers.protocol import Peer, seconds
from setting import GPT2, MINILM, SMOL, T5, Setting

TARGET = 3
ONE_THREAD = {"TOKENIZERS_PARALLELISM": "false", "RAYON_NUM_THREADS": "1"}


def print_row(setting: Setting, model: str, peer: Peer, text: str) -> None:
    encode = partial(clearhead.load_tokenizer(model, offline=True).tokenize, text, special=False)
    # Getting the ids is each side's warm-up. Cutting the text counts only if it changes no id.
    ids, their_ids = encode(), {way: peer.ask("encode", way) for way in peer.ask("ways")}
    theirs = {way: list[float]() for way in their_ids if their_ids[way] == their_ids["whole"]}
    ours, megabytes = [], len(text.encode()) / 1e6
    for _ in range(setting.rounds):
        ours.append(megabytes / seconds(encode))
        for way, rates in theirs.items():
            rates.append(megabytes / peer.ask("time", way))
    fastest = max(theirs, key=lambda way: max(theirs[way]))
    report.row(
        report.short_name(model),
        f"{len(ids):,}",
        report.best_and_median(ours),
        f"{report.best_and_median(theirs[fastest])}, {fastest}",
        report.ratio(ours, theirs.values()),
        TARGET,
        "yes" if ids == their_ids["whole"] else "**no**",
    )


def run(setting: Setting) -> None:
    assert setting.text
    report.heading(f"Tokenizing {setting.text.name} on one thread")
    report.header("MB/s", "tokens", "clearhead", "tokenizers", "ratio", "target", "same ids")
    versions = []
    for model in setting.models(GPT2, MINILM, SMOL, T5):
        files = Path(setting.info(model)["folder"], "tokenizer.json"), setting.text
        with Peer(setting.python("mkl"), "tokenizer", *files, variables=ONE_THREAD) as peer:
            versions.append(f"tokenizers {peer.ask('version')}, through `encode_batch_fast`")
            print_row(setting, model, peer, setting.text.read_text(encoding="utf-8"))
    report.notes(versions)
