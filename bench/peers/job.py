"""What a peer is asked to load, and what it must then be able to do."""

import json
import multiprocessing
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]
Ids = npt.NDArray[np.int64]

CONTEXT = 1024  # The most tokens that any work gives a peer.
EMBED_TEXTS = 32


class Unsupported(Exception):
    """The peer cannot do the job on this machine, or would only pretend to."""


class Decoder(Protocol):
    def generate(self, prompt: list[int], count: int) -> list[int]:
        """Greedy tokens. Of the prompt, only the last token gets logits."""

    def logits(self, ids: list[int]) -> Floats:
        """[position, vocab]"""


class Stepper(ABC):
    """A decoder for a peer that has no generation loop of its own."""

    @abstractmethod
    def feed(self, ids: list[int], start: int, outputs: int) -> Floats:
        """The logits of the last `outputs` of these tokens, which follow `start` cached ones."""

    def generate(self, prompt: list[int], count: int) -> list[int]:
        written = [int(self.feed(prompt, 0, 1).argmax())]
        for position in range(len(prompt), len(prompt) + count - 1):
            written.append(int(self.feed(written[-1:], position, 1).argmax()))
        return written

    def logits(self, ids: list[int]) -> Floats:
        return self.feed(ids, 0, len(ids)).copy()


class Encoder(Protocol):
    def embed(self, texts: Ids) -> Floats:
        """The mean of each text's vectors. Texts are equally long, so none needs a mask."""


@dataclass(frozen=True)
class Job:
    checkpoint: Path
    store: Path  # The folder for this checkpoint's conversions.
    dtype: str
    threads: int
    options: dict[str, Any]

    @property
    def config(self) -> Any:
        return json.loads((self.checkpoint / "config.json").read_text())

    @property
    def is_encoder(self) -> bool:
        return self.config["model_type"] in ("bert", "modernbert")

    def converted(self, name: str, convert: Callable[["Job", Path], None]) -> Path:
        """The stored file or folder `name`, which `convert` writes if it is not there yet."""
        path = self.store / name
        if path.exists():
            return path
        print(f"converting to {path}", file=sys.stderr)
        draft = self.store / f"unfinished-{name}"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        # In another process, so that the converter's memory and threads stay out of the timing.
        process = multiprocessing.get_context("spawn").Process(
            target=convert, args=(self, draft / name)
        )
        process.start()
        process.join()
        if process.exitcode != 0:
            raise RuntimeError(f"could not convert to {path}")
        (draft / name).rename(path)
        shutil.rmtree(draft)
        return path
