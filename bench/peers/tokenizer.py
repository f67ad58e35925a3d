"""Hugging Face's `tokenizers`. Arguments: TOKENIZER_JSON TEXT_FILE"""

import re
import sys
from pathlib import Path

import tokenizers

from peers.protocol import seconds, serve


class Server:
    """Encodes through `encode_batch_fast`, which spares itself the offsets."""

    def __init__(self, tokenizer: Path, text: Path) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        whole = text.read_text(encoding="utf-8")
        # Short pieces stay in the processor's cache. Cutting them is not timed.
        self.pieces = {"whole": [whole], "by paragraph": re.split(r"(?<=\S)(?=\n\n)", whole)}

    def version(self) -> str:
        return str(tokenizers.__version__)

    def ways(self) -> list[str]:
        return list(self.pieces)

    def encode(self, way: str) -> list[int]:
        ids = []
        for piece in self.tokenizer.encode_batch_fast(self.pieces[way], add_special_tokens=False):
            ids += piece.ids
        return ids

    def time(self, way: str) -> float:
        return seconds(lambda: self.encode(way))


if __name__ == "__main__":
    serve(Server(Path(sys.argv[1]), Path(sys.argv[2])))
