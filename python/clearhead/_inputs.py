"""The shapes in which users give texts, hooks and edits."""

import functools
import itertools
import json
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from clearhead.errors import InputError, refuse_table
from clearhead.hooks import Edit, Hook

Input = str | Sequence[int] | npt.NDArray[np.integer[Any]] | Sequence[Mapping[str, str]]
Path = str | os.PathLike[str]
Edits = Edit | Sequence[Edit]
Keep = str | Hook | Sequence[str | Hook]
Progress = Callable[[str, int, int], object]


def as_batch(given: Any, name: str = "the input") -> tuple[list[Any], bool]:
    """The inputs, and whether there were several: a list of texts, ids or conversations."""
    refuse_table(given, name)
    if isinstance(given, str | bytes) or not np.iterable(given):
        return [given], False
    items = list(given)
    many = not items or (np.iterable(items[0]) and not is_conversation(items))
    return (items, True) if many else ([items], False)


@dataclass(frozen=True)
class Pair:
    first_text: Input
    second_text: str


@dataclass(frozen=True)
class Conversation:
    chat_ids: list[int]


def is_conversation(given: Any) -> bool:
    first = given[0] if isinstance(given, list | tuple) and given else None
    return isinstance(first, Mapping) and "role" in first


def with_pair(input: Input, pair: str | None) -> Input | Pair:
    return input if pair is None else Pair(input, pair)


def one_for_each(given: Any, count: int, name: str) -> list[Any]:
    """One for each of `count` inputs, from one for all or from a list."""
    items, many = as_batch(given, name)
    if many and len(items) != count:
        raise InputError(f"there are {count} inputs, but {name} has {len(items)} entries")
    return items if many else items * count


def answer_for_each(given: Any, count: int, name: str) -> list[Any]:
    """The same for answers, where a list of ids has one for each input."""
    tokens = [as_token(token) for token in as_texts(given, name)]
    return one_for_each(tokens if len(tokens) > 1 else next(iter(tokens), None), count, name)


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def as_texts(given: Any, name: str) -> list[Any]:
    refuse_table(given, name)
    return as_list(given)


def as_token(given: Any) -> Any:
    """A bare id becomes a list of one."""
    return given if given is None or np.iterable(given) else [given]


def warn(message: str) -> None:
    """Warns at the user's own line, however deep in the package the cause was found."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = itertools.takewhile(lambda f: f.f_globals.get("__package__") == __package__, frames)
    warnings.warn(message, stacklevel=len(list(inside)) + 1)


def warn_if_cut(result: dict[str, Any]) -> None:
    if result["cut"]:
        message = (
            f"cut {result['cut']} of the texts to the model's limit of {result['limit']} tokens"
        )
        warn(message)


def show_progress(given: Progress | bool) -> Progress | None:
    """True reports slow work on stderr, False nothing, and a function gets (task, done, total)."""
    if callable(given):
        return given
    if not given:
        return None
    due = time.monotonic() + 2
    shown = False

    def report(task: str, done: int, total: int) -> None:
        nonlocal due, shown
        finished = done == total
        if sys.stderr is None or (not shown if finished else time.monotonic() < due):
            return
        share = f" {100 * done // total:3}%" if total else ""
        print(f"\r{task}{share}", end="\n" if finished else "", file=sys.stderr, flush=True)
        due, shown = time.monotonic() + 0.5, not finished

    return report


def as_schema_text(given: Any) -> str:
    if hasattr(given, "model_json_schema"):
        given = given.model_json_schema()
    if isinstance(given, Mapping):
        return json.dumps(dict(given))
    if given is None or isinstance(given, str):
        return given or ""
    raise TypeError(f"json_schema takes a dict, JSON text or a Pydantic model, not {given!r}")


# These options have a short form, such as one edit for a list of them, in every method.
_LONG_FORMS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["edits", "keep"], as_list),
    **{name: functools.partial(as_texts, name=name) for name in ("pair", "stop")},
    **dict.fromkeys(["answer", "baseline", "foil"], as_token),
    "json_schema": as_schema_text,
    "progress": show_progress,
}


def as_options(**given: Any) -> dict[str, Any]:
    """Keywords as the engine takes them. It raises TypeError for one that it does not read."""
    return given | {name: _LONG_FORMS[name](given[name]) for name in given if name in _LONG_FORMS}
