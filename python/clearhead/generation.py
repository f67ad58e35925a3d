"""Generating a piece at a time, and chatting."""

import atexit
import queue
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from clearhead import _core
from clearhead._inputs import Edits, Keep, as_options
from clearhead.errors import refuse_unknown
from clearhead.results import Generation

if TYPE_CHECKING:
    from typing_extensions import Unpack


class GenerateOptions(TypedDict, total=False):
    """As the flags of `clearhead generate`. Defaults come from generation_config.json.

    `presence_penalty` is subtracted from the logit of each token generated so far, and
    `frequency_penalty` once for each time that it was. `logit_bias` maps token ids to numbers that
    are added to their logits: -100 bans a token, and 100 forces it. `json_schema` is a JSON Schema,
    as a dict or as text, or a Pydantic model; the new text is then one JSON value that fits it.
    """

    max_tokens: int | None
    min_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    seed: int | None
    stop: str | Sequence[str]
    json_schema: Mapping[str, Any] | str | type | None
    show_special: bool
    beams: int | None
    length_penalty: float | None
    repetition_penalty: float | None
    presence_penalty: float
    frequency_penalty: float
    logit_bias: Mapping[int, float] | None
    no_repeat_ngram: int | None
    ignore_eos: bool
    truncate: bool
    slide: bool
    keep: Keep
    edits: Edits


def generation_keywords(options: GenerateOptions) -> dict[str, Any]:
    # The engine would refuse it too, but a stream only starts the engine on another thread.
    refuse_unknown(options, GenerateOptions.__annotations__)
    return as_options(**options)


class _Writer(threading.Thread):
    """Generates on a thread of its own, as the engine calls back and cannot be paused."""

    running: "weakref.WeakSet[_Writer]" = weakref.WeakSet()

    def __init__(
        self, generate: Callable[[dict[str, Any]], Generation], keywords: dict[str, Any]
    ) -> None:
        super().__init__(daemon=True)
        self.generate = generate
        self.keywords = keywords
        self.items: queue.SimpleQueue[str | Generation | BaseException] = queue.SimpleQueue()
        self.wanted = True
        self.running.add(self)

    def run(self) -> None:
        try:
            self.items.put(self.generate(self.keywords | {"on_text": self.take}))
        except BaseException as error:
            self.items.put(error)

    def take(self, text: str) -> bool:
        if text:
            self.items.put(text)
        return self.wanted

    def stop(self) -> None:
        self.wanted = False
        if self.is_alive() and self is not threading.current_thread():
            self.join()


@atexit.register
def _stop_writers() -> None:
    for writer in list(_Writer.running):
        writer.stop()


class Stream:
    """Iterates over pieces of text. Afterwards `result` is the whole Generation.

    Closing it, or dropping it, stops the model.
    """

    def __init__(
        self, generate: Callable[[dict[str, Any]], Generation], keywords: dict[str, Any]
    ) -> None:
        self.result: Generation | None = None
        self._ended = False
        self._writer = _Writer(generate, keywords)
        self._writer.start()

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> str:
        if self._ended:
            raise StopIteration
        try:
            item = self._writer.items.get()
        except KeyboardInterrupt:
            self.close()
            raise
        if isinstance(item, str):
            return item
        self.close()
        if isinstance(item, BaseException):
            raise item
        self.result = item
        raise StopIteration

    def close(self) -> None:
        self._ended = True
        self._writer.stop()

    __del__ = close


class Chat:
    """One conversation, from `Model.chat`. It keeps its KV cache between turns."""

    def __init__(self, core: _core.Chat) -> None:
        self._core = core

    @property
    def messages(self) -> list[dict[str, str]]:
        return self._core.messages()

    def send(self, text: str, **options: "Unpack[GenerateOptions]") -> Generation:
        """Adds your message and the model's reply. If it raises, nothing is added."""
        return self._core.send(text, generation_keywords(options))

    def stream(self, text: str, **options: "Unpack[GenerateOptions]") -> Stream:
        core = self._core
        return Stream(lambda keywords: core.send(text, keywords), generation_keywords(options))
