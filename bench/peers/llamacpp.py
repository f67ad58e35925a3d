"""llama.cpp through its C interface, so that Python adds only a few calls to each token.

The option `batch` is how many tokens it computes at once, or for an encoder how many texts.
`type` is a quantisation such as Q4_K_M, and `context` the size of the KV cache. It has flash
attention and an f16 KV cache, which were faster than plain attention and f32.
"""

import ctypes
import dataclasses
import logging
import re
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np

from peers.job import CONTEXT, Decoder, Encoder, Floats, Ids, Job, Stepper

logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)

# The processor's flags in /proc/cpuinfo, and what llama.cpp reports if it was built to use them.
FEATURES = {
    "avx2": "AVX2",
    "fma": "FMA",
    "f16c": "F16C",
    "avx512f": "AVX512",
    "avx512_vnni": "AVX512_VNNI",
    "avx512_bf16": "AVX512_BF16",
    "asimddp": "DOTPROD",
}


def features() -> list[str]:
    return re.findall(r"(\w+) = 1", llama.llama_print_system_info().decode())


def check_features() -> None:
    cpu = Path("/proc/cpuinfo")
    flags = cpu.read_text().split() if cpu.exists() else []
    missing = [name for flag, name in FEATURES.items() if flag in flags and name not in features()]
    if missing:
        raise RuntimeError(
            f"llama.cpp was built without {', '.join(missing)}, which this processor has; "
            "delete the peers' folder `engines` to build it again"
        )


def version() -> str:
    return f"from llama-cpp-python {llama.__version__} ({' '.join(features())})"


def convert(job: Job, path: Path) -> None:
    if job.dtype in ("f32", "bf16"):
        from peers import gguf_file  # It imports PyTorch, which the timed process does without.

        return gguf_file.write(job, path)
    source = gguf_path(dataclasses.replace(job, dtype="f32"))
    params = llama.llama_model_quantize_default_params()
    params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{job.options.get('type', 'Q8_0')}")
    if llama.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(params)) != 0:
        raise RuntimeError("llama.cpp could not quantise the model")


def gguf_path(job: Job) -> Path:
    if "type" not in job.options:
        return job.converted(f"llamacpp-{job.dtype}.gguf", convert)
    kind = "apart" if job.dtype == "f32" else job.options["type"]
    return job.converted(f"llamacpp-{kind}.gguf", convert)


class Context:
    """A model and its KV cache."""

    def __init__(self, job: Job, **settings: Any) -> None:
        llama.llama_backend_init()
        self.model = llama.llama_model_load_from_file(
            bytes(gguf_path(job)), llama.llama_model_default_params()
        )
        if not self.model:
            raise RuntimeError("llama.cpp could not load the model")
        params = llama.llama_context_default_params()
        params.n_threads = params.n_threads_batch = job.threads
        params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        for name, value in settings.items():
            setattr(params, name, value)
        self.context = llama.llama_init_from_model(self.model, params)
        self.batch = llama.llama_batch_init(params.n_batch, 0, 1)
        self.tokens, self.positions, self.wanted, sequence_counts = (
            np.ctypeslib.as_array(field, [params.n_batch])
            for field in (self.batch.token, self.batch.pos, self.batch.logits, self.batch.n_seq_id)
        )
        sequence_counts[:] = 1
        self.text_shape = (0, 0)

    def assign_sequences(self, texts: int, tokens: int) -> None:
        """A slow loop in Python, so it is left out if the last batch had the same shape."""
        if self.text_shape != (texts, tokens):
            self.text_shape = (texts, tokens)
            for i in range(texts * tokens):
                self.batch.seq_id[i][0] = i // tokens

    def run(self, ids: Any, positions: Any, outputs: int) -> None:
        """Computes the tokens, with outputs for the last few."""
        count = self.batch.n_tokens = len(ids)
        self.tokens[:count] = ids
        self.positions[:count] = positions
        self.wanted[:count] = 0
        self.wanted[count - outputs : count] = 1
        if llama.llama_decode(self.context, self.batch) != 0:
            raise RuntimeError("llama_decode failed")


class Writer(Context, Stepper):
    def __init__(self, job: Job) -> None:
        context = job.options.get("context", CONTEXT)
        super().__init__(job, n_ctx=context, n_batch=context, n_ubatch=job.options["batch"])
        self.assign_sequences(1, context)
        self.vocab = llama.llama_model_get_vocab(self.model)
        self.vocab_size = llama.llama_vocab_n_tokens(self.vocab)

    def feed(self, ids: list[int], start: int, outputs: int) -> Floats:
        if start == 0:
            llama.llama_memory_clear(llama.llama_get_memory(self.context), False)
        self.run(ids, range(start, start + len(ids)), outputs)
        logits = llama.llama_get_logits(self.context)
        return np.ctypeslib.as_array(logits, [outputs, self.vocab_size])


class Embedder(Context):
    """Attention spans a whole batch under a mask, so small batches of texts are the fastest."""

    def __init__(self, job: Job) -> None:
        self.group = job.options["batch"]
        most = self.group * job.config["max_position_embeddings"]
        super().__init__(
            job, n_ctx=most, n_batch=most, n_ubatch=most, n_seq_max=self.group, embeddings=True
        )
        self.width = llama.llama_model_n_embd(self.model)

    def embed(self, texts: Ids) -> Floats:
        vectors = np.empty((len(texts), self.width), np.float32)
        for first in range(0, len(texts), self.group):
            group = texts[first : first + self.group]
            self.assign_sequences(*group.shape)
            self.run(group.ravel(), np.tile(np.arange(group.shape[1]), len(group)), group.size)
            for i in range(len(group)):
                vector = llama.llama_get_embeddings_seq(self.context, i)
                vectors[first + i] = np.ctypeslib.as_array(vector, [self.width])
        return vectors


def load(job: Job) -> Decoder | Encoder:
    check_features()
    return Embedder(job) if job.is_encoder else Writer(job)
