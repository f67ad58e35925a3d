"""The general kinds of figure, as the data that viewer/figures/plots.js draws."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from clearhead import _core
from clearhead.errors import make_error
from clearhead.page import Page

Spec = dict[str, Any]
Figures = Iterator[Spec]

# Past these a page is too large or too slow for a notebook.
MOST_CELLS = 300_000
MOST_TOKENS = 20_000
MOST_ROWS = 256
MOST_FIGURES = 48
LISTED = 20


def page_with(figures: Iterable[Spec]) -> Page:
    data = {"figures": _plain(list(figures))}
    return Page(_core.assemble_page(json.dumps(data, separators=(",", ":"), allow_nan=False)))


def _plain(value: Any) -> Any:
    """What JSON can hold: lists for arrays, and None for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def refuse_over(count: int, most: int, things: str, advice: str) -> None:
    if count > most:
        message = f"this has {count:,} {things} to draw, but a page holds {most:,}; {advice}"
        raise make_error("too_large", message)


def packed(values: npt.ArrayLike) -> Spec:
    """As viewer/arrays.js unpacks it."""
    array = np.asarray(values, np.float32)
    finite = np.where(np.isfinite(array), array, np.nan).astype("<f4")
    return {"f32": base64.b64encode(finite.tobytes()).decode()}


def packed_weights(weights: npt.ArrayLike) -> Spec:
    """The same in half the room, for numbers from 0 to 1. They come back within 0.00004."""
    roots = np.sqrt(np.abs(np.asarray(weights, np.float64)))
    finite = np.isfinite(roots)
    largest = roots.max(initial=1, where=finite)  # An edit can leave any number in a pattern.
    codes = np.where(finite, np.copysign(np.rint(roots / largest * 32767), weights), -32768)
    text = base64.b64encode(codes.astype("<i2").tobytes()).decode()
    return {"roots": text, "largest": largest**2}


def axis(title: str, labels: Iterable[object]) -> Spec:
    return {"title": title, "labels": [str(label) for label in labels]}


def numbered(title: str, count: int) -> Spec:
    return axis(title, range(count))


def quoted(token: str) -> str:
    return "“" + re.sub("^ ", "␣", token).replace("\n", "↵") + "”"


def token_axis(title: str, tokens: Iterable[str]) -> Spec:
    return axis(title, tokens) | {"tokens": True}


def shares(title: str) -> Spec:
    """Colours for numbers from 0 to 1."""
    return {"kind": "share", "title": title}


def colours(title: str, values: npt.ArrayLike, *, signed: bool = False) -> Spec:
    """Two hues that meet at 0 if a value is below it, and else one that rises from 0."""
    array = np.asarray(values, np.float64)
    finite = array[np.isfinite(array)]
    kind = "signed" if signed or (finite < 0).any() else "span"
    return {"kind": kind, "title": title, "least": 0, "most": np.abs(finite).max(initial=0) or 1}


def heat(
    title: str,
    note: str,
    values: npt.ArrayLike,
    axes: Sequence[Spec],
    scale: Spec,
    *,
    errors: npt.ArrayLike | None = None,
    **extras: object,
) -> Spec:
    """`axes` are those of `values`: rows and columns, after an optional one for a menu."""
    refuse_over(np.size(values), MOST_CELLS, "numbers", "give a shorter text, or fewer layers")
    if np.size(values) == 0:
        return notice(f"{title}: there is nothing to draw")
    spec = {"kind": "heat", "title": title, "note": note, "colours": scale, **extras}
    spec |= dict(zip(("cols", "rows", "pages"), reversed(axes), strict=False))
    return (
        spec | {"values": packed(values)} | ({} if errors is None else {"errors": packed(errors)})
    )


def bars(
    title: str, note: str, columns: Sequence[Spec], measure: str, values: object, **extras: object
) -> Spec:
    spec = {"kind": "bars", "title": title, "note": note, "columns": list(columns)}
    return spec | {"measure": measure, "values": values, **extras}


def largest(
    title: str,
    measure: str,
    values: npt.ArrayLike,
    axes: Sequence[Spec],
    errors: npt.ArrayLike | None = None,
    most: int = LISTED,
) -> Spec:
    """The entries of an array that are furthest from 0, with a column for each of its axes."""
    flat = np.ravel(values)
    present = np.flatnonzero(np.isfinite(flat))
    order = present[np.argsort(-np.abs(flat[present]), kind="stable")[:most]]
    columns = []
    for along, indices in zip(axes, np.unravel_index(order, np.shape(values)), strict=True):
        if along.get("tokens"):
            columns.append(axis("#", indices))  # A text may have the same token twice.
        columns.append(along | {"labels": [along["labels"][i] for i in indices]})
    note = f"The {len(order)} that are furthest from 0, of {len(present):,}."
    if errors is None:
        return bars(title, note, columns, measure, flat[order])
    note += " After ± is the standard error."
    return bars(title, note, columns, measure, flat[order], errors=np.ravel(errors)[order])


def shaded(title: str, note: str, rows: Sequence[Spec], scale: Spec) -> Spec:
    """Each row has `tokens` and their `values`, and may have a `label`."""
    refuse_over(sum(len(row["tokens"]) for row in rows), MOST_TOKENS, "tokens", "show a part")
    return {"kind": "tokens", "title": title, "note": note, "rows": list(rows), "colours": scale}


def notice(text: str) -> Spec:
    return {"kind": "notice", "text": text}
