"""What bf16 and int8 cost in accuracy, on real weights and real text.

The truth is transformers in f32. Its outputs and the peers' scores are kept on disk, so that a
second run computes only clearhead's rows.
"""

import dataclasses
import functools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import clearhead
import report
from fidelity import Tally, cosines
from peers.protocol import Peer
from roster import TRUTH, Entry, entries
from setting import GPT2, MINILM, SMOL, T5, Setting, fingerprint, remembered, say

WINDOWS, WINDOW_TOKENS = 8, 1024
LINES = 400

# clearhead may be a tenth further from f32 than this peer is at the same precision.
BASELINES = {"bf16": "pytorch", "int8": "llamacpp", "int4": "llamacpp"}
SLACK = 1.1
PERPLEXITY_CHANGE = 0.02
SMALLEST_COSINE = 0.999

TRANSLATIONS = [
    ("German", "The house is small."),
    ("German", "My sister takes the early train to work every morning."),
    ("German", "We could not find the key, so we climbed in through the window."),
    ("German", "How many people live in this city?"),
    ("French", "The weather will be cold and windy tomorrow."),
    ("French", "Please close the door when you leave."),
    ("French", "The committee postponed its decision until the report was complete."),
    ("French", "Children learn languages faster than adults do."),
    ("Romanian", "I would like a cup of coffee with milk."),
    ("Romanian", "The museum opens at nine and closes at five."),
    ("Romanian", "Prices rose sharply last year, but wages did not."),
    ("Romanian", "She has been writing her second book for three years."),
]


def load(setting: Setting, model: str, dtype: Any) -> clearhead.Model:
    say(f"accuracy: {model}, {dtype}, clearhead")
    return clearhead.load(model, dtype=dtype, threads=setting.threads, offline=True, progress=False)


def peer_results(
    setting: Setting, model: str, dtype: str, inputs: object, measure: Callable[[Peer], Any]
) -> Iterator[tuple[Entry, Any]]:
    """A result for each peer and recipe that has the precision. Other options are about speed."""

    def compute(entry: Entry) -> Any:
        say(f"accuracy: {model}, {dtype}, {entry}")
        with entry.start(setting, model, dtype) as peer:
            return None if "unsupported" in peer.ask("load") else measure(peer)

    distinct: dict[object, Entry] = {}
    for entry in entries(setting, model, dtype) if dtype != "f32" else []:
        distinct.setdefault((entry.peer, entry.options.get("recipe")), entry)
    for entry in distinct.values():
        name = f"accuracy-{entry.peer}-{dtype}-{fingerprint(entry.options, inputs)}.json"
        if result := remembered(setting.store(model) / name, functools.partial(compute, entry)):
            yield entry, result


def true_logits(setting: Setting, model: str, windows: list[list[int]]) -> list[Any]:
    paths = [setting.store(model) / f"logits-{fingerprint(ids)}.npy" for ids in windows]
    if not all(path.exists() for path in paths):
        say(f"accuracy: {model}, transformers in f32")
        with TRUTH.start(setting, model, "f32") as peer:
            peer.ask("load")
            for path, ids in zip(paths, windows, strict=True):
                draft = path.with_name("unfinished-logits.npy")
                peer.ask("save_logits", str(draft), ids)
                draft.rename(path)
    return [np.load(path, mmap_mode="r") for path in paths]


def thresholds(dtype: str, own: Tally, baseline: Tally | None, true_perplexity: float) -> str:
    passed = {}
    if dtype != "int4":
        passed["perplexity"] = abs(own.perplexity / true_perplexity - 1) <= PERPLEXITY_CHANGE
    if baseline:
        passed["KL"] = own.mean_divergence <= SLACK * baseline.mean_divergence
        passed["top-1"] = own.disagreement <= SLACK * baseline.disagreement
    return ", ".join(f"{threshold}: {report.verdict(ok)}" for threshold, ok in passed.items())


