import dataclasses
import itertools
from collections.abc import Sequence

from clearhead import _core
from clearhead._inputs import Input
from clearhead.results import Origin, Token


class Tokenizer:
    """Get one from `load_tokenizer` or `Model.tokenizer`."""

    def __init__(self, core: _core.Tokenizer) -> None:
        self._core = core

    @property
    def origin(self) -> Origin:
        return self._core.origin()

    def tokenize(self, text: str, *, special: bool = True) -> list[int]:
        return self._core.tokenize(text, bool(special))

    def detokenize(self, ids: Sequence[int]) -> str:
        return self._core.detokenize(ids)

    def tokens(self, input: Input, *, special: bool = True) -> list[Token]:
        """Each token, with its place in the text, or in the text that the ids spell."""
        tokens = self._core.tokens(input, bool(special))
        text = input if isinstance(input, str) else self._core.detokenize(input)
        starts = (byte & 0xC0 != 0x80 for byte in text.encode())
        before = list(itertools.accumulate(starts, initial=0))
        return [dataclasses.replace(t, begin=before[t.begin], end=before[t.end]) for t in tokens]
