"""Prints llama.cpp's first token, and its seconds.

Arguments: CHECKPOINT STORE DTYPE THREADS TEXT [GGUF_TYPE]

The Python package builds no program. So the clock runs while the shared library is linked, and from
the model's loading to the token's text, but not while Python starts and imports.
"""

import ctypes
import importlib.util
import json
import sys
import time
from pathlib import Path

from peers.job import Job
from peers.protocol import seconds

SMALL_CONTEXT = 256  # A larger cache takes longer to clear.


def link_library() -> float:
    package = importlib.util.find_spec("llama_cpp")
    assert package
    assert package.origin
    library = min(Path(package.origin).parent.glob("lib/libllama.*"))
    return seconds(lambda: ctypes.CDLL(str(library)))


def main(job: Job, text: bytes) -> None:
    linking = link_library()
    import llama_cpp as llama

    from peers.llamacpp import Writer, gguf_path

    gguf_path(job)
    start = time.perf_counter()
    model = Writer(job)
    ids = (llama.llama_token * SMALL_CONTEXT)()
    count = llama.llama_tokenize(model.vocab, text, len(text), ids, len(ids), True, False)
    piece = ctypes.create_string_buffer(256)
    token = model.generate(ids[:count], 1)[0]
    length = llama.llama_token_to_piece(model.vocab, token, piece, len(piece), 0, False)
    taken = linking + time.perf_counter() - start
    print(json.dumps({"text": piece.raw[:length].decode(errors="replace"), "seconds": taken}))


if __name__ == "__main__":
    checkpoint, store, dtype, threads, prompt, *kind = sys.argv[1:]
    options = {"batch": SMALL_CONTEXT, "context": SMALL_CONTEXT} | (
        {"type": kind[0]} if kind else {}
    )
    main(Job(Path(checkpoint), Path(store), dtype, int(threads), options), prompt.encode())