def decoder(setting: Setting, model: str, text: str) -> None:
    ids = clearhead.load_tokenizer(model, offline=True).tokenize(text, special=False)
    if len(ids) < WINDOWS * WINDOW_TOKENS:
        sys.exit(f"the text has {len(ids)} tokens, but {WINDOWS * WINDOW_TOKENS} are needed")
    windows = np.reshape(ids[: WINDOWS * WINDOW_TOKENS], (WINDOWS, -1)).tolist()
    truths = true_logits(setting, model, windows)

    def score(all_logits: Iterator[Any]) -> Any:
        tally = Tally()
        for window, logits, truth in zip(windows, all_logits, truths, strict=True):
            tally.add(window, logits, truth)
        return dataclasses.asdict(tally)

    def peer_logits(peer: Peer) -> Iterator[Any]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "logits.npy"
            for window in windows:
                peer.ask("save_logits", str(path), window)
                yield np.load(path)

    path = setting.store(model) / f"accuracy-truth-{fingerprint(windows)}.json"
    true = Tally(**remembered(path, lambda: score(iter(truths))))

    def show(dtype: str, side: object, tally: Tally, verdicts: str = "") -> None:
        change = tally.perplexity / true.perplexity - 1
        perplexity = f"{tally.perplexity:.3f} ({change:+.2%})"
        agreement = f"{1 - tally.disagreement:.2%}"
        report.row(dtype, side, f"{tally.mean_divergence:.2e}", agreement, perplexity, verdicts)

    title = f"{report.short_name(model)}, {WINDOWS} × {WINDOW_TOKENS:,} tokens"
    report.header(
        "precision", title, "mean KL from f32", "same top token", "perplexity", "thresholds"
    )
    show("f32", "transformers", true)
    for dtype in setting.dtypes:
        baseline = None
        for entry, result in peer_results(
            setting, model, dtype, windows, lambda peer: score(peer_logits(peer))
        ):
            show(dtype, entry, Tally(**result))
            if entry.peer == BASELINES[dtype]:
                baseline = Tally(**result)
        ours = load(setting, model, dtype)
        own = Tally(**score(ours.run(window).logits for window in windows))
        show(dtype, "**clearhead**", own, thresholds(dtype, own, baseline, true.perplexity))


def encoder(setting: Setting, model: str, text: str) -> None:
    tokenizer = clearhead.load_tokenizer(model, offline=True)
    lines = list(dict.fromkeys(filter(str.strip, text.splitlines())))[:LINES]
    texts = [tokenizer.tokenize(line)[:128] for line in lines]

    def true_vectors() -> Any:
        with TRUTH.start(setting, model, "f32") as peer:
            peer.ask("load")
            return peer.ask("each_vector", texts)

    truth = remembered(setting.store(model) / f"vectors-{fingerprint(texts)}.json", true_vectors)

    def score(vectors: Any) -> list[float]:
        each = cosines(vectors, truth)
        return [float(each.min()), float(each.mean())]

    title = f"{report.short_name(model)}, {len(texts)} lines"
    report.header("precision", title, "smallest cosine with f32", "mean", "threshold")
    for dtype in setting.dtypes:
        for entry, (smallest, mean) in peer_results(
            setting, model, dtype, texts, lambda peer: score(peer.ask("each_vector", texts))
        ):
            report.row(dtype, entry, f"{smallest:.6f}", f"{mean:.6f}", "")
        smallest, mean = score(load(setting, model, dtype).embed(texts, progress=False))
        verdict = report.verdict(smallest >= SMALLEST_COSINE)
        report.row(dtype, "**clearhead**", f"{smallest:.6f}", f"{mean:.6f}", verdict)


def translator(setting: Setting, model: str, _: str) -> None:
    def translate(dtype: str) -> list[clearhead.Generation]:
        ours = load(setting, model, dtype)
        return [
            ours.generate(f"translate English to {language}: {sentence}", temperature=0)
            for language, sentence in TRANSLATIONS
        ]

    truths, differences = translate("f32"), []
    title = f"{report.short_name(model)}, greedy translations as in f32"
    report.header("precision", title, "finite", "threshold")
    for dtype in setting.dtypes:
        results = truths if dtype == "f32" else translate(dtype)
        changed = [(a, b) for a, b in zip(results, truths, strict=True) if a.ids != b.ids]
        finite = all(np.isfinite(result.logprobs).all() for result in results)
        same = f"{len(truths) - len(changed)} of {len(truths)}"
        report.row(dtype, same, "yes" if finite else "no", report.verdict(finite and not changed))
        differences += [f'{dtype} wrote "{a.text}" for "{b.text}"' for a, b in changed]
    report.notes(differences)


def run(setting: Setting) -> None:
    assert setting.text
    report.heading("Accuracy")
    report.paragraph(
        "In KL and in changed top tokens, bf16 must be within a tenth of PyTorch's bf16, and int8 "
        "of llama.cpp's Q8_0, and int4 of its Q4_K_M. Except in int4, perplexity must stay within "
        f"{PERPLEXITY_CHANGE:.0%}, and every "
        f"embedding's cosine at {SMALLEST_COSINE} or more."
    )
    tables = {"decoder": decoder, "encoder": encoder, "encoder-decoder": translator}
    for model in setting.models(GPT2, SMOL, MINILM, T5):
        tables[setting.info(model)["kind"]](setting, model, setting.text.read_text())
