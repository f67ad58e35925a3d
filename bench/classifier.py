"""A fine-tuned classifier's accuracy, beside that of the same recipe in transformers."""

import argparse
import csv
import tempfile
from pathlib import Path

import clearhead
from peers.protocol import Peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="TSV, with the columns text and label")
    parser.add_argument("--peers-folder", type=Path, required=True)
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--held-out", type=float, default=0.28)
    parser.add_argument("--epochs", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        ours = clearhead.train(
            args.file,
            folder,
            model=args.model,
            column="text",
            label_column="label",
            held_out=args.held_out,
            epochs=args.epochs,
            seed=args.seed,
            threads=args.threads,
        )
    print(f"clearhead: {ours.accuracy:.2%} of {ours.val_tokens} rows", flush=True)

    with args.file.open(newline="") as file:
        table = list(csv.DictReader(file, delimiter="\t"))
    train, test = [], []
    for index, label in enumerate(ours.labels):  # The same rows: the last of each label.
        own = [(row["text"], index) for row in table if row["label"] == label]
        held = sum(ours.confusion[index])
        train += own[:-held]
        test += own[-held:]
    python = args.peers_folder / "openblas/bin/python"
    with Peer(python, "classify_transformers", args.threads) as peer:
        theirs = peer.ask("accuracy", args.model, train, test, args.epochs, args.seed)
    print(f"transformers: {theirs:.2%} of {len(test)} rows")


if __name__ == "__main__":
    main()
