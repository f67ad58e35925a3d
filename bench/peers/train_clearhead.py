"""A real clearhead run, held between steps so that it can take turns with the others.

Usage: python -m peers.train_clearhead THREADS CASE FOLDER
"""

import json
import random
import sys
import threading
import time
from pathlib import Path

import clearhead
from peers.conversations import LENGTHS, MODEL, RANK, conversations
from peers.protocol import peak_memory, serve

FOR_EVER = 10**6


class Trainer:
    def __init__(self, threads: int, case: str, folder: Path) -> None:
        corpus = folder / "corpus.txt"
        corpus.write_text("".join(random.choices([chr(48 + i) for i in range(65)], k=200_000)))
        options = clearhead.TrainOptions(threads=threads, steps=FOR_EVER, eval_every=FOR_EVER)
        if case == "gpt2":
            options.update({"model": "openai-community/gpt2", "context": 64, "batch": 4})
        if case == "lora":
            corpus = folder / "chats.jsonl"
            corpus.write_text("\n".join(json.dumps({"messages": row}) for row in conversations()))
            options.update({"model": MODEL, "lora": RANK, "batch": len(LENGTHS), "held_out": 0})
        self.left = 1
        self.go, self.done = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(
            target=lambda: clearhead.train(
                corpus, folder / case, on_step=self.stepped, progress=False, **options
            ),
            daemon=True,
        ).start()
        self.done.acquire()

    def stepped(self, _: object) -> None:
        self.left -= 1
        if self.left == 0:
            self.done.release()
            self.go.acquire()

    def steps(self, count: int) -> float:
        self.left = count
        start = time.perf_counter()
        self.go.release()
        self.done.acquire()
        return (time.perf_counter() - start) / count

    def memory(self) -> int:
        return peak_memory()


if __name__ == "__main__":
    serve(Trainer(int(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
