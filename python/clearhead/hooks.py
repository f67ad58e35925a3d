"""Naming a part of a hook point, and changing it."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from clearhead._arrays import Floats, as_floats
from clearhead.errors import InputError, refuse_table
from clearhead.results import HookInfo

Indices = SupportsIndex | Iterable[SupportsIndex] | None
Callback = Callable[[Floats, HookInfo], npt.ArrayLike | None]


def as_indices(given: Any, name: str) -> tuple[int, ...]:
    """None, which stands for all, gives no indices."""
    if given is None:
        return ()
    refuse_table(given, name)
    items = list(given) if np.iterable(given) else [given]
    if not items:
        raise InputError(f"{name} is an empty list; give None for all")
    if any(isinstance(item, bool | np.bool_) or not hasattr(item, "__index__") for item in items):
        raise TypeError(f"{name} is {given!r}, but must be a whole number or a list of them")
    return tuple(map(operator.index, items))


@dataclass(frozen=True)
class Hook:
    """Make one with `at`."""

    name: str
    heads: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Edit:
    """Make one with `zero`, `replace`, `add`, `scale` or `apply`."""

    hook: Hook
    kind: str
    value: Any


def at(hook: str | Hook, head: Indices = None, position: Indices = None) -> Hook:
    """Some heads and positions of a hook point. What is kept of it has all its axes.

    A negative position counts from the prompt's end. In a pattern, positions are the queries.
    """
    base = hook if isinstance(hook, Hook) else Hook(hook)
    heads, positions = as_indices(head, "head"), as_indices(position, "position")
    return Hook(base.name, heads or base.heads, positions or base.positions)


def zero(hook: str | Hook, head: Indices = None, position: Indices = None) -> Edit:
    """Sets it to 0."""
    return replace(hook, 0, head, position)


def replace(
    hook: str | Hook, value: npt.ArrayLike, head: Indices = None, position: Indices = None
) -> Edit:
    """Sets it to `value`, which broadcasts to the chosen part.

    A whole activation from another run fits too: the chosen heads and positions are picked from it.
    """
    return Edit(at(hook, head, position), "replace", as_floats(value, "value"))


def add(
    hook: str | Hook, value: npt.ArrayLike, head: Indices = None, position: Indices = None
) -> Edit:
    """Adds `value`, as a steering vector is added."""
    return Edit(at(hook, head, position), "add", as_floats(value, "value"))


def scale(
    hook: str | Hook, value: npt.ArrayLike, head: Indices = None, position: Indices = None
) -> Edit:
    """Multiplies it by `value`."""
    return Edit(at(hook, head, position), "scale", as_floats(value, "value"))


def apply(hook: str | Hook, fn: Callback, head: Indices = None, position: Indices = None) -> Edit:
    """Calls `fn(array, info)`, which changes the array or returns one.

    While generating it is called for the prompt and then for each new token; `info.positions` says
    which. The array stays valid afterwards, but later changes to it have no effect.
    """
    if not callable(fn):
        raise TypeError(f"fn is {fn!r}, but must be a function of (array, info)")
    return Edit(at(hook, head, position), "apply", functools.partial(_call_in_place, fn))


def _call_in_place(fn: Callback, array: Floats, info: HookInfo) -> None:
    returned = fn(array.view(), info)
    if returned is None:
        return
    values = as_floats(returned, f"what the callback at {info.name} returned")
    try:
        array[...] = values
    except ValueError:
        raise InputError(
            f"the callback at {info.name} returned shape {list(values.shape)}, "
            f"which does not broadcast to {list(array.shape)}"
        ) from None
