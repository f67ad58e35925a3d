"""Naming a part of a hook point, and changing it."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, SupportsIndex

import numpy as np
import numpy.typing as npt

from clearhead._arrays import Floats, as_floats
from clearhead.errors import InputError, refuse_table
from clearhead.results import HookInfo

Indices = SupportsIndex | Iterable[SupportsIndex] | None
Positions = Indices | slice | Literal["new"]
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


class Range(NamedTuple):
    start: int | None = None
    stop: int | None = None
    step: int | None = None
    generated: bool = False


@dataclass(frozen=True)
class Hook:
    """Make one with `at`."""

    name: str
    heads: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    indices: tuple[int, ...] = ()
    range: Range | None = None


@dataclass(frozen=True, eq=False)
class Edit:
    """Make one with `zero`, `replace`, `add`, `scale`, `project_out`, `splice` or `apply`."""

    hook: Hook
    kind: str
    value: Any


def at(
    hook: str | Hook, head: Indices = None, position: Positions = None, index: Indices = None
) -> Hook:
    """A part of a hook point. What is kept of it has all its axes.

    `position` may be a slice, or "new" for generated tokens. A negative one counts from the
    prompt's end. In a pattern, positions are the queries. `index` is along the last axis: a neuron,
    a feature or a dimension.
    """
    base = hook if isinstance(hook, Hook) else Hook(hook)
    positions, span = base.positions, base.range
    if isinstance(position, slice):
        positions, span = (), Range(position.start, position.stop, position.step)
    elif isinstance(position, str) and position == "new":
        positions, span = (), Range(generated=True)
    elif position is not None:
        positions, span = as_indices(position, "position"), None
    heads, indices = as_indices(head, "head"), as_indices(index, "index")
    return Hook(base.name, heads or base.heads, positions, indices or base.indices, span)


def zero(
    hook: str | Hook, head: Indices = None, position: Positions = None, index: Indices = None
) -> Edit:
    """Sets it to 0."""
    return replace(hook, 0, head, position, index)


def replace(
    hook: str | Hook,
    value: npt.ArrayLike,
    head: Indices = None,
    position: Positions = None,
    index: Indices = None,
) -> Edit:
    """Sets it to `value`, which broadcasts to the chosen part.

    A whole activation from another run fits too: the chosen part is picked from it.
    """
    return Edit(at(hook, head, position, index), "replace", as_floats(value, "value"))


def add(
    hook: str | Hook,
    value: npt.ArrayLike,
    head: Indices = None,
    position: Positions = None,
    index: Indices = None,
) -> Edit:
    """Adds `value`, as a steering vector is added."""
    return Edit(at(hook, head, position, index), "add", as_floats(value, "value"))


def scale(
    hook: str | Hook,
    value: npt.ArrayLike,
    head: Indices = None,
    position: Positions = None,
    index: Indices = None,
) -> Edit:
    """Multiplies it by `value`."""
    return Edit(at(hook, head, position, index), "scale", as_floats(value, "value"))


def project_out(
    hook: str | Hook, direction: npt.ArrayLike, head: Indices = None, position: Positions = None
) -> Edit:
    """Removes each vector's part along a direction, [width], or in the span of several."""
    return Edit(at(hook, head, position), "project_out", as_floats(direction, "direction"))


def apply(
    hook: str | Hook,
    fn: Callback,
    head: Indices = None,
    position: Positions = None,
    index: Indices = None,
) -> Edit:
    """Calls `fn(array, info)`, which changes the array or returns one.

    While generating it is called for the prompt and then for each new token; `info.positions` says
    which. The array stays valid afterwards, but later changes to it have no effect.
    """
    if not callable(fn):
        raise TypeError(f"fn is {fn!r}, but must be a function of (array, info)")
    return Edit(at(hook, head, position, index), "apply", functools.partial(_call_in_place, fn))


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
