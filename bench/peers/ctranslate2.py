"""CTranslate2, with its own converter and its own decoding loop."""

import json
from pathlib import Path

import ctranslate2 as ct2
import numpy as np

from peers.job import Decoder, Encoder, Floats, Ids, Job, Unsupported

COMPUTE_TYPES = {"f32": "float32", "bf16": "bfloat16", "int8": "int8_float32"}


def version() -> str:
    return str(ct2.__version__)


def convert(job: Job, path: Path) -> None:
    converter = ct2.converters.TransformersConverter(str(job.checkpoint))
    converter.convert(str(path), quantization=COMPUTE_TYPES[job.dtype])


class Writer:
    def __init__(self, generator: ct2.Generator, pieces: list[str]) -> None:
        self.generator = generator
        self.pieces = pieces

    def generate(self, prompt: list[int], count: int) -> list[int]:
        # With the prompt left out of the result, it is run at once instead of token by token.
        results = self.generator.generate_batch(
            [[self.pieces[i] for i in prompt]],
            max_length=count,
            min_length=count,
            include_prompt_in_result=False,
        )
        written = list(results[0].sequences_ids[0])
        assert len(written) == count
        return written

    def logits(self, ids: list[int]) -> Floats:
        return np.array(np.asarray(self.generator.forward_batch([ids]))[0])


class Embedder:
    def __init__(self, encoder: ct2.Encoder) -> None:
        self.encoder = encoder

    def embed(self, texts: Ids) -> Floats:
        output = self.encoder.forward_batch(texts.tolist())
        return np.asarray(np.asarray(output.last_hidden_state).mean(1))


def load(job: Job) -> Decoder | Encoder:
    compute_type = COMPUTE_TYPES[job.dtype]
    if compute_type not in ct2.get_supported_compute_types("cpu"):
        raise Unsupported(f"it has no {compute_type} on this CPU, and would compute in f32")
    folder = job.converted(f"ctranslate2-{job.dtype}", convert)
    settings = {"compute_type": compute_type, "intra_threads": job.threads}
    if job.is_encoder:
        return Embedder(ct2.Encoder(str(folder), **settings))
    pieces = json.loads((folder / "vocabulary.json").read_text())
    return Writer(ct2.Generator(str(folder), **settings), pieces)
