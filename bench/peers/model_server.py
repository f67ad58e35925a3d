"""Serves one model on one engine. Arguments: MODULE CHECKPOINT STORE DTYPE THREADS OPTIONS"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from peers.job import EMBED_TEXTS, Job, Unsupported
from peers.protocol import seconds, serve

# Peers embed about a tenth faster in batches whose activations stay in the processor's cache.
TOKENS_FOR_EACH_THREAD = 512
LONG_SECONDS = 3  # Beside this, waking the threads and filling the caches is nothing.


class Server:
    def __init__(self, module: str, job: Job) -> None:
        self.module = module
        self.job = job
        self.last_seconds: dict[tuple[str, int], float] = {}

    def load(self) -> dict[str, str]:
        """Gives the engine's version, or else why it cannot do the job."""
        engine = importlib.import_module(f"peers.{self.module}")
        try:
            self.model = engine.load(self.job)
        except Unsupported as reason:
            return {"unsupported": str(reason)}
        return {"version": engine.version()}

    def random_ids(self, *shape: int) -> Any:
        return np.random.default_rng(1).integers(self.job.config["vocab_size"], size=shape)

    # The next three give the seconds of the same work as `clearhead bench` does.
    def prompt(self, tokens: int) -> float:
        ids = self.random_ids(tokens).tolist()
        return seconds(lambda: self.model.generate(ids, 1))

    def decode(self, tokens: int) -> float:
        ids = self.random_ids(1).tolist()
        return seconds(lambda: self.model.generate(ids, tokens))

    def embed(self, tokens: int) -> float:
        texts = self.random_ids(EMBED_TEXTS, tokens)
        step = max(1, TOKENS_FOR_EACH_THREAD * self.job.threads // tokens)
        batches = [texts[first : first + step] for first in range(0, EMBED_TEXTS, step)]
        return seconds(lambda: [self.model.embed(batch) for batch in batches])

    def decode_after(self, context: int, tokens: int) -> float:
        """The seconds of only the steps after a prompt."""
        ids = self.random_ids(context + tokens).tolist()
        self.model.feed(ids[:context], 0, 1)
        steps = range(context, context + tokens)
        return seconds(lambda: [self.model.feed([ids[at]], at, 1).argmax() for at in steps])

    def embed_one(self, ids: list[int]) -> float:
        return seconds(lambda: self.model.embed(np.array([ids])))

    def time(self, work: str, tokens: int) -> float:
        """Warms up as `clearhead bench` does, unless the work is long and has been done before."""
        measure = getattr(self, work)
        if work == "decode":
            measure(min(tokens, 8))
        elif self.last_seconds.get((work, tokens), 0) < LONG_SECONDS:
            measure(tokens)
        self.last_seconds[work, tokens] = measure(tokens)
        return self.last_seconds[work, tokens]

    def generate(self, prompt: list[int], count: int) -> list[int]:
        return list(self.model.generate(prompt, count))

    def vectors(self, texts: list[list[int]]) -> Any:
        return self.model.embed(np.array(texts)).tolist()

    def save_logits(self, path: str, ids: list[int]) -> None:
        np.save(path, self.model.logits(ids))

    def each_vector(self, texts: list[list[int]]) -> list[Any]:
        """For texts of unequal length."""
        return [self.vectors([ids])[0] for ids in texts]


if __name__ == "__main__":
    module, checkpoint, store, dtype, threads, options = sys.argv[1:]
    job = Job(Path(checkpoint), Path(store), dtype, int(threads), json.loads(options))
    serve(Server(module, job))
